"""What a family says about itself. That one description serves fits, simulation, queries and checks.

A family's arguments come by name. The linear predictor is `eta`, and a class is given by its position.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar

import numpy as np

from mismeasure.arrays import Array, Bools, Floats
from mismeasure.bayes.families.links import logit
from mismeasure.bayes.maths.backend import NUMPY, Backend, Random
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.maths.priors import Prior

Arguments = Mapping[str, Array]


class Support(Enum):
    """Each value is the words for what an outcome must be."""

    REAL = "a number"
    POSITIVE = "above zero"
    COUNT = "a whole number from 0 up"
    ZERO_OR_POSITIVE = "zero or above, and whole for a count"
    CLASSES = "one of its classes"


class Predictors(Enum):
    """How a line's formula reaches the family: as `eta`; as that beside `cut k`; or as an `eta k` for each class."""

    SINGLE = auto()
    THRESHOLDS = auto()
    BY_CLASS = auto()


@dataclass(frozen=True, slots=True)
class ParameterSpec:
    """A positive argument beside the linear predictor. A line may state it, or give a formula for its logarithm.

    Otherwise it is estimated from `start`, under `prior`. With no prior it is a spread in the predictor's units.
    A `known` one, such as a number of trials, must be stated.
    """

    prior: Prior | None = None
    start: float = 1.0
    known: bool = False


SPREAD, TRIALS = ParameterSpec(), ParameterSpec(known=True)
SHAPE = ParameterSpec(Prior("lognormal", (1.0, 2.0)), 2.0)


@dataclass(frozen=True, slots=True)
class Outcome:
    """Plug-in values of a line's columns, as [column, row], and the mean of each argument that the line states."""

    values: Floats
    weights: Floats
    stated: Mapping[str, float] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return moments(self.values, self.weights)[0]


class Units(Enum):
    """Of a linear predictor. Only an outcome's own units have a scale that the data must give."""

    OUTCOME = auto()
    LOG = auto()
    LOG_ODDS = auto()


@dataclass(frozen=True, slots=True)
class PredictorScale:
    """Where a linear predictor lies and how far it ranges, which sets its default priors.

    `location` is that of the predictor plus `coupling[name]` times each other parameter.
    """

    location: float = 0.0
    scale: float = 1.0
    units: Units = Units.LOG_ODDS
    coupling: Mapping[str, float] = field(default_factory=dict)

    @staticmethod
    def of_share(share: float) -> PredictorScale:
        return PredictorScale(float(logit(np.clip(share, 0.01, 0.99))))


class Family(ABC):
    """`name` is what a line calls it. Where `heavy_tailed`, outliers can give the posterior several modes."""

    name: ClassVar[str] = ""
    support: ClassVar[Support] = Support.REAL
    parameters: ClassVar[Mapping[str, ParameterSpec]] = {}
    predictors: ClassVar[Predictors] = Predictors.SINGLE
    heavy_tailed: ClassVar[bool] = False

    @property
    def cost(self) -> float:
        """Of its log density, against that of a logistic regression."""
        return 1.0

    @abstractmethod
    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array: ...

    @abstractmethod
    def mean(self, args: Arguments) -> Array: ...

    @abstractmethod
    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array: ...

    def predictor_scale(self, outcome: Outcome) -> PredictorScale:
        return PredictorScale(*moments(outcome.values, outcome.weights), Units.OUTCOME)

    def linked(self, y: Floats) -> Floats | None:
        """The linear predictor of which y is a typical value, if a single value can say."""
        return None

    def as_gaussian(self) -> GaussianForm | None:
        return None

    def allows(self, y: Floats) -> Bools:
        return np.isfinite(y)

    @property
    def discrete(self) -> bool:
        return self.support in (Support.COUNT, Support.CLASSES)


@dataclass(frozen=True, slots=True)
class GaussianForm:
    """The outcome, or its log if `logged`, is normal with the mean `eta` and the sd `sd`. It integrates exactly."""

    logged: bool


class Continuous(Family):
    """With its two tails it can be censored, and with its quantiles integrated over in a query."""

    @abstractmethod
    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        """log P(Y <= y)."""

    @abstractmethod
    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        """log P(Y > y)."""

    @abstractmethod
    def quantile(self, chance: Array, args: Arguments) -> Array: ...

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return self.quantile(random.random(shape), args)

    def linked(self, y: Floats) -> Floats | None:
        return y


class Positive(Continuous):
    """By default the predictor is the log of the mean."""

    support = Support.POSITIVE

    def allows(self, y: Floats) -> Bools:
        return y > 0

    def predictor_scale(self, outcome: Outcome) -> PredictorScale:
        positive = np.where(outcome.values > 0, outcome.values, np.nan)
        return log_mean_scale(Outcome(positive, outcome.weights))

    def linked(self, y: Floats) -> Floats | None:
        return np.log(np.where(y > 0, y, np.nan))


class Count(Family):
    """By default the predictor is the log of the mean."""

    support = Support.COUNT

    @abstractmethod
    def survival(self, count: Array, args: Arguments) -> Array:
        """P(Y > count)."""

    def allows(self, y: Floats) -> Bools:
        return np.asarray((y >= 0) & (y == np.floor(y)))

    def mean(self, args: Arguments) -> Array:
        return np.exp(args["eta"])

    def predictor_scale(self, outcome: Outcome) -> PredictorScale:
        return log_mean_scale(outcome)

    def log_nonzero(self, be: Backend, args: Arguments) -> Array:
        """log P(Y > 0), which tends to the log of the mean as that vanishes."""
        floor = be.xp.maximum(args["eta"], -40.0)
        return be.log_complement(self.log_density(be, 0.0, {**args, "eta": floor})) + (args["eta"] - floor)


@dataclass(frozen=True, kw_only=True)
class Linked(Family):
    """A family of chances, whose line may choose a `link`."""

    link: str = "logit"


@dataclass(frozen=True, kw_only=True)
class Classes(Linked):
    """The number of `classes` is learnt from the data."""

    support = Support.CLASSES
    classes: int = 2

    def chances(self, args: Arguments) -> list[Array]:
        return [np.exp(self.log_density(NUMPY, float(k), args)) for k in range(self.classes)]

    def mean(self, args: Arguments) -> Array:
        return sum(k * chance for k, chance in enumerate(self.chances(args)))

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        uniform, cumulative, drawn = random.random(shape), 0.0, np.zeros(shape)
        for chance in self.chances(args)[:-1]:
            cumulative = cumulative + chance
            drawn += uniform >= cumulative
        return drawn


def log_mean_scale(outcome: Outcome) -> PredictorScale:
    return PredictorScale(math.log(outcome.mean if outcome.mean > 0 else 1 / outcome.weights.sum()), units=Units.LOG)
