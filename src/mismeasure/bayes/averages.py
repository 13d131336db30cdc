"""One conditional mean under a fitted model, for many draws at once.

Discrete nodes are summed over, a node that enters linearly is replaced by its mean, and the remaining continuous
ones share evenly spread points, the same for every draw.
"""

from collections.abc import Iterator

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.integration.density import in_chunks
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Classes, Count, Hurdle, Normal, Positive, Student
from mismeasure.bayes.maths.quadrature import widened_points
from mismeasure.bayes.modelling.forward import bound_arguments, correlated_value
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.nodes import Node
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import all_distinct
from mismeasure.errors import InputError
from mismeasure.notation.terms import Apply, Constant, Read, Term, parts, reads
from mismeasure.operators import evaluate

SMOOTH_POINTS, STEP_POINTS = 2_048, 8_192
MAX_COUNT = 4_096
CHUNK = 300_000
COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


class Average:
    """E[term | given]."""

    def __init__(self, model: Model, text: str, term: Term, given: Term | None, unit: str | None) -> None:
        self._model, self._text, self._term, self._given = model, text, term, given
        self._reads = [*reads(term), *(reads(given) if given else ())]
        self._worlds: dict[str, dict[str, float]] = {}
        covariates = sorted({name for read in self._reads for name in self._trace(read.name, dict(read.world))})
        table = model.table
        for name in covariates:
            table.require(
                name,
                ~np.isnan(table.values[name]),
                f"the cell is empty, but the query {text!r} averages over every row. Fill it in, or remove the row.",
            )
        rows = grouping(table, unit)[0]
        weights = np.ones(len(rows)) if unit else table.weights
        examples, pattern = all_distinct([table.values[name][rows] for name in covariates], len(rows))
        rows, weights = rows[examples], np.bincount(pattern, weights).astype(float)
        self._nodes = [node for name, node in model.nodes.items() if name in self._worlds]
        self._linear: set[str] = set()
        for node in reversed(self._nodes):
            if self._enters_linearly(node):
                self._linear.add(node.name)
        smooth = [node for node in self._nodes if not node.family.discrete and node.name not in self._linear]
        self._cuts = {
            n.name: self._thresholds(n)
            for n in smooth
            if isinstance(n.family, Normal | Student | Positive) and not n.noise
        }
        drawn = [node for node in smooth[::-1] if node.name not in self._cuts or not self._only_compared(node)]
        names = list(dict.fromkeys(name for node in drawn for name in node.noise or [node.name]))
        if given and all(read.name in covariates and not read.world for read in reads(given)):
            kept = np.broadcast_to(evaluate(np, given, lambda read: table.values[read.name][rows]), len(rows)) > 0
            rows, weights = (rows[kept], weights[kept]) if kept.any() else (rows, weights)
        if names:
            # Each row has the same number of points, so one that stands for many is repeated.
            copies = np.ceil(weights / weights.mean() - 1e-9).astype(int).clip(1)
            rows, weights = np.repeat(rows, copies), np.repeat(weights / copies, copies)
        self._weights = weights / weights.sum()
        self._covariates = {name: table.values[name][rows] for name in covariates}
        self._arguments = {
            n.name: bound_arguments(n, table, rows, {*model.nodes, *self._worlds[n.name]}) for n in self._nodes
        }
        stepped = given or any(isinstance(part, Apply) and part.operator in COMPARISONS for part in parts(term))
        count = 2 * -(-(STEP_POINTS if stepped else SMOOTH_POINTS) // (2 * len(rows))) if names else 1
        chances, self._point_weights = widened_points(len(names), count, len(rows))
        self._chances = dict(zip(names, chances, strict=True))
        branches = [getattr(node.family, "classes", 8) for node in self._nodes if node.family.discrete]
        self.size = count * len(rows) * np.prod([*branches, *(len(cuts) + 1 for cuts in self._cuts.values())])

    def of(self, params: Floats) -> Floats:
        return in_chunks(self._chunk, params, max(int(CHUNK / self.size), 1))

    def _trace(self, name: str, world: dict[str, float]) -> Iterator[str]:
        """Note the world in which each node is needed, and yield the covariates."""
        nodes = self._model.nodes
        if name in world:
            return
        if name not in nodes:
            yield name
            return
        world = {cause: value for cause, value in world.items() if self._reaches(cause, name, world)}
        if name in self._worlds:
            if self._worlds[name] != world:
                raise InputError(
                    f"query: {self._text!r} needs {name!r} in two worlds at once, and a fitted model does not say how "
                    "those relate. Ask for a difference or ratio of means, or use `bounds`."
                )
            return
        self._worlds[name] = world
        for parent in nodes[name].parents:
            yield from self._trace(parent, world)

    def _reaches(self, cause: str, name: str, world: dict[str, float]) -> bool:
        parents = self._model.nodes[name].parents if name in self._model.nodes else set()
        return cause in parents or any(self._reaches(cause, parent, world) for parent in parents - world.keys())

    def _enters_linearly(self, node: Node) -> bool:
        asked = [read for read in self._reads if read.name == node.name and node.name not in dict(read.world)]
        if isinstance(node.family, Classes) or node.line.kind == "censored" or (asked and asked != [self._term]):
            return False
        if len(node.noise) > 0 and sum(bool(other.noise) for other in self._nodes) > 1:
            return False
        for child in (child for child in self._nodes if node.name in child.parents - self._worlds[child.name].keys()):
            pieces = [piece for pieces in child.arguments.values() for piece in pieces if node.name in piece.names]
            alone = all(
                Read(node.name) in p.factors
                and sum(read.name in self._worlds for f in p.factors for read in reads(f)) == 1
                for p in pieces
            )
            if not (alone and child.name in self._linear and child.family in (Normal(), Student())):
                return False
        return True

    def _chunk(self, params: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values, weight = self._forward(params[:, None, :])

            def value_of(read: Read) -> Array:
                return dict(read.world).get(read.name, values.get(read.name))

            weight = weight * (1.0 if self._given is None else evaluate(np, self._given, value_of))
            top, bottom = np.broadcast_arrays(weight * evaluate(np, self._term, value_of), weight)
            top, bottom = ((part * self._weights).sum(axis=(*range(part.ndim - 3), -2, -1)) for part in (top, bottom))
            return np.asarray(top / bottom)

    def _forward(self, params: Floats) -> tuple[dict[str, Array], Array]:
        """Each node's values and their weights, as [..., batch, points, rows], with a leading axis for each
        discrete node.
        """
        values: dict[str, Array] = dict(self._covariates)
        weight = np.ones((len(params), 1, 1)) * self._point_weights
        for node in self._nodes:
            name, family = node.name, node.family
            inputs: dict[Term, Array] = {Read(key): value for key, value in (values | self._worlds[name]).items()}
            args = {key: found.value(NUMPY, params, inputs) for key, found in self._arguments[name].items()}
            if name in self._linear:
                values[name] = family.mean(args)
            elif node.noise:
                values[name] = correlated_value(
                    node, args, params, {other: special.ndtri(self._chances[other]) for other in node.noise}
                )
            elif self._cuts.get(name):
                values[name], chances = self._between(node, args, weight.ndim)
                weight = weight * chances
            elif not family.discrete:
                values[name] = family.quantile(self._chances[name], args)
            else:
                top = family.classes - 1 if isinstance(family, Classes) else self._largest_count(node, args)
                positions = np.arange(top + 1.0).reshape(-1, *[1] * weight.ndim)
                chances = np.exp(family.log_density(NUMPY, positions, args))
                chances[-1] = 1 - chances[:-1].sum(axis=0) if family.kind != "class" else chances[-1]
                weight = weight * chances
                values[name] = (
                    np.reshape(self._model.table.scales[name].values, positions.shape)
                    if family.kind == "class"
                    else positions
                )
        return values, weight

    def _everything(self) -> list[Term]:
        return [*parts(self._term), *(parts(self._given) if self._given else ())]

    def _comparisons(self, node: Node) -> list[float]:
        """The constants that the node is compared with."""
        return [
            max(arg.value for arg in part.args if isinstance(arg, Constant))
            for part in self._everything()
            if isinstance(part, Apply)
            and part.operator in COMPARISONS
            and {type(arg) for arg in part.args} == {Read, Constant}
            and reads(part)[0].name == node.name
        ]

    def _thresholds(self, node: Node) -> list[float]:
        return sorted(set(self._comparisons(node)))

    def _only_compared(self, node: Node) -> bool:
        mentions = sum(isinstance(part, Read) and part.name == node.name for part in self._everything())
        return 0 < mentions == len(self._comparisons(node)) and not any(
            node.name in other.parents for other in self._nodes
        )

    def _between(self, node: Node, args: dict[str, Array], axes: int) -> tuple[Array, Array]:
        """A continuous node in each interval between its thresholds, and that interval's exact chance, however
        small.
        """
        cuts = self._cuts[node.name]
        below = np.stack(
            np.broadcast_arrays(np.zeros([1] * axes), *(node.family.below(cut, args) for cut in cuts), 1.0)
        )
        edges = np.reshape([-np.inf, *cuts, np.inf], (-1, *[1] * axes))
        low, high, chances = (
            np.nextafter(edges[:-1], np.inf),
            np.nextafter(edges[1:], -np.inf),
            np.diff(below, axis=0),
        )
        if node.name not in self._chances:
            return np.clip(0.0, low, high), chances
        inside = (below[:-1] + self._chances[node.name] * chances).clip(1e-300, 1 - 1e-16)
        return np.clip(node.family.quantile(inside, args), low, high), chances

    def _largest_count(self, node: Node, args: dict[str, Array]) -> int:
        """The count that may stand for itself and all above it."""
        family = node.family
        assert isinstance(family, Count | Hurdle)
        if self._only_compared(node) and (last := self._thresholds(node)[-1]) < MAX_COUNT:
            return max(int(last), 0) + 1
        top = 8
        while np.max(family.above(top, args)) > 1e-7:
            if (top := 2 * top) > MAX_COUNT:
                raise InputError(
                    f"query: {self._text!r} sums over counts of {node.name!r} beyond {MAX_COUNT:,}. Ask for "
                    "its mean instead."
                )
        return top
