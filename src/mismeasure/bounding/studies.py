"""The same problem solved many times: with other sets of assumptions."""

from dataclasses import replace
from itertools import combinations

from mismeasure.bounding.answer import Answer
from mismeasure.bounding.ends import UndefinedQuery
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.routes import answer_for
from mismeasure.errors import TooLarge, option
from mismeasure.parallel import Workers

MAX_SUBSET_ASSUMPTIONS = 10


def solve_ladder(problem: Problem, workers: Workers, *, subsets: bool) -> list[tuple[list[str], Answer]]:
    """The answer as each assumption is added, or for every subset of them."""
    count = len(problem.assumptions)
    if subsets and count > MAX_SUBSET_ASSUMPTIONS:
        raise TooLarge(
            f"assume: {option('subsets')} takes at most {MAX_SUBSET_ASSUMPTIONS} assumptions. Join some with `and`."
        )
    steps = [
        step for size in range(count + 1) for step in (combinations(range(count), size) if subsets else [range(size)])
    ]
    answers = workers.map("Ladder", solve_step, [problem.assuming(step) for step in steps])
    return [([problem.assumptions[i].text for i in step], answer) for step, answer in zip(steps, answers, strict=True)]


def add_leave_one_out(problem: Problem, answer: Answer, workers: Workers) -> Answer:
    """The answer, with each query's bounds when each assumption in turn is left out."""
    if not answer.queries:
        return answer
    count, plain = len(problem.assumptions), without_intervals(problem)
    found = workers.map(
        "Assumptions", solve_step, [plain.assuming([j for j in range(count) if j != i]) for i in range(count)]
    )
    pairs = [
        (assumption.text, other) for assumption, other in zip(problem.assumptions, found, strict=True) if other.queries
    ]
    queries = [
        replace(
            query,
            without={text: (other.queries[i].lower.value, other.queries[i].upper.value) for text, other in pairs},
        )
        for i, query in enumerate(answer.queries)
    ]
    return replace(answer, queries=queries)


def without_intervals(problem: Problem) -> Problem:
    return problem.with_keys(confidence=False)


def solve_step(problem: Problem) -> Answer:
    """One step of a study. Ctrl-C ends the whole study, not the step alone."""
    try:
        answer = answer_for(problem, explain=False)
    except UndefinedQuery as error:
        return Answer("undefined", [], notes=[str(error)])
    if answer.interrupted:
        raise KeyboardInterrupt
    return answer
