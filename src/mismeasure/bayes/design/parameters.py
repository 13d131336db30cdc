"""A model's parameters: their names, roles and priors, and the slot that holds each value."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from mismeasure.bayes.maths.priors import Prior

ZERO, ONE = 0, 1
"""The slots of those two numbers."""
REAL, POSITIVE, RATE = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
Source = Literal["name", "class", "default", "line"]


class Role(Enum):
    INTERCEPT = auto()
    THRESHOLD = auto()
    SLOPE = auto()
    SD = auto()
    GROUP_SD = auto()
    SHAPE = auto()
    RATE = auto()
    CONFUSION = auto()
    CORRELATION = auto()
    GROUP_CORRELATION = auto()
    CONSTANT = auto()
    BASELINE = auto()
    """A step of a Cox model's baseline hazard."""
    WIGGLE = auto()
    """A penalised coefficient of s()."""


PRIOR_CLASSES = {
    Role.INTERCEPT: "intercepts",
    Role.THRESHOLD: "intercepts",
    Role.SLOPE: "slopes",
    Role.SD: "sds",
    Role.GROUP_SD: "sds",
}
LIMITS = {
    Role.SD: POSITIVE,
    Role.GROUP_SD: POSITIVE,
    Role.SHAPE: POSITIVE,
    Role.RATE: RATE,
    Role.CONFUSION: RATE,
    Role.CORRELATION: (-1.0, 1.0),
    Role.GROUP_CORRELATION: (-1.0, 1.0),
}
"""Any other role may take any number."""


@dataclass(frozen=True, slots=True)
class Name:
    """Written `stem[index, ...]`. `node` is the first node of its line, and `alias` another way to write it."""

    node: str
    stem: str
    index: tuple[str, ...] = ()
    alias: str | None = None

    @staticmethod
    def of(node: str, *path: str, index: tuple[str, ...] = ()) -> Name:
        return Name(node, ".".join([node, *path]), index)

    def __str__(self) -> str:
        return f"{self.stem}[{', '.join(self.index)}]" if self.index else self.stem


@dataclass(frozen=True, slots=True)
class Parameter:
    """A `centred` one has its default prior at the predictors' means, and a `held` one keeps its prior.

    `free` lists its places in the free vector once the model is laid out.
    """

    key: Name
    role: Role
    slot: int
    prior: Prior
    source: Source
    limits: tuple[float, float] = REAL
    centred: bool = False
    held: bool = False
    free: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return str(self.key)

    @property
    def is_fixed(self) -> bool:
        return self.prior.law == "fixed"

    @property
    def is_reported(self) -> bool:
        """The others mean nothing one by one. Queries and plots show the curves that they make."""
        return self.role not in (Role.BASELINE, Role.WIGGLE)
