"""Which assumptions the data refute, and which constants would mend them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from mismeasure.bisection import bisect
from mismeasure.bounding.answer import Answer
from mismeasure.bounding.banding.problems import discrete
from mismeasure.bounding.compiling.compiler import compile_problem
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import search
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.verdict import assess_model
from mismeasure.errors import InputError
from mismeasure.notation.expressions import parse

BISECTIONS = 22


def find_conflict(problem: Problem, clock: Clock) -> list[int]:
    return minimal_conflict(problem, lambda fewer: assess_model(discrete(fewer), clock).status == "refuted")


def minimal_conflict(problem: Problem, is_refuted: Callable[[Problem], bool]) -> list[int]:
    """Assumptions that are refuted together, but not once any one of them is dropped."""
    kept = list(range(len(problem.assumptions)))
    for position in reversed(range(len(kept))):
        rest = [i for i in kept if i != position]
        if is_refuted(problem.assuming(rest)):
            kept = rest
    return kept


def reconcile_constants(problem: Problem, blamed: list[int], clock: Clock) -> dict[str, float]:
    """For each constant in the conflict, the nearest value at which the data keep the assumptions exactly."""
    named = {
        part.word for i in blamed for part in parse(problem.assumptions[i].text, "assume").walk() if part.kind == "name"
    }
    found = {name: _reconciling(problem, name, clock) for name in problem.keys.constants if name in named}
    return {name: value for name, value in found.items() if value is not None}


def _reconciling(problem: Problem, name: str, clock: Clock) -> float | None:
    start = problem.keys.constants[name]

    def violation(value: float, *, exactly: bool) -> float:
        """Zero where the data are allowed, and otherwise how far off they are, where that is known."""
        try:
            changed = discrete(problem.with_constants({name: value}))
            if not exactly:
                return float(assess_model(changed, clock).status not in ("compatible", "borderline"))
            found = search(compile_problem(changed).program.folded(), clock)
            return 0.0 if found.feasible() else found.simplex.nearest.value if isinstance(found, LinearSearch) else 1.0
        except InputError:
            return math.inf

    steps = [max(abs(start), 1.0) * 2.0**power for power in range(-6, 8)]
    trials = sorted({*(i / 10 for i in range(11)), *(start + s for s in steps), *(start - s for s in steps)})
    # A sample that breaks one of the graph's own equalities is never exactly compatible.
    for exactly in (True, False) if problem.sample.units else (True,):
        miss = cache(partial(violation, exactly=exactly))
        good = next((value for value in sorted(trials, key=lambda v: abs(v - start)) if not miss(value)), None)
        if (good := _in_the_valley(miss, trials) if good is None else good) is not None:
            return _edge(miss, good, start)
    return None


def _edge(miss: Callable[[float], float], good: float, bad: float) -> float:
    return float(bisect(lambda value: not miss(value), good, bad, BISECTIONS)[0])


def _in_the_valley(miss: Callable[[float], float], trials: list[float]) -> float | None:
    """A zero that lies between the trials, next to the one that missed by least."""
    best = min(range(len(trials)), key=lambda i: miss(trials[i]))
    low, high = trials[max(best - 1, 0)], trials[min(best + 1, len(trials) - 1)]
    for _ in range(2 * BISECTIONS):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        if not miss(left) or miss(left) == miss(right):
            return next((value for value in (left, (left + right) / 2) if not miss(value)), None)
        low, high = (low, right) if miss(left) < miss(right) else (left, high)
    return None


def explain_refutation(problem: Problem, refuted: Answer, clock: Clock) -> Answer:
    """With the assumptions that are to blame, and the constants that would mend them."""
    clock.planned = 2
    blamed = find_conflict(problem, clock)
    texts, mended = [problem.assumptions[i].text for i in blamed], reconcile_constants(problem, blamed, clock)
    return replace(refuted, conflict=texts, reconciled=mended, interrupted=clock.interrupted)
