"""Queries of a regression's coefficients and means, with what their standard errors need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.post.quantities import Quantile, QueryScope
from mismeasure.bayes.post.queries import bind_query, outside_means
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.data.table import Table
from mismeasure.debiasing.regression import Line
from mismeasure.notation.terms import Apply, Mean, Read, Term, reads, summands

STEP = 1e-5


@dataclass(frozen=True, slots=True)
class Answers:
    """Each query's value, its gradient in the slopes, and its `scores`: how a unit mass in each row moves it."""

    values: Floats
    gradients: Floats
    scores: Floats


def is_ratio(line: Line, query: Expression) -> bool:
    """Whether it is the exp of something. It is then estimated on the log scale."""
    return isinstance(term := _term(line, query), Apply) and term.operator == "exp"


def is_chance(line: Line, query: Expression) -> bool:
    if not isinstance(term := _term(line, query), Mean):
        return False
    scale = line.design.scales.get(term.term.name) if isinstance(term.term, Read) else None
    return query.text.lstrip().startswith("P") or bool(scale and tuple(scale.values) == (0, 1))


def check_query(line: Line, query: Expression) -> None:
    """Only what the regression's mean settles can be asked, since nothing else of its family is assumed."""
    node, known = line.node, {each.name for each in line.coefficients}
    for part in outside_means(_term(line, query)):
        if isinstance(part, Read) and part.name not in known:
            raise query.error(f"`debias` does not estimate {part.name}. Ask about the coefficients or a mean.")
        if isinstance(part, Quantile) or (isinstance(part, Apply) and part.operator[0] in "<>=!"):
            raise query.error("this needs a whole distribution, which `debias` does not assume. Use `fit`.")
        if isinstance(part, Mean):
            _check_mean(line, query, part, {node.name, *node.predictors})


def _check_mean(line: Line, query: Expression, mean: Mean, variables: set[str]) -> None:
    node = line.node
    if node.watch:
        raise query.error("with cox, `debias` answers queries about the coefficients alone. For a risk, use `fit`.")
    if outside := [read.name for read in reads(mean) if read.name not in variables]:
        raise query.error(f"{outside[0]!r} is not in the regression, so that says nothing of it. Add it as a term.")
    bent = [term for _, term in summands(mean.term) if not isinstance(term, Read)] + [*filter(None, [mean.given])]
    if node.family != Bernoulli() and any(read.name == node.name for term in bent for read in reads(term)):
        raise query.error(
            f"the regression gives only the mean of {node.name}. Add the event or the function as a column, and "
            "regress that."
        )


def answer(line: Line, tables: Sequence[Table], masses: Floats, slopes: Floats) -> Answers:
    """Means are over the rows of some tables, one after another, with `masses` that may be negative."""
    expressions = line.design.spec.queries
    found = Answers(*(np.zeros((len(expressions), *shape)) for shape in ((), slopes.shape, masses.shape)))
    if not expressions:
        return found
    values = {name: np.concatenate([each.values[name] for each in tables]) for name in line.node.predictors}
    rows = np.concatenate([each.rows for each in tables])
    table = Table(tables[0].origin, values, line.design.scales, rows, masses)
    moves = STEP * line.scale * np.eye(len(slopes))
    theta = line.theta(slopes + np.vstack([0 * slopes, moves, -moves]))
    for i, expression in enumerate(expressions):
        query = bind_query(line.design, table, expression)
        if is_ratio(line, expression) and isinstance(query.term, Apply):
            query = replace(query, term=query.term.args[0])
        at = np.broadcast_to(query.at(theta, 0), len(theta))
        if not np.isfinite(at).all():
            raise expression.error(
                "it has no finite value: no validated row meets its condition, or it divides by zero. To set a "
                "continuous variable, write y(x=1) in place of y | x = 1."
            )
        found.values[i], found.gradients[i] = at[0], np.subtract(*np.split(at[1:], 2)) / (2 * STEP * line.scale)
        np.divide(query.influence(theta[0], len(masses)), masses, found.scores[i], where=masses != 0)
    return found


def _term(line: Line, query: Expression) -> Term:
    design = line.design
    return query.quantity(QueryScope(design.scope.variables, design.spec.constants, design.slots))
