"""From a regression and its two-phase sample to three answers: corrected, from the validated rows, and naive."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.bayes.design.dataset import read_table
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.parsing import parse_spec
from mismeasure.data.table import Table, recoded, scale_of
from mismeasure.debiasing.checks import check_rule
from mismeasure.debiasing.estimator import Solved, solve_both
from mismeasure.debiasing.imputation import impute, one_step_off
from mismeasure.debiasing.intervals import Estimate, estimates
from mismeasure.debiasing.keys import DebiasKeys
from mismeasure.debiasing.queries import check_query, is_chance, is_ratio
from mismeasure.debiasing.regression import Line, check_line, learn_line
from mismeasure.debiasing.sample import Rule, TwoPhase, two_phase
from mismeasure.errors import InputError
from mismeasure.keys import as_list


@dataclass(frozen=True, slots=True)
class Answer:
    """`worth` is how many labels would give the corrected precision with no proxy."""

    corrected: Estimate
    validated_only: Estimate
    naive: Estimate | None
    worth: float

    def exp(self) -> Answer:
        return Answer(self.corrected.exp(), self.validated_only.exp(), self.naive and self.naive.exp(), self.worth)

    def within(self, limits: Interval) -> Answer:
        return replace(self, corrected=self.corrected.within(limits), validated_only=self.validated_only.within(limits))


@dataclass(frozen=True, slots=True)
class Analysis:
    """There is no `naive` fit unless each first proxy is on the scale of its truth."""

    line: Line
    solved: Solved
    naive: Solved | None
    others: list[str]
    level: float

    @property
    def sample(self) -> TwoPhase:
        return self.solved.sample

    def answer(self, contrast: Floats, name: str) -> Answer:
        (corrected, alone), naive = estimates(self.solved, contrast, name, self.level), None
        with suppress(InputError):
            naive = estimates(self.naive, contrast, name, self.level)[0] if self.naive else None
        gain = (alone.se / corrected.se) ** 2 if corrected.se else 1.0
        return Answer(corrected, alone, naive, gain * self.sample.labels)

    def answers(self) -> tuple[dict[str, Answer], dict[str, Answer]]:
        """Of the coefficients, and of the queries."""
        picks, queries = iter(np.eye(len(self.solved.alone.values))), {}
        coefficients = {each.name: self.answer(next(picks), each.name) for each in self.line.coefficients}
        for query in self.line.design.spec.queries:
            found = self.answer(next(picks), query.text)
            found = found.within((0.0, 1.0)) if is_chance(self.line, query) else found
            queries[query.text] = found.exp() if is_ratio(self.line, query) else found
        return coefficients, queries


def read_sample(data: Any, keys: DebiasKeys) -> tuple[ModelSpec, TwoPhase, int]:
    """With the number of rows that were dropped."""
    proxies = {name: tuple(dict.fromkeys(as_list(own))) for name, own in keys.proxies.items()}
    rule = Rule(tuple(as_list(keys.sampled_by)), keys.sampled_with, lambda key: f"`{key}`")
    extra = {name: "proxies" for own in proxies.values() for name in own} | rule.columns
    levels = {name: each for name, each in keys.levels.items() if name not in extra}
    spec = parse_spec(FitKeys(model=keys.model, query=keys.query, constants=keys.constants, levels=levels))
    check_line(spec, proxies)
    if keys.missing == "random":
        raise InputError("missing: `debias` fills in only the columns under `proxies`. Use 'drop', or remove the key.")
    table = whole = read_table(data, replace(spec, levels=keys.scales()), keys, keys.count, survey=keys, extra=extra)
    for name in (name for name in spec.mentions() if name not in proxies):
        table.require_some(name)
        filled = ~np.isnan(table.values[name])
        message = "the cell is empty. List the column under `proxies`, or drop such rows with missing = 'drop'."
        table.require(name, filled | bool(keys.missing), message)
        table = table if filled.all() else table.take(filled)
    return spec, two_phase(table, proxies, rule), len(whole) - len(table)


def analyse(spec: ModelSpec, sample: TwoPhase, level: float) -> Analysis:
    line, sample = learn_line(spec, sample)
    for query in spec.queries:
        check_query(line, query)
    others = [name for name in spec.mentions() if name not in sample.proxies]
    check_rule(sample, others)
    naive, linear = _naive(line, sample), None if line.node.watch else line.node.name
    guesses = [] if sample.validated.all() else impute(sample, others, linear, line.limits(sample))
    return Analysis(line, solve_both(line, sample, guesses, list(one_step_off(sample))), naive, others, level)


def _naive(line: Line, sample: TwoPhase) -> Solved | None:
    table, limits, values = sample.table, line.limits(sample), {}
    for name, own in sample.proxies.items():
        if not own or (taken := _on_scale(line, table, name, own[0])) is None:
            return None
        low, high = limits.get(name, (-np.inf, np.inf))
        if (taken > high).any() or (taken < min(low, 0)).any() or (low > 0 and not taken.all()):
            return None
        values[name] = taken
    everyone = np.ones(len(table))
    whole = replace(sample, table=table.with_values(values), validated=everyone > 0, chances=everyone, strata=None)
    try:
        solved = solve_both(line, whole, [], [])
    except InputError:
        return None
    return replace(solved, alone=replace(solved.alone, true=np.empty(0)))


def _on_scale(line: Line, table: Table, truth: str, proxy: str) -> Floats | None:
    """A proxy's values as the truth's column would hold them."""
    values, own, scale = table.values[proxy], table.scales.get(proxy), line.design.scales.get(truth)
    is_outcome, labelled = truth == line.node.name, bool(own and own.labelled)
    if scale is None or (is_outcome and not labelled and (not line.node.family.discrete or scale.levels == (0, 1))):
        return None if labelled else values
    if not np.isfinite(values := recoded(values, own or scale_of(values), scale)).all():
        return None
    return np.searchsorted(scale.values, values).astype(float) if is_outcome and len(scale) == 2 else values
