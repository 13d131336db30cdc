"""The distributions of a node given its arguments. Each serves fitting, simulation and queries.

A class is given by its position. The linear predictor is the argument `eta`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from mismeasure.arrays import Array, Bools, Floats
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import IMPOSSIBLE, NUMPY, Backend

Arguments = Mapping[str, Array]
Random = np.random.Generator
LINKS = ("logit", "probit", "cloglog")
HALF_LOG_TAU = 0.5 * math.log(math.tau)
LARGEST_LOG = 300.0


class Family(ABC):
    kind: ClassVar[Literal["real", "positive", "count", "class"]]
    support: ClassVar[str] = "a number"

    @abstractmethod
    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array: ...

    @abstractmethod
    def mean(self, args: Arguments) -> Array: ...

    def quantile(self, chance: Array, args: Arguments) -> Array:
        """Defined for continuous families only. Counts and classes are summed over instead."""
        raise NotImplementedError

    def below(self, y: float, args: Arguments) -> Array:
        """The chance of a value below y. Defined for the families with no atom."""
        raise NotImplementedError

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return self.quantile(random.random(shape), args)

    def allows(self, y: Floats) -> Bools:
        return np.isfinite(y)

    @property
    def discrete(self) -> bool:
        return self.kind in ("count", "class")


def logit(chance: Array) -> Array:
    return np.log(chance) - np.log1p(-chance)


def _exp(be: Backend, x: Array) -> Array:
    """exp, continued along its tangent where it would overflow a sum."""
    capped = be.xp.where(x < LARGEST_LOG, x, LARGEST_LOG)
    return be.xp.exp(capped) * (1 + (x - capped))


def _log_chance(be: Backend, link: str, eta: Array, yes: Array) -> Array:
    """The log probability of a success where `yes` is 1, and of a failure where it is 0."""
    if link == "cloglog":
        rate = _exp(be, be.xp.maximum(eta, -30.0))
        return be.xp.where(yes > 0, be.xp.where(eta < -30, eta, be.log_complement(-rate)), -_exp(be, eta))
    signed = (2 * yes - 1) * eta
    return be.log_sigmoid(signed) if link == "logit" else be.special.log_ndtr(signed)


@dataclass(frozen=True)
class Normal(Family):
    kind = "real"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return -0.5 * ((y - args["eta"]) / args["sd"]) ** 2 - (be.xp.log(args["sd"]) + HALF_LOG_TAU)

    def mean(self, args: Arguments) -> Array:
        return args["eta"]

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return args["eta"] + args["sd"] * special.ndtri(chance)

    def below(self, y: float, args: Arguments) -> Array:
        return special.ndtr((y - args["eta"]) / args["sd"])

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return args["eta"] + args["sd"] * random.standard_normal(shape)


@dataclass(frozen=True)
class Student(Family):
    kind = "real"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        df, log, gammaln = args["df"], be.xp.log, be.special.gammaln
        constant = gammaln((df + 1) / 2) - gammaln(df / 2) - 0.5 * log(df * math.pi) - log(args["sd"])
        return constant - (df + 1) / 2 * be.xp.log1p(((y - args["eta"]) / args["sd"]) ** 2 / df)

    def mean(self, args: Arguments) -> Array:
        return args["eta"]

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return args["eta"] + args["sd"] * special.stdtrit(args["df"], chance)

    def below(self, y: float, args: Arguments) -> Array:
        return special.stdtr(args["df"], (y - args["eta"]) / args["sd"])

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return args["eta"] + args["sd"] * random.standard_t(args["df"], shape)


class Positive(Family):
    kind = "positive"
    support = "above zero"

    def allows(self, y: Floats) -> Bools:
        return y > 0


@dataclass(frozen=True)
class LogNormal(Positive):
    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return Normal().log_density(be, be.xp.log(y), args) - be.xp.log(y)

    def mean(self, args: Arguments) -> Array:
        return np.exp(args["eta"] + args["sd"] ** 2 / 2)

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return np.exp(Normal().quantile(chance, args))

    def below(self, y: float, args: Arguments) -> Array:
        return Normal().below(math.log(y) if y > 0 else -math.inf, args)


@dataclass(frozen=True)
class Gamma(Positive):
    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        shape, log_ratio = args["shape"], be.xp.log(y) - args["eta"]
        return shape * (be.xp.log(shape) + log_ratio - _exp(be, log_ratio)) - be.special.gammaln(shape) - be.xp.log(y)

    def mean(self, args: Arguments) -> Array:
        return np.exp(args["eta"])

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return special.gammaincinv(args["shape"], chance) * self.mean(args) / args["shape"]

    def below(self, y: float, args: Arguments) -> Array:
        return special.gammainc(args["shape"], max(y, 0) * args["shape"] / self.mean(args))

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.gamma(args["shape"], self.mean(args) / args["shape"], shape)


class Count(Family):
    kind = "count"
    support = "a whole number from 0 up"

    def allows(self, y: Floats) -> Bools:
        return np.asarray((y >= 0) & (y == np.floor(y)))

    def mean(self, args: Arguments) -> Array:
        return np.exp(args["eta"])

    def above(self, count: Array, args: Arguments) -> Array:
        """P(y > count)."""
        raise NotImplementedError

    def log_nonzero(self, be: Backend, args: Arguments) -> Array:
        """log P(y > 0), which tends to the log of the mean as that vanishes."""
        floor = be.xp.maximum(args["eta"], -40.0)
        return be.log_complement(self.log_density(be, 0.0, {**args, "eta": floor})) + (args["eta"] - floor)


@dataclass(frozen=True)
class Poisson(Count):
    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return y * args["eta"] - _exp(be, args["eta"]) - be.special.gammaln(y + 1.0)

    def above(self, count: Array, args: Arguments) -> Array:
        return special.pdtrc(count, self.mean(args))

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.poisson(np.minimum(self.mean(args), 1e15), shape).astype(float)


@dataclass(frozen=True)
class NegativeBinomial(Count):
    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        shape, gammaln = args["shape"], be.special.gammaln
        logit = args["eta"] - be.xp.log(shape)
        ways = gammaln(y + shape) - gammaln(shape) - gammaln(y + 1.0)
        return ways + y * be.log_sigmoid(logit) + shape * be.log_sigmoid(-logit)

    def above(self, count: Array, args: Arguments) -> Array:
        return special.betainc(count + 1, args["shape"], special.expit(args["eta"] - np.log(args["shape"])))

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.poisson(np.minimum(Gamma().draw(random, args, shape), 1e15), shape).astype(float)


@dataclass(frozen=True)
class Binomial(Count):
    link: str = "logit"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        trials, gammaln = args["trials"], be.special.gammaln
        ways = gammaln(trials + 1.0) - gammaln(y + 1.0) - gammaln(be.xp.maximum(trials - y, 0.0) + 1.0)
        chances = y * _log_chance(be, self.link, args["eta"], 1.0) + (trials - y) * _log_chance(
            be, self.link, args["eta"], 0.0
        )
        return be.xp.where(y <= trials, ways + chances, IMPOSSIBLE)

    def mean(self, args: Arguments) -> Array:
        return args["trials"] * Bernoulli(self.link).mean(args)

    def above(self, count: Array, args: Arguments) -> Array:
        return special.betainc(count + 1, np.maximum(args["trials"] - count, 1), Bernoulli(self.link).mean(args)) * (
            count < args["trials"]
        )

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.binomial(
            np.asarray(args["trials"]).astype(np.int64), Bernoulli(self.link).mean(args), shape
        ).astype(float)


class Classes(Family):
    kind = "class"
    classes: int

    def chances(self, args: Arguments) -> list[Array]:
        return [np.exp(self.log_density(NUMPY, float(k), args)) for k in range(self.classes)]

    def mean(self, args: Arguments) -> Array:
        return sum(k * chance for k, chance in enumerate(self.chances(args)))

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        chance, passed, drawn = random.random(shape), 0.0, np.zeros(shape)
        for share in self.chances(args)[:-1]:
            passed = passed + share
            drawn += chance >= passed
        return drawn


@dataclass(frozen=True)
class Bernoulli(Classes):
    link: str = "logit"
    classes: int = 2

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return _log_chance(be, self.link, args["eta"], y)

    def mean(self, args: Arguments) -> Array:
        return np.exp(self.log_density(NUMPY, 1.0, args))

    def draw(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return (random.random(shape) < self.mean(args)).astype(float)


@dataclass(frozen=True)
class Ordinal(Classes):
    """P(y > k) is the inverse link of eta less the argument `cut k`."""

    classes: int
    link: str = "logit"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        xp, last = be.xp, self.classes - 1
        low = args["eta"] - sum((xp.maximum(y - 1, 0) == k) * args[f"cut {k}"] for k in range(last))
        high = args["eta"] - sum((xp.minimum(y, last - 1) == k) * args[f"cut {k}"] for k in range(last))
        # Take the difference in the nearer tail, where it loses no digits.
        side = xp.where(y == 0, 0.0, xp.where(y == last, 1.0, 1.0 * (low + high < 0)))
        larger = _log_chance(be, self.link, xp.where(side > 0, low, high), side)
        smaller = _log_chance(be, self.link, xp.where(side > 0, high, low), side)
        return larger + be.log_complement(xp.where((y == 0) | (y == last), -700.0, smaller - larger))


@dataclass(frozen=True)
class Categorical(Classes):
    """Class k has the log odds `eta k`."""

    classes: int

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        logits = be.xp.broadcast_arrays(*(args[f"eta {k}"] for k in range(self.classes)))
        return sum((y == k) * logit for k, logit in enumerate(logits)) - be.log_sum_exp(be.xp.stack(logits), 0)[0]


@dataclass(frozen=True)
class Hurdle(Family):
    """Zero, unless a hurdle with the log odds `crossing` is crossed; then positive."""

    inner: Family
    kind = "real"
    support = "zero or above, and whole for a count"

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    def allows(self, y: Floats) -> Bools:
        return np.asarray((y == 0) | self.inner.allows(y))

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        positive = self.inner.log_density(be, be.xp.where(y > 0, y, 1.0), args) - self._log_kept(be, args)
        return _log_chance(be, "logit", args["crossing"], 1.0 * (y > 0)) + be.xp.where(y > 0, positive, 0.0)

    def mean(self, args: Arguments) -> Array:
        return special.expit(args["crossing"]) * self.inner.mean(args) / np.exp(self._log_kept(NUMPY, args))

    def above(self, count: Array, args: Arguments) -> Array:
        assert isinstance(self.inner, Count)
        return special.expit(args["crossing"]) * self.inner.above(count, args) / self.inner.above(0, args)

    def quantile(self, chance: Array, args: Arguments) -> Array:
        beyond = (1 - chance) / special.expit(args["crossing"])
        if not isinstance(self.inner, Count):
            return np.where(beyond < 1, self.inner.quantile(np.clip(1 - beyond, 1e-300, 1), args), 0.0)
        target = beyond * self.inner.above(0, args)
        low, high = np.zeros_like(target), np.ones_like(target)
        while (short := self.inner.above(high, args) > target).any() and high.max() < 1e15:
            low, high = np.where(short, high, low), np.where(short, 2 * high, high)
        while (high - low).max() > 1:
            middle = np.ceil((low + high) / 2)
            short = self.inner.above(middle, args) > target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.where(beyond < 1, high, 0.0)

    def _log_kept(self, be: Backend, args: Arguments) -> Array:
        return self.inner.log_nonzero(be, args) if isinstance(self.inner, Count) else 0.0


@dataclass(frozen=True)
class Censored(Family):
    """`eta` itself, held at a limit beyond it. A fit takes this as a bound on the truth, not as a density."""

    kind = "real"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.xp.where(y == self.mean(args), 0.0, IMPOSSIBLE)

    def mean(self, args: Arguments) -> Array:
        return np.clip(args["eta"], args.get("below", -np.inf), args.get("above", np.inf))

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return self.mean(args) + 0 * chance
