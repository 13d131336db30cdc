"""A job's model for `fit`, built as a spec, with the model file and the data that would give the same."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.maths.priors import Prior, fixed
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import Line, Misclassified, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.parsing import parse_queries
from mismeasure.data.columns import Table, all_distinct
from mismeasure.recipes.rates import Rate, Validated
from mismeasure.recipes.study import CHECKED, RATES, Study

UNIFORM, UNIFORM_SHARE = Prior("uniform", (0.0, 1.0)), Prior("logistic", (0.0, 1.0))
"""The second is for log odds, and uniform on the share."""
STUDY_ESS = 3_000
"""The ends of an interval are reported to three digits."""


@dataclass(frozen=True, slots=True)
class FitJob:
    """`count` names the column that the table's weights would be in a file."""

    spec: ModelSpec
    table: Table
    count: str | None = None
    ess: int = 1_000

    @property
    def keys(self) -> dict[str, Any]:
        spec = self.spec
        keys = {
            "model": spec.text,
            "latent": list(spec.latent),
            "levels": {name: list(scale.levels) for name, scale in spec.levels.items()},
            "query": [query.text for query in spec.queries],
            "count": self.count,
            "ess": self.ess,
            "priors": {name: prior.written for name, prior in spec.priors.items()},
        }
        return {key: value for key, value in keys.items() if value} | CHECKED

    @property
    def data(self) -> dict[str, Any]:
        table, data = self.table, dict[str, Any](self.table.values)
        for name in (name for name in data if name in table.scales and table.scales[name].labelled):
            data[name] = np.array([*table.scales[name].names, ""])[
                np.where(np.isnan(data[name]), -1, table.codes(name))
            ]
        return data | ({self.count: table.weights} if self.count else {})


def study_job(study: Study, queries: list[str], *, random_group: bool) -> FitJob:
    """With `random_group`, the groups' own shares are estimated too."""
    group, by = study.group, None if study.shared else study.group
    groups = [Expression.variable(group, categorical=True)] if group else []
    lines = [
        Line((study.truth,), Regression(Bernoulli(), Formula((tuple(groups),)))),
        Line((study.test,), Misclassified(Expression.variable(study.truth), by=by)),
    ]
    priors = {f"{study.truth}.{group or 'Intercept'}": UNIFORM_SHARE}
    if random_group and group:
        lines, priors[f"{group}.Intercept"] = (
            [Line((group,), Regression(Bernoulli(), Formula())), *lines],
            UNIFORM_SHARE,
        )
    if study.stratum:
        # Saturated, so it assumes nothing. It lets the stratum say what the truth is likely to be.
        formula = Formula()
        for factor in (*groups, *map(Expression.variable, (study.truth, study.test))):
            formula = formula.plus(*((*term, factor) for term in formula.terms))
        lines.append(
            Line(
                (study.stratum,),
                Regression(Categorical(), replace(formula, terms=tuple(sorted(formula.terms, key=len)))),
            )
        )
    for name in RATES:
        if name not in study.rates:
            priors[f"{study.test}.{name}"] = UNIFORM
        for level, rate in zip(study.levels, study.rates.get(name, ()), strict=False):
            priors[f"{study.test}.{name}" + (f"[{level}]" if by else "")] = _prior(rate)
    levels = {name: replace(study.table.scales[name], ordered=True) for name in (group, study.stratum) if name}
    spec = ModelSpec(
        tuple(lines), (), () if study.validated else (study.truth,), priors, levels, parse_queries(queries)
    )
    columns = {
        name: study.table.values[name]
        for name in (group, study.stratum, study.truth, study.test)
        if name and name in study.table.values
    }
    examples, pattern = all_distinct(list(columns.values()), len(study.table))
    counts = np.bincount(pattern, study.table.weights).astype(float)
    table = replace(replace(study.table, values=columns, scales=levels).take(examples), weights=counts)
    return FitJob(spec, table, study.spare("n"), STUDY_ESS)


def _prior(rate: Rate) -> Prior:
    if isinstance(rate, Validated):
        return Prior("beta", (rate.right + 1.0, rate.total - rate.right + 1.0))
    return fixed(rate.low) if rate.low == rate.high else Prior("uniform", (rate.low, rate.high))
