"""`bounds`."""

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Annotated, ClassVar

from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.keys import Doc, Reading

if TYPE_CHECKING:
    from mismeasure.present.bounds import BoundsResult

Runner = Annotated[Executor | None, Doc("Runs independent solves, such as strata.")]


class BoundsRequest(BoundsKeys, frozen=True):
    """What the data and the stated assumptions imply, at most.

    It gives the least and the greatest value of a query among all distributions that fit them. The method is that of
    Finkelstein, Adams, Saria and Shpitser, "Partial identifiability in discrete data with measurement error",
    extended to non-linear models.

    Examples
    --------
    >>> result = bounds(
    ...     {"Y": [0, 1], "n": [700, 300]},
    ...     graph="X -> Y; X <-> Y",
    ...     latent={"X": [0, 1]},
    ...     assume="P(Y != X) <= 0.1",
    ...     query="P(X = 1)",
    ...     count="n",
    ... )
    >>> round(result.lower, 6), round(result.upper, 6)
    (0.2, 0.4)
    """

    KEYS: ClassVar[type[Reading]] = BoundsKeys
    data: Data
    worth: Annotated[bool, Doc("Also find the bounds with each assumption left out.")] = False
    executor: Runner = None

    def run(self) -> "BoundsResult":
        from mismeasure.bounding.analysis import analysed
        from mismeasure.bounding.posing.problem import posed
        from mismeasure.bounding.studies import with_worth
        from mismeasure.parallel import Workers
        from mismeasure.present.bounds import BoundsResult
        from mismeasure.present.progress import progress_bar

        problem = posed(self.data, keys_of(self))
        with progress_bar() as progress:
            workers = Workers(self.executor, progress)
            answer = analysed(problem, workers)
            wanted = self.worth and not answer.interrupted
            return BoundsResult(problem, with_worth(problem, answer, workers) if wanted else answer)


bounds = function_of(BoundsRequest, "bounds")
