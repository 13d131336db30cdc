"""The results of `bounds` and `ladder`."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.arrays import Interval
from mismeasure.bounding.answer import Answer, Bound, QueryAnswer, Table
from mismeasure.bounding.posing.problem import Problem
from mismeasure.data.columns import fingerprint
from mismeasure.errors import InputError, option
from mismeasure.present.document import Block, Bullets, Code, Grid, Section, number, percent, span
from mismeasure.present.files import Location, replacing
from mismeasure.present.methods import bounds_methods
from mismeasure.present.model_text import as_toml, stated_keys
from mismeasure.present.parts import NO_DATA, Pictures, Provenance
from mismeasure.present.result import Result
from mismeasure.present.words import assumption_words, data_words, graph_words

if TYPE_CHECKING:
    from mismeasure.present.formulas import FormulaWriter

WIDEST_WITNESS = 8


@dataclass(frozen=True, repr=False)
class BoundsResult(Result):
    """`lower` and `upper` are those of the first query; `queries` holds them all.

    `formulas` are there if they were asked for, and `broken` is then the condition that the data miss by most, with
    its margin. It is also there for a small graph that the data refute.
    """

    problem: Problem
    answer: Answer
    formulas: FormulaWriter | None = None
    broken: tuple[str, float] | None = None

    @property
    def status(self) -> str:
        return self.answer.status

    @property
    def answered(self) -> bool:
        return self.status != "refuted"

    @property
    def interrupted(self) -> bool:
        return self.answer.interrupted

    @property
    def queries(self) -> list[QueryAnswer]:
        return self.answer.queries

    @property
    def lower(self) -> float:
        return self._first().lower.value

    @property
    def upper(self) -> float:
        return self._first().upper.value

    def _first(self) -> QueryAnswer:
        if not self.queries:
            raise AttributeError(
                f"The data refute the assumptions, so there are no bounds. In conflict: {self.answer.conflict}"
            )
        return self.queries[0]

    def sections(self) -> list[Section]:
        answer = self.answer
        formulas = [self.formulas.section()] if self.formulas else []
        broken: list[Block] = []
        if self.broken:
            broken = [
                f"The model implies this, and the data miss it by {number(self.broken[1])}:",
                Code(self.broken[0]),
            ]
        if answer.status == "refuted":
            return [Section("Refuted", [*_refutation(answer), *broken]), *formulas, *model_sections(self.problem)]
        sentences = [sentence for query in answer.queries for sentence in _conclusion(query)]
        status = [*_status_words(answer), *broken]
        return [
            Section("Bounds", [bounds_grid(answer.queries), *status, *sentences, *answer.notes]),
            *formulas,
            *model_sections(self.problem),
            Section("What each assumption is worth", worth_grids(answer)),
            Section("Evidence", list(_evidence(answer.queries))),
        ]

    def _content(self) -> dict[str, Any]:
        sample = self.problem.sample
        data = {
            "units": sample.units,
            "incomplete": sample.incomplete,
            "dropped": sample.dropped,
            "strata": len(sample.masses),
        }
        content = answer_content(self.answer)
        if formulas := self.formulas:
            content["queries"] = [each | {"formula": formulas.content(i)} for i, each in enumerate(content["queries"])]
            content |= {"implies": formulas.implies(), "latex": formulas.latex()}
        if self.broken:
            content["broken"] = {"inequality": self.broken[0], "by": self.broken[1]}
        return {**content, "assumed": assumed(self.problem), "data": data}

    def write_latex(self, path: Location) -> None:
        """Write the formulas, for a document that uses amsmath."""
        write_latex(path, self.formulas, self.problem.origin)

    def _records(self) -> list[dict[str, Any]]:
        return answer_records(self.answer)

    def _table(self) -> Grid | None:
        return bounds_grid(self.queries) if self.queries else None

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.bounds import bounds_pictures

        return bounds_pictures(self.problem, [""], [self.answer])

    def _fingerprint(self) -> str:
        return sample_fingerprint(self.problem)

    def _methods(self) -> list[str]:
        return list(bounds_methods(self.problem, assumed(self.problem)))

    def _provenance(self) -> Provenance:
        options = {"worth": True} if any(query.without for query in self.queries) else {}
        options |= {"symbolic": True} if self.formulas else {}
        return Provenance("bounds", self.problem.origin, options, as_toml(stated_keys(self.problem.keys)))


@dataclass(frozen=True, repr=False)
class FormulasResult(Result):
    """The formulas of a model that was given no data."""

    formulas: FormulaWriter

    def sections(self) -> list[Section]:
        return [self.formulas.section(), Section("Assumed", [Bullets(assumed(self.formulas.problem))])]

    def write_latex(self, path: Location) -> None:
        """Write the formulas, for a document that uses amsmath."""
        write_latex(path, self.formulas, NO_DATA)

    def _content(self) -> dict[str, Any]:
        formulas, problem = self.formulas, self.formulas.problem
        queries = [{"query": query.text, "formula": formulas.content(i)} for i, query in enumerate(problem.queries)]
        implies, latex = formulas.implies(), formulas.latex()
        return {
            "status": "symbolic",
            "queries": queries,
            "implies": implies,
            "latex": latex,
            "assumed": assumed(problem),
        }

    def _records(self) -> list[dict[str, Any]]:
        return [
            {"query": query.text, "end": side, "term": term}
            for i, query in enumerate(self.formulas.problem.queries)
            for side, terms in self.formulas.content(i).items()
            for term in terms
        ]

    def _table(self) -> Grid:
        return Grid(["query", "end", "term"], [list(record.values()) for record in self._records()], labels=3)

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.bounds import bounds_pictures

        return {"graph": bounds_pictures(self.formulas.problem, [], [])["graph"]}

    def _fingerprint(self) -> str:
        return fingerprint([])

    def _provenance(self) -> Provenance:
        return Provenance("bounds", NO_DATA, {"symbolic": True}, as_toml(stated_keys(self.formulas.problem.keys)))


def write_latex(path: Location, formulas: FormulaWriter | None, origin: str) -> None:
    if formulas is None:
        raise InputError(f"{path} was not written: there are no formulas. Pass {option('symbolic', True)}.")
    with replacing(path, [origin], (".tex",)) as scratch:
        scratch.write_text(formulas.latex(), encoding="utf-8")


@dataclass(frozen=True, repr=False)
class LadderResult(Result):
    """`steps` pairs each set of assumptions with its answer."""

    problem: Problem
    steps: list[tuple[list[str], Answer]]
    subsets: bool

    @property
    def answered(self) -> bool:
        return self.steps[0][1].status != "refuted"

    def labels(self) -> list[str]:
        return [
            (" & ".join(texts) if self.subsets else f"+ {texts[-1]}") if texts else "the graph alone"
            for texts, _ in self.steps
        ]

    def sections(self) -> list[Section]:
        answers = [answer for _, answer in self.steps]
        grids = [
            series_grid("assumptions", self.labels(), answers, i, query.text)
            for i, query in enumerate(self.problem.queries)
        ]
        notes = dict.fromkeys(note for answer in answers for note in answer.notes)
        return [Section("Bounds, as assumptions are added", [*grids, *notes]), *model_sections(self.problem)]

    def _content(self) -> dict[str, Any]:
        return {
            "steps": [{"assume": texts, **answer_content(answer)} for texts, answer in self.steps],
            "assumed": assumed(self.problem),
        }

    def _records(self) -> list[dict[str, Any]]:
        return [{"assume": texts, **record} for texts, answer in self.steps for record in answer_records(answer)]

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.bounds import bounds_pictures

        return bounds_pictures(self.problem, self.labels(), [answer for _, answer in self.steps])

    def _fingerprint(self) -> str:
        return sample_fingerprint(self.problem)

    def _methods(self) -> list[str]:
        return list(bounds_methods(self.problem, assumed(self.problem)))

    def _provenance(self) -> Provenance:
        return Provenance(
            "ladder",
            self.problem.origin,
            {"subsets": True} if self.subsets else {},
            as_toml(stated_keys(self.problem.keys)),
        )


def sample_fingerprint(problem: Problem) -> str:
    sample, counts = problem.sample, problem.counts
    if problem.table is not None:
        return problem.table.fingerprint()
    values = [*map(counts.numbers, counts.scales), counts.weights] if counts else []
    order = np.lexsort(values) if values else None
    return fingerprint([sample.names, sample.units, sample.masses, *(each[order] for each in values)])


def assumed(problem: Problem) -> list[str]:
    stated = [assumption_words(assumption.text, problem.keys.constants) for assumption in problem.assumptions]
    return [*graph_words(problem), *stated]


def model_sections(problem: Problem) -> list[Section]:
    return [Section("Assumed", [Bullets(assumed(problem))]), Section("Data", list(data_words(problem)))]


def answer_content(answer: Answer) -> dict[str, Any]:
    content: dict[str, Any] = {
        "status": answer.status,
        "queries": [_query_content(query) for query in answer.queries],
    }
    if answer.conflict is not None:
        content |= {"conflict": answer.conflict, "reconciled": answer.reconciled}
    return content | {
        "test": asdict(answer.test) if answer.test else None,
        "linear": answer.linear,
        "notes": answer.notes,
    }


def answer_records(answer: Answer) -> list[dict[str, Any]]:
    return [
        {
            "status": answer.status,
            "query": query.query,
            "lower": query.lower.value,
            "upper": query.upper.value,
            "sharp": query.sharp,
            **(
                {"confidence_lower": query.confidence.lower, "confidence_upper": query.confidence.upper}
                if query.confidence
                else {}
            ),
        }
        for query in answer.queries
    ] or [{"status": answer.status}]


def brief_section(answer: Answer) -> Section:
    """The bounds alone, or why there are none."""
    if answer.status == "refuted":
        return Section("", ["The data refute these assumptions, so there are no bounds. Loosen one, or leave it out."])
    return Section(
        "", [*([bounds_grid(answer.queries)] if answer.queries else []), *_status_words(answer), *answer.notes]
    )


def bounds_grid(queries: list[QueryAnswer]) -> Grid:
    return Grid(["query", *_headings(queries[0])], [[query.query, *_cells(query)] for query in queries])


def series_grid(heading: str, labels: list[str], answers: list[Answer], index: int, caption: str) -> Grid:
    """One query's bounds under each of several models."""
    first = next((answer.queries[index] for answer in answers if answer.queries), None)
    headings = _headings(first) if first else []
    rows = [
        [label, answer.status, *(_cells(answer.queries[index]) if answer.queries else ["-"] * len(headings))]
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


def _headings(query: QueryAnswer) -> list[str]:
    return ["bounds", "sharp", *([f"{percent(query.confidence.level)} interval"] if query.confidence else [])]


def _cells(query: QueryAnswer) -> list[str]:
    interval = [span(query.confidence.lower, query.confidence.upper)] if query.confidence else []
    sharp = "estimated" if query.estimated else "yes" if query.sharp else "no"
    return [" or ".join(span(*part) for part in query.intervals), sharp, *interval]


def _query_content(query: QueryAnswer) -> dict[str, Any]:
    ends = {"lower": query.lower, "upper": query.upper}
    content = {
        "query": query.query,
        "lower": query.lower.value,
        "upper": query.upper.value,
        "sharp": query.sharp,
        "intervals": query.intervals,
        "resolution": query.resolution,
        "attained": _attained(query),
        "confidence": asdict(query.confidence) if query.confidence else None,
        "witness": {side: [asdict(table) for table in bound.witness] for side, bound in ends.items()},
        "certificate": {side: _certificate(bound) for side, bound in ends.items()},
    }
    content |= {"estimated": True} if query.estimated else {}
    return content if query.without is None else content | {"without": query.without}


def _attained(query: QueryAnswer) -> Interval | None:
    reached = [bound.attained for bound in (query.lower, query.upper) if bound.attained is not None]
    return (min(reached), max(reached)) if reached else None


def _certificate(bound: Bound) -> dict[str, Any] | None:
    return None if bound.prices is None else {"proves": bound.value, "prices": bound.prices}


def _conclusion(query: QueryAnswer) -> Iterator[str]:
    low, high = query.lower.value, query.upper.value
    if query.estimated:
        yield f"Given the covariates, the bounds on {query.query} are estimated at {span(low, high)}."
    elif query.sharp and high - low <= 1e-9 * max(1.0, abs(low)) and math.isfinite(low):
        yield f"The data and the assumptions fix {query.query} at {number(low)}."
    elif query.sharp:
        ends = "Both ends can be reached" if math.isfinite(high - low) else "It can grow without limit"
        if (
            math.isfinite(high - low)
            and (gap := max(query.lower.gap, query.upper.gap)) > 1e-4 * query.lower.tolerance > 0
        ):
            ends += f" to within {number(gap, 2)}"
        yield f"{query.query} lies in {span(low, high)}. {ends}, so these assumptions allow no narrower claim."
    else:
        seen = f" Values in {span(*reached)} are attained." if (reached := _attained(query)) else ""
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


def _status_words(answer: Answer) -> Iterator[str]:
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


def _refutation(answer: Answer) -> Iterator[Block]:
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


def _evidence(queries: list[QueryAnswer]) -> Iterator[Block]:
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
