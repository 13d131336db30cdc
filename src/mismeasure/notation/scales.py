"""The levels that a discrete variable can take."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.errors import InputError, TooLarge

MAX_LEVELS = 10_000
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
TRUTHS = {"true": 1.0, "false": 0.0}
Level = float | str
LARGEST = 1e100
"""Of a number in the data or in a model. Its square, summed over many rows, must not overflow."""


def spelled(level: Level) -> str:
    """A level as a user would write it: 2, not 2.0."""
    return level if isinstance(level, str) else f"{level:.15g}"


@dataclass(frozen=True)
class Scale:
    """Numbers in rising order, or labels. Labels count as 0, 1, 2... if the user gave their order.

    Ids that are numbers keep their `spellings`, such as 007.
    """

    levels: tuple[Level, ...]
    ordered: bool = True
    spellings: tuple[str, ...] = field(default=(), compare=False)

    @staticmethod
    def declared(levels: Sequence[Level], place: str) -> Scale:
        if len(levels) > MAX_LEVELS:
            raise TooLarge(f"{place}: more than {MAX_LEVELS:,} levels. Merge them into bands.")
        if bad := [level for level in levels if not isinstance(level, str) and not math.isfinite(level)]:
            raise InputError(f"{place}: {bad[0]} is not a finite number, so it cannot be a level. Remove it.")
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

    def places_in(self, other: Scale, *, empty: int) -> Ints:
        """Each level's position on a scale that has them all, and then `empty`, which the code -1 picks."""
        places = {level: i for i, level in enumerate(other.levels)}
        return np.array([*(places[level] for level in self.levels), empty])

    @cached_property
    def array(self) -> Floats:
        return np.array(self.values, float)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.spellings or tuple(map(spelled, self.levels))

    def written(self, position: int) -> str:
        """A level as the notation spells it. A label that holds both kinds of quote can only go by its position."""
        name = spelled(self.levels[position])
        if not self.labelled:
            return name
        return next((f"{mark}{name}{mark}" for mark in "'\"" if mark not in name and "\n" not in name), str(position))

    @cached_property
    def misread(self) -> str | None:
        """A label that reads as one number but counts as another, as '1' does at the head of a list."""
        return next((label for label, offset in self._offsets.items() if offset), None)

    @property
    def evenly_spaced(self) -> bool:
        """Whether the labels that read as numbers lie as far apart as their positions do."""
        return len(set(self._offsets.values())) <= 1

    @cached_property
    def _offsets(self) -> dict[str, float]:
        """For each label that reads as a number or a truth value, that number less the label's position."""
        numbers = {
            (label, position): float(label) if NUMBER.fullmatch(label) else TRUTHS.get(label.lower())
            for position, label in enumerate(self.levels)
            if isinstance(label, str)
        }
        return {label: number - position for (label, position), number in numbers.items() if number is not None}

    def __len__(self) -> int:
        return len(self.levels)
