"""`sweep`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from mismeasure.api.bounds import Runner
from mismeasure.api.request import Data, Seed, function_of
from mismeasure.keys import Doc, Reading

if TYPE_CHECKING:
    from collections.abc import Callable

    from mismeasure.present.sweep import SweepResult


class SweepRequest(Reading, frozen=True):
    """The answer as one or two constants vary, and the point at which the conclusion fails.

    It takes the keys of a `bounds` model or of a `fit` model.

    Examples
    --------
    >>> result = sweep(
    ...     {"Y": [0, 1], "n": [700, 300]},
    ...     vary="eps=0:0.5",
    ...     threshold=0.18,
    ...     graph="X -> Y; X <-> Y",
    ...     latent={"X": [0, 1]},
    ...     assume="P(Y != X) <= eps",
    ...     constants={"eps": 0.1},
    ...     query="P(X = 1)",
    ...     count="n",
    ... )
    >>> round(result.breakdown, 5)
    0.12
    """

    KEYS: ClassVar[type[Reading]] = Reading
    data: Data
    keys: Annotated[Mapping[str, Any], Doc("The model.")]
    vary: Annotated[
        str | Sequence[str] | Mapping[str, Sequence[float]],
        Doc(
            "A constant and its values: eps=0:0.5, eps=0:0.5:51 or eps=0,0.1,0.3. Give two for a grid.",
            typed_as=list[str],
        ),
    ]
    threshold: Annotated[float, Doc("The value that the first query is compared with.")] = 0.0
    seed: Seed = 0
    executor: Runner = None

    def run(self) -> SweepResult:
        from mismeasure.api.sweep_search import run_sweep

        return run_sweep(self.data, self.keys, self.vary, self.threshold, self.seed, self.executor)


sweep: Callable[..., SweepResult] = function_of(SweepRequest, "sweep")
