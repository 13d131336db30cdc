"""The way to an answer that each kind of problem takes."""

from dataclasses import replace

from mismeasure.bounding.analysis import bound_discrete
from mismeasure.bounding.answer import Answer
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.refutation import explain_refutation
from mismeasure.bounding.solving.clock import Clock
from mismeasure.parallel import SERIAL, Workers

STATUSES = ("refuted", "undecided", "borderline", "compatible")


def answer_for(problem: Problem, workers: Workers = SERIAL, *, explain: bool = True) -> Answer:
    """The bounds and their intervals. With `explain`, also the witnesses, or what conflicts."""
    if not any(query.quantiles for query in problem.queries):
        return _means(problem, workers, explain=explain, sharpen=True)
    from mismeasure.bounding.quantiles import quantile_answer

    def solve(asked: Problem, sharpen: bool) -> Answer:
        found = _means(asked, replace(workers, executor=None), explain=explain and sharpen, sharpen=sharpen)
        if found.status == "refuted" and explain and not sharpen and asked.table is None:
            return explain_refutation(asked, found, Clock(problem.keys.time_limit))
        return found

    plain = replace(problem, queries=tuple(query for query in problem.queries if not query.quantiles))
    answers = [_means(plain, workers, explain=explain, sharpen=True)] if plain.queries else []
    for query in (query for query in problem.queries if query.quantiles):
        answers.append(quantile_answer(problem, query, solve) if all(each.queries for each in answers) else answers[-1])
    worst = min(answers, key=lambda answer: STATUSES.index(answer.status))
    if worst.status == "refuted":
        return worst
    by_text = {query.query: query for answer in answers for query in answer.queries}
    return replace(
        worst,
        queries=[by_text[query.text] for query in problem.queries],
        linear=all(answer.linear for answer in answers),
        notes=list(dict.fromkeys(note for answer in answers for note in answer.notes)),
    )


def _means(problem: Problem, workers: Workers, *, explain: bool, sharpen: bool) -> Answer:
    if problem.table is not None:
        from mismeasure.bounding.covariates.estimation import estimated_answer

        return estimated_answer(problem, explain=explain)
    if problem.ranges:
        from mismeasure.bounding.continuous import continuous_answer

        return continuous_answer(problem, workers, explain=explain, sharpen=sharpen)
    return bound_discrete(problem, workers, explain=explain)
