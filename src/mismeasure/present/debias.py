"""The result of `debias`."""

from dataclasses import dataclass
from typing import Any

from mismeasure.debiasing.analysis import Answer
from mismeasure.present.document import Bullets, Grid, Section
from mismeasure.present.model_text import as_toml
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result
from mismeasure.present.validated import Sampled, answer_content, answer_pictures, answer_records, answers_grid

Row = dict[str, Any]


@dataclass(frozen=True, repr=False)
class DebiasResult(Result):
    """Each entry of `parameters`, `validated_only`, `naive`, `ratios` and `queries` has an estimate and its ends."""

    coefficients: dict[str, Answer]
    asked: dict[str, Answer]
    kinds: dict[str, str]
    sampled: Sampled
    keys: dict[str, Any]
    level: float

    @property
    def parameters(self) -> dict[str, Row]:
        return {
            name: each.corrected.to_dict() | {"labels_worth": each.worth} for name, each in self.coefficients.items()
        }

    @property
    def validated_only(self) -> dict[str, Row]:
        return {name: each.validated_only.to_dict() for name, each in self.coefficients.items()}

    @property
    def naive(self) -> dict[str, Row] | None:
        return {name: each.naive.to_dict() for name, each in self.coefficients.items() if each.naive} or None

    @property
    def ratios(self) -> dict[str, Row]:
        return {
            name: {"kind": kind, **self.coefficients[name].corrected.exp().to_dict()}
            for name, kind in self.kinds.items()
        }

    @property
    def queries(self) -> dict[str, Row]:
        return {text: answer_content(each) for text, each in self.asked.items()}

    def _ratio_answers(self) -> dict[str, Answer]:
        return {f"{name}, {kind}": self.coefficients[name].exp() for name, kind in self.kinds.items()}

    def sections(self) -> list[Section]:
        return [
            Section("Estimates", [self._table()]),
            Section("Assumed", [Bullets(self._assumed())]),
            Section("Data", self.sampled.data),
        ]

    def _table(self) -> Grid:
        return answers_grid("", self.asked | self.coefficients | self._ratio_answers(), self.level)

    def _assumed(self) -> list[str]:
        target = (
            f"The target is what {self.keys['model'].strip()} would give with the truth in every row, right or not."
        )
        means = "A query's mean of the outcome is that of the regression's fitted values, so it rests on its terms."
        return [target, *[means] * bool(self.asked), *self.sampled.assumed]

    def _methods(self) -> list[str]:
        return self.sampled.methods(f"the regression {self.keys['model'].strip()}", self.level)

    def _content(self) -> dict[str, Any]:
        return {
            "status": "ok",
            "parameters": self.parameters,
            "ratios": self.ratios,
            "queries": [{"query": text, **row} for text, row in self.queries.items()],
            "validated_only": self.validated_only,
            "naive": self.naive,
            **self.sampled.content(),
            "assumed": self._assumed(),
        }

    def _records(self) -> list[dict[str, Any]]:
        return answer_records("name", self.coefficients | self.asked)

    def _fingerprint(self) -> str:
        return self.sampled.fingerprint

    def _pictures(self) -> Pictures:
        answers = sorted((self.asked | self.coefficients).items(), key=lambda pair: pair[0].endswith(".Intercept"))
        return answer_pictures({name: {"": each} for name, each in answers}, self.level)

    def _provenance(self) -> Provenance:
        return Provenance("debias", self.sampled.origin, {}, as_toml(self.keys))
