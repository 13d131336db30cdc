"""Proportional hazards with a free baseline."""

from dataclasses import dataclass, field

import numpy as np

from mismeasure.arrays import Array, Bools, Floats, Ints
from mismeasure.bayes.families.base import Arguments, Positive
from mismeasure.bayes.families.links import safe_exp
from mismeasure.bayes.maths.backend import Backend


@dataclass(frozen=True, slots=True)
class Clock:
    """One stratum's time, counted in a first estimate of its cumulative hazard.

    It jumps at each of `times`, and `readings` holds its value before the first and after each. `at_events` is how far
    it has run for those whose event is then, which is only a part of the jump if they are tied. Follow-up lasts until
    `end`. Each stratum's clock starts where the last one's stopped.
    """

    level: float
    times: Floats
    readings: Floats
    at_events: Floats
    end: float


@dataclass(frozen=True, eq=False)
class Cox(Positive):
    """H(t) = exp(eta) * sum over k of exp(baseline[k]) * (how long the clock has run from edges[k] to edges[k + 1]).

    The argument `baseline` has the steps k along its last axis, and `stratum` picks a clock.
    """

    name = "cox"
    clocks: tuple[Clock, ...] = ()
    edges: Floats = field(default_factory=lambda: np.zeros(1))

    def span(self, strata: Array = None) -> tuple[float, float]:
        """The first event, and the time until which all of some strata were followed. With none, any of them."""
        ends = {each.level: each.end for each in self.clocks}
        last = (
            max(ends.values()) if strata is None else min(ends.get(level, 0.0) for level in np.unique(strata).tolist())
        )
        return min(float(each.times[0]) for each in self.clocks if len(each.times)), last

    def allows(self, y: Floats) -> Bools:
        return y >= 0

    def read(self, time: Array, stratum: Array, event: Array = False) -> Floats:
        time, stratum, event = np.broadcast_arrays(time, stratum, event)
        readings = np.zeros(time.shape)
        for clock in self.clocks:
            own = stratum == clock.level
            passed = np.searchsorted(clock.times, time[own], side="right")
            readings[own] = np.where(
                event[own], np.append(clock.readings[0], clock.at_events)[passed], clock.readings[passed]
            )
        return readings

    def exposure(self, start: Floats, stop: Floats) -> Floats:
        """How long the clock runs within each step, as [step, ...]."""
        low, high = (ends.reshape(-1, *[1] * stop.ndim) for ends in (self.edges[:-1], self.edges[1:]))
        return np.asarray(np.clip(stop, low, high) - np.clip(start, low, high))

    def step(self, readings: Floats) -> Ints:
        return np.searchsorted(self.edges[1:-1], readings)

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        raise NotImplementedError("the likelihood takes exposures, not times")

    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        start, stop = (self._hazard_until(self.read(time, args["stratum"]), args) for time in (-np.inf, y))
        return -safe_exp(be, args["eta"]) * (stop - start)

    def _hazard_until(self, readings: Floats, args: Arguments) -> Array:
        """The baseline's integral from the start of the first clock."""
        rates, steps = np.exp(args["baseline"]), self.step(readings)
        within = rates * np.diff(self.edges)
        dimensions = max(rates.ndim, steps.ndim)
        rate, before = (
            np.take_along_axis(np.array(each, ndmin=dimensions), np.array(steps, ndmin=dimensions), -1)
            for each in (rates, np.cumsum(within, axis=-1) - within)
        )
        return before + rate * (readings - self.edges[steps])

    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.log_complement(self.log_survival(be, y, args))

    def mean(self, args: Arguments) -> Array:
        raise NotImplementedError("the hazard is unknown after the last follow-up")

    def quantile(self, chance: Array, args: Arguments) -> Array:
        """Infinite where the event would come after the last that was seen."""
        start, left = self.read(-np.inf, args["stratum"]), -np.log1p(-chance) * np.exp(-args["eta"])
        reading = start
        for rate, room in zip(_rates(args), self.exposure(start, np.full(start.shape, np.inf)), strict=True):
            reading, left = reading + np.clip(left / rate, 0, room), left - rate * room
        times, stratum = np.full(np.shape(reading), np.inf), np.broadcast_to(args["stratum"], np.shape(reading))
        for clock in self.clocks:
            own = (stratum == clock.level) & (left < 0)
            times[own] = np.append(clock.times, np.inf)[np.searchsorted(clock.readings[1:], reading[own])]
        return times

    def linked(self, y: Floats) -> None:
        return None


def _rates(args: Arguments) -> list[Array]:
    return np.split(np.exp(args["baseline"]), args["baseline"].shape[-1], axis=-1)
