"""`mean` as a regression of the truth on its groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import Line, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table
from mismeasure.debiasing.analysis import Analysis, Answer, analyse
from mismeasure.debiasing.intervals import Estimate, estimates
from mismeasure.debiasing.sample import Rule, two_phase
from mismeasure.errors import InputError, TooLarge, option
from mismeasure.keys import Reading
from mismeasure.recipes.tables import Levels, binary, declared_scale, is_verdict_in_words, read_job

MAX_GROUPS = 100


@dataclass(frozen=True, slots=True)
class Scored:
    """The options that name the columns of a score and of its judges."""

    truth: str
    tests: Sequence[str]
    group: str | None
    rule: Rule
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    strata: str | None = None
    levels: Levels = None


@dataclass(frozen=True)
class Means:
    """`limits` are the ends of the truth's scale, where those are known."""

    analysis: Analysis
    group: str | None
    levels: tuple[str, ...]
    limits: Interval

    @cached_property
    def answers(self) -> list[Answer]:
        """Each group's."""
        picks = zip(np.eye(len(self.levels)), self.levels, strict=True)
        return [self.analysis.answer(pick, self.label(level)).within(self.limits) for pick, level in picks]

    @cached_property
    def difference(self) -> Answer | None:
        """Of two groups, the second less the first."""
        return (
            self.analysis.answer(self.contrast(0, 1), "the difference").within(self.apart)
            if len(self.levels) == 2
            else None
        )

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Estimate]:
        """Each later group less each earlier one. The intervals hold all at once, by Bonferroni's inequality."""
        pairs = list(combinations(range(len(self.levels)), 2))
        level = 1 - (1 - self.analysis.level) / max(len(pairs), 1)
        return {
            pair: estimates(self.analysis.solved, self.contrast(*pair), "a difference", level)[0].within(self.apart)
            for pair in pairs
        }

    def ranks(self, position: int) -> tuple[int, int, int]:
        """A group's rank from the highest mean down, and the best and the worst that the pairs' intervals allow."""
        own = self.answers[position].corrected.estimate
        leads = [(each.lower, each.upper) for (_, second), each in self.pairs.items() if second == position]
        leads += [(-each.upper, -each.lower) for (first, _), each in self.pairs.items() if first == position]
        rank = 1 + sum(each.corrected.estimate > own for each in self.answers)
        best, worst = 1 + sum(high < 0 for _, high in leads), len(self.levels) - sum(low > 0 for low, _ in leads)
        return rank, min(best, rank), max(worst, rank)

    def contrast(self, first: int, second: int) -> Floats:
        return np.asarray(np.subtract(*np.eye(len(self.levels))[[second, first]]))

    def label(self, level: str) -> str:
        return f"{self.group} = {level}" if self.group else "mean"

    @property
    def apart(self) -> Interval:
        """The limits of a difference."""
        return self.limits[0] - self.limits[1], self.limits[1] - self.limits[0]


def read_means(data: Any, reading: Reading, columns: Scored, level: float) -> Means:
    if not columns.tests:
        raise InputError(f"Name the column of the judge's scores with {option('test')}.")
    options = {option("truth"): columns.truth, option("by"): columns.group}
    options |= {option("test", name): name for name in columns.tests}
    options |= {option("weight"): columns.weight, option("cluster"): columns.cluster}
    # These may well be the groups or a judge too.
    shared = {option("strata"): columns.strata} | {f"{key} {name}": name for name, key in columns.rule.columns.items()}
    for place, name in shared.items():
        options |= {} if name in options.values() else {place: name}
    scale = declared_scale(columns.levels)
    if scale and scale.labelled:
        raise InputError(f"{option('levels')}: a mean needs numbers. For the share of some labels, use `prevalence`.")
    ids = [name for name in (columns.group, columns.cluster, columns.strata) if name not in columns.tests]
    table = read_job(data, reading, options, ids=ids, scales={columns.truth: scale}, count=columns.count)
    for name in (name for name in (columns.truth, *columns.tests) if is_verdict_in_words(table, name)):
        table = binary(table, name)
    if columns.truth in table.scales and table.scales[columns.truth].labelled:
        words = [not name.lstrip("-").replace(".", "", 1).isdigit() for name in table.scales[columns.truth].names]
        message = "{} is no number, so there is no mean. Correct it or, for the share of a label, use `prevalence`."
        table.require(columns.truth, ~np.isin(table.values[columns.truth], np.flatnonzero(words)), message)
    if columns.weight or columns.cluster or columns.strata:
        survey = table.survey_design(columns.weight, columns.cluster, columns.strata)
        table = replace(table, survey=survey).take(survey.weights > 0)
    return means_of(table, columns, level)


def means_of(table: Table, columns: Scored, level: float) -> Means:
    truth, group = columns.truth, columns.group
    if group:
        message = "the cell is empty, or a word for that such as NA. Give it a value, or remove the row."
        table.require(group, ~np.isnan(table.values[group]), message)
    levels = table.scales[group].names if group else ("",)
    if len(levels) > MAX_GROUPS:
        raise TooLarge(f"{option('by')}: {group!r} has more than {MAX_GROUPS} levels. Merge some, or split the file.")
    formula = Formula(((Expression.variable(group, categorical=True),),)) if group else Formula()
    spec = ModelSpec((Line((truth,), Regression(Normal(), formula)),))
    sample = two_phase(table, {truth: tuple(columns.tests)}, columns.rule, group)
    seen = set(np.unique(table.values[truth][sample.validated]).tolist())
    shares = all(((table.values[name] >= 0) & (table.values[name] <= 1)).all() for name in columns.tests)
    limits = (0.0, 1.0) if seen == {0, 1} or (seen < {0, 1} and shares) else (-np.inf, np.inf)
    if scale := table.scales.get(truth):
        limits = scale.values[0], scale.values[-1]
    return Means(analyse(spec, sample, level), group, levels, limits)
