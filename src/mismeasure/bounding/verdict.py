"""Whether the data allow the model; if not, which assumptions are to blame and what would mend them."""

import math
from dataclasses import dataclass

from mismeasure.bounding.answer import FitTest, Status
from mismeasure.bounding.clock import Clock
from mismeasure.bounding.compiler import Compiled, compiled
from mismeasure.bounding.engines import search
from mismeasure.bounding.nearest import nearest
from mismeasure.bounding.problem import Problem
from mismeasure.bounding.program import Program
from mismeasure.bounding.search import Search
from mismeasure.errors import InputError
from mismeasure.notation.expressions import parse

BISECTIONS = 22


@dataclass(frozen=True, slots=True)
class Verdict:
    """`program` holds the data or, in a borderline case, the nearest distribution that keeps the model."""

    status: Status
    built: Compiled
    program: Program
    folded: Program
    search: Search
    test: FitTest | None = None


def judged(problem: Problem, clock: Clock) -> Verdict:
    built = compiled(problem)
    folded = built.program.folded()
    found = search(folded, clock)
    if (feasible := found.feasible()) is not False:
        return Verdict("compatible" if feasible else "undecided", built, built.program, folded, found)
    if problem.sample.units is None:
        return Verdict("refuted", built, built.program, folded, found)
    best = nearest(built.program, problem.sample, clock)
    if best.refuted or best.program is None:
        return Verdict(
            "refuted" if best.refuted else "undecided", built, built.program, folded, found, best.test
        )
    folded = best.program.folded()
    return Verdict("borderline", built, best.program, folded, search(folded, clock), best.test)


def conflict(problem: Problem, clock: Clock) -> list[int]:
    """Assumptions that are refuted together, but not once any one of them is dropped."""
    kept = list(range(len(problem.assumptions)))
    for position in reversed(range(len(kept))):
        rest = [i for i in kept if i != position]
        if judged(problem.assuming(rest), clock).status == "refuted":
            kept = rest
    return kept


def reconciled(problem: Problem, blamed: list[int], clock: Clock) -> dict[str, float]:
    """For each constant in the conflict, the nearest value at which the data keep the assumptions exactly."""
    named = {
        part.word
        for i in blamed
        for part in parse(problem.assumptions[i].text, "assume").walk()
        if part.kind == "name"
    }
    found = {name: _reconciling(problem, name, clock) for name in problem.keys.constants if name in named}
    return {name: value for name, value in found.items() if value is not None}


def _reconciling(problem: Problem, name: str, clock: Clock) -> float | None:
    start = problem.keys.constants[name]

    def allowed(value: float, *, exactly: bool) -> bool:
        try:
            changed = problem.with_constants({name: value})
            if exactly:
                return bool(search(compiled(changed).program.folded(), clock).feasible())
            return judged(changed, clock).status in ("compatible", "borderline")
        except InputError:
            return False

    steps = [max(abs(start), 1.0) * 2.0**power for power in range(-6, 8)]
    trials = sorted(
        {0.0, 1.0, *(start + s for s in steps), *(start - s for s in steps)}, key=lambda v: abs(v - start)
    )
    # A sample that breaks one of the graph's own equalities is never exactly compatible.
    for exactly in (True, False) if problem.sample.units else (True,):
        bad, good = start, next((value for value in trials if allowed(value, exactly=exactly)), math.nan)
        if not math.isnan(good):
            for _ in range(BISECTIONS):
                middle = (bad + good) / 2
                bad, good = (bad, middle) if allowed(middle, exactly=exactly) else (middle, good)
            return good
    return None
