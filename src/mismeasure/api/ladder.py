"""`ladder`."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from mismeasure.api.bounds import Runner
from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.keys import Doc, Reading

if TYPE_CHECKING:
    from mismeasure.present.bounds import LadderResult


class LadderRequest(BoundsKeys, frozen=True):
    """The bounds from the graph alone, then as each assumption is added."""

    KEYS: ClassVar[type[Reading]] = BoundsKeys
    data: Data
    subsets: Annotated[bool, Doc("Try every subset of the assumptions.")] = False
    executor: Runner = None

    def run(self) -> LadderResult:
        from mismeasure.bounding.posing.problem import read_problem
        from mismeasure.bounding.studies import solve_ladder
        from mismeasure.parallel import Workers
        from mismeasure.present.bounds import LadderResult
        from mismeasure.present.progress import progress_bar

        problem = read_problem(self.data, keys_of(self))
        with progress_bar() as progress:
            steps = solve_ladder(problem, Workers(self.executor, progress), subsets=self.subsets)
        return LadderResult(problem, steps, self.subsets)


ladder = function_of(LadderRequest, "ladder")
