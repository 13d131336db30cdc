"""Rewrite the graph so that each district has one confounder, exactly where a way is known."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bounding.posing.graph import Graph, maximal

MAX_GEAR_LEVELS = 81
District = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Structure:
    """Each node is a root, is fixed, or lies in a district.

    `roots` maps a node whose joint distribution is read off the data to its column. `fixed` maps a node to the
    table that gives its level from its parents' levels. `exact` is false if independences were given up.
    The nodes in `banded` stand for continuous ones, and lie in one district.
    """

    parents: dict[str, tuple[str, ...]]
    values: dict[str, tuple[float, ...]]
    roots: dict[str, str]
    fixed: dict[str, Ints]
    confounders: tuple[frozenset[str], ...]
    exact: bool = True
    banded: frozenset[str] = frozenset()

    def districts(self) -> list[District]:
        groups = [{node} for node in self.parents if node not in self.roots and node not in self.fixed]
        for touched in self.confounders:
            groups = [g for g in groups if not g & touched] + [set[str]().union(*(g for g in groups if g & touched))]
        order = list(self.parents)
        return sorted((tuple(n for n in order if n in g) for g in groups), key=lambda d: order.index(d[-1]))


def build_structure(
    graph: Graph,
    values: Mapping[str, tuple[float, ...]],
    complete: Collection[str],
    observed: Collection[str],
) -> Structure:
    """The graph after Proposition 2. `complete` are the observed nodes without empty cells."""
    free = [n for n, parents in graph.parents.items() if n in observed and not parents and not graph.confounded(n)]
    if all(node in complete for node in free):
        roots, confounders = {node: node for node in free}, graph.confounders
    else:
        roots, confounders = {}, maximal([*graph.confounders, free])
    structure = Structure(graph.parents, dict(values), roots, {}, confounders)
    for node in graph.parents:
        # An earlier rewrite may have given the node a parent.
        if node in complete and not structure.parents[node]:
            structure = _unconfounded(structure, node)
    return structure


def merge_confounders(structure: Structure) -> Structure:
    """Section 3.4 of the paper: one confounder of everything that is not a root."""
    nodes = [node for district in structure.districts() for node in district]
    merged = maximal([nodes])
    return replace(structure, confounders=merged, exact=structure.exact and merged == structure.confounders)


def gear_confounders(structure: Structure) -> Structure:
    """Evans's gearing where it is small enough; any other district gets one confounder, which is not exact."""
    while gears := [gear for touched in structure.confounders if (gear := _gear(structure, touched))]:
        _, touched, own = min(gears, key=lambda gear: gear[0])
        structure = _with_gear(structure, touched, own)
    merged = maximal(structure.districts())
    return replace(structure, confounders=merged, exact=structure.exact and merged == structure.confounders)


def _unconfounded(structure: Structure, node: str) -> Structure:
    """Replace a confounded instrument's confounder by the instrument's own natural value.

    Unlike the paper's arrow from the instrument itself, this stays exact when the instrument is set.
    """
    mine = [touched for touched in structure.confounders if node in touched]
    others = tuple(touched for touched in structure.confounders if node not in touched)
    if len(mine) != 1 or not any(mine[0] - {node} <= touched for touched in others):
        return structure
    natural, values = f"`natural {node}", structure.values[node]
    return replace(
        structure,
        parents=_feeding(structure, natural, mine[0]),
        values={**structure.values, natural: values},
        roots={**structure.roots, natural: node},
        fixed={**structure.fixed, node: np.arange(len(values))},
        confounders=others,
    )


def _gear(structure: Structure, touched: frozenset[str]) -> tuple[int, frozenset[str], list[str]] | None:
    """The size of a confounder that can be made finite, and the nodes that it alone touches."""
    others = [other for other in structure.confounders if other != touched]
    shared = touched & frozenset().union(*others)
    if not shared or not any(shared <= other for other in others):
        return None
    own = sorted(touched - shared)
    size = 1
    for node in own:
        size *= len(structure.values[node]) ** min(math.prod(_shape(structure, node)), MAX_GEAR_LEVELS)
    return (size, touched, own) if size <= MAX_GEAR_LEVELS else None


def _with_gear(structure: Structure, touched: frozenset[str], own: list[str]) -> Structure:
    """The confounder becomes a node whose levels are the response functions of its own nodes."""
    gear = f"`types of {' '.join(own)}"
    shapes = [_shape(structure, node) for node in own]
    digits = [len(structure.values[n]) for n, shape in zip(own, shapes, strict=True) for _ in range(math.prod(shape))]
    responses = np.indices(digits).reshape(len(digits), -1)
    blocks = np.split(responses, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    tables = {node: block.reshape(*shape, -1) for node, block, shape in zip(own, blocks, shapes, strict=True)}
    return replace(
        structure,
        parents=_feeding(structure, gear, touched),
        values={**structure.values, gear: tuple(map(float, range(responses.shape[1])))},
        fixed={**structure.fixed, **tables},
        confounders=tuple(other for other in structure.confounders if other != touched),
    )


def _shape(structure: Structure, node: str) -> list[int]:
    return [len(structure.values[parent]) for parent in structure.parents[node]]


def _feeding(structure: Structure, root: str, children: Collection[str]) -> dict[str, tuple[str, ...]]:
    return {root: ()} | {n: (*old, root) if n in children else old for n, old in structure.parents.items()}
