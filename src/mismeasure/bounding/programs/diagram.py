"""The kinds of unit that a district allows, as the paths of a layered decision diagram.

Each layer makes one choice. A node stands for all the earlier choices that agree on what later layers need.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bounding.programs.circuit import Gate, cell, needed, output
from mismeasure.bounding.programs.deadline import check_time
from mismeasure.bounding.programs.ordering import Memory, ordered
from mismeasure.data.grouping import group_codes
from mismeasure.errors import TooLarge

MAX_ARCS = 8_000_000


@dataclass(frozen=True, slots=True)
class Blueprint:
    """A circuit, the tables whose cells the program reads, and the events that no unit may show."""

    gates: tuple[Gate, ...]
    tables: tuple[tuple[int, ...], ...]
    forbidden: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Layer:
    """Arcs, sorted by source. Each gives the wire `choice` a position, and falls in one cell of some tables."""

    choice: int
    source: Ints
    target: Ints
    position: Ints
    cells: tuple[Ints, ...]

    def only(self, arcs: Ints) -> Layer:
        cells = tuple(column[arcs] for column in self.cells)
        return Layer(self.choice, self.source[arcs], self.target[arcs], self.position[arcs], cells)


@lru_cache(maxsize=16)
def diagram(blueprint: Blueprint) -> tuple[Layer, ...] | None:
    """The layers, with cells numbered table after table; None if the constraints leave no unit."""
    gates, tables = blueprint.gates, blueprint.tables
    if any(gates[wire].domain == (1.0,) for wire in blueprint.forbidden):
        return None
    choices = [wire for wire, gate in enumerate(gates) if gate.kind == "choice"]
    wires = needed(gates, [*choices, *blueprint.forbidden, *(wire for table in tables for wire in table)])
    memory = Memory(gates, wires, tables)
    order = ordered(memory, gates, tables)
    offsets = np.cumsum([0, *(math.prod(memory.sizes[wire] for wire in table) for table in tables)]).tolist()
    table_needs = [memory.union(table) for table in tables]
    forbidden = set(blueprint.forbidden)

    layers: list[Layer] = []
    state: dict[int, Ints] = {}
    nodes, made, arcs = 1, 0, 0
    for choice in order:
        check_time()
        size, bit = memory.sizes[choice], memory.needs[choice]
        made |= bit
        if (arcs := arcs + nodes * size) > MAX_ARCS:
            raise _too_large(gates, order)
        source, position = np.divmod(np.arange(nodes * size, dtype=np.int32), size)
        known = {wire: positions[source] for wire, positions in state.items()} | {choice: position}
        for wire in wires:
            if memory.needs[wire] & bit and not memory.needs[wire] & ~made:
                if wire != choice:
                    known[wire] = output(gates, wire, known)
                if wire in forbidden:
                    kept = np.flatnonzero(known[wire] == 0)
                    source, known = (
                        source[kept],
                        {other: positions[kept] for other, positions in known.items()},
                    )
        if not len(source):
            return None
        due = [i for i, needs in enumerate(table_needs) if needs & bit and not needs & ~made]
        live = memory.live(made)
        examples, target = group_codes([known[wire] for wire in live] or [np.zeros_like(source)])
        layer = Layer(
            choice,
            source,
            target,
            known[choice],
            tuple(offsets[i] + cell(gates, tables[i], known) for i in due),
        )
        if choice not in live and not any(choice in tables[i] for i in due):
            layer = layer.only(group_codes([source, target, *layer.cells])[0])
        layers.append(layer)
        state, nodes = {wire: known[wire][examples] for wire in live}, len(examples)
    return _without_dead_ends(layers)


def _without_dead_ends(layers: list[Layer]) -> tuple[Layer, ...]:
    for i in reversed(range(1, len(layers))):
        before, after = layers[i - 1], layers[i]
        alive = np.bincount(after.source, minlength=int(before.target.max()) + 1) > 0
        if not alive.all():
            number = np.cumsum(alive, dtype=np.int32) - 1
            before = before.only(np.flatnonzero(alive[before.target]))
            layers[i] = Layer(after.choice, number[after.source], after.target, after.position, after.cells)
            layers[i - 1] = Layer(before.choice, before.source, number[before.target], before.position, before.cells)
    return tuple(layers)


def _too_large(gates: tuple[Gate, ...], choices: list[int]) -> TooLarge:
    weight: dict[tuple[object, int], float] = {}
    for wire in choices:
        name, size = gates[wire].name, len(gates[wire].domain)
        assert isinstance(name, tuple)
        weight[name[0], size] = weight.get((name[0], size), 0) + math.log(size)
    node, size = max(weight, key=weight.__getitem__)
    return TooLarge(
        f"The program would need more than {MAX_ARCS:,} columns. Coarsen {node!r} ({size} levels), or the "
        "variables that cause it, by merging levels into bands; or compare fewer potential outcomes."
    )
