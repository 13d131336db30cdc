"""The result of `mean`."""

from dataclasses import dataclass
from typing import Any

from mismeasure.debiasing.analysis import Answer
from mismeasure.debiasing.intervals import Estimate
from mismeasure.present.document import Block, Bullets, Grid, Section, percent
from mismeasure.present.parts import Gate, Pictures, Provenance
from mismeasure.present.result import Result
from mismeasure.present.validated import Sampled, answer_content, answer_pictures, answer_records, answers_grid, shown
from mismeasure.recipes.means import Means

MOST_PAIRS = 15


@dataclass(frozen=True, repr=False)
class MeanResult(Result):
    """`answers` has each group's, or the one mean under the name ''. `ranks` has each one's own, best and worst."""

    answers: dict[str, Answer]
    difference: Answer | None
    pairs: dict[tuple[str, str], Estimate]
    ranks: dict[str, tuple[int, int, int]]
    sampled: Sampled
    options: dict[str, Any]

    @staticmethod
    def of(means: Means, options: dict[str, Any]) -> MeanResult:
        levels = means.levels
        return MeanResult(
            dict(zip(levels, means.answers, strict=True)),
            means.difference,
            {(levels[first], levels[second]): each for (first, second), each in means.pairs.items()},
            {level: means.ranks(i) for i, level in enumerate(levels) if means.group},
            Sampled.of(means.analysis),
            options,
        )

    @property
    def gate(self) -> Gate | None:
        """It is about the difference of two groups, or else every mean."""
        answers = [self.difference] if self.difference else self.answers.values()
        return Gate.of(self.options, [(each.corrected.lower, each.corrected.upper) for each in answers])

    @property
    def _level(self) -> float:
        return float(self.options["confidence"])

    def _means(self) -> dict[str, Answer]:
        by = self.options.get("by")
        return {f"{by} = {level}" if by else "mean": each for level, each in self.answers.items()}

    def _differences(self) -> dict[str, Answer]:
        return {f"{second} minus {first}": self.difference for first, second in self.pairs if self.difference}

    def sections(self) -> list[Section]:
        tuned = "A difference is tuned for itself, so it need not equal that of the means."
        blocks: list[Block] = [self._table(), *[tuned] * bool(self.pairs), *([self.gate.words] if self.gate else [])]
        return [
            Section(f"True mean of {self.options['truth']}", blocks),
            Section("Ranks", self._rank_blocks() if len(self.answers) > 2 else []),
            Section("Assumed", [Bullets(self.sampled.assumed)]),
            Section("Data", self.sampled.data),
        ]

    def _table(self) -> Grid:
        return answers_grid("", self._means() | self._differences(), self._level)

    def _rank_blocks(self) -> list[Block]:
        together = f"hold all at once with {percent(self._level)} confidence"
        ranked = sorted(self.ranks.items(), key=lambda pair: pair[1])
        rows = [[level, str(rank), f"{best} to {worst}"] for level, (rank, best, worst) in ranked]
        ranks = Grid([self.options["by"], "rank", "range"], rows, f"The highest mean is first. The ranges {together}.")
        rows = [[f"{second} minus {first}", shown(each)] for (first, second), each in self.pairs.items()]
        pairs = Grid(["", "difference"], rows, f"These intervals {together}.")
        return [ranks, pairs if len(rows) <= MOST_PAIRS else "--json gives the difference of each pair."]

    def _methods(self) -> list[str]:
        pairs = ["Ranks come from the intervals of all pairs, with Bonferroni's correction."] * (len(self.answers) > 2)
        return [*self.sampled.methods(f"the mean of {self.options['truth']}", self._level), *pairs]

    def _content(self) -> dict[str, Any]:
        if not self.ranks:
            return {"status": "ok", **answer_content(self.answers[""]), **self.sampled.content()}
        ranks = {
            level: dict(zip(("rank", "best_rank", "worst_rank"), own, strict=True)) for level, own in self.ranks.items()
        }
        return {
            "status": "ok",
            "groups": {level: answer_content(each) | ranks[level] for level, each in self.answers.items()},
            "difference": answer_content(self.difference) if self.difference else None,
            "pairs": [{"first": a, "second": b, **each.to_dict()} for (a, b), each in self.pairs.items()],
            **self.sampled.content(),
        }

    def _records(self) -> list[dict[str, Any]]:
        return answer_records("measure", self._means() | self._differences())

    def _fingerprint(self) -> str:
        return self.sampled.fingerprint

    def _pictures(self) -> Pictures:
        panels = {f"mean of {self.options['truth']}": self._means(), "difference": self._differences()}
        return answer_pictures(panels, self._level)

    def _provenance(self) -> Provenance:
        return Provenance("mean", self.sampled.origin, self.options, "")
