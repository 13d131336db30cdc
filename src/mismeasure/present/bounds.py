"""The results of `bounds` and `ladder`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mismeasure.bounding.answer import Answer, QueryAnswer
from mismeasure.bounding.posing.problem import Problem
from mismeasure.data.table import fingerprint
from mismeasure.errors import InputError, option
from mismeasure.present.bounds_content import answer_content, answer_records, sample_fingerprint
from mismeasure.present.bounds_sections import (
    assumed,
    bounds_grid,
    conclusion_words,
    evidence_blocks,
    model_sections,
    refutation_blocks,
    series_grid,
    status_words,
    worth_grids,
)
from mismeasure.present.document import Block, Bullets, Code, Grid, Section, number
from mismeasure.present.files import Location, replacing
from mismeasure.present.methods import bounds_methods
from mismeasure.present.model_text import as_toml, stated_keys
from mismeasure.present.parts import NO_DATA, Pictures, Provenance
from mismeasure.present.result import Result

if TYPE_CHECKING:
    from mismeasure.present.formulas import FormulaWriter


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
            return [Section("Refuted", [*refutation_blocks(answer), *broken]), *formulas, *model_sections(self.problem)]
        sentences = [sentence for query in answer.queries for sentence in conclusion_words(query)]
        status = [*status_words(answer), *broken]
        return [
            Section("Bounds", [bounds_grid(answer.queries), *status, *sentences, *answer.notes]),
            *formulas,
            *model_sections(self.problem),
            Section("What each assumption is worth", worth_grids(answer)),
            Section("Evidence", list(evidence_blocks(answer.queries))),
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
