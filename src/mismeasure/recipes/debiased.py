"""`prevalence` from validated rows, by the estimator of `debias`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mismeasure.bounding.answer import Answer, Bound, Confidence, QueryAnswer
from mismeasure.debiasing.sample import Rule
from mismeasure.errors import option
from mismeasure.notation.scales import Scale
from mismeasure.recipes.bounded import Part
from mismeasure.recipes.jobs import Measure
from mismeasure.recipes.means import Scored, means_of
from mismeasure.recipes.study import Study

METHOD = "augmented inverse-probability weighting"


def debiased_parts(study: Study, measures: Sequence[Measure]) -> list[Part]:
    """The data then allow one value of each measure. An empty result is a third kind of result."""
    table, test = study.table, study.test
    if np.isnan(table.values[test]).any():
        table = table.with_values({test: np.nan_to_num(table.values[test], nan=2.0)})
        table = replace(table, scales=table.scales | {test: Scale(("negative", "positive", "empty"))})
    table = replace(table, scales=table.scales | {study.truth: Scale((0.0, 1.0))}).take(table.masses > 0)
    by = () if study.sampled_with else (*[test] * (test in study.sampled_by), *filter(None, [study.stratum]))
    means = means_of(table, Scored(study.truth, [test], study.group, Rule(by, study.sampled_with, option)), study.level)
    parts = []
    for measure, answer in zip(measures, [*means.answers, *filter(None, [means.difference])], strict=True):
        found = answer.corrected
        point, interval = (
            Bound(found.estimate, found.estimate),
            Confidence(study.level, found.lower, found.upper, METHOD),
        )
        query = QueryAnswer(measure.query(True), point, point, [(found.estimate,) * 2], confidence=interval)
        parts.append(Part(query, Answer("compatible", [query])))
    return parts
