"""A job's model for `fit`, built as a spec, with the model file and the data that would give the same."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.maths.priors import Prior, fixed
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula, Product, term_label
from mismeasure.bayes.spec.lines import Line, Misclassified, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.parsing import parse_queries
from mismeasure.data.grouping import all_distinct
from mismeasure.data.table import Table
from mismeasure.notation.scales import Scale
from mismeasure.recipes.rates import Rate, Validated
from mismeasure.recipes.study import CHECKED, RATES, Study

UNIFORM, UNIFORM_SHARE = Prior("uniform", (0.0, 1.0)), Prior("logistic", (0.0, 1.0))
"""The second is for log odds, and uniform on the share."""
CELL_SHARE = Prior("logistic", (0.0, 1.8))
"""Near Jeffreys's prior. Uniform ones in many cells would pull their mean towards a half."""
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
    table, group = study.table, study.group
    if by_cell := bool(study.stratum and not study.rates and not (group and study.shared)):
        table = _with_cells(study)
    lines, priors = _given_cells(study) if by_cell else _given_truth(study)
    if random_group and group:
        lines = [Line((group,), Regression(Bernoulli(), Formula())), *lines]
        priors[f"{group}.Intercept"] = UNIFORM_SHARE
    levels = {name: replace(table.scales[name], ordered=True) for name in (group, study.stratum) if name}
    latent = () if study.validated else (study.truth,)
    spec = ModelSpec(tuple(lines), (), latent, priors, levels, parse_queries(queries))
    columns = {name: table.values[name] for name in spec.mentions() if name in table.values}
    examples, pattern = all_distinct(list(columns.values()), len(table))
    counts = np.bincount(pattern, table.weights).astype(float)
    table = replace(replace(table, values=columns, scales=levels).take(examples), weights=counts)
    return FitJob(spec, table, study.spare("n"), STUDY_ESS)


def _groups(study: Study) -> tuple[Expression, ...]:
    return (Expression.variable(study.group, categorical=True),) if study.group else ()


def _given_truth(study: Study) -> tuple[list[Line], dict[str, Prior]]:
    """The truth's share, and the test's error rates."""
    by = None if study.shared else study.group
    lines = [
        Line((study.truth,), Regression(Bernoulli(), Formula((_groups(study),)))),
        Line((study.test,), Misclassified(Expression.variable(study.truth), by=by)),
    ]
    priors = {f"{study.truth}.{study.group or 'Intercept'}": UNIFORM_SHARE}
    if study.stratum:
        # Saturated, so it assumes nothing. It lets the stratum say what the truth is likely to be.
        terms: list[Product] = [()]
        for factor in (*_groups(study), *map(Expression.variable, (study.truth, study.test))):
            terms += [(*term, factor) for term in terms]
        lines.append(Line((study.stratum,), Regression(Categorical(), Formula(tuple(sorted(terms, key=len))))))
    for name in RATES:
        if name not in study.rates:
            priors[f"{study.test}.{name}"] = UNIFORM
        for level, rate in zip(study.levels, study.rates.get(name, ()), strict=False):
            priors[f"{study.test}.{name}" + (f"[{level}]" if by else "")] = _prior(rate)
    return lines, priors


def _given_cells(study: Study) -> tuple[list[Line], dict[str, Prior]]:
    """Where nothing is assumed of the rates, the same model is the cells' shares and the truth's share in each.

    In that form its parameters are nearly independent, and it needs no gradients.
    """
    assert study.stratum is not None
    term = (*_groups(study), Expression.variable(study.stratum))
    lines = [
        Line((study.stratum,), Regression(Categorical(), Formula((_groups(study),)))),
        Line((study.truth,), Regression(Bernoulli(), Formula((term,)))),
    ]
    return lines, {f"{study.truth}.{term_label(term)}": CELL_SHARE}


def _with_cells(study: Study) -> Table:
    """The table with its strata split by the test's result."""
    assert study.stratum is not None
    table, stratum = study.table, study.stratum
    examples, cells = all_distinct([table.values[stratum], table.values[study.test]], len(table))
    names = (
        f"{table.scales[stratum].names[table.codes(stratum)[row]]}; {table.shown(study.test, row)}"
        for row in examples.tolist()
    )
    return replace(
        table.with_values({stratum: cells.astype(float)}), scales=table.scales | {stratum: Scale(tuple(names))}
    )


def _prior(rate: Rate) -> Prior:
    if isinstance(rate, Validated):
        return Prior("beta", (rate.right + 1.0, rate.total - rate.right + 1.0))
    return fixed(rate.low) if rate.low == rate.high else Prior("uniform", (rate.low, rate.high))
