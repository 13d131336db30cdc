"""Where the continuous variables are cut. Any cuts give valid bounds, and these make them tight with few bands."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mismeasure.arrays import Bools, Floats, Interval, Ints
from mismeasure.bounding.banding.comparisons import Link, Uses, uses_of
from mismeasure.bounding.posing.display import data_extent
from mismeasure.bounding.posing.problem import Problem

MOST_EDGES, MOST_ALIGNED = 700, 200
FEWEST_BANDS, MOST_BANDS, MOST_ARMS = 8, 40, 8
SAME = 3e-14


@dataclass(frozen=True, slots=True)
class Bands:
    """Band i runs from above edge i up to edge i + 1. An edge that is an atom is a level of its own, and in no band."""

    edges: Floats
    atoms: Bools

    def places(self, values: Floats) -> tuple[Ints, Bools]:
        """The edge at or above each value, and whether the value is that atom."""
        above = np.searchsorted(self.edges, values).clip(max=len(self.edges) - 1)
        return above, self.atoms[above] & (self.edges[above] == values)

    def with_edges(self, values: Floats, *, atoms: bool = False) -> "Bands":
        """One that differs from another by rounding alone is that one."""
        values = _snapped(values, self.edges)
        values = np.unique(values[(values >= self.edges[0]) & (values <= self.edges[-1])])
        values = values[np.diff(values, prepend=-np.inf) > SAME * np.abs(values)]
        edges = np.union1d(self.edges, values)
        return Bands(edges, np.isin(edges, self.edges[self.atoms]) | (atoms & np.isin(edges, values)))


@dataclass(frozen=True, slots=True)
class Distribution:
    """A column's distinct values in rising order, with their shares."""

    values: Floats
    shares: Floats


@dataclass(frozen=True)
class Banding:
    """`arms` are the continuous variables that have no cause and are as good as randomised. Their bands stay wide."""

    problem: Problem
    uses: Uses
    columns: Mapping[str, Distribution]
    arms: frozenset[str]
    bands: Mapping[str, Bands]

    @property
    def size(self) -> int:
        return max(len(bands.edges) for bands in self.bands.values())

    @cached_property
    def masses(self) -> dict[str, Floats]:
        """Each column's share in each band."""
        masses = {}
        for name, column in self.columns.items():
            above, atom = self.bands[name].places(column.values)
            sums = np.bincount(above[~atom], column.shares[~atom], len(self.bands[name].edges))
            masses[name] = sums[1:].astype(float)
        return masses

    def split(self, chosen: Mapping[str, Iterable[int]], pieces: int) -> "Banding":
        """Some bands, each cut into pieces with equal shares of the data, or into its values if those are few."""
        bands = dict(self.bands)
        for name, places in chosen.items():
            cuts, atoms = zip(([], []), *(self._cuts(name, place, pieces) for place in places), strict=True)
            bands[name] = bands[name].with_edges(np.concatenate(cuts)).with_edges(np.concatenate(atoms), atoms=True)
        return replace(self, bands=bands).aligned()

    def aligned(self) -> "Banding":
        """With the bands of linked variables carried onto each other: for as long as that adds edges, or else once."""
        bands = dict(self.bands)
        for link in self.uses.links:
            own = self.bands[link.source]
            if link.source in self.columns and link.target not in self.columns:
                bands[link.target] = bands[link.target].with_edges(self._images(link, own.edges[own.atoms]), atoms=True)
        once = closed = replace(self, bands=bands)._carried()
        while closed.size <= max(MOST_ALIGNED, 2 * once.size) and closed.size <= MOST_EDGES:
            last, closed = closed, closed._carried()
            if all(len(closed.bands[name].edges) == len(each.edges) for name, each in last.bands.items()):
                return closed
        return once

    def _carried(self) -> "Banding":
        bands = dict(self.bands)
        for link in self.uses.links:
            own, images = self.bands[link.target], self._images(link, self.bands[link.source].edges)
            if link.target in self.columns and link.source != link.target:
                images = images[np.append(0.0, self.masses[link.target])[own.places(images)[0]] > 0]
            if link.target not in self.arms:
                bands[link.target] = bands[link.target].with_edges(images)
        return replace(self, bands=bands)

    def _images(self, link: Link, values: Floats) -> Floats:
        images = link.slope * values + link.shift
        return _snapped(images, self.columns[link.target].values) if link.target in self.columns else images

    def _cuts(self, name: str, place: int, pieces: int) -> tuple[list[float], list[float]]:
        """New edges within a band, and new atoms."""
        bands, column = self.bands[name], self.columns.get(name, Distribution(np.empty(0), np.empty(0)))
        low, high = bands.edges[place : place + 2]
        first = np.searchsorted(column.values, low, "right")
        inside = slice(first, np.searchsorted(column.values, high, "left" if bands.atoms[place + 1] else "right"))
        values, shares, steps = column.values[inside], column.shares[inside], np.arange(1, pieces) / pieces
        if not len(values):
            return (low + (high - low) * steps).tolist(), []
        if len(values) <= pieces:
            return [], values.tolist()
        heavy = shares >= shares.sum() / pieces
        cuts = values[np.searchsorted(np.cumsum(shares), steps * shares.sum()).clip(max=len(values) - 2)]
        return cuts.tolist(), values[heavy].tolist()


def first_banding(problem: Problem, far: float) -> Banding:
    """Bands that each hold a like share of the data. An infinite end lies `far` times the data's range beyond them."""
    counts, graph = problem.counts, problem.graph
    assert counts is not None
    uses, columns = uses_of(problem.terms(), problem.ranges), {}
    for name in (name for name in problem.ranges if name in counts.scales):
        codes = counts.column(name)
        shares = np.bincount(codes[codes >= 0], counts.weights[codes >= 0], len(counts.scales[name])).astype(float)
        columns[name] = Distribution(
            np.array(counts.scales[name].values)[shares > 0], shares[shares > 0] / shares.sum()
        )
    causes = {parent for parents in graph.parents.values() for parent in parents}
    free = {name for name in causes & problem.sample.complete if not graph.parents[name] and not graph.confounded(name)}
    bands = {
        name: _named_bands(extent, data_extent(counts, problem.ranges, name), uses, name, far)
        for name, extent in problem.ranges.items()
    }
    banding = Banding(problem, uses, columns, frozenset(free & columns.keys()), bands).aligned()
    units = problem.sample.units or math.inf
    matter = uses.valued or uses.curved or any((k.source in columns) == (k.target in columns) for k in uses.links)
    count = int(np.clip(1.5 * units ** (1 / 3) / len(problem.sample.masses) ** 0.25, FEWEST_BANDS, MOST_BANDS))
    # Given covariates, each row's values fill only a few of the bands.
    count = min(count * (2 if uses.valued else 3), MOST_BANDS) if problem.table else count
    count = count if matter or len(free) else 2
    count = max(int(count ** (1 / max(len(columns.keys() - free), 1) ** 0.6)), 2)
    for name in columns:
        wanted = int(np.clip(units**0.25 / 1.5, 2, MOST_ARMS)) if name in banding.arms else count
        banding = _evened(banding, name, wanted)
    return banding


def _named_bands(extent: Interval, seen: Interval, uses: Uses, name: str, far: float) -> Bands:
    named = np.array([value for value in uses.named[name] if extent[0] <= value <= extent[1]])
    low, high = float(named.min(initial=seen[0])), float(named.max(initial=seen[1]))
    # Over one long band, a curved term would be held to next to nothing.
    steps = np.append(0.0, np.geomspace(0.25, far, 1 + round(math.log(4 * far, 3))) if name in uses.curved else far)
    below = low - (high - low) * steps if math.isinf(extent[0]) else [extent[0]]
    above = high + (high - low) * steps if math.isinf(extent[1]) else [extent[1]]
    edges = np.union1d(below, above)
    atoms = np.isin(edges, [edges[0], low, extent[1]])
    return Bands(edges, atoms).with_edges(named, atoms=True)


def _evened(banding: Banding, name: str, count: int) -> Banding:
    """With no band of a column holding much more than one in `count`."""
    values, bands = banding.columns[name].values, dict(banding.bands)
    if len(values) <= (1 if name in banding.arms else 2) * count:
        return replace(banding, bands=bands | {name: bands[name].with_edges(values, atoms=True)}).aligned()
    for _ in range(count):
        heavy = np.flatnonzero(banding.masses[name] > 1.3 / count)
        if not len(heavy) or (finer := banding.split({name: heavy.tolist()}, 2)).size > MOST_ALIGNED:
            break
        banding = finer
    return banding


def _snapped(values: Floats, onto: Floats) -> Floats:
    for shift in (0, 1) if len(onto) else ():
        nearest = onto[(np.searchsorted(onto, values) - shift).clip(0, len(onto) - 1)]
        values = np.where(np.abs(nearest - values) <= SAME * np.abs(values), nearest, values)
    return values
