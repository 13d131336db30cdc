"""What the results of `debias`, `mean` and `plan` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.debiasing.analysis import Analysis, Answer
from mismeasure.debiasing.intervals import Estimate
from mismeasure.present.document import Grid, number, percent, series, span
from mismeasure.present.methods import cite
from mismeasure.present.parts import Pictures

METHODS = {"corrected": "corrected", "validated_only": "validated rows alone", "naive": "naive"}


@dataclass(frozen=True, slots=True)
class Sampled:
    """A two-phase sample in words, with no row of it."""

    origin: str
    fingerprint: str
    rows: float
    labels: float
    assumed: list[str]
    data: list[str]

    @staticmethod
    def of(analysis: Analysis, partly: int = 0, dropped: int = 0) -> Sampled:
        """`partly` rows had only some of the true values, and `dropped` others had an empty cell."""
        sample, table = analysis.sample, analysis.sample.table
        rows, truths, rule = float(table.weights.sum()), series(list(sample.proxies)), sample.rule
        how = f"at random within the levels of {series(rule.by)}" if rule.by else "at random"
        assumed = [
            f"The values of {truths} are right. The rows that have them were chosen "
            f"{f'with the chances in {rule.known}' if rule.known else how}.",
            "Nothing is assumed of the proxies' errors, which may differ by group or by outcome.",
            _design_words(analysis),
        ]
        first = series([f"{own[0]} for {name}" for name, own in sample.proxies.items() if own])
        data = [
            f"{rows:,.0f} units were used, and {sample.labels:,.0f} of them were validated.",
            f"The naive answer takes {first}."
            if analysis.naive
            else "There is no naive answer, as the first proxy cannot take the truth's place.",
            *[f"{partly:,} rows have only some of {truths}, and count as not validated."] * bool(partly),
            *[f"{dropped:,} rows with an empty cell were dropped."] * bool(dropped),
        ]
        return Sampled(table.origin, table.fingerprint(), rows, sample.labels, assumed, data)

    def content(self) -> dict[str, Any]:
        return {"units": self.rows, "validated": self.labels, "assumed": self.assumed, "notes": self.data}

    def methods(self, what: str, level: float) -> list[str]:
        return [
            f"We estimated {what} by augmented inverse-probability weighting {cite('Robins')}, with the weight of the "
            f"augmentation tuned for each quantity {cite('Angelopoulos')}.",
            self.data[0],
            *self.assumed,
            "True values were predicted by ridge regression, each validated row without itself.",
            f"The {percent(level)} confidence intervals use the sandwich variance and Student's t {cite('Bell')}.",
        ]


def _design_words(analysis: Analysis) -> str:
    survey = analysis.sample.table.survey
    if survey is None:
        return "The rows are independent draws from the population of interest."
    units = "rows" if survey.clusters is None else f"{len(np.unique(survey.clusters)):,} clusters"
    within = " within their strata" * (len(survey.sizes) > 1)
    weighted = ", and the answer is for the weighted population" * bool(np.ptp(survey.weights))
    return f"The {units} are independent draws{within}{weighted}."


def shown(estimate: Estimate | None) -> str:
    return f"{number(estimate.estimate, 3)} {span(estimate.lower, estimate.upper, 3)}" if estimate else "-"


def answers_grid(heading: str, answers: Mapping[str, Answer], level: float) -> Grid:
    rows = [
        [name, *(shown(getattr(each, key)) for key in METHODS), f"{each.worth:,.0f}"] for name, each in answers.items()
    ]
    caption = f"With {percent(level)} confidence intervals. With no proxy, that precision takes the labels under worth."
    return Grid([heading, *METHODS.values(), "worth"], rows, caption)


def answer_content(answer: Answer) -> dict[str, Any]:
    return answer.corrected.to_dict() | {
        "labels_worth": answer.worth,
        "validated_only": answer.validated_only.to_dict(),
        "naive": answer.naive.to_dict() if answer.naive else None,
    }


def answer_records(heading: str, answers: Mapping[str, Answer]) -> list[dict[str, Any]]:
    return [
        {heading: name, **each.corrected.to_dict(), "labels_worth": each.worth}
        | {
            f"{method}_{key}": value
            for method in ("validated_only", "naive")
            if (own := getattr(each, method))
            for key, value in own.to_dict().items()
        }
        for name, each in answers.items()
    ]


def answer_pictures(panels: Mapping[str, Mapping[str, Answer]], level: float) -> Pictures:
    from mismeasure.present.plots import intervals

    def marks(answer: Answer) -> dict[str, intervals.Estimate]:
        found = ((words, getattr(answer, key)) for key, words in METHODS.items())
        return {words: intervals.Estimate(own.estimate, own.lower, own.upper) for words, own in found if own}

    drawn = {label: {name: marks(each) for name, each in rows.items()} for label, rows in panels.items() if rows}
    caption = f"Each answer with its {percent(level)} confidence interval."
    return {"comparison": lambda: intervals.intervals_picture(caption, drawn)}
