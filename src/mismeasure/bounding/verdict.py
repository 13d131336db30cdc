"""Whether the data allow the model."""

from dataclasses import dataclass

from mismeasure.bounding.answer import FitTest, Status
from mismeasure.bounding.compiling.compiler import Compiled, compile_problem
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.programs.program import Program
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import search
from mismeasure.bounding.solving.search import Search
from mismeasure.bounding.uncertainty.nearest import nearest


@dataclass(frozen=True, slots=True)
class Verdict:
    """`program` holds the data or, in a borderline case, the nearest distribution that keeps the model."""

    status: Status
    built: Compiled
    program: Program
    folded: Program
    search: Search
    test: FitTest | None = None


def assess_model(problem: Problem, clock: Clock) -> Verdict:
    built = compile_problem(problem)
    folded = built.program.folded()
    found = search(folded, clock)
    if (feasible := found.feasible()) is not False:
        return Verdict("compatible" if feasible else "undecided", built, built.program, folded, found)
    if problem.sample.units is None:
        return Verdict("refuted", built, built.program, folded, found)
    best = nearest(built.program, problem.sample, built.arms, clock)
    if best.refuted or best.program is None:
        return Verdict("refuted" if best.refuted else "undecided", built, built.program, folded, found, best.test)
    folded = best.program.folded()
    return Verdict("borderline", built, best.program, folded, search(folded, clock), best.test)
