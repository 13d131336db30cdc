"""A normal approximation of the effects given the structural values.

It only proposes, so its errors cost speed and never bias. Effects and their scores are [batch, term, group].
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, zip_longest

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.estimators.groups.layout import Nest, Tie
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.elimination import Elimination


class Normals:
    """One block's scores, group by group: their standard normal prior times a quadratic log density."""

    def __init__(self, root: Floats, curvature: Floats, linear_term: Floats) -> None:
        terms, turned = range(root.shape[1]), root.transpose(0, 2, 1)
        precision = {
            (i, j): (root[:, :, i, None] * root[:, None, :, j]).reshape(len(root), -1)
            @ curvature.reshape(-1, curvature.shape[-1])
            + (i == j)
            for i, j in combinations_with_replacement(terms, 2)
        }
        self._normal = Elimination(
            terms, precision, dict(enumerate(apply_root(turned, linear_term).transpose(1, 0, 2)))
        )
        self._roots = [np.sqrt(pivot) for pivot in self._normal.pivots.values()]

    @property
    def log_volume(self) -> Floats:
        """The log Jacobian of `scores`."""
        return np.asarray(-0.5 * self._normal.log_determinant(np).sum(axis=-1))

    def scores(self, white: Floats | None = None) -> Floats:
        """The scores at some standard normal values, by default their mean."""
        scores: dict[int, Floats] = {}
        for i in reversed(self._normal.names):
            scores[i] = self._normal.centre(i, scores) + (0.0 if white is None else white[:, i] / self._roots[i])
        return np.stack([scores[i] for i in self._normal.names], axis=1)

    def white(self, scores: Floats) -> Floats:
        terms = dict(enumerate(scores.transpose(1, 0, 2)))
        return np.stack([(terms[i] - self._normal.centre(i, terms)) * self._roots[i] for i in terms], axis=1)

    def spreads(self, root: Floats) -> Floats:
        """The sd of each effect."""
        rows = root.transpose(1, 2, 0)[..., None]
        return np.stack([np.sqrt(self._normal.variance(dict(enumerate(row)))) for row in rows], axis=1)


class NestedNormals:
    """The scores of a nest's blocks together, where the log likelihood is b t - H t**2 / 2 in their summed effect t.

    With a block of the sd s integrated out, the next one sees the sums over its groups of b and H over 1 + s**2 H.
    """

    def __init__(self, nest: Nest, sds: Sequence[Floats], curvature: Floats, linear_term: Floats) -> None:
        self._homes, self._levels = nest.homes, []
        for sd, home, size in zip_longest(sds, nest.homes, nest.sizes):
            precision = 1 + sd * sd * curvature
            self._levels.append((sd, curvature, linear_term, precision))
            if home is not None:
                curvature, linear_term = (
                    NUMPY.add_by(each / precision, home, size) for each in (curvature, linear_term)
                )

    @property
    def log_volume(self) -> Floats:
        return np.asarray(-0.5 * sum(np.log(precision).sum(axis=(1, 2)) for *_, precision in self._levels))

    def scores(self, white: Sequence[Floats] | None = None) -> list[Floats]:
        return self._downwards(lambda i, mean, root: mean + (0.0 if white is None else white[i] / root))[0]

    def white(self, scores: Sequence[Floats]) -> list[Floats]:
        return self._downwards(lambda i, mean, root: scores[i])[1]

    def _downwards(self, place: Callable[[int, Floats, Floats], Floats]) -> tuple[list[Floats], list[Floats]]:
        """Each block's scores given those of the blocks outside it, and their standard normal values."""
        scores, white, above = list[Floats](), list[Floats](), np.zeros(1)
        for i in reversed(range(len(self._levels))):
            sd, curvature, linear_term, precision = self._levels[i]
            mean, root = sd * (linear_term - curvature * above) / precision, np.sqrt(precision)
            scores.insert(0, place(i, mean, root))
            white.insert(0, (scores[0] - mean) * root)
            above = NUMPY.take(above + sd * scores[0], self._homes[i - 1]) if i else above
        return scores, white


class _Alone:
    """A block that nests with no other, taken as a nest."""

    def __init__(self, normals: Normals) -> None:
        self._normals, self.log_volume = normals, normals.log_volume

    def scores(self, white: Sequence[Floats] | None = None) -> list[Floats]:
        return [self._normals.scores(white[0] if white else None)]

    def white(self, scores: Sequence[Floats]) -> list[Floats]:
        return [self._normals.white(scores[0])]


@dataclass(frozen=True, slots=True)
class Quadratic:
    """One nest's log likelihood as b'u - u'Hu/2, with b `linear_term` and H `curvature`, as [term, term, group].

    The linear_term, flattened, is linear in the structural values and in the effects of the blocks in `crossed`.
    """

    curvature: Floats
    constant: Floats
    slopes: Floats
    crossed: Mapping[int, Array]

    def linear_term(self, shared: Floats, effects: Sequence[Floats] = ()) -> Floats:
        total = self.constant + shared @ self.slopes
        for other, matrix in self.crossed.items():
            total = total + (matrix @ effects[other].reshape(len(shared), -1).T).T
        return np.asarray(total.reshape(len(shared), *self.curvature.shape[1:]))

    def given(self, root: Floats, shared: Floats, effects: Sequence[Floats] = ()) -> Normals:
        return Normals(root, self.curvature, self.linear_term(shared, effects))

    def of_nest(
        self, nest: Nest, roots: Sequence[Floats], shared: Floats, effects: Sequence[Floats] = ()
    ) -> NestedNormals | _Alone:
        """For a quadratic in the nest's summed effect. `roots` and `effects` are those of every block."""
        if not nest.homes:
            return _Alone(self.given(roots[nest.blocks[0]], shared, effects))
        return NestedNormals(nest, [roots[b] for b in nest.blocks], self.curvature, self.linear_term(shared, effects))


class AllNormals:
    """Every block's scores given the structural values, from a quadratic for each nest."""

    def __init__(
        self, nests: Sequence[Nest], quadratics: Sequence[Quadratic], roots: Sequence[Floats], shared: Floats
    ) -> None:
        self._parts = [(n.blocks, q.of_nest(n, roots, shared)) for n, q in zip(nests, quadratics, strict=True)]
        self.log_volume = sum(normals.log_volume for _, normals in self._parts)

    def scores(self, white: Sequence[Floats] | None = None) -> list[Floats]:
        return self._in_order(normals.scores(white and [white[b] for b in own]) for own, normals in self._parts)

    def white(self, scores: Sequence[Floats]) -> list[Floats]:
        return self._in_order(normals.white([scores[b] for b in own]) for own, normals in self._parts)

    def _in_order(self, by_nest: Iterable[list[Floats]]) -> list[Floats]:
        pairs = (
            pair for (own, _), found in zip(self._parts, by_nest, strict=True) for pair in zip(own, found, strict=True)
        )
        return [each for _, each in sorted(pairs, key=lambda pair: pair[0])]


def apply_root(matrix: Floats, values: Floats) -> Floats:
    return matrix * values if matrix.shape[-1] == 1 else matrix @ values


def shift_along(tie: Tie, roots: Sequence[Floats], scores: Sequence[Floats], noise: Array = 0.0) -> list[Floats]:
    """The scores after a draw along a tie, where only the prior has a say. Without `noise`, it is the mean."""
    up, down = (np.linalg.inv(roots[b])[:, :, term, None] for b, term, _ in tie.sides)
    directions = up, -down
    precision = linear_term = np.zeros(tie.clusters)
    for direction, (b, _, clusters) in zip(directions, tie.sides, strict=True):
        precision = precision + (direction**2).sum(axis=1) * np.bincount(clusters, minlength=tie.clusters)
        linear_term = linear_term - NUMPY.add_by((direction * scores[b]).sum(axis=1), clusters, tie.clusters)
    amounts, moved = linear_term / precision + noise / np.sqrt(precision), list(scores)
    for direction, (b, _, clusters) in zip(directions, tie.sides, strict=True):
        moved[b] = scores[b] + direction * amounts[:, None, clusters]
    return moved
