"""The facets of a cone from its rays, by the double description method, in exact whole numbers."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from math import lcm

import numpy as np

from mismeasure.arrays import Bools, Ints
from mismeasure.errors import TooLarge

MOST_FACETS, MOST_WORK, MOST_WIDTH = 15_000, 2e10, 200
ROWS_AT_ONCE = 512
LARGEST_ENTRY = 2**29
Matrix = list[list[Fraction]]


def too_large(why: str) -> TooLarge:
    return TooLarge(
        f"symbolic: the model is too large for formulas, since {why}. Merge levels, or ask for numbers alone."
    )


def reduced(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """The rows of the reduced echelon form, and their pivot columns."""
    rows: Matrix = []
    pivots: list[int] = []
    for row in matrix:
        for done, pivot in zip(rows, pivots, strict=True):
            row = _less(row, done, row[pivot])
        if (lead := next((i for i, entry in enumerate(row) if entry), None)) is not None:
            row = [entry / row[lead] for entry in row]
            rows, pivots = [*(_less(done, row, done[lead]) for done in rows), row], [*pivots, lead]
    return rows, pivots


def _less(row: list[Fraction], other: list[Fraction], times: Fraction) -> list[Fraction]:
    return [a - times * b if b else a for a, b in zip(row, other, strict=True)] if times else row


def exact(matrix: Ints) -> Matrix:
    return [list(map(Fraction, row)) for row in matrix.tolist()]


def independent(vectors: Ints) -> list[int]:
    """The first of the vectors that span them all. Rounding can only make this too short, which `facets` notices."""
    rest, chosen = vectors / np.maximum(np.abs(vectors).max(axis=0), 1), list[int]()
    while len(left := np.flatnonzero(np.abs(rest).max(axis=1) > 1e-9)):
        chosen.append(int(left[0]))
        unit = rest[left[0]] / np.linalg.norm(rest[left[0]])
        rest = rest - np.outer(rest @ unit, unit)
    return chosen


def facets(rays: Ints, extra: Ints, blocks: Sequence[slice]) -> tuple[Ints, Ints]:
    """Every f that is a facet of the cone of the rays and the `extra` ones, and a basis of the f that are zero on it.

    Where the rays combine their `blocks` of columns freely, they are the paths of a small diagram. Its arcs are then
    far fewer, and each facet of the paths is part of a facet of the arcs.
    """
    every, width = np.unique(np.vstack([extra, rays]), axis=0), rays.shape[1]
    if 1.5 * len(arcs := _arcs(rays, blocks)) > len(every):
        return _facets(every)
    if arcs.shape[1] > MOST_WIDTH:
        raise too_large("they would have thousands of terms")
    lifted = np.vstack([np.pad(extra, ((0, 0), (0, arcs.shape[1] - width))), arcs])
    found, flat = np.unique(_facets(lifted)[0][:, :width], axis=0), _facets(every[independent(every)])[1]
    tight, first = np.unique(found @ every.T == 0, axis=0, return_index=True)
    found, tight = found[first][~tight.all(axis=1)], tight[~tight.all(axis=1)].astype(np.float32)
    return found[(tight @ tight.T == tight.sum(axis=1, keepdims=True)).sum(axis=1) == 1], flat


def _arcs(rays: Ints, blocks: Sequence[slice]) -> Ints:
    """Each arc's block of a ray, then 1 for the node that it leaves and -1 for the one that it enters.

    Beginnings of rays share a node if they have the same set of ends.
    """
    paths = {tuple(tuple(ray[block]) for block in blocks) for ray in rays.tolist()}
    ends: dict[tuple[tuple[int, ...], ...], set[object]] = {}
    for path, depth in product(paths, range(1, len(blocks))):
        ends.setdefault(path[:depth], set()).add(path[depth:])
    nodes: dict[frozenset[object], int] = {}
    node_of = {start: nodes.setdefault(frozenset(ends[start]), len(nodes)) for start in sorted(ends)}
    steps = {(d, node_of.get(p[:d], -1), p[d], node_of.get(p[: d + 1], -1)) for p in paths for d in range(len(blocks))}
    arcs = np.zeros((len(steps), rays.shape[1] + len(nodes) + 1), np.int64)
    for arc, (depth, source, part, target) in zip(arcs, sorted(steps, reverse=True), strict=True):
        arc[: rays.shape[1]][blocks[depth]] = part
        arc[rays.shape[1] :][[source, target]] = 1, -1
    return arcs[:, :-1]


def _facets(rays: Ints) -> tuple[Ints, Ints]:
    """The rays are added in their order, on which the work depends. A lexicographic one does well."""
    basis, width = independent(rays), rays.shape[1]
    echelon, pivots = reduced(
        [[*row, *unit] for row, unit in zip(exact(rays[basis]), exact(np.eye(len(basis), dtype=int)), strict=True)]
    )
    start, equalities = np.zeros((len(basis), width), object), []
    for row, pivot in zip(echelon, pivots, strict=True):
        start[:, pivot] = row[width:]
    for free in sorted(set(range(width)) - set(pivots)):
        own = {pivot: -row[free] for row, pivot in zip(echelon, pivots, strict=True)} | {free: Fraction(1)}
        equalities.append([own.get(i, Fraction(0)) for i in range(width)])
    found, flat = _whole(start.tolist(), width), _whole(equalities, width)
    if (rays @ flat.T).any():
        raise too_large("its numbers have too many digits")
    order = [*basis, *sorted(set(range(len(rays))) - set(basis))]
    tight, work = np.zeros((len(found), len(rays)), bool), 0.0
    tight[:, : len(basis)] = found @ rays[basis].T == 0
    for step, ray in enumerate(rays[order][len(basis) :], len(basis)):
        sides = found @ ray
        inside, outside = np.flatnonzero(sides > 0), np.flatnonzero(sides < 0)
        tight[:, step] = sides == 0
        if not len(outside):
            continue
        first, second, cost = _neighbours(tight[:, :step], inside, outside, len(basis))
        new = sides[first, None] * found[second] - sides[second, None] * found[first]
        new //= np.gcd.reduce(new, axis=1, keepdims=True)
        both = tight[first] & tight[second]
        both[:, step] = True
        found, tight = np.vstack([found[sides >= 0], new]), np.vstack([tight[sides >= 0], both])
        if len(found) > MOST_FACETS or (work := work + cost) > MOST_WORK:
            raise too_large("they would have thousands of terms")
        if np.abs(found).max(initial=0) * float(np.abs(found @ ray).max(initial=1)) > LARGEST_ENTRY**2:
            raise too_large("its numbers have too many digits")
    return found, flat


def _neighbours(tight: Bools, inside: Ints, outside: Ints, dimension: int) -> tuple[Ints, Ints, float]:
    """The pairs that meet in a ridge: they share enough rays, and no third facet holds all of those."""
    touches, firsts, seconds = tight.astype(np.float32), [], []
    chunks = np.array_split(outside, -(-len(outside) // ROWS_AT_ONCE))
    shared = (counts for chunk in chunks for counts in touches[chunk] @ touches.T)
    cost, is_inside = float(len(outside) * tight.size), np.zeros(len(tight), bool)
    is_inside[inside] = True
    for own, counts in zip(outside.tolist(), shared, strict=True):
        near = np.flatnonzero(counts >= dimension - 2)
        if len(candidates := near[is_inside[near]]):
            common = touches[near][:, tight[own]]
            holders = (common[is_inside[near]] @ common.T == counts[candidates, None]).sum(axis=1)
            firsts.append(candidates[holders == 2])
            seconds.append(np.full(len(firsts[-1]), own))
            cost += len(candidates) * common.size
    return np.concatenate([inside[:0], *firsts]), np.concatenate([inside[:0], *seconds]), cost


def _whole(rows: Matrix, width: int) -> Ints:
    scaled = [
        [int(entry * scale) for entry in row]
        for row in rows
        for scale in [lcm(*(Fraction(e).denominator for e in row))]
    ]
    if any(abs(entry) > LARGEST_ENTRY for row in scaled for entry in row):
        raise too_large("its numbers have too many digits")
    return np.array(scaled, np.int64).reshape(len(rows), width)
