"""The nodes that a mean needs, each in the world where it is needed.

An intervention moves only what the user's own lines put downstream of it. A node with an implied line keeps its
factual value, so its own predictors are needed as they were.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, Sum
from mismeasure.bayes.families.clipped import Clipped
from mismeasure.bayes.post.quantities import Shift
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Derived, Line
from mismeasure.data.table import Table
from mismeasure.errors import InputError
from mismeasure.notation.terms import Read, Term, reads

Source = Read | float
"""Where a value comes from: an instance, a column of the data, or an intervention's number."""


@dataclass(frozen=True, slots=True)
class Instance:
    """A node in one world, with the source of each parent."""

    key: Read
    node: Node
    inputs: Mapping[str, Source]


def nearly_complete(design: Design, table: Table) -> set[str]:
    """The covariates that have an implied line only for a few empty cells.

    Leaving out a quarter of sqrt(n) rows moves a mean by well under its standard error, and spares it the line's shape.
    """
    most = max(1.0, math.sqrt(table.weights.sum()) / 4)
    implied = (name for name, node in design.nodes.items() if node.line.implied and name in table.values)
    return {name for name in implied if np.isnan(table.values[name]) @ table.weights <= most}


class Worlds:
    """`instances` are in causal order. `sources` resolves the reads of the terms. `as_data` are read as columns."""

    def __init__(self, design: Design, text: str, terms: Collection[Term], as_data: Collection[str]) -> None:
        self._nodes = {name: node for name, node in design.nodes.items() if name not in as_data}
        self._text, self._asked = text, dict[str, Read]()
        self.instances: dict[Read, Instance] = {}
        self.covariates: set[str] = set()
        self.sources = {read: self._trace(read.name, self._world(read), True) for term in terms for read in reads(term)}

    def children(self, key: Read) -> list[Instance]:
        return [each for each in self.instances.values() if key in each.inputs.values()]

    def _world(self, read: Read) -> dict[str, Source]:
        """A shifted variable is a derived node of its own."""
        world: dict[str, Source] = dict(read.world)
        for name, term in read.moves if isinstance(read, Shift) else ():
            inputs = {each.name: self._trace(each.name, dict(read.world), True) for each in reads(term)}
            node = Node(
                name, Line((name,), Derived(Expression.variable(name))), 0, Clipped(), {"eta": Sum.of_term(term)}
            )
            world[name] = key = Shift(name, read.world, ((name, term),))
            self.instances[key] = Instance(key, node, inputs)
        return world

    def _trace(self, name: str, world: dict[str, Source], causal: bool) -> Source:
        """A path is `causal` until it passes an implied line."""
        if name in world:
            return world[name]
        if name not in self._nodes:
            self.covariates.add(name)
            return Read(name)
        node = self._nodes[name]
        world = {cause: value for cause, value in world.items() if self._reaches(cause, name, world)}
        fixed = tuple(sorted((cause, value) for cause, value in world.items() if not isinstance(value, Read)))
        moves = tuple(
            move for cause in sorted(world) if isinstance(value := world[cause], Shift) for move in value.moves
        )
        key = Shift(name, fixed, moves) if moves else Read(name, fixed)
        if causal and self._asked.setdefault(name, key) != key:
            raise InputError(
                f"query: {self._text!r} needs {name!r} in two worlds at once, and a fitted model does not say how "
                "those relate. Ask for a difference or ratio of means, or use `bounds`."
            )
        if key not in self.instances:
            onward = causal and not node.line.implied
            self.instances[key] = Instance(key, node, {p: self._trace(p, world, onward) for p in sorted(node.parents)})
        return key

    def _reaches(self, cause: str, name: str, world: Collection[str]) -> bool:
        node = self._nodes.get(name)
        parents = node.parents if node and not node.line.implied else set()
        return cause in parents or any(self._reaches(cause, parent, world) for parent in parents.difference(world))
