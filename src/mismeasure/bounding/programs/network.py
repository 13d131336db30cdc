"""Flows through decision diagrams: cheapest paths, and a flow taken apart into kinds of unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.programs.diagram import Layer

Flow = list[tuple[Ints, Floats]]
"""For each layer, some arcs in rising order and the mass on each."""


@dataclass(frozen=True, slots=True)
class Network:
    """Copies of one diagram side by side, each carrying a unit of flow. Its cells are the program's variables."""

    layers: tuple[Layer, ...]
    variables: Ints
    table_sizes: Sequence[int]

    @staticmethod
    def tiled(layers: Sequence[Layer], variables: Ints, table_sizes: Sequence[int]) -> Network:
        """`variables[copy, cell]` is the variable of each copy's cell."""
        copies = np.arange(len(variables), dtype=np.int32)[:, None]
        return Network(
            tuple(
                Layer(
                    layer.choice,
                    (copies * (layer.source[-1] + 1) + layer.source).ravel(),
                    (copies * (layer.target.max() + 1) + layer.target).ravel(),
                    np.tile(layer.position, len(variables)),
                    tuple(variables[:, cells].ravel() for cells in layer.cells),
                )
                for layer in layers
            ),
            variables,
            table_sizes,
        )

    @property
    def arcs(self) -> int:
        return sum(len(layer.source) for layer in self.layers)


@dataclass(frozen=True, slots=True)
class Units:
    """Kinds of unit: the copy that each belongs to, its share there, and its arc in each layer."""

    copy: Ints
    share: Floats
    arcs: list[Ints]


class Distances:
    """Cheapest paths when a unit pays `prices[variable]` for each cell that it falls in."""

    def __init__(self, network: Network, prices: Floats) -> None:
        self._layers = network.layers
        self._costs = [sum((prices[cells] for cells in layer.cells), np.zeros(1)) for layer in network.layers]
        self._onward: list[Floats] = []
        remaining = np.zeros(len(network.variables))
        for layer, cost in zip(self._layers[::-1], self._costs[::-1], strict=True):
            self._onward.insert(0, cost + remaining[layer.target])
            remaining = _least(layer.source, self._onward[0], int(layer.source[-1]) + 1)
        self.total = float(remaining.sum())

    def promising(self, variables: int) -> list[Ints]:
        """The arcs, by layer, of the cheapest path through each cell and from each start."""
        layers, count = self._layers, len(self._layers)
        reached = np.zeros(int(layers[0].source[-1]) + 1)
        seeds, entries, exits = [], [], []
        for layer, cost, onward in zip(layers, self._costs, self._onward, strict=True):
            before = reached[layer.source]
            exits.append(_cheapest(layer.source, onward, len(reached)))
            through = before + onward
            seeds.append([_cheapest(cells, through, variables) for cells in layer.cells])
            arrival = before + cost
            entries.append(_cheapest(layer.target, arrival, int(layer.target.max()) + 1))
            reached = arrival[entries[-1]]
        seeds[0].append(exits[0])
        back = [np.concatenate([np.empty(0, np.int64), *arcs]) for arcs in seeds]
        forth = list(back)
        for i in range(1, count):
            forth[i] = np.union1d(forth[i], exits[i][layers[i - 1].target[forth[i - 1]]])
            j = count - 1 - i
            back[j] = np.union1d(back[j], entries[j][layers[j + 1].source[back[j + 1]]])
        return [np.union1d(a, b) for a, b in zip(back, forth, strict=True)]


def _least(groups: Ints, values: Floats, size: int) -> Floats:
    least = np.full(size, np.inf)
    np.minimum.at(least, groups, values)
    return least


def _cheapest(groups: Ints, values: Floats, size: int) -> Ints:
    """One position of the least value in each group that has any."""
    ties = np.flatnonzero(values == _least(groups, values, size)[groups])
    chosen = np.full(size, -1)
    chosen[groups[ties]] = ties
    return np.asarray(chosen[chosen >= 0])


def decompose_flow(network: Network, flow: Flow) -> Units:
    """Whole paths that carry the flow. Where it does not balance, a node's mass is shared out in proportion."""
    copies = len(network.variables)
    node: Ints
    node, share = np.arange(copies), np.ones(copies)
    steps: list[tuple[Ints, Ints]] = []
    unit: Ints
    for layer, (arcs, mass) in zip(network.layers, flow, strict=True):
        arcs, mass = arcs[mass > 0], mass[mass > 0]
        if (stranded := np.setdiff1d(node, layer.source[arcs])).size:
            arcs, first = np.unique(np.append(arcs, np.searchsorted(layer.source, stranded)), return_index=True)
            mass = np.append(mass, np.ones(len(stranded)))[first]
        source, nodes = layer.source[arcs], int(layer.source[-1]) + 1
        mass = mass / np.bincount(source, mass, nodes)[source] * np.bincount(node, share, nodes)[source]
        # Lay the arriving units and the leaving arcs along one line, node by node, and cut at every end.
        order = np.argsort(node, kind="stable")
        arriving, leaving = np.cumsum(share[order]), np.cumsum(mass)
        cuts = np.union1d(arriving, leaving)
        share = np.diff(cuts, prepend=0.0)
        middle = cuts - share / 2
        unit = order[np.searchsorted(arriving, middle).clip(max=len(order) - 1)]
        arc = arcs[np.searchsorted(leaving, middle).clip(max=len(arcs) - 1)]
        kept = (layer.source[arc] == node[unit]) & (share > 1e-15)
        steps.append((unit[kept], arc[kept]))
        node, share = layer.target[arc[kept]], share[kept]
    unit, paths = np.arange(len(share)), []
    for earlier, arc in reversed(steps):
        paths.append(arc[unit])
        unit = earlier[unit]
    return Units(unit, share, paths[::-1])


def fill_cells(network: Network, units: Units, point: Floats) -> None:
    """Write the share of units in each of the network's cells into `point`."""
    point[network.variables.ravel()] = 0.0
    for layer, arcs in zip(network.layers, units.arcs, strict=True):
        for cells in layer.cells:
            np.add.at(point, cells[arcs], units.share)
