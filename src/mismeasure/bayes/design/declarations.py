"""Collects a model's parameters while its design is learnt, and gives each its prior and its slot."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.parameters import (
    LIMITS,
    POSITIVE,
    PRIOR_CLASSES,
    RATE,
    REAL,
    Name,
    Parameter,
    Role,
)
from mismeasure.bayes.maths.priors import Prior, fixed
from mismeasure.bayes.maths.transform import Correlations, Effects, Logits, Mixture, SignConstraint, Simplexes
from mismeasure.errors import InputError, TooLarge, suggestion

MAX_PARAMETERS = 3_000
MAX_EFFECTS = 50_000
Block = Logits | Mixture | Simplexes | Correlations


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


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Slots whose values rise, or fall if `direction` is -1."""

    slots: tuple[int, ...]
    direction: float


class Declarations:
    """Slots count up in the order asked for. The parameters that `bias` names keep their priors.

    `prefix` goes before the names of those that are declared while it is set.
    """

    def __init__(self, priors: Mapping[str, Prior], bias: Collection[str]) -> None:
        self.scalars: dict[int, Scalar] = {}
        self.blocks: list[tuple[Block, Ints]] = []
        self.effects: list[tuple[Effects, Ints]] = []
        self.constraints: list[SignConstraint] = []
        self.thresholds: list[Thresholds] = []
        self.block_parameters: list[Parameter] = []
        self.effect_names: dict[str, int] = {}
        self.smooths: dict[str, dict[int, float]] = {}
        self.prefix = ""
        self.slots = self.block_free = self.local = 0
        self._priors = {_spaced(name): prior for name, prior in priors.items()}
        self._bias = list(map(_spaced, bias))
        self._names: dict[str, Name] = {}
        self._correlations: dict[tuple[object, ...], Ints] = {}
        self._spellings: set[str] = set()
        for value in (0.0, 1.0):
            self.constant(value)

    def constant(self, value: float) -> int:
        slot = int(self._take(1)[0])
        self.scalars[slot] = Scalar(Parameter(Name("", ""), Role.CONSTANT, slot, fixed(value), "line", (value, value)))
        return slot

    def is_stated(self, name: Name, role: Role) -> bool:
        return any(key in self._priors for key in (*self._keys(name), PRIOR_CLASSES.get(role)))

    def scalar(self, name: Name, role: Role, default: Prior, *, start: float = 0.0, step: float = 1.0) -> int:
        parameter, limits = self._parameter(name, role, int(self._take(1)[0]), default), LIMITS.get(role, REAL)
        prior = parameter.prior
        if prior.law == "dirichlet":
            raise InputError(
                f"priors: {parameter.name!r} is one number, and a dirichlet prior is for a confusion matrix. "
                "Choose another."
            )
        low, high = (prior.arguments[0],) * 2 if parameter.is_fixed else prior.support
        if high < limits[0] or low > limits[1] or (high == limits[0] and role not in (Role.RATE, Role.GROUP_SD)):
            raise InputError(
                f"priors: {parameter.name!r} must lie between {limits[0]:g} and {limits[1]:g}, which {prior} does not "
                "allow. Change it."
            )
        parameter = replace(parameter, limits=(max(low, limits[0]), min(high, limits[1])))
        self.scalars[parameter.slot] = Scalar(parameter, start, step)
        return parameter.slot

    def spread(self, name: Name, scale: float, *, role: Role = Role.SD, start: float = 0.7) -> int:
        """An sd, with an exponential default prior of the mean `scale`."""
        return self.scalar(name, role, Prior("exponential", (1 / scale,)), start=start * scale, step=scale)

    def parameter(self, slot: int) -> Parameter:
        return self.scalars[slot].parameter

    def raise_limit(self, slot: int, low: float) -> None:
        parameter = self.parameter(slot)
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
        parameter = self.parameter(slot)
        if means and (parameter.limits == REAL or parameter.source == "line") and not parameter.held:
            default, follows = parameter.source == "default", dict[int, float]()
            for other, mean in means.items():
                for moved, weight in {other: 1.0, **self.scalars[other].follows}.items():
                    follows[moved] = follows.get(moved, 0.0) - mean * weight
            centre = dict(means) if default else {}
            self.change(slot, parameter=replace(parameter, centred=default), follows=follows, centre=centre)

    def keep_in_order(self, slots: Sequence[int], means: Mapping[int, float], direction: float) -> None:
        """Keep thresholds rising (or falling), each a positive gap from the last."""
        scalars = [self.scalars[slot] for slot in slots]
        stem = scalars[0].parameter.key.stem
        if all(scalar.parameter.is_fixed for scalar in scalars):
            if (direction * np.diff([scalar.parameter.limits[0] for scalar in scalars]) <= 0).any():
                raise InputError(f"priors: the values of {stem!r} must be in order. Give each its own.")
            return
        if any(scalar.parameter.limits != REAL or scalar.parameter.held for scalar in scalars):
            raise InputError(
                f"priors: {stem!r} needs a prior over all numbers, or every element fixed, and cannot be under `bias`. "
                "Change it."
            )
        self.thresholds.append(Thresholds(tuple(slots), direction))
        for i, slot in enumerate(slots):
            self.centre(slot, means)
            if i:
                gaps = {**dict.fromkeys(slots[1:i], direction), slots[0]: 1.0, slot: direction - 1}
                parameter = replace(self.parameter(slot), limits=POSITIVE)
                start = abs(scalars[i].start - scalars[i - 1].start)
                self.change(slot, parameter=parameter, follows=self.scalars[slot].follows | gaps, start=start)

    def logits(self, slots: Ints) -> Ints:
        self.blocks.append((Logits(slots.ravel()), self._take(slots.size)))
        return self.blocks[-1][1].reshape(slots.shape)

    def mixture(self, shares: Sequence[int], gaps: Sequence[int]) -> Ints:
        """The slots of the components' log shares, and those of their means."""
        block = Mixture(np.array([*shares, *gaps]))
        self.blocks.append((block, self._take(block.size)))
        return self.blocks[-1][1].reshape(2, -1)

    def simplexes(self, names: Sequence[Sequence[Name]], default: Prior) -> tuple[Ints, Ints]:
        """Stacked square matrices with rows that sum to 1: the slots of their entries, and of the logs."""
        rows, classes = len(names), len(names[0])
        slots = self._take(2 * rows * classes).reshape(2, rows, classes)
        concentration = np.empty((rows, classes))
        for i, j in np.ndindex(rows, classes):
            parameter = self._parameter(names[i][j], Role.CONFUSION, int(slots[0, i, j]), default)
            if parameter.prior.law != "dirichlet":
                raise InputError(
                    f"priors: {parameter.name!r} takes dirichlet(diagonal, other). To fix it, write "
                    "confusion=[[...]] in its line."
                )
            concentration[i, j] = parameter.prior.arguments[j != i % classes]
            first = self.block_free + i * (classes - 1)
            self.block_parameters.append(replace(parameter, limits=RATE, free=tuple(range(first, first + classes - 1))))
        basis = np.linalg.svd(np.ones((1, classes)))[2][1:]
        self.blocks.append((Simplexes(self.block_free, concentration, basis), slots.ravel()))
        self.block_free += rows * (classes - 1)
        return slots[0], slots[1]

    def correlations(self, size: int, names: Mapping[tuple[int, int], Name], role: Role) -> Ints:
        """The slots of a correlation matrix, its Cholesky factor and its regressions. Unnamed pairs are zero."""
        if (key := (self.prefix, *sorted(names.items(), key=lambda pair: pair[0]))) in self._correlations:
            return self._correlations[key]
        slots, first = self._take(3 * size * size).reshape(3, size, size), self.block_free
        entries: list[list[float | tuple[str, tuple[float, ...]]]] = [[0.0] * i for i in range(size)]
        for (i, j), name in sorted(names.items(), key=lambda pair: pair[0]):
            parameter = self._parameter(name, role, int(slots[0, i, j]), Prior("uniform", LIMITS[role]))
            prior = parameter.prior
            if prior.law == "dirichlet" or (parameter.is_fixed and abs(prior.arguments[0]) >= 1):
                raise InputError(
                    f"priors: {parameter.name!r} lies strictly between -1 and 1, which {prior} does not allow. Change "
                    "it."
                )
            entries[i][j] = prior.arguments[0] if parameter.is_fixed else (prior.law, prior.arguments)
            free = () if parameter.is_fixed else (self.block_free,)
            self.block_parameters.append(replace(parameter, limits=LIMITS[role], free=free))
            self.block_free += len(free)
        self.blocks.append((Correlations(first, tuple(map(tuple, entries))), slots.ravel()))
        self._correlations[key] = slots
        return slots

    def group_effects(
        self, names: Mapping[str, Sequence[str]], sds: Sequence[int], units: Floats, factor: Ints | None
    ) -> Ints:
        """`names` has each term's effects. The slots come as [term, group]."""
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

    def check_names(self) -> None:
        """Refuse a prior or a `bias` entry that names no parameter."""
        valid = [*sorted({name.stem for name in self._names.values()}), *sorted(self._names)]
        classes = list(dict.fromkeys(PRIOR_CLASSES.values()))
        for key, names, others in (("priors", self._priors, classes), ("bias", self._bias, [])):
            for name in (name for name in names if name not in self._spellings and name not in others):
                choices = dict.fromkeys([*valid, *others])
                raise InputError(
                    f"{key}: the model has no parameter {name!r}. {suggestion(name, choices, kind='names')}"
                )

    def _keys(self, name: Name) -> list[str]:
        """A name beats its stem. `y.sd` is the residual's alone where there is one, not also the groups' `y.sd[g]`."""
        return [_spaced(key) for key in (str(name), name.alias, None if name.stem in self._names else name.stem) if key]

    def _parameter(self, name: Name, role: Role, slot: int, default: Prior) -> Parameter:
        name = replace(name, stem=self.prefix + name.stem, alias=name.alias and self.prefix + name.alias)
        if str(name) in self._names:
            raise InputError(
                f"model: two parameters would be named {str(name)!r}. Remove the repeated term, or rename a column."
            )
        keys = self._keys(name)
        self._names[str(name)] = name
        self._spellings.update(keys)
        if len(self._names) > MAX_PARAMETERS:
            raise TooLarge(
                f"model: it has more than {MAX_PARAMETERS:,} parameters. Write a factor with many levels as (1 | g)."
            )
        stated, held = [key for key in keys if key in self._priors], any(key in self._bias for key in keys)
        if held and not stated:
            raise InputError(
                f"bias: {str(name)!r} is to keep its prior, but has none. Give it one by name under `priors`."
            )
        if stated:
            prior = self._priors[stated[0]]
            return Parameter(name, role, slot, prior, "name", held=held and prior.law != "fixed")
        if (kind := PRIOR_CLASSES.get(role)) in self._priors:
            return Parameter(name, role, slot, self._priors[str(kind)], "class")
        return Parameter(name, role, slot, default, "default")

    def _take(self, count: int) -> Ints:
        self.slots += count
        return np.arange(self.slots - count, self.slots)


def _spaced(name: str) -> str:
    return " ".join(name.replace(",", ", ").split())
