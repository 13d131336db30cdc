"""Bounds on a quantile, from those on P(X <= t).

The least quantile is the least t at which that chance can reach the share, and the greatest is the least t at which it
must. The limits of the chance's confidence interval give those of the quantile's in the same way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.answer import Answer, Bound, Confidence, QueryAnswer
from mismeasure.bounding.banding.comparisons import continuous_inputs, uses_of
from mismeasure.bounding.banding.enclosure import enclosure
from mismeasure.bounding.banding.tolerance import SHARP, term_extent, term_width
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.queries import Quantile, Query
from mismeasure.bounding.programs.circuit import Circuit
from mismeasure.bounding.programs.quantities import LogTransform
from mismeasure.bounding.solving.clock import Clock
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.terms import Apply, Constant, Read, Term, is_comparison, reads

Solve = Callable[[Problem, bool], Answer]
"""Answers a problem without quantiles. If told to, it also seeks witnesses for continuous variables."""
ROUNDING = 1e-9
AIM, MOST_SUMMED = 0.2, 10
SHARE_OF_TIME, LEAST_SECONDS = 4, 0.05
STEPS_OUT = (0.0, 1.0, 30.0, 1e3, 1e6)


class Unanswered(Exception):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def quantile_answer(problem: Problem, query: Query, solve: Solve) -> Answer:
    """A sum of quantiles is bounded term by term, so it is sharp only if at most one of them is not fixed."""
    level, count = problem.keys.level, len(query.quantiles)
    if count > MOST_SUMMED:
        raise TooLarge(f"query: it adds up {count} quantiles, and at most {MOST_SUMMED} are taken. Ask for fewer.")
    each = problem.with_keys(confidence=1 - (1 - level) / count) if level else problem
    each = each.with_keys(time_limit=problem.keys.time_limit / count)
    try:
        answers = [_Search(each, query.text, quantile, solve).answer() for quantile in query.quantiles]
    except Unanswered as stop:
        return stop.answer
    assert isinstance(query.quantity.inner, Constant)
    parts = [(quantile.weight, answer.queries[0]) for quantile, answer in zip(query.quantiles, answers, strict=True)]
    summed, notes = _summed(parts, query.quantity.inner.value, level), [n for answer in answers for n in answer.notes]
    if not summed.sharp and all(part.sharp for _, part in parts):
        notes.append(f"The quantiles in {query.text} were bounded one by one, so the bounds may be wider than need be.")
    return replace(answers[0], queries=[summed], notes=list(dict.fromkeys(notes)))


def _summed(parts: list[tuple[float, QueryAnswer]], constant: float, level: float | None) -> QueryAnswer:
    loose = sum(part.upper.value - part.lower.value > part.lower.tolerance for _, part in parts)
    ends, limits = [], []
    for sign in (1, -1):
        own = [(weight, part.lower if sign * weight > 0 else part.upper) for weight, part in parts if weight]
        reached = [weight * end.attained for weight, end in own if end.attained is not None]
        attained = constant + sum(reached) if len(reached) == len(own) and loose <= 1 else None
        allowed = max((abs(weight) * end.tolerance for weight, end in own), default=0.0)
        witness = own[0][1].witness if len(own) == 1 else ()
        ends.append(Bound(constant + sum(w * end.value for w, end in own), attained, witness, tolerance=allowed))
        intervals = [(w, each.lower if sign * w > 0 else each.upper) for w, p in parts if w and (each := p.confidence)]
        limits.append(constant + sum(weight * limit for weight, limit in intervals))
    first = parts[0][1]
    confidence = first.confidence and level and Confidence(level, limits[0], limits[1], first.confidence.method)
    return replace(first.between(*ends), confidence=confidence or None)


@dataclass
class _Search:
    problem: Problem
    text: str
    quantile: Quantile
    solve: Solve
    tried: dict[tuple[float, bool, str], Answer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        problem, term = self.problem, self.quantile.term
        self.continuous = bool(continuous_inputs(term, problem.ranges))
        self.tolerance = SHARP * term_width(problem, term) if self.continuous else 0.0
        if not math.isfinite(self.tolerance):
            raise InputError(
                f"query: the term in {self.text!r} has no finite range. Ask for the variable's own quantile."
            )
        self.candidates, self.clock = self._candidates(), Clock(problem.keys.time_limit)

    def answer(self) -> Answer:
        lower, upper = self._end(0), self._end(1)
        found = QueryAnswer(self.text, lower, upper, [(lower.value, upper.value)], estimated=bool(self.problem.table))
        if self.problem.keys.level and self.problem.sample.units:
            below = self._crossing(0, "interval", highest=lower.value)[0]
            above = self._crossing(1, "interval", lowest=upper.value)[1]
            interval = self._chance(self._middle(), False, "interval").confidence
            limits = {"lower": min(below, lower.value), "upper": max(above, upper.value)}
            found = replace(found, confidence=interval and replace(interval, **limits))  # type: ignore[arg-type]
        answers = list(self.tried.values())
        worst = next((answer for answer in answers if answer.status != "compatible"), answers[0])
        notes = [note for (_, _, kind), each in self.tried.items() if kind != "bounds" for note in each.notes]
        return replace(worst, queries=[found], notes=[] if found.sharp else notes)

    def _middle(self) -> float:
        return next(
            (value for value, strictly, kind in self.tried if kind == "interval" and not strictly), self._extent()[0]
        )

    def _end(self, side: int) -> Bound:
        for kind in ("bounds", "witnesses") if self.problem.ranges else ("bounds",):
            low, high = self._crossing(side, kind)
            value, near = (high, low) if side else (low, high)
            # The quantile is at least c if P(X < c) is below the share, and at most c if P(X <= c) reaches it.
            far = self._extent()[side] + (2 * side - 1) * STEPS_OUT[-1] * self.tolerance / SHARP
            chance = self._chance(near if math.isfinite(near) else far, bool(side) and (low == high), "witnesses")
            end = chance.lower if side else chance.upper
            if end.attained is not None and self._reaches(end.attained) != bool(side):
                return Bound(value, near, end.witness, tolerance=self.tolerance)
        return Bound(value, None, tolerance=self.tolerance)

    def _reaches(self, chance: float) -> bool:
        return chance >= self.quantile.share - ROUNDING

    def _crossing(
        self, side: int, kind: str, *, lowest: float = -math.inf, highest: float = math.inf
    ) -> tuple[float, float]:
        """Two values between which the least t lies at which the chance's upper or lower end reaches the share."""

        def reaches(value: float, *, strictly: bool = False) -> bool:
            found = self._chance(value, strictly, kind)
            ends = (found.confidence.upper, found.confidence.lower) if found.confidence else None
            return self._reaches((ends or (found.upper.value, found.lower.value))[side])

        (least, most), (first, last) = self._range(), self._extent()
        steps = (last - first) * np.array(STEPS_OUT)
        if lowest == math.inf or highest == -math.inf:
            return (lowest, lowest) if side else (highest, highest)
        starts = [least] if math.isfinite(least) else (min(first, highest) - steps).tolist()
        starts = [lowest] if lowest > least else starts
        if (low := next((value for value in starts if not reaches(value)), None)) is None:
            return max(least, lowest), max(least, lowest)
        if math.isfinite(min(most, highest)):
            high = min(most, highest)
        elif (high := next((v for v in (max(last, low) + steps).tolist() if reaches(v)), math.inf)) == math.inf:
            return high, high
        while len(inside := self.candidates[(self.candidates > low) & (self.candidates < high)]):
            middle = float(inside[len(inside) // 2])
            low, high = (low, middle) if reaches(middle) else (middle, high)
        if not self.continuous or not reaches(high, strictly=True):
            return high, high
        while high - low > AIM * min(self.tolerance, SHARP * max(abs(low), abs(high), self.tolerance)):
            middle = (low + high) / 2
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return low, high

    def _chance(self, value: float, strictly: bool, kind: str) -> QueryAnswer:
        if (key := (value, strictly, kind)) not in self.tried:
            asked = Query(self.text, LogTransform(self.quantile.chance(value, strictly=strictly)))
            problem = self.problem if kind == "interval" else self.problem.with_keys(confidence=False)
            problem = problem.with_keys(time_limit=max(self.clock.left / SHARE_OF_TIME, LEAST_SECONDS))
            self.tried[key] = self.solve(replace(problem, queries=(asked,)), kind == "witnesses")
        if not (answer := self.tried[key]).queries or answer.interrupted:
            raise Unanswered(answer) if not answer.interrupted else KeyboardInterrupt
        return answer.queries[0]

    def _extent(self) -> tuple[float, float]:
        return term_extent(self.problem, self.quantile.term) if self.continuous else self._range()

    def _range(self) -> tuple[float, float]:
        if not self.continuous:
            return float(self.candidates[0]), float(self.candidates[-1])
        problem, term = self.problem, self.quantile.term
        ranges = {read: problem.ranges.get(read.name) or term_extent(problem, read) for read in reads(term)}
        low, high = enclosure(term, {read: (np.array(a), np.array(b)) for read, (a, b) in ranges.items()})
        return float(low), float(high)

    def _candidates(self) -> Floats:
        """The values at which the chance is likely to jump."""
        problem, term = self.problem, self.quantile.term
        if not self.continuous:
            return np.array(_step_values(term, problem))
        if not isinstance(term, Read):
            return np.zeros(1)
        assert problem.counts is not None
        uses = uses_of(problem.terms(), problem.ranges)
        seen = {name: scale.array for name, scale in problem.counts.scales.items() if name in problem.ranges}
        images = [k.slope * seen[k.source] + k.shift for k in uses.links if k.target == term.name and k.source in seen]
        return np.unique(np.concatenate([seen.get(term.name, []), uses.named[term.name], *images]))


def _step_values(term: Term, problem: Problem) -> tuple[float, ...]:
    """Those of a term that continuous variables enter only through comparisons, each of which may go either way."""
    circuit = Circuit()

    def wire(part: Term) -> int:
        if isinstance(part, Constant):
            return circuit.constant(part.value)
        if isinstance(part, Read):
            return circuit.choice(part, problem.scales[part.name].values)
        assert isinstance(part, Apply)
        if is_comparison(part) and any(read.name in problem.ranges for read in reads(part)):
            return circuit.choice(part, (0.0, 1.0))
        return circuit.apply(part.operator, *map(wire, part.args))

    return circuit.gates[wire(term)].domain
