"""What the linear and the global search both return."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from mismeasure.arrays import Floats, Interval
from mismeasure.bounding.compiling.witness import Solution
from mismeasure.bounding.programs.program import Objective

SHARP = 1e-4


def attains(value: float | None, bound: float, *, within: float = SHARP) -> bool:
    """Whether a value that some distribution reaches is close enough to a proven bound to call that sharp."""
    return value is not None and (value == bound or abs(bound - value) <= within * max(1.0, abs(value)))


@dataclass(frozen=True, slots=True)
class End:
    """`bound` is proven and `attained` is reached by `solution`. Multipliers come from a linear search only.

    `cut_short` says that the search ran out of time.
    """

    bound: float
    attained: float | None = None
    solution: Solution | None = None
    multipliers: Floats | None = None
    cut_short: bool = False

    @property
    def sharp(self) -> bool:
        return attains(self.attained, self.bound)

    def negated(self) -> End:
        return replace(self, bound=-self.bound, attained=None if self.attained is None else -self.attained)


@dataclass(frozen=True, slots=True)
class Extent:
    """Both ends, and the open intervals between them that are proven empty.

    A narrower hole than `resolution` may be missed.
    """

    lower: End
    upper: End
    holes: list[Interval] = field(default_factory=list)
    resolution: float = 0.0


class Undefined(Exception):
    """No distribution in the model gives the query a value."""


class Search(Protocol):
    def feasible(self) -> bool | None:
        """Whether some distribution keeps every row; None if neither could be shown."""

    def least(self, objective: Objective) -> End: ...

    def extent(self, objective: Objective, *, holes: bool = True) -> Extent: ...
