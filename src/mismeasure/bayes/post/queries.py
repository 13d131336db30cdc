"""A query's value for each posterior draw: from the model, averaged over the data's own covariates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.estimators.sandwich import Sandwich
from mismeasure.bayes.post.averages import Average, QuantileOf
from mismeasure.bayes.post.quantities import Quantile, QueryScope
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.thresholds import QUERY_ERROR_GOAL, QUERY_ERROR_LIMIT
from mismeasure.data.table import Table
from mismeasure.errors import InputError, NeedsRows
from mismeasure.notation.terms import Apply, Mean, Read, Term, parts, reads, summands
from mismeasure.operators import evaluate

MAX_WORK, FEWEST_DRAWS = 6e8, 400
PILOT_DRAWS, COMPARED_DRAWS, MAX_REFERENCE = 24, 3, 2e7


@dataclass(frozen=True, slots=True)
class Query:
    """Each mean in `term` is a weighted sum of `averages`. `parameters` has the slots of those that it names."""

    design: Design
    text: str
    term: Term
    averages: dict[Mean, list[tuple[float, Average]]]
    parameters: dict[str, int]

    def all_averages(self) -> Iterator[Average]:
        return (average for each in self.averages.values() for _, average in each)

    def work(self, fineness: int) -> float:
        return sum(average.size(fineness) for average in self.all_averages())

    @np.errstate(all="ignore")
    def at(self, theta: Floats, fineness: int) -> Floats:
        """Not a number where any part of it is none, even one that is only compared."""
        known = self._parts(theta, fineness).get
        undefined = sum(np.isnan(evaluate(np, part, known)) for part in outside_means(self.term))
        return np.where(undefined, np.nan, evaluate(np, self.term, known))

    def _parts(self, theta: Floats, fineness: int) -> dict[Term, Floats]:
        reported = self.design.reported(theta) if self.parameters else theta
        parts: dict[Term, Floats] = {Read(name): reported[:, slot] for name, slot in self.parameters.items()}
        for term, own in self.averages.items():
            parts[term] = np.asarray(sum(weight * average.of(theta, fineness) for weight, average in own))
        return parts

    @np.errstate(all="ignore")
    def influence(self, theta: Floats, rows: int) -> Floats:
        """For one vector of values, each row's part in how the query varies with the sample's covariates."""
        means, total = self._parts(theta[None], 0), np.zeros(rows)
        for term, own in self.averages.items():
            step = 1e-6 * (abs(means[term][0]) or 1.0)
            up, down = (evaluate(np, self.term, (means | {term: means[term] + move}).get) for move in (step, -step))
            total += (up - down) / (2 * step) * sum(weight * each.influence(theta, rows) for weight, each in own)
        return total


def outside_means(term: Term) -> Iterator[Term]:
    """The term and its parts, as far down as the means."""
    yield term
    for arg in term.args if isinstance(term, Apply) else ():
        yield from outside_means(arg)


def bind_query(design: Design, table: Table | None, expression: Expression) -> Query:
    """It is checked here, before any sampling is spent. With no table it can only be about parameters."""
    slots = design.slots
    text, term = expression.text, expression.quantity(QueryScope(design.scope.variables, design.spec.constants, slots))
    means = [part for part in parts(term) if isinstance(part, Mean)]
    causes = {name for node in design.nodes.values() for name in node.parents} | design.nodes.keys()
    settings = (each for mean in means for read in reads(mean) for each in (*read.world, *getattr(read, "moves", ())))
    if idle := [name for name, _ in settings if name not in causes]:
        raise expression.error(
            f"{idle[0]!r} is in no line of the model, so setting it means nothing. Add it to a formula."
        )
    averages: dict[Mean, list[tuple[float, Average]]] = {}
    for mean in means:
        if table is None:
            raise NeedsRows(f"the query {text!r} averages over the rows")
        unit = _unit(design, mean)
        if isinstance(mean, Quantile):
            averages[mean] = [(1.0, QuantileOf(design, table, text, mean, unit))]
        else:
            averages[mean] = [
                (w, Average(design, table, text, part, mean.given, unit)) for w, part in summands(mean.term)
            ]
    return Query(
        design, text, term, averages, {read.name: slots[read.name] for read in reads(term) if read.name in slots}
    )


@np.errstate(invalid="ignore")
def query_draws(query: Query, theta: Floats, sandwich: Sandwich | None = None) -> tuple[Floats, list[str]]:
    """A value for each draw (an even share of them if the work is great), and any problem with the integration.

    With a survey's `sandwich`, it also varies as the sample's covariates would.
    """
    fineness, error = _fineness(query, theta[:: max(len(theta) // PILOT_DRAWS, 1)])
    every = int(np.clip(query.work(fineness) * len(theta) / MAX_WORK, 1, max(len(theta) / FEWEST_DRAWS, 1)))
    values = query.at(np.ascontiguousarray(theta[::every]), fineness)
    if sandwich and np.isfinite(values).all():
        noise = sandwich.noise(query.influence(theta.mean(axis=0), len(sandwich.table)), np.random.default_rng(0))
        values = values + noise[::every]
    if not np.isfinite(values).all():
        raise InputError(
            f"query: {query.text!r} has no finite value in some draws: a condition is impossible, a quantile lies "
            "beyond the follow-up, or it divides by zero or takes the log of what is not positive. To set a continuous "
            "variable, write y(x=1) in place of y | x = 1."
        )
    problem = (
        f"The query {query.text} could not be integrated closely: its error may be {error:.1f} posterior sds. It may "
        "rest on a far tail, so ask for the mean of a log, or for a probability."
    )
    return values, [problem] * bool(error > QUERY_ERROR_LIMIT)


def _fineness(query: Query, pilot: Floats) -> tuple[int, float]:
    """The coarsest rule that one with 16 times its points agrees with, and their difference in posterior sds."""
    fineness, error = 0, 0.0
    while not all(each.is_exact for each in query.all_averages()) and query.work(fineness + 2) <= MAX_REFERENCE:
        values = query.at(np.ascontiguousarray(pilot), fineness)
        gap = np.abs(query.at(np.ascontiguousarray(pilot[:COMPARED_DRAWS]), fineness + 2) - values[:COMPARED_DRAWS])
        error = float(gap.max() / max(values.std(), 1e-3 * np.abs(values).max(), 1e-9))
        affordable = query.work(fineness + 1) * FEWEST_DRAWS <= MAX_WORK and query.work(fineness + 3) <= MAX_REFERENCE
        if not (error > QUERY_ERROR_GOAL and affordable):
            break
        fineness += 1
    return fineness, error


def _unit(design: Design, mean: Mean) -> str | None:
    """The unit to average over, if the mean speaks only of nodes of one unit and of what they depend on."""
    names = {read.name for read in reads(mean)}
    units = {design.nodes[name].unit for name in names & design.nodes.keys()}
    inputs = {name for node in design.nodes.values() if node.unit in units for name in node.parents}
    return units.pop() if len(units) == 1 and names - design.nodes.keys() <= inputs else None
