"""`debias`."""

from typing import TYPE_CHECKING, ClassVar

from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.debiasing.keys import DebiasKeys
from mismeasure.keys import Reading

if TYPE_CHECKING:
    from mismeasure.present.debias import DebiasResult


class DebiasRequest(DebiasKeys, frozen=True):
    """A regression on true values that only some rows have, with no model of the error.

    Those rows must have been chosen by a known rule. Proxies, such as a model's labels, make the answer more precise.

    Examples
    --------
    >>> result = debias(
    ...     {"judge": [1, 1, 0, 0, 1, 0], "human": [1, 0, 1, 0, None, None], "n": [80, 20, 10, 90, 900, 900]},
    ...     model="human ~ bernoulli(1)",
    ...     proxies={"human": ["judge"]},
    ...     query="P(human = 1)",
    ...     count="n",
    ... )
    >>> round(result.queries["P(human = 1)"]["estimate"], 2)
    0.45
    """

    KEYS: ClassVar[type[Reading]] = DebiasKeys
    data: Data

    def run(self) -> DebiasResult:
        import numpy as np

        from mismeasure.bayes.post.ratios import ratio_kinds
        from mismeasure.debiasing.analysis import analyse, read_sample
        from mismeasure.present.debias import DebiasResult
        from mismeasure.present.model_text import stated_keys
        from mismeasure.present.validated import Sampled

        keys = keys_of(self)
        spec, sample, dropped = read_sample(self.data, keys)
        some = np.any([~np.isnan(sample.table.values[name]) for name in sample.proxies], axis=0)
        analysis = analyse(spec, sample, self.confidence)
        sampled = Sampled.of(analysis, int((some & ~sample.validated).sum()), dropped)
        kinds = ratio_kinds(analysis.line.design)
        return DebiasResult(*analysis.answers(), kinds, sampled, stated_keys(keys), self.confidence)


debias = function_of(DebiasRequest, "debias")
