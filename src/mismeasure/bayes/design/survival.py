"""Survival times, and the baseline hazard of a Cox model.

The baseline is a first estimate from the plug-in values, times a free factor in each of a few steps. So with no error
the mode is the partial likelihood's, and only the order of the times matters.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.binding import bind_arguments
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Piece, Sum, Watch
from mismeasure.bayes.design.parameters import ONE, Name, Role
from mismeasure.bayes.design.predictors import WIDTH, Predictor, intercept_prior, learn_predictor
from mismeasure.bayes.design.records import event_column
from mismeasure.bayes.design.regressions import Learnt, learn_regression
from mismeasure.bayes.families.base import PredictorScale, Units
from mismeasure.bayes.families.cox import Clock, Cox
from mismeasure.bayes.families.weibull import Weibull
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.spec.lines import FollowUp, Line, Regression
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Constant, Read

MOST_STEPS, MOST_IN_ALL, EVENTS_PER_STEP = 10, 30, 15
MAX_EXPOSURES = 60_000_000
NEWTON_STEPS, MOST_SHARES = 25, 50
HAZARD = PredictorScale(units=Units.LOG)


def learn_survival(context: Context, line: Line, law: Regression, follow_up: FollowUp) -> Learnt:
    table = context.table
    entry, until = (context.term(each) if each else None for each in (follow_up.entry, follow_up.until))
    times, events = table.values[line.name], table.values[event_column(line.name)] > 0
    if not events.any() and not np.isnan(times).all():
        raise line.error(f"no row of {table.origin} has the event, so there is no hazard to estimate. Check event=.")
    quartiles = (
        np.quantile(times[events], [0.25, 0.5, 0.75], weights=table.weights[events], method="inverted_cdf")
        if events.any()
        else ()
    )
    watch = Watch(event_column(line.name), entry, until, tuple(quartiles))
    if not isinstance(law.family, Cox):
        return replace(learn_regression(context, line, law), watch=watch)
    predictor = learn_predictor(context, Name.of(line.name), law.formula, HAZARD, thresholds=True)
    # With no times to learn from, as in a simulation, the baseline hazard is 1.
    learnt = (
        _with_baseline(context, line, predictor, watch)
        if events.any()
        else Learnt(Weibull(), {"shape": Sum.of_slot(ONE)})
    )
    return replace(learnt.with_predictor("eta", predictor), watch=watch)


@dataclass(frozen=True, slots=True)
class _RiskSets:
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
        counts = np.minimum(self.tied, MOST_SHARES).astype(int)
        time = np.repeat(np.arange(len(counts)), counts)
        gone = (np.arange(len(time)) - (np.cumsum(counts) - counts)[time] + 0.5) / counts[time] - 0.5 / self.tied[time]
        leaving = self.at_events(masses * risks)
        at_risk = np.maximum(self.at_risk(masses * risks), leaving)[time] - gone * leaving[time]
        hazards = (self.at_events(masses) / counts)[time] / at_risk
        whole, own = (np.bincount(time, each, len(counts)).astype(float) for each in (hazards, hazards * (1 - gone)))
        return whole, own


def _risk_sets(context: Context, line: Line, watch: Watch, strata: Floats) -> Iterator[_RiskSets]:
    table = context.table
    times, happened = table.values[line.name], table.values[watch.event] > 0
    entries = context.values(watch.entry or Constant(-1.0))
    for level in np.unique(strata[~np.isnan(times)]).tolist():
        rows = np.flatnonzero((strata == level) & ~np.isnan(times))
        events = np.flatnonzero(happened[rows])
        distinct, which = np.unique(times[rows[events]], return_inverse=True)
        start, stop = (np.searchsorted(distinct, each[rows], side="right") for each in (entries, times))
        yield _RiskSets(
            level, rows, distinct, start, stop, events, np.bincount(which, table.weights[rows[events]]).astype(float)
        )


def _with_baseline(context: Context, line: Line, predictor: Predictor, watch: Watch) -> Learnt:
    table, declared, by = context.table, context.declared, line.law.by
    context.levels_of(line, by)
    if by:
        message = "the cell is empty, so the row has no baseline hazard. Fill it in, or set missing = 'drop'."
        table.require(by, ~np.isnan(table.values[by]) | np.isnan(table.values[line.name]), message)
    stratum = Read(by) if by else Constant(0.0)
    strata = list(_risk_sets(context, line, watch, context.values(stratum)))
    offset, columns = _columns(context, predictor)
    widths = np.array([WIDTH * declared.scalars[slot].step for slot in predictor.means])
    risks = _plug_in_risks(strata, table.masses, offset - offset.mean(), columns * widths[:, None])
    clocks, edges, asked = list[Clock](), [0.0], context.spec.asked_times(line.name)
    for each in strata:
        jumps, partial = each.jumps(table.masses[each.rows], risks[each.rows])
        readings = edges[-1] + np.append(0.0, np.cumsum(jumps))
        end = float(table.values[line.name][each.rows].max())
        clocks.append(Clock(each.level, each.times, readings, readings[:-1] + partial, end))
        edges += readings[_step_ends(each, asked, len(strata))].tolist()
    if len(edges) * len(table) > MAX_EXPOSURES:
        raise TooLarge(
            f"model: {by or line.name!r} gives too many baseline hazards for so many rows. Merge some strata."
        )
    prior, slots = intercept_prior(HAZARD, float(offset.mean())), []
    for step in range(1, len(edges)):
        name = Name.of(line.name, "baseline", index=(str(step),))
        slots.append(declared.scalar(name, Role.BASELINE, prior, start=-float(offset.mean())))
        declared.centre(slots[-1], predictor.means)
    arguments = {"baseline": Sum((Piece(np.array(slots)),)), "stratum": Sum.of_term(stratum)}
    return Learnt(Cox(tuple(clocks), np.array(edges)), arguments)


def _columns(context: Context, predictor: Predictor) -> tuple[Floats, Floats]:
    """The offset, and what each slope multiplies less its mean, at the plug-in values."""
    theta = np.zeros((len(predictor.means) + 1, context.declared.slots))
    theta[:, ONE], theta[np.arange(1, len(theta)), list(predictor.means)] = 1.0, 1.0
    rows = np.arange(len(context.table))
    with np.errstate(all="ignore"):
        values = bind_arguments({"eta": Sum(predictor.pieces)}, context.plug_ins, rows)["eta"].value(NUMPY, theta, {})
    values = np.nan_to_num(np.broadcast_to(values, (len(theta), len(rows))), posinf=0.0, neginf=0.0)
    return values[0], values[1:] - values[0] - np.reshape(list(predictor.means.values()), (-1, 1))


def _plug_in_risks(strata: list[_RiskSets], masses: Floats, offset: Floats, columns: Floats) -> Floats:
    """exp(eta) at the maximum of the partial likelihood, with a standard normal prior on each slope."""
    slopes = np.zeros(len(columns))
    for _ in range(NEWTON_STEPS):
        risks = np.exp(np.clip(offset + slopes @ columns, -12, 12))
        score, information = -slopes, np.eye(len(slopes))
        for each in (each for each in strata if len(each.times) and len(slopes)):
            x, own = columns[:, each.rows], masses[each.rows] * risks[each.rows]
            (jumps, partial), events = (
                each.jumps(masses[each.rows], risks[each.rows]),
                each.at_events(masses[each.rows]),
            )
            cumulative = np.append(0.0, np.cumsum(jumps))
            expected = own * (cumulative[each.stop] - cumulative[each.start])
            expected[each.events] -= own[each.events] * (jumps - partial)[each.stop[each.events] - 1]
            totals = [
                each.at_risk(own * column) * jumps - each.at_events(own * column) * (jumps - partial) for column in x
            ]
            means = np.array(totals) / events
            score = score + x[:, each.events] @ masses[each.rows[each.events]] - x @ expected
            information += (x * expected) @ x.T - (means * events) @ means.T
        step = np.linalg.solve(information, score)
        if step @ score < 0.01:
            break
        slopes = slopes + step / max(float((step @ columns).std()), 1.0)
    return np.asarray(risks)


def _step_ends(stratum: _RiskSets, asked: list[float], strata: int) -> Ints:
    """How many event times each step ends after. They have equal numbers of events.

    One also ends at each time that a query asks about, which gives the risk by then its whole uncertainty.
    """
    passed, events = np.cumsum(stratum.tied), stratum.tied.sum()
    count = max(int(min(events ** (1 / 3), events / EVENTS_PER_STEP, MOST_STEPS, MOST_IN_ALL / strata)), 1)
    even = np.searchsorted(passed, np.arange(1, count) / count * events) + 1
    fixed = np.append(np.searchsorted(stratum.times, asked, side="right"), len(passed))
    fixed = fixed[fixed > 0].astype(int)
    apart = [end for end in even if np.abs(passed[fixed - 1] - passed[end - 1]).min() > 0.4 * events / count]
    return np.unique([*fixed, *apart]).astype(int)
