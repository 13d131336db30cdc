"""What a result hands to its plots and to its report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mismeasure.present.plots.canvas import Picture

NO_DATA = "the model alone"
Pictures = dict[str, Callable[[], "Picture"]]


@dataclass(frozen=True, slots=True)
class Provenance:
    """What it takes to get a result again. The command names any `files` before the data."""

    command: str
    origin: str
    options: dict[str, Any]
    model: str
    files: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Gate:
    """Whether every interval that counts lies wholly `above` one threshold, and `below` another."""

    above: float | None
    below: float | None
    passed: bool

    @staticmethod
    def of(options: Mapping[str, Any], intervals: Sequence[tuple[float, float] | None]) -> Gate | None:
        above, below = options.get("above"), options.get("below")
        if above is None and below is None:
            return None
        clear = (
            each is not None and (above is None or each[0] > above) and (below is None or each[1] < below)
            for each in intervals
        )
        return Gate(above, below, all(clear))

    @property
    def words(self) -> str:
        sides = [
            f"{side} {value:g}" for side, value in (("above", self.above), ("below", self.below)) if value is not None
        ]
        return f"The interval {'lies' if self.passed else 'does not lie'} wholly {' and '.join(sides)}."
