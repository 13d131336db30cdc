"""A model's parameters as they are declared: their names, priors and limits, and the slot that holds each value."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.maths.priors import Prior, fixed
from mismeasure.bayes.maths.transform import Correlations, Effects, Logits, Simplexes, Wall
from mismeasure.errors import InputError, TooLarge, suggestion

MAX_PARAMETERS = 3_000
MAX_EFFECTS = 50_000
CLASSES = ("intercepts", "slopes", "sds")
ZERO, ONE = 0, 1
REAL, POSITIVE, RATE = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
Source = Literal["name", "class", "default", "line"]


@dataclass(frozen=True, slots=True)
class Parameter:
    """`free` lists its places in the free vector once the model is laid out."""

    name: str
    slot: int
    prior: Prior
    source: Source
    limits: tuple[float, float] = REAL
    centred: bool = False
    free: tuple[int, ...] = ()

    @property
    def stem(self) -> str:
        return self.name.partition("[")[0]

    @property
    def is_fixed(self) -> bool:
        return self.prior.law == "fixed"


@dataclass(frozen=True, slots=True)
class Scalar:
    """How a sampler reaches one value: from `start`, in steps of about `step`.

    It adds `follows` (weights on other slots) to get the value, which a default prior judges after adding `centre`.
    A sensitivity's `partner` is its specificity.
    """

    parameter: Parameter
    start: float = 0.0
    step: float = 1.0
    follows: dict[int, float] = field(default_factory=dict)
    centre: dict[int, float] = field(default_factory=dict)
    partner: int | None = None


class Declarations:
    """Collects parameters. Slots count up in the order asked for."""

    def __init__(self, priors: Mapping[str, Prior]) -> None:
        self.scalars: dict[int, Scalar] = {}
        self.blocks: list[tuple[Logits | Simplexes | Correlations, Ints]] = []
        self.effects: list[tuple[Effects, Ints]] = []
        self.walls: list[Wall] = []
        self.others: list[Parameter] = []
        self.effect_names: dict[str, int] = {}
        self.slots = self.block_free = self.local = 0
        self._priors = {_spaced(name): prior for name, prior in priors.items()}
        self._used: set[str] = set()
        self._names: set[str] = set()
        for value in (0.0, 1.0):
            self.constant(value)

    def constant(self, value: float) -> int:
        (slot,) = self._take(1).tolist()
        self.scalars[slot] = Scalar(Parameter("", slot, fixed(value), "line", (value, value)))
        return int(slot)

    def prior(self, name: str, kind: str | None, default: Prior) -> tuple[Prior, Source]:
        """A name beats its stem, and that beats a class."""
        if name in self._names:
            raise InputError(
                f"model: two parameters would be named {name!r}. Remove the repeated term, or rename a column."
            )
        stem, inner = name.partition("[")[0], name.removeprefix("corr(").removesuffix(")").split(", ")
        mirrored = f"corr({', '.join(inner[::-1])})"
        # `y.sd` is the residual's alone where there is one, not also the groups' `y.sd[g]`.
        keys = [name, mirrored, *([stem] if stem not in self._names else [])]
        self._names.add(name)
        if len(self._names) > MAX_PARAMETERS:
            raise TooLarge(
                f"model: it has more than {MAX_PARAMETERS:,} parameters. Write a factor with many levels as (1 | g)."
            )
        found = [key for key in map(_spaced, keys) if key in self._priors]
        self._used.update(found)
        if found:
            return self._priors[found[0]], "name"
        return (self._priors[kind], "class") if kind in self._priors else (default, "default")

    def scalar(
        self,
        name: str,
        kind: str | None,
        default: Prior,
        limits: tuple[float, float] = REAL,
        *,
        start: float = 0.0,
        step: float = 1.0,
    ) -> int:
        prior, source = self.prior(name, kind, default)
        (slot,) = self._take(1).tolist()
        if prior.law == "dirichlet":
            raise InputError(
                f"priors: {name!r} is one number, and a dirichlet prior is for a confusion matrix. Choose another."
            )
        low, high = (prior.arguments[0],) * 2 if prior.law == "fixed" else prior.support
        if high < limits[0] or low > limits[1] or (high == limits[0] and limits != RATE and "sd[" not in name):
            raise InputError(
                f"priors: {name!r} must lie between {limits[0]:g} and {limits[1]:g}, which {prior} does not "
                "allow. Change it."
            )
        self.scalars[slot] = Scalar(
            Parameter(name, slot, prior, source, (max(low, limits[0]), min(high, limits[1]))), start, step
        )
        return int(slot)

    def is_free(self, slot: int) -> bool:
        return not self.scalars[slot].parameter.is_fixed

    def limit(self, slot: int, low: float) -> None:
        """Raise a free scalar's lower limit."""
        parameter = self.scalars[slot].parameter
        if low >= parameter.limits[1]:
            raise InputError(
                f"priors: {parameter.name!r} must be above {low:g} here, which {parameter.prior} does not "
                "allow. Change it."
            )
        self.change(slot, parameter=replace(parameter, limits=(max(low, parameter.limits[0]), parameter.limits[1])))

    def change(self, slot: int, **changes: object) -> None:
        self.scalars[slot] = replace(self.scalars[slot], **changes)  # type: ignore[arg-type]

    def centre(self, slot: int, means: Mapping[int, float]) -> None:
        """Move a coefficient, and state its default prior, where the columns of some later ones are at their means."""
        parameter = self.scalars[slot].parameter
        if means and (parameter.limits == REAL or parameter.source == "line"):
            default, follows = parameter.source == "default", dict[int, float]()
            for other, mean in means.items():
                for moved, weight in {other: 1.0, **self.scalars[other].follows}.items():
                    follows[moved] = follows.get(moved, 0.0) - mean * weight
            self.change(
                slot,
                parameter=replace(parameter, centred=default),
                follows=follows,
                centre=dict(means) if default else {},
            )

    def ordered(self, slots: Sequence[int], means: Mapping[int, float], direction: float) -> None:
        """Keep thresholds rising (or falling), each a positive gap from the last."""
        scalars = [self.scalars[slot] for slot in slots]
        if all(scalar.parameter.is_fixed for scalar in scalars):
            if (direction * np.diff([scalar.parameter.limits[0] for scalar in scalars]) <= 0).any():
                raise InputError(
                    f"priors: the values of {scalars[0].parameter.stem!r} must be in order. Give each its own."
                )
            return
        if any(scalar.parameter.limits != REAL for scalar in scalars):
            raise InputError(
                f"priors: {scalars[0].parameter.stem!r} needs a prior over all numbers, or every element "
                "fixed. Change it."
            )
        for i, slot in enumerate(slots):
            self.centre(slot, means)
            if i:
                follows = {
                    **self.scalars[slot].follows,
                    **dict.fromkeys(slots[1:i], direction),
                    slots[0]: 1.0,
                    slot: direction - 1,
                }
                parameter = replace(self.scalars[slot].parameter, limits=POSITIVE)
                self.change(
                    slot,
                    parameter=parameter,
                    follows=follows,
                    start=abs(scalars[i].start - scalars[i - 1].start),
                )

    def logits(self, slots: Ints) -> Ints:
        self.blocks.append((Logits(slots.ravel()), self._take(slots.size)))
        return self.blocks[-1][1].reshape(slots.shape)

    def simplexes(self, names: Sequence[Sequence[str]], default: Prior) -> tuple[Ints, Ints]:
        """Stacked square matrices with rows that sum to 1: the slots of their entries, and of the logs."""
        rows, classes = len(names), len(names[0])
        slots = self._take(2 * rows * classes).reshape(2, rows, classes)
        concentration = np.empty((rows, classes))
        for i, j in np.ndindex(rows, classes):
            prior, source = self.prior(names[i][j], None, default)
            if prior.law != "dirichlet":
                raise InputError(
                    f"priors: {names[i][j]!r} takes dirichlet(diagonal, other). To fix it, write "
                    "confusion=[[...]] in its line."
                )
            concentration[i, j] = prior.arguments[j != i % classes]
            first = self.block_free + i * (classes - 1)
            self.others.append(
                Parameter(
                    names[i][j],
                    int(slots[0, i, j]),
                    prior,
                    source,
                    RATE,
                    free=tuple(range(first, first + classes - 1)),
                )
            )
        basis = np.linalg.svd(np.ones((1, classes)))[2][1:]
        self.blocks.append((Simplexes(self.block_free, concentration, basis), slots.ravel()))
        self.block_free += rows * (classes - 1)
        return slots[0], slots[1]

    def correlations(self, size: int, names: Mapping[tuple[int, int], str]) -> Ints:
        """The slots of a correlation matrix, its Cholesky factor and its regressions. Unnamed pairs are zero."""
        slots, first = self._take(3 * size * size).reshape(3, size, size), self.block_free
        entries: list[list[float | tuple[str, tuple[float, ...]]]] = [[0.0] * i for i in range(size)]
        for (i, j), name in sorted(names.items()):
            prior, source = self.prior(name, None, Prior("uniform", (-1.0, 1.0)))
            is_fixed = prior.law == "fixed"
            if prior.law == "dirichlet" or (is_fixed and abs(prior.arguments[0]) >= 1):
                raise InputError(
                    f"priors: {name!r} lies strictly between -1 and 1, which {prior} does not allow. Change it."
                )
            entries[i][j] = prior.arguments[0] if is_fixed else (prior.law, prior.arguments)
            self.others.append(
                Parameter(
                    name,
                    int(slots[0, i, j]),
                    prior,
                    source,
                    (-1.0, 1.0),
                    free=() if is_fixed else (self.block_free,),
                )
            )
            self.block_free += not is_fixed
        self.blocks.append((Correlations(first, tuple(map(tuple, entries))), slots.ravel()))
        return slots

    def group_effects(
        self, names: Mapping[str, Sequence[str]], sds: Sequence[int], units: Floats, factor: Ints | None
    ) -> Ints:
        """`names` has each term's effects."""
        shape = len(names), len(next(iter(names.values())))
        slots = self._take(math.prod(shape))
        self.effects.append((Effects(self.local, tuple(names), np.array(sds), units, np.zeros(shape), factor), slots))
        self.local += slots.size
        if self.local > MAX_EFFECTS:
            raise TooLarge(
                f"model: it has more than {MAX_EFFECTS:,} group effects. Write a latent for each group, as in u[g] ~ 0."
            )
        self.effect_names |= dict(zip((name for row in names.values() for name in row), slots.tolist(), strict=True))
        return slots.reshape(shape)

    def check_priors(self) -> None:
        valid = sorted(
            self._names | {name.partition("[")[0] for name in self._names},
            key=lambda name: ("[" in name, name),
        )
        for name in self._priors:
            if name not in self._used and name not in CLASSES:
                raise InputError(
                    f"priors: the model has no parameter {name!r}. {suggestion(name, [*valid, *CLASSES], kind='names')}"
                )

    def _take(self, count: int) -> Ints:
        self.slots += count
        return np.arange(self.slots - count, self.slots)


def _spaced(name: str) -> str:
    return " ".join(name.replace(",", ", ").split())
