"""`fit`."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from mismeasure.api.request import Data, Seed, function_of, keys_of
from mismeasure.bayes.keys import FitKeys
from mismeasure.keys import Doc, Reading

if TYPE_CHECKING:
    from mismeasure.present.fit import FitResult


class FitRequest(FitKeys, frozen=True):
    """The posterior of a measurement-error model.

    It is written as one line for each node of its graph, as in McElreath's Statistical Rethinking (2023), lecture 17.

    Examples
    --------
    >>> result = fit(
    ...     {"test": [1, 0], "n": [300, 700]},
    ...     model='''
    ...         ill ~ bernoulli(1)
    ...         test ~ misclassified(ill, sensitivity=0.9, specificity=0.95)
    ...     ''',
    ...     latent=["ill"],
    ...     query="P(ill = 1)",
    ...     count="n",
    ... )
    >>> round(result.queries["P(ill = 1)"]["mean"], 2)
    0.29
    """

    KEYS: ClassVar[type[Reading]] = FitKeys
    data: Data
    naive: Annotated[bool, Doc("Also fit the model that ignores the error, and show it beside this one.")] = False
    seed: Seed = 0

    def run(self) -> FitResult:
        from mismeasure.api.posterior import fit_result
        from mismeasure.bayes.fitting import Sampling, read_fit_model
        from mismeasure.present.model_text import stated_keys

        keys = keys_of(self)
        model = read_fit_model(self.data, keys)
        return fit_result(
            model,
            Sampling(self.sampler, self.ess, self.seed, self.confidence),
            stated_keys(keys),
            keys,
            naive=self.naive,
        )


fit = function_of(FitRequest, "fit")
