"""`bounds` and `ladder`."""

from concurrent.futures import Executor
from typing import Any

from mismeasure.bounding.analysis import analysed
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.problem import posed
from mismeasure.bounding.studies import climbed, with_worth
from mismeasure.keys import checked
from mismeasure.parallel import Workers
from mismeasure.present.bounds import BoundsResult, LadderResult
from mismeasure.present.progress import progress_bar


def bounds(data: Any, /, *, worth: bool = False, executor: Executor | None = None, **keys: Any) -> BoundsResult:
    """The least and the greatest value of a query among all distributions that fit the data and the assumptions.

    The method is that of Finkelstein, Adams, Saria and Shpitser, "Partial identifiability in discrete data
    with measurement error", extended to non-linear models.

    Parameters
    ----------
    data
        A path, a dict of columns, or a pandas, polars or Arrow table.
    worth
        Also find the bounds with each assumption left out.
    executor
        Runs independent solves, such as strata.
    **keys
        The model file's keys: `graph`, `query`, `latent`, `assume`, `count` and so on.

    Examples
    --------
    >>> found = bounds(
    ...     {"Y": [0, 1], "n": [700, 300]},
    ...     graph="X -> Y; X <-> Y",
    ...     latent={"X": [0, 1]},
    ...     assume="P(Y != X) <= 0.1",
    ...     query="P(X = 1)",
    ...     count="n",
    ... )
    >>> round(found.lower, 6), round(found.upper, 6)
    (0.2, 0.4)
    """
    problem = posed(data, checked(keys, BoundsKeys))
    with progress_bar() as progress:
        workers = Workers(executor, progress)
        answer = analysed(problem, workers)
        return BoundsResult(
            problem, with_worth(problem, answer, workers) if worth and not answer.interrupted else answer
        )


def ladder(data: Any, /, *, subsets: bool = False, executor: Executor | None = None, **keys: Any) -> LadderResult:
    """The bounds from the graph alone, then as each assumption is added; with `subsets`, under every subset.

    The other arguments are those of `bounds`.
    """
    problem = posed(data, checked(keys, BoundsKeys))
    with progress_bar() as progress:
        return LadderResult(problem, climbed(problem, Workers(executor, progress), subsets=subsets), subsets)
