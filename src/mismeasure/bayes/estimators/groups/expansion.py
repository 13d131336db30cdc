"""The log likelihood's quadratic expansion in the group effects, by central differences.

No part reads two groups of a block, so one evaluation moves a term in all its groups.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Array, Floats, summed_matrix
from mismeasure.bayes.estimators.groups.layout import GroupLayout, Nest
from mismeasure.bayes.estimators.groups.normal import Quadratic, apply_root, shift_along

STEP = 1e-3
RELAXATIONS = 6


@dataclass(frozen=True, slots=True)
class Expansion:
    """About `shared` and `effects`. A move counts in steps of the structural values, then in each term's `spreads`."""

    layout: GroupLayout
    shared: Floats
    effects: Sequence[Floats]
    spreads: Sequence[Floats]

    def quadratic(self, nest: Nest) -> Quadratic:
        """In the summed effect of one nest, given everything else."""
        b = nest.blocks[0]
        block, spreads, own = self.layout.blocks[b], self.spreads[b], self._axes(b)
        gradients, curvatures = self._changes(own, block.by_group)
        seconds = self._seconds(own, np.vstack([own, np.eye(len(self.shared), own.shape[1])]), block.by_group)
        seconds[np.diag_indices(len(own))] = curvatures
        within, across = np.split(seconds / spreads[:, None], [len(own)], axis=1)
        curvature = _convex(-within / spreads, block.units)
        slopes = across.transpose(1, 0, 2).reshape(len(self.shared), -1) / STEP
        crossed = {c: self._crossing(b, c) for c in range(len(self.effects)) if c not in nest.blocks}
        linear_term = gradients / spreads + (curvature * nest.total(self.effects)).sum(axis=1)
        others = sum(matrix @ self.effects[c].ravel() for c, matrix in crossed.items())
        return Quadratic(curvature, linear_term.ravel() - self.shared @ slopes - others, slopes, crossed)

    def marginalise(self, quadratics: Sequence[Quadratic]) -> list[Quadratic]:
        """Each nest's quadratic with the other blocks at their means, as those follow the structural values."""
        if len(quadratics) <= 1:
            return list(quadratics)
        points = self.shared + STEP * np.eye(len(self.shared) + 1, len(self.shared), -1)
        roots = self.layout.roots(self.layout.structure(points)[0])
        means, scores = [np.repeat(own[None], len(points), 0) for own in self.effects], list(self.effects)
        for _ in range(RELAXATIONS):
            for nest, quadratic in zip(self.layout.nests, quadratics, strict=True):
                for b, own in zip(nest.blocks, quadratic.of_nest(nest, roots, points, means).scores(), strict=True):
                    scores[b], means[b] = own, apply_root(roots[b], own)
            for tie in self.layout.ties:
                scores = shift_along(tie, roots, scores)
            means = list(map(apply_root, roots, scores, strict=True))
        results = []
        for quadratic in quadratics:
            linear_terms = quadratic.linear_term(points, means).reshape(len(points), -1)
            slopes = (linear_terms[1:] - linear_terms[0]) / STEP
            results.append(
                replace(quadratic, constant=linear_terms[0] - self.shared @ slopes, slopes=slopes, crossed={})
            )
        return results

    def _crossing(self, b: int, c: int) -> Array:
        """The second derivatives between two blocks' effects."""
        one, other = self.layout.blocks[b], self.layout.blocks[c]
        both = one.is_read & other.is_read
        seconds = self._seconds(self._axes(b), self._axes(c), lambda parts: parts[:, both])
        rows, columns = (np.arange(x.slots.size).reshape(x.slots.shape)[:, x.owners[both]] for x in (one, other))
        rows, columns = (places.ravel() for places in np.broadcast_arrays(rows[:, None], columns))
        values = seconds.ravel() / self.spreads[b].ravel()[rows] / self.spreads[c].ravel()[columns]
        return summed_matrix(rows, columns, values, (one.slots.size, other.slots.size))

    def _axes(self, b: int) -> Floats:
        """The move of each of a block's terms."""
        sizes = [len(self.shared), *map(len, self.effects)]
        return np.eye(sizes[b + 1], sum(sizes), sum(sizes[: b + 1]))

    def _seconds(self, first: Floats, second: Floats, pool: Callable[[Floats], Floats]) -> Floats:
        """Mixed second differences, as [first, second, pooled part]."""
        pairs = (first[:, None] + second).reshape(-1, first.shape[1])
        curvatures = self._changes(np.vstack([first, second, pairs]), pool)[1]
        one, other, both = np.split(curvatures, [len(first), len(first) + len(second)])
        return (both.reshape(len(first), len(second), -1) - one[:, None] - other) / 2

    def _changes(self, moves: Floats, pool: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The first and second differences of the pooled parts along each move."""

        def log_densities(chunk: Floats) -> Floats:
            params = self.layout.structure(self.shared + STEP * chunk[:, : len(self.shared)])[0]
            for b, block in enumerate(self.layout.blocks):
                params[:, block.slots] = self.effects[b] + (chunk @ self._axes(b).T)[..., None] * self.spreads[b]
            return pool(self.layout.parts(params))

        results = self.layout.in_batches(log_densities, np.vstack([0 * moves[0], moves, -moves]))
        up, down = np.split(results[1:] - results[0], 2)
        return (up - down) / 2, up + down


def _convex(curvature: Floats, units: Floats) -> Floats:
    """Without the directions in which a group's log likelihood curves upwards."""
    scale = np.outer(units, units)
    sizes, axes = np.linalg.eigh(np.nan_to_num(curvature.T, posinf=0.0, neginf=0.0) * scale)
    return np.ascontiguousarray(((axes * sizes.clip(0)[:, None]) @ axes.transpose(0, 2, 1) / scale).T)
