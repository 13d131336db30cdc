"""The likelihood of an outcome known only within limits, or seen only because it came after an entry."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Array, Bools, Floats, Ints
from mismeasure.bayes.families.base import Continuous, Family
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.links import safe_exp
from mismeasure.bayes.maths.backend import Backend

LOG_HALF = -0.693


class Limits(NamedTuple):
    """A value lies above `low` and at most at `high`, and would not have been seen below `entry`.

    A limit that does not apply is infinite, as both are where the value is known.
    """

    low: Floats
    high: Floats
    entry: Floats

    @staticmethod
    def between(low: Floats, high: Floats) -> Limits:
        return Limits(low, high, np.full(len(low), -np.inf))

    @property
    def censored(self) -> Bools:
        return np.asarray(np.isfinite(self.low) | np.isfinite(self.high))

    def take(self, rows: Ints | slice) -> Limits:
        return Limits(*(part[rows] for part in self))

    def outcome(self, values: Floats) -> Floats:
        """The values, with a limit where they are censored: the lower one if there are two."""
        return np.where(np.isfinite(self.low), self.low, np.where(np.isfinite(self.high), self.high, values))


class Tails(NamedTuple):
    """Marks the outcomes that are limits, each mask being None if it marks none."""

    below: Bools | None
    above: Bools | None
    between: Bools | None
    upper: Floats | None
    late: Bools | None
    entry: Floats | None

    def log_density(self, be: Backend, family: Family, y: Array, args: Mapping[str, Array]) -> Array:
        """log f(y), log F(y), log S(y) or log(F(upper) - F(y)), less log S(entry)."""
        assert isinstance(family, Continuous)
        values, where = family.log_density(be, y, args), be.xp.where
        if self.below is not None:
            values = where(self.below, family.log_cdf(be, y, args), values)
        if self.above is not None:
            values = where(self.above, family.log_survival(be, y, args), values)
        if self.between is not None:
            # The difference is taken in the nearer tail, where it loses no digits.
            under = family.log_cdf(be, y, args)
            larger = where(under < LOG_HALF, family.log_cdf(be, self.upper, args), family.log_survival(be, y, args))
            smaller = where(under < LOG_HALF, under, family.log_survival(be, self.upper, args))
            values = where(self.between, larger + be.log_complement(smaller - larger), values)
        if self.late is not None:
            values = values - where(self.late, family.log_survival(be, self.entry, args), 0.0)
        return values


class Exposure(NamedTuple):
    """For a Cox model: the time at risk as [step, row], and the step of each row's event if it has one."""

    times: Floats
    step: Ints
    event: Floats

    def log_density(self, be: Backend, family: Family, y: Array, args: Mapping[str, Array]) -> Array:
        """event * (eta + baseline[step]) - exp(eta) * exp(baseline) . times, up to a constant."""
        baseline, eta = args["baseline"], args["eta"]
        hazard = (be.xp.exp(baseline).reshape(-1, len(self.times)) @ self.times).reshape(*baseline.shape[:-1], -1)
        return self.event * (eta + be.take(baseline, self.step)) - safe_exp(be, eta) * hazard


def partly_seen(family: Family, y: Floats, limits: Limits | None, stratum: Array) -> Tails | Exposure | None:
    """What takes the place of the family's density at y, which is `limits.outcome`. `stratum` is a Cox model's."""
    if limits is None:
        return None
    low, high, late = np.isfinite(limits.low), np.isfinite(limits.high), np.isfinite(limits.entry)
    if isinstance(family, Cox):
        stop = family.read(y, stratum, ~low)
        return Exposure(family.exposure(family.read(limits.entry, stratum), stop), family.step(stop), 1.0 * ~low)
    late &= family.allows(np.where(late, limits.entry, y))
    below, above, between = (mask if mask.any() else None for mask in (high & ~low, low & ~high, low & high))
    upper = None if between is None else np.where(between, limits.high, y)
    entry = np.where(late, limits.entry, y) if late.any() else None
    return Tails(below, above, between, upper, None if entry is None else late, entry)
