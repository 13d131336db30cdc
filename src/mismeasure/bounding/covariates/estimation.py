"""Estimates of the bounds given covariates, and an interval that covers the population's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.answer import Answer, Bound, Confidence, FitTest, QueryAnswer
from mismeasure.bounding.banding.bands import Banding, first_banding
from mismeasure.bounding.banding.levels import rounded_levels
from mismeasure.bounding.banding.problems import on_levels
from mismeasure.bounding.compiling.compiler import compile_problem
from mismeasure.bounding.continuous import extend_ranges, extrapolate_ends, widen_ends
from mismeasure.bounding.covariates.duals import Duals, Scores, spread_order
from mismeasure.bounding.covariates.fractions import ONE, fraction
from mismeasure.bounding.covariates.tables import Rows, cross_fit_tables
from mismeasure.bounding.ends import UndefinedQuery
from mismeasure.bounding.posing.claims import Assumption, Inequality, as_inequalities
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.queries import Query
from mismeasure.bounding.programs.polynomial import combined
from mismeasure.bounding.programs.program import Objective
from mismeasure.bounding.programs.quantities import LogTransform
from mismeasure.bounding.refutation import minimal_conflict
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.uncertainty.nearest import REFUTED_BELOW
from mismeasure.data.counts import Spread
from mismeasure.errors import InputError
from mismeasure.notation.terms import Constant, Term, apply
from mismeasure.tails import student_quantile, student_tail

METHOD = "cross-fitted duals"
STAND_INS, UNSEEN = 64, 1.6
ROOT_STEPS = 24


def estimated_answer(problem: Problem, *, explain: bool) -> Answer:
    if problem.ranges:
        banding, answer = extend_ranges(first_banding(problem), _banded_answer)
        answer = widen_ends(answer, extrapolate_ends(banding, answer, _banded_answer)) if answer.queries else answer
    else:
        counts = problem.counts
        assert counts is not None
        answer = _answer(problem, problem, Spread.whole(counts.scales, counts.codes))
    if answer.status != "refuted" or not explain:
        return answer
    kept = minimal_conflict(problem, lambda fewer: estimated_answer(fewer, explain=False).status == "refuted")
    return replace(answer, conflict=[problem.assumptions[i].text for i in kept])


def _banded_answer(banding: Banding) -> Answer:
    levels, spread = rounded_levels(banding)
    return _answer(banding.problem, on_levels(banding, levels, spread, restricted=False), spread)


@dataclass(frozen=True, slots=True)
class _Estimate:
    value: float
    se: float
    df: float

    def lower_limit(self, level: float) -> float:
        return self.value - student_quantile(level, self.df) * self.se

    @property
    def test(self) -> FitTest:
        """Of the mean being at most zero."""
        statistic = max(self.value, 0.0) / max(self.se, 1e-300)
        return FitTest(min(statistic, 1e6) ** 2, 1, student_tail(min(statistic, 1e6), self.df) / 2)


def _answer(problem: Problem, flat: Problem, spread: Spread) -> Answer:
    rows = cross_fit_tables(problem, flat, spread)
    estimator, level = _Estimator(flat, rows), problem.keys.level
    if (test := estimator.test()).p_value < REFUTED_BELOW:
        return Answer("refuted", [], test=test)
    queries = []
    for i, query in enumerate(flat.queries):
        low, high = sorted(query.quantity(sign * estimator.end(i, sign, None)) + 0.0 for sign in (1, -1))
        ends = [query.quantity(sign * estimator.end(i, sign, level)) + 0.0 for sign in (1, -1)] if level else []
        interval = Confidence(level, min(*ends, low), max(*ends, high), METHOD) if level else None
        lower, upper = Bound(low, None), Bound(high, None)
        queries.append(QueryAnswer(query.text, lower, upper, [(low, high)], confidence=interval, estimated=True))
    notes = []
    if flat.structure.roots and not problem.keys.propensity:
        notes.append(
            "The chances of the arms were learnt from the covariates, so the interval needs those, or the tables, to "
            "be learnt well. If they are known, name their column under `propensity`."
        )
    return Answer("compatible", queries, notes=notes)


class _Estimator:
    """Its program's objectives are each query's numerator and denominator, and then the slack of each claim that holds
    overall. Those claims are priced into the objective, by multipliers from a program with some rows as its strata.
    """

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self._problem, self._rows = problem, rows
        fractions = [fraction(query.quantity.inner, query.text) for query in problem.queries]
        self._is_ratio = [below != ONE for _, below in fractions]
        local, slacks = [], list[tuple[Term, Term, bool]]()
        for each in problem.assumptions:
            tied = each.pooled
            local.append(Assumption(each.text, tuple(claim for claim in each.claims if claim not in tied)))
            plain = (c for claim in tied for c in as_inequalities(claim, problem.structure.values))
            slacks += [(*fraction(apply("-", c.larger, c.smaller), each.text), c.equal) for c in plain]
        terms = [*(term for pair in fractions for term in pair), *(slack for slack, _, _ in slacks)]
        asked = tuple(Query("", LogTransform(term)) for term in [*terms, *(below for _, below, _ in slacks)])
        linear = replace(problem, assumptions=tuple(local), queries=asked)
        typical = self._with_tables(linear, rows.predicted.mean(axis=0)[None])
        program = compile_problem(typical).program
        if not (folded := program.folded()).linear or not all(each.linear for each in folded.objectives):
            raise InputError(
                "covariates: they need a linear model, and here unknowns multiply, as when errors are "
                "non-differential or the arm has empty cells. Add the common causes that make it linear, set method "
                "= 'relaxed', or use `adjust`."
            )
        if any(
            each.low < 0
            for each in (*program.objectives[1 : 2 * len(fractions) : 2], *program.objectives[len(terms) :])
        ):
            raise InputError("covariates: a divisor could be negative. Ask about a difference, or use `adjust`.")
        self._objectives, self._first_slack = program.objectives[: len(terms)], 2 * len(fractions)
        self._ranges = compile_problem(replace(typical, queries=problem.queries)).program.objectives
        self._duals = Duals(program, rows, problem.keys.time_limit)
        self._equal = [equal for _, _, equal in slacks]
        self._whole = None
        if slacks:
            overall = Assumption("", tuple(Inequality(Constant(0.0), s, equal) for s, _, equal in slacks), overall=True)
            tables = rows.predicted[spread_order(rows.predicted)[:STAND_INS]]
            whole = self._with_tables(replace(linear, assumptions=(*local, overall)), tables)
            self._whole = LinearSearch(compile_problem(whole).program.folded(), seconds=problem.keys.time_limit)
        self._least = cache(self._least_of)

    def test(self) -> FitTest:
        """The strongest evidence against the model, given how many ways were tried, and that its own edge is a kink."""
        estimates = [self._mean(self._duals.violations())]
        for objective, equal in zip(self._objectives[self._first_slack :], self._equal, strict=True):
            for sign in (-1.0, 1.0)[: 1 + equal]:
                estimates.append(
                    self._mean(self._duals.scores(combined([(sign, objective.numerator)]), _width(objective)))
                )
        worst = min((estimate.test for estimate in estimates), key=lambda test: test.p_value)
        return replace(worst, p_value=min(worst.p_value * (1 + len(estimates)), 1.0))

    def end(self, query: int, sign: int, level: float | None) -> float:
        """The least value of the query times `sign`, or its lower confidence limit."""

        def excess(ratio: float) -> float:
            found = self._least(query, sign, ratio)
            return found.lower_limit(level) if level else found.value

        extent = self._ranges[query] if sign > 0 else self._ranges[query].negated()
        if not self._is_ratio[query]:
            return min(max(excess(0.0), extent.low), extent.high)
        if not self._objectives[2 * query + 1].numerator:
            raise UndefinedQuery(
                f"query: the condition of {self._problem.queries[query].text!r} never holds. Change it."
            )
        return _find_root(excess, extent.low, extent.high)

    def _least_of(self, query: int, sign: int, ratio: float) -> _Estimate:
        """Of sign * numerator - ratio * denominator."""
        weights = {2 * query: float(sign), 2 * query + 1: -ratio}
        if whole := self._whole:
            _, found = whole.dual_bound(
                combined((w, whole.program.objectives[i].numerator) for i, w in weights.items())
            )
            tied = [row.source == len(self._problem.assumptions) for row in whole.program.rows]
            for i, (price, equal) in enumerate(zip(found.multipliers[tied].tolist(), self._equal, strict=True)):
                weights[self._first_slack + i] = -(price if equal else max(price, 0.0))
        poly = combined((weight, self._objectives[i].numerator) for i, weight in weights.items())
        scale = sum(abs(weight) * _width(self._objectives[i]) for i, weight in weights.items())
        most = self._spread() * (1 + abs(ratio))
        jump = max((abs(weight) for monomial, weight in poly.items() if monomial), default=0.0)
        return self._mean(self._duals.scores(poly, min(scale, most)), min(jump, most))

    def _spread(self) -> float:
        """An infinite range's stand-in would make every gain look negligible."""
        columns = [self._rows.table.values[name] for name in self._problem.views if name in self._rows.table.values]
        return max((float(np.nanmax(column) - np.nanmin(column)) for column in columns), default=0.0) or math.inf

    def _mean(self, scores: Scores, jump: float = 1.0) -> _Estimate:
        """`jump` is the most by which one unit's own value can differ."""
        table, survey = self._rows.table, self._rows.table.survey
        assert survey is not None
        shares = table.masses / table.masses.sum()
        mean, variance = table.mean_and_variance(scores.values)
        # A rare cell that nobody fell in adds nothing to the variance, so a unit or two there are allowed for.
        arms = np.bincount(self._rows.arms, table.weights @ self._rows.observed)
        unseen = max(np.ptp(scores.values) / arms.sum(), UNSEEN * jump / arms[arms > 0].min())
        # Near a kink the shares of the planes move with the data, and tie each pair of rows both ways.
        choice = 2 * shares**2 / table.weights @ scores.doubts
        return _Estimate(mean, math.sqrt(variance + unseen**2 + choice), survey.df)

    @staticmethod
    def _with_tables(problem: Problem, tables: Floats) -> Problem:
        masses = tables.reshape(-1, *problem.sample.masses.shape[1:]) / len(tables)
        return replace(problem, sample=replace(problem.sample, masses=masses, units=None))


def _width(objective: Objective) -> float:
    return objective.high - objective.low


def _find_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a function that tends to fall passes zero, by false position. It is `low` if that is never positive."""
    trials = [low] if math.isfinite(low) else [min(high, 0.0) - 10.0**power for power in range(7)]
    if (start := next((trial for trial in trials if function(trial) > 0), None)) is None:
        return low
    trials = [high] if math.isfinite(high) else [max(start, 0.0) + 10.0**power for power in range(7)]
    if (stop := next((trial for trial in trials if function(trial) <= 0), None)) is None:
        return high
    above, below = function(start), function(stop)
    for step in range(ROOT_STEPS):
        if stop - start <= 1e-3 * max(abs(start), abs(stop)):
            break
        part = 0.5 if step % 2 else min(max(above / (above - below), 0.02), 0.98)
        value = function(middle := start + part * (stop - start))
        start, above, stop, below = (middle, value, stop, below) if value > 0 else (start, above, middle, value)
    return start + (stop - start) * above / (above - below)
