"""Run a model forward. Simulation, queries, plots and checks all go through `BoundNode`."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.bayes.design.binding import bind_arguments
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Continuous, Support
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.data.table import Table
from mismeasure.notation.terms import Read, Term
from mismeasure.operators import evaluate


class BoundNode:
    """A node in some rows of a table, with the parents in `unknown` still to be given.

    If `conditional`, its law is the one given the nodes that it correlates with.
    """

    def __init__(
        self, node: Node, table: Table, rows: Ints, unknown: Collection[str], *, conditional: bool = False
    ) -> None:
        self.node = node
        self._sums = bind_arguments(node.fitted if conditional else node.arguments, table, rows, unknown, node.column)
        self._noise = bind_arguments(node.noise, table, rows)
        self._classes = np.array(table.scales[node.name].values) if node.family.support is Support.CLASSES else None

    def arguments(self, theta: Floats, given: Mapping[str, Array]) -> dict[str, Array]:
        """Its family's arguments, with the rows along the last axis."""
        unknown: dict[Term, Array] = {Read(name): value for name, value in given.items()}
        return {key: each.value(NUMPY, theta, unknown) for key, each in self._sums.items()}

    def correlated(self, args: Mapping[str, Array], theta: Floats, scores: Mapping[str, Array]) -> Array:
        """eta + sd * (L z), where L is the Cholesky factor and z the standard scores of the linked nodes."""
        mixed = sum(weight.value(NUMPY, theta, {}) * scores[name] for name, weight in self._noise.items())
        value = args["eta"] + args["sd"] * mixed
        return value if self.node.family == Normal() else np.exp(value)

    def value(self, outcome: Array) -> Array:
        """The family's outcome as the column holds it: a class's position becomes its value."""
        return outcome if self._classes is None else self._classes[np.asarray(outcome).astype(int)]

    def outcome(self, value: Array) -> Array:
        """The reverse."""
        return value if self._classes is None else np.searchsorted(self._classes[:-1], value).astype(float)


@np.errstate(all="ignore")
def predict(design: Design, theta: Floats, table: Table, random: Random) -> dict[str, Floats]:
    """A draw of each node as [draw, row], for values as [draw, slot]. It is empty where its line has no value.

    A survival time comes after its entry, and is not censored.
    """
    drawn: dict[str, Floats] = {}
    scores = {
        name: random.standard_normal((len(theta), len(grouping(table, node.unit)[0])))
        for name, node in design.nodes.items()
        if node.noise
    }
    for name, node in design.nodes.items():
        first, owner = grouping(table, node.unit)
        bound = BoundNode(node, table, first, set(drawn))
        parents = {each: drawn[each][:, first] if node.unit else drawn[each] for each in node.parents & drawn.keys()}
        args = bound.arguments(theta, parents)
        undefined = sum(np.isnan(value) for key, value in args.items() if key != "baseline") > 0
        args = {key: np.nan_to_num(value) for key, value in args.items()}
        shape = len(theta), len(first)
        if node.watch and node.watch.entry:
            entry = evaluate(np, node.watch.entry, lambda read: drawn.get(read.name, table.values.get(read.name)))
            outcome = _after(node, np.broadcast_to(entry, (len(theta), len(table)))[:, first], args, random)
        else:
            outcome = bound.correlated(args, theta, scores) if node.noise else node.family.sample(random, args, shape)
        values = np.where(undefined, np.nan, bound.value(outcome))
        drawn[name] = values[:, owner] if node.unit else values
    return drawn


def _after(node: Node, entry: Floats, args: Mapping[str, Array], random: Random) -> Floats:
    family = node.family
    assert isinstance(family, Continuous)
    reached = np.where(family.allows(entry), np.exp(family.log_survival(NUMPY, entry, args)), 1.0)
    chance = (1 - reached * random.random(entry.shape)).clip(max=1 - 1e-16)
    return np.asarray(np.maximum(family.quantile(chance, args), np.nextafter(entry, np.inf)))


def some_units(table: Table, unit: str | None, count: float, random: Random) -> Table:
    """So many whole units, chosen at random."""
    owner = grouping(table, unit)[1]
    units = int(owner.max()) + 1
    return table if count >= units else table.take((random.permutation(units) < count)[owner])


def expanded(table: Table, unit: str | None, rows: int, random: Random) -> Table:
    """A row for each that is counted, or if those are more than `rows`, a share of them in whole units."""
    counts = table.weights
    if unit is None:
        size = int(min(rows, counts.sum()))
        chosen = np.searchsorted(np.cumsum(counts), (np.arange(size) + 0.5) / size * counts.sum())
    else:
        table = some_units(table, unit, max(len(grouping(table, unit)[0]) * rows / counts.sum(), 2), random)
        chosen = np.repeat(
            np.arange(len(table)), np.ceil(table.weights * min(4 * rows / table.weights.sum(), 1)).astype(int)
        )
    return replace(table.take(chosen), weights=np.ones(len(chosen)))
