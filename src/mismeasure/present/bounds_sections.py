"""The answers of `bounds` as tables and sentences."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mismeasure.bounding.answer import Answer, QueryAnswer, Table
from mismeasure.bounding.posing.problem import Problem
from mismeasure.present.bounds_content import (
    attained_range,
)
from mismeasure.present.document import Block, Bullets, Grid, Section, number, percent, span
from mismeasure.present.words import assumption_words, data_words, graph_words

if TYPE_CHECKING:
    pass


WIDEST_WITNESS = 8


def assumed(problem: Problem) -> list[str]:
    stated = [assumption_words(assumption.text, problem.keys.constants) for assumption in problem.assumptions]
    return [*graph_words(problem), *stated]


def model_sections(problem: Problem) -> list[Section]:
    return [Section("Assumed", [Bullets(assumed(problem))]), Section("Data", list(data_words(problem)))]


def brief_section(answer: Answer) -> Section:
    """The bounds alone, or why there are none."""
    if answer.status == "refuted":
        return Section("", ["The data refute these assumptions, so there are no bounds. Loosen one, or leave it out."])
    return Section(
        "", [*([bounds_grid(answer.queries)] if answer.queries else []), *status_words(answer), *answer.notes]
    )


def bounds_grid(queries: list[QueryAnswer]) -> Grid:
    return Grid(["query", *bounds_headings(queries[0])], [[query.query, *bounds_cells(query)] for query in queries])


def series_grid(heading: str, labels: list[str], answers: list[Answer], index: int, caption: str) -> Grid:
    """One query's bounds under each of several models."""
    first = next((answer.queries[index] for answer in answers if answer.queries), None)
    headings = bounds_headings(first) if first else []
    rows = [
        [label, answer.status, *(bounds_cells(answer.queries[index]) if answer.queries else ["-"] * len(headings))]
        for label, answer in zip(labels, answers, strict=True)
    ]
    return Grid([heading, "status", *headings], rows, caption, labels=2)


def worth_grids(answer: Answer) -> list[Block]:
    return [
        Grid(
            ["assumption", "bounds without it", "raises lower by", "cuts upper by"],
            [
                [text, span(low, high), _gain(query.lower.value, low), _gain(high, query.upper.value)]
                for text, (low, high) in query.without.items()
            ],
            query.query,
        )
        for query in answer.queries
        if query.without
    ]


def _gain(larger: float, smaller: float) -> str:
    return "0" if larger <= smaller + 1e-8 else number(larger - smaller)


def bounds_headings(query: QueryAnswer) -> list[str]:
    return ["bounds", "sharp", *([f"{percent(query.confidence.level)} interval"] if query.confidence else [])]


def bounds_cells(query: QueryAnswer) -> list[str]:
    interval = [span(query.confidence.lower, query.confidence.upper)] if query.confidence else []
    sharp = "estimated" if query.estimated else "yes" if query.sharp else "no"
    return [" or ".join(span(*part) for part in query.intervals), sharp, *interval]


def conclusion_words(query: QueryAnswer) -> Iterator[str]:
    low, high = query.lower.value, query.upper.value
    if query.estimated:
        yield f"Given the covariates, the bounds on {query.query} are estimated at {span(low, high)}."
    elif query.sharp and high - low <= 1e-9 * max(1.0, abs(low)) and math.isfinite(low):
        yield f"The data and the assumptions fix {query.query} at {number(low)}."
    elif query.sharp:
        ends = "Both ends can be reached" if math.isfinite(high - low) else "It can grow without limit"
        gaps = [
            end.gap
            for end in (query.lower, query.upper)
            if end.tolerance and end.gap > 1e-4 * min(end.tolerance, abs(end.attained or 0.0) or math.inf)
        ]
        if math.isfinite(high - low) and gaps:
            ends += f" to within {number(max(gaps), 2)}"
        yield f"{query.query} lies in {span(low, high)}. {ends}, so these assumptions allow no narrower claim."
    else:
        seen = f" Values in {span(*reached)} are attained." if (reached := attained_range(query)) else ""
        yield f"{query.query} lies in {span(low, high)}. These are outer bounds.{seen}"
    if query.resolution and high - low > query.resolution:
        yield f"Gaps in this range narrower than {number(query.resolution, 2)} may have been missed."
    elif math.isinf(query.resolution):
        yield "The range was not searched for gaps."
    if query.confidence:
        interval = query.confidence
        yield (
            f"Allowing for sampling error, it lies in {span(interval.lower, interval.upper)} ({interval.method} "
            "interval)."
        )


def status_words(answer: Answer) -> Iterator[str]:
    if answer.status == "borderline" and answer.test:
        yield (
            f"The sample breaks the assumptions, but by no more than noise (p = {answer.test.p_value:.2g}). "
            "The bounds are those of the nearest distribution that keeps them."
        )
    elif answer.status == "undecided":
        yield (
            "It could not be settled whether the data keep the assumptions: time ran out, or they miss them by no "
            "more than a solver's tolerance."
        )


def refutation_blocks(answer: Answer) -> Iterator[Block]:
    test = ""
    if answer.test:
        test = " (p < 1e-10)" if answer.test.p_value < 1e-10 else f" (p = {answer.test.p_value:.2g})"
    if answer.conflict:
        yield f"The data refute the model{test}, so there are no bounds. With the graph, these cannot all hold:"
        yield Bullets(answer.conflict)
        yield "Without any one of them, the rest of this list can."
    else:
        yield f"The data refute the graph itself{test}, so there are no bounds. It lacks an arrow or a common cause."
    for name, value in answer.reconciled.items():
        yield f"Setting {name} to {number(value)} would reconcile the model with the data."
    if not answer.test:
        yield "Probabilities are taken as exact. If they are rounded, or come from a sample, give counts instead."


def evidence_blocks(queries: list[QueryAnswer]) -> Iterator[Block]:
    for query in queries:
        for side, bound in (("lower", query.lower), ("upper", query.upper)):
            for table in bound.witness[:1]:
                if max(table.shares.shape) <= WIDEST_WITNESS:
                    yield witness_grid(
                        table, f"A population at the {side} end of {query.query}, {number(bound.attained)}:"
                    )
    if all(bound.prices is not None for query in queries for bound in (query.lower, query.upper)):
        yield "Each end was proven again from the dual solution, without the solver."


def witness_grid(table: Table, caption: str) -> Grid:
    rows = [
        [level, *(f"{share:.4f}" if share > 1e-9 else "." for share in shares)]
        for level, shares in zip(table.row_levels, table.shares, strict=True)
    ]
    return Grid([f"{table.rows} \\ {table.columns}", *table.column_levels], rows, caption)
