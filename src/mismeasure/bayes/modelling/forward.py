"""Run a model forward: draw every node given the parameters and the covariates."""

from collections.abc import Mapping

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.modelling.binding import BoundSum, bound, without_gaps
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.nodes import ITEM, Node
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table
from mismeasure.notation.terms import Read, Term


def bound_arguments(node: Node, table: Table, rows: Ints, unknown: set[str]) -> dict[str, BoundSum]:
    data = {name: without_gaps(table.values[name])[rows] for name in node.parents - unknown}
    return {
        key: bound(pieces, data | {ITEM: np.array([float(node.item)])}, unknown, table.scales)
        for key, pieces in node.arguments.items()
    }


def correlated_value(node: Node, args: Mapping[str, Array], params: Floats, scores: Mapping[str, Array]) -> Array:
    """A normal node whose standard score mixes those of the nodes that it is linked to."""
    return args["eta"] + args["sd"] * sum(
        params[..., slot : slot + 1] * scores[name] for name, slot in node.noise.items()
    )


def simulated(model: Model, table: Table, params: Floats, random: Random) -> dict[str, Floats]:
    """Each node as [batch, rows], for parameters as [batch, slots]."""
    drawn: dict[str, Floats] = {}
    scores = {
        name: random.standard_normal((len(params), len(grouping(table, node.unit)[0])))
        for name, node in model.nodes.items()
        if node.noise
    }
    for name, node in model.nodes.items():
        first, owner = grouping(table, node.unit)
        parents: dict[Term, Array] = {
            Read(p): drawn[p][:, first] if node.unit else drawn[p] for p in node.parents & drawn.keys()
        }
        with np.errstate(all="ignore"):
            args = {
                key: found.value(NUMPY, params, parents)
                for key, found in bound_arguments(node, table, first, set(drawn)).items()
            }
            undefined = sum(np.isnan(value) for value in args.values()) > 0
            args = {key: np.nan_to_num(value) for key, value in args.items()}
            values = (
                correlated_value(node, args, params, scores)
                if node.noise
                else node.family.draw(random, args, (len(params), len(first)))
            )
        if node.family.kind == "class":
            values = np.array(table.scales[name].values)[values.astype(int)]
        values = np.where(undefined, np.nan, values)
        drawn[name] = values[:, owner] if node.unit else values
    return drawn
