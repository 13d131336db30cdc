"""The levels that a discrete variable can take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mismeasure.errors import InputError, TooLarge

MAX_LEVELS = 10_000
Level = float | str


def spelled(level: Level) -> str:
    """A level as a user would write it: 2, not 2.0."""
    return level if isinstance(level, str) else f"{level:.15g}"


@dataclass(frozen=True)
class Scale:
    """Numbers in rising order, or labels. Labels count as 0, 1, 2... if the user gave their order."""

    levels: tuple[Level, ...]
    ordered: bool = True

    @staticmethod
    def declared(levels: Sequence[Level], place: str) -> Scale:
        if len(levels) > MAX_LEVELS:
            raise TooLarge(f"{place}: more than {MAX_LEVELS:,} levels. Merge them into bands.")
        numeric = not any(isinstance(level, str) for level in levels)
        kept = sorted(map(float, levels)) if numeric else [spelled(level).strip() for level in levels]
        if not kept or len(set(kept)) < len(kept):
            raise InputError(f"{place}: the list of levels is empty, or repeats one. Give each level once.")
        return Scale(tuple(kept))

    @property
    def labelled(self) -> bool:
        return any(isinstance(level, str) for level in self.levels[:1])

    @cached_property
    def values(self) -> tuple[float, ...]:
        """What each level counts as in arithmetic."""
        return tuple(float(i) if isinstance(level, str) else level for i, level in enumerate(self.levels))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(spelled, self.levels))

    def __len__(self) -> int:
        return len(self.levels)
