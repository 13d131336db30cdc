"""Many small normal distributions at once, by Gaussian elimination with an array in each entry of the precision."""

from collections.abc import Hashable, Mapping, Sequence
from types import ModuleType

from mismeasure.arrays import Array


class Elimination[Name: Hashable]:
    """The density is proportional to exp(pull'x - x'Px/2). `precision` has P's upper triangle, less any zeros.

    Given the later names, each is normal about its `centre`, with its `pivot` as the precision.
    """

    def __init__(
        self, names: Sequence[Name], precision: Mapping[tuple[Name, Name], Array], pull: Mapping[Name, Array]
    ) -> None:
        self.names, left = names, dict(precision)
        self.pivots: dict[Name, Array] = {}
        self._ratios: dict[Name, dict[Name, Array]] = {}
        for i, a in enumerate(names):
            self.pivots[a] = left[a, a]
            later = [b for b in names[i + 1 :] if (a, b) in left]
            self._ratios[a] = {b: left[a, b] / self.pivots[a] for b in later}
            for j, b in enumerate(later):
                for c in later[j:]:
                    accumulate(left, (b, c), -self._ratios[a][b] * left[a, c])
        self._pull = self._eliminated(pull)

    def centre(self, name: Name, later: Mapping[Name, Array]) -> Array:
        return self._pull[name] / self.pivots[name] - sum(ratio * later[b] for b, ratio in self._ratios[name].items())

    def log_determinant(self, xp: ModuleType) -> Array:
        return sum(xp.log(pivot) for pivot in self.pivots.values())

    def variance(self, slopes: Mapping[Name, Array]) -> Array:
        """Of a weighted sum."""
        return sum(slope * slope / self.pivots[name] for name, slope in self._eliminated(slopes).items())

    def _eliminated(self, vector: Mapping[Name, Array]) -> dict[Name, Array]:
        found = dict(vector)
        for a in self.names:
            for b, ratio in self._ratios[a].items() if a in found else ():
                accumulate(found, b, -ratio * found[a])
        return found


def accumulate[Name: Hashable](totals: dict[Name, Array], key: Name, value: Array) -> None:
    totals[key] = totals[key] + value if key in totals else value
