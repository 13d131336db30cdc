"""Survival times, and the baseline hazard of a Cox model.

The baseline is a first estimate from the plug-in values, times a free factor in each of a few steps. So with no error
the mode is the partial likelihood's, and only the order of the times matters.
"""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.binding import linear_columns
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Piece, Sum, Watch
from mismeasure.bayes.design.parameters import ONE, Name, Role
from mismeasure.bayes.design.predictors import WIDTH, Predictor, intercept_prior, learn_predictor
from mismeasure.bayes.design.records import event_column
from mismeasure.bayes.design.regressions import Learnt, learn_regression
from mismeasure.bayes.design.risk_sets import RiskSets, risk_sets
from mismeasure.bayes.families.base import PredictorScale, Units
from mismeasure.bayes.families.cox import Clock, Cox
from mismeasure.bayes.families.weibull import Weibull
from mismeasure.bayes.spec.lines import FollowUp, Line, Regression
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Constant, Read

MOST_STEPS, MOST_IN_ALL, EVENTS_PER_STEP = 10, 30, 15
MAX_EXPOSURES = 60_000_000
NEWTON_STEPS = 25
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


def _with_baseline(context: Context, line: Line, predictor: Predictor, watch: Watch) -> Learnt:
    table, declared, by = context.table, context.declared, line.law.by
    context.levels_of(line, by)
    if by:
        message = "the cell is empty, so the row has no baseline hazard. Fill it in, or set missing = 'drop'."
        table.require(by, ~np.isnan(table.values[by]) | np.isnan(table.values[line.name]), message)
    stratum = Read(by) if by else Constant(0.0)
    times, entries = table.values[line.name], context.values(watch.entry or Constant(-1.0))
    strata = list(risk_sets(times, table.values[watch.event] > 0, entries, context.values(stratum), table.weights))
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
    offset, columns = linear_columns(
        Sum(predictor.pieces), context.plug_ins, list(predictor.means), context.declared.slots
    )
    offset, columns = (np.nan_to_num(each, posinf=0.0, neginf=0.0) for each in (offset, columns))
    return offset, columns - np.reshape(list(predictor.means.values()), (-1, 1))


def _plug_in_risks(strata: list[RiskSets], masses: Floats, offset: Floats, columns: Floats) -> Floats:
    """exp(eta) at the maximum of the partial likelihood, with a standard normal prior on each slope."""
    slopes = np.zeros(len(columns))
    for _ in range(NEWTON_STEPS):
        risks = np.exp(np.clip(offset + slopes @ columns, -12, 12))
        score, information = -slopes, np.eye(len(slopes))
        for each in (each for each in strata if len(each.times) and len(slopes)):
            hazards = each.hazards(masses[each.rows], risks[each.rows], columns[:, each.rows])
            score = score + hazards.scores() @ masses[each.rows]
            information += hazards.information(masses[each.rows])
        step = np.linalg.solve(information, score)
        if step @ score < 0.01:
            break
        slopes = slopes + step / max(float((step @ columns).std()), 1.0)
    return np.asarray(risks)


def _step_ends(stratum: RiskSets, asked: list[float], strata: int) -> Ints:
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
