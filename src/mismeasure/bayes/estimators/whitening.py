"""A linear change of coordinates that makes the posterior nearly round.

The structural values get a full covariance. Each local one (a group effect or a sampled latent) gets its own
scale and its regression on the structural ones, so the cost grows only in step with their number.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Array, Floats


class Whitening(NamedTuple):
    centre: Floats
    root: Floats
    coupling: Floats
    scales: Floats

    def restored(self, xp: ModuleType, white: Array) -> Array:
        shared = white[..., : len(self.root)]
        if not len(self.scales):
            return self.centre + shared @ self.root.T
        return self.centre + xp.concatenate(
            [shared @ self.root.T, shared @ self.coupling + white[..., len(self.root) :] * self.scales],
            axis=-1,
        )

    def whitened(self, free: Floats) -> Floats:
        moved = free - self.centre
        shared = np.linalg.solve(self.root, moved[:, : len(self.root)].T).T
        return np.concatenate([shared, (moved[:, len(self.root) :] - shared @ self.coupling) / self.scales], axis=-1)

    def refitted(self, free: Floats) -> Whitening:
        """From warm-up draws, leaning on the present shape as far as they are too few to improve on it."""
        size, count, centre = len(self.root), len(free), free.mean(axis=0)
        white = np.linalg.solve(self.root, (free - centre)[:, :size].T).T
        covariance = white.T @ white / count + 1e-4 * np.eye(size)
        trust = count / (count + 2 * size + size * size / 10)
        own = np.diag(covariance) ** (count / (count + size))
        root = self.root @ np.linalg.cholesky(trust * covariance + (1 - trust) * np.diag(own))
        shared, local = np.linalg.solve(root, (free - centre)[:, :size].T).T, (free - centre)[:, size:]
        coupling = np.linalg.solve(shared.T @ shared + np.eye(size), shared.T @ local)
        noise = 6 * (local - shared @ coupling).var(axis=0) / count
        coupling *= np.clip(1 - noise / np.maximum(coupling**2, 1e-300), 0, 1)
        return Whitening(centre, root, coupling, (local - shared @ coupling).std(axis=0) + 1e-3 * self.scales)
