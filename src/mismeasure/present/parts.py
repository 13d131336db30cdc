"""What a result hands to its plots and to its report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mismeasure.present.plots.canvas import Picture

Pictures = dict[str, Callable[[], "Picture"]]


@dataclass(frozen=True, slots=True)
class Provenance:
    """What it takes to get a result again."""

    command: str
    origin: str
    options: dict[str, Any]
    model: str
