"""Values that are linear in some normal latents, so that ordinary arithmetic finds their slopes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mismeasure.arrays import Array


@dataclass(frozen=True, slots=True)
class Affine:
    constant: Array
    slopes: Mapping[str, Array]

    __array_ufunc__ = None

    @staticmethod
    def of(value: Array) -> Affine:
        return value if isinstance(value, Affine) else Affine(value, {})

    def mapped(self, change: Callable[[Array], Array]) -> Affine:
        return Affine(change(self.constant), {name: change(slope) for name, slope in self.slopes.items()})

    def at(self, point: Mapping[str, Array]) -> Array:
        return sum((slope * point[name] for name, slope in self.slopes.items()), self.constant)

    def __add__(self, other: Array) -> Affine:
        other = Affine.of(other)
        shared = {name: slope + other.slopes[name] for name, slope in self.slopes.items() if name in other.slopes}
        return Affine(self.constant + other.constant, {**self.slopes, **other.slopes, **shared})

    def __mul__(self, factor: Array) -> Affine:
        return self.mapped(lambda part: part * factor)

    __radd__ = __add__
    __rmul__ = __mul__
