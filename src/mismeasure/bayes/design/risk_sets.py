"""Who is at risk at each event time, and the partial likelihood's scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints

MOST_SHARES = 50


@dataclass(frozen=True, slots=True)
class RiskSets:
    """One stratum's `rows`. Each is at risk at the event `times` from its place in `start` to that before `stop`.

    `events` are the places of the rows that have one, and `tied` the number of events at each time.
    """

    level: float
    rows: Ints
    times: Floats
    start: Ints
    stop: Ints
    events: Ints
    tied: Floats

    def at_events(self, values: Floats) -> Floats:
        return np.bincount(self.stop[self.events] - 1, values[self.events], len(self.times)).astype(float)

    def at_risk(self, values: Floats) -> Floats:
        leaving, entering = (np.bincount(ends, values, len(self.times) + 1) for ends in (self.stop, self.start))
        return np.asarray(np.cumsum((leaving - entering)[:0:-1])[::-1], float)

    def jumps(self, masses: Floats, risks: Floats) -> tuple[Floats, Floats]:
        """The baseline hazard at each time, and the part of it that those whose event is then were at risk for.

        Tied events leave the risk set by equal shares, one after another (Efron, 1977). Many leave in MOST_SHARES.
        """
        counts = np.minimum(self.tied, MOST_SHARES).round().astype(int)
        time = np.repeat(np.arange(len(counts)), counts)
        gone = (np.arange(len(time)) - (np.cumsum(counts) - counts)[time] + 0.5) / counts[time] - 0.5 / self.tied[time]
        leaving = self.at_events(masses * risks)
        at_risk = np.maximum(self.at_risk(masses * risks), leaving)[time] - gone * leaving[time]
        hazards = (self.at_events(masses) / counts)[time] / at_risk
        whole, own = (np.bincount(time, each, len(counts)).astype(float) for each in (hazards, hazards * (1 - gone)))
        return whole, own

    def hazards(self, masses: Floats, risks: Floats, columns: Floats) -> Hazards:
        """For the stratum's own rows. `risks` are exp(eta), and `columns` are [slope, row]."""
        jumps, partial = self.jumps(masses, risks)
        bare = Hazards(self, risks, columns, jumps, partial, np.empty((0, len(jumps))))
        return replace(bare, means=bare.column_totals(masses) / self.at_events(masses))


@dataclass(frozen=True, slots=True)
class Hazards:
    """A stratum at some slopes. `means` are those of the columns over each risk set, as [slope, time]."""

    sets: RiskSets
    risks: Floats
    columns: Floats
    jumps: Floats
    partial: Floats
    means: Floats

    def over_time(self, values: Floats | float) -> Floats:
        """For each row, the sum over its time at risk of a value at each time, times the row's hazard then."""
        sets, passed = self.sets, np.append(0.0, np.cumsum(values * self.jumps))
        totals = passed[sets.stop] - passed[sets.start]
        totals[sets.events] -= (values * (self.jumps - self.partial))[sets.stop[sets.events] - 1]
        return np.asarray(self.risks * totals)

    def over_rows(self, values: Floats) -> Floats:
        """For each time, the sum over those at risk of a value for each row, times the row's hazard then."""
        own = values * self.risks
        return self.sets.at_risk(own) * self.jumps - self.sets.at_events(own) * (self.jumps - self.partial)

    def column_totals(self, weights: Floats) -> Floats:
        totals = [self.over_rows(weights * column) for column in self.columns]
        return np.reshape(totals, (len(self.columns), len(self.jumps)))

    def expected_scores(self) -> Floats:
        """The part of each row's score that comes from its time at risk, as [slope, row]."""
        return np.subtract(self.columns * self.over_time(1.0), [self.over_time(mean) for mean in self.means])

    def scores(self) -> Floats:
        """The score residuals, as [slope, row]."""
        events, scores = self.sets.events, -self.expected_scores()
        scores[:, events] += self.columns[:, events] - self.means[:, self.sets.stop[events] - 1]
        return scores

    def information(self, weights: Floats) -> Floats:
        cross = self.column_totals(weights) @ self.means.T
        own = self.columns * (weights * self.over_time(1.0)) @ self.columns.T
        return np.asarray(own - cross - cross.T + self.means * self.over_rows(weights) @ self.means.T)


def risk_sets(times: Floats, happened: Bools, entries: Floats, strata: Floats, counts: Floats) -> Iterator[RiskSets]:
    for level in np.unique(strata[~np.isnan(times)]).tolist():
        rows = np.flatnonzero((strata == level) & ~np.isnan(times))
        events = np.flatnonzero(happened[rows])
        distinct, which = np.unique(times[rows[events]], return_inverse=True)
        start, stop = (np.searchsorted(distinct, each[rows], side="right") for each in (entries, times))
        tied = np.bincount(which, counts[rows[events]]).astype(float).clip(1)
        yield RiskSets(level, rows, distinct, start, stop, events, tied)
