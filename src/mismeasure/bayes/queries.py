"""A query's value for each posterior draw: from the model, averaged over the data's own covariates."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.averages import Average
from mismeasure.bayes.modelling.model import Model
from mismeasure.errors import InputError
from mismeasure.notation.expressions import parsed_entries
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Mean, Term, parts, reads, summands
from mismeasure.operators import evaluate

MAX_WORK = 6e8


@dataclass(frozen=True, slots=True)
class Query:
    """Each mean in `term` is a weighted sum of `averages`."""

    text: str
    term: Term
    averages: dict[Mean, list[tuple[float, Average]]]


def parsed_queries(model: Model) -> list[Query]:
    """The model's queries, checked before any sampling is spent."""
    return [_query(model, node) for node in parsed_entries(model.keys.query, "query")]


def _query(model: Model, node: Node) -> Query:
    text, term = node.text.content, model.scope.query(node)
    causes = {name for other in model.nodes.values() for name in other.parents} | model.nodes.keys()
    if idle := [name for read in reads(term) for name, _ in read.world if name not in causes]:
        raise node.error(f"{idle[0]!r} is in no line of the model, so setting it means nothing. Add it to a formula.")
    averages = {
        mean: [
            (weight, Average(model, text, part, mean.given, _unit(model, mean))) for weight, part in summands(mean.term)
        ]
        for mean in parts(term)
        if isinstance(mean, Mean)
    }
    return Query(text, term, averages)


def query_draws(query: Query, params: Floats) -> Floats:
    """One value for each row of `params`; for an even share of them if the rows of data are very many."""
    work = sum(average.size for found in query.averages.values() for _, average in found)
    params = np.ascontiguousarray(params[:: int(np.clip(work * len(params) / MAX_WORK, 1, len(params) / 400))])
    with np.errstate(all="ignore"):
        values = evaluate(
            np,
            query.term,
            lambda mean: sum(weight * average.of(params) for weight, average in query.averages[mean]),
        )
    if not np.isfinite(values).all():
        raise InputError(
            f"query: {query.text!r} has no finite value in some draws: a condition is impossible, or it divides by or "
            "takes the log of zero. To set a continuous variable, write y(x=1) in place of y | x = 1."
        )
    return np.asarray(values)


def _unit(model: Model, mean: Mean) -> str | None:
    """The unit to average over, if the mean speaks only of nodes of one unit and of what they depend on."""
    names = {read.name for read in reads(mean)}
    nodes = [model.nodes[name] for name in names & model.nodes.keys()]
    units = {node.unit for node in nodes}
    inputs = {name for node in model.nodes.values() if node.unit in units for name in node.parents}
    return units.pop() if len(units) == 1 and names - model.nodes.keys() <= inputs else None
