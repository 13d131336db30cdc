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
MOST_PATTERNS = 150
FAR = 1e3
"""An infinite end stands at this many times the data's range beyond them, or the reach of the model's numbers."""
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

    def with_edges(self, values: Floats, *, atoms: bool = False) -> Bands:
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
    """`arms` are the continuous variables that have no cause and are as good as randomised. Their bands stay wide.

    In an `aligned` banding, each link carries the bands of its source onto those of its target. `values` are the
    columns' own, entry by entry, and `extents` are the ranges with the data's own ends in place of infinite ones.
    """

    problem: Problem
    uses: Uses
    columns: Mapping[str, Distribution]
    arms: frozenset[str]
    values: Mapping[str, Floats]
    extents: Mapping[str, Interval]
    bands: Mapping[str, Bands]
    aligned: bool = True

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

    def split(self, chosen: Mapping[str, Iterable[int]], pieces: int) -> Banding:
        """Some bands, each cut into pieces with equal shares of the data, or into its values if those are few."""
        bands = dict(self.bands)
        for name, places in chosen.items():
            cuts, atoms = zip(([], []), *(self._cuts(name, place, pieces) for place in places), strict=True)
            bands[name] = bands[name].with_edges(np.concatenate(cuts)).with_edges(np.concatenate(atoms), atoms=True)
        return self.with_bands(bands)

    def longer(self, factor: float) -> Banding:
        """With one more band towards each infinite end, which reaches `factor` times as far from the data."""
        bands = dict(self.bands)
        for name, own in self.bands.items():
            ends, seen = own.edges[[0, -1]], np.array(self.extents[name])
            added = (seen + factor * (ends - seen))[np.isinf(self.problem.ranges[name])]
            edges = np.union1d(own.edges, added)
            bands[name] = Bands(edges, np.isin(edges, [edges[0], *own.edges[own.atoms]]))
        return replace(self, bands=bands)

    def with_bands(self, bands: Mapping[str, Bands]) -> Banding:
        """Their new edges are carried along the links.

        A mean is only tight where linked bands match, so for one they are carried on for as long as that adds edges,
        unless it adds too many.
        """
        banding, near = replace(self, bands=bands), None
        earlier, steps = self.bands, max(len(bands) - 1, 1)
        for step in range(MOST_EDGES):
            earlier, banding = banding.bands, banding._carried(earlier, with_atoms=not step)
            if all(len(banding.bands[name].edges) == len(each.edges) for name, each in earlier.items()):
                return banding
            near = banding if step < steps else near
            wanted = self.aligned and any(link.source in self.uses.valued for link in self.uses.links)
            if near and step + 1 >= steps and (not wanted or banding.size > max(MOST_ALIGNED, near.size)):
                return replace(near, aligned=False)
        return banding

    def _carried(self, earlier: Mapping[str, Bands], *, with_atoms: bool) -> Banding:
        bands = dict(self.bands)
        for link in (link for link in self.uses.links if link.target not in self.arms):
            source, own, old = self.bands[link.source], self.bands[link.target], earlier.get(link.source)
            images = self._images(link, source.edges if old is None else np.setdiff1d(source.edges, old.edges))
            if link.target in self.columns and link.source != link.target:
                images = images[np.append(0.0, self.masses[link.target])[own.places(images)[0]] > 0]
            bands[link.target] = bands[link.target].with_edges(images)
            if with_atoms and link.source in self.columns and link.target not in self.columns:
                atoms = self._images(link, source.edges[source.atoms])
                bands[link.target] = bands[link.target].with_edges(atoms, atoms=True)
            if not earlier and self.uses.named[link.source]:
                named = self._images(link, np.array(self.uses.named[link.source]))
                bands[link.target] = bands[link.target].with_edges(named, atoms=True)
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


def first_banding(problem: Problem) -> Banding:
    """Bands that each hold a like share of the data."""
    counts, graph = problem.counts, problem.graph
    assert counts is not None
    uses, columns = uses_of(problem.terms(), problem.ranges), {}
    for name in (name for name in problem.ranges if name in counts.scales):
        codes = counts.column(name)
        shares = np.bincount(codes[codes >= 0], counts.weights[codes >= 0], len(counts.scales[name])).astype(float)
        columns[name] = Distribution(counts.scales[name].array[shares > 0], shares[shares > 0] / shares.sum())
    causes = {parent for parents in graph.parents.values() for parent in parents} & problem.sample.complete
    arms = frozenset(name for name in causes & columns.keys() if not graph.parents[name] and not graph.confounded(name))
    extents = {name: data_extent(counts, problem.ranges, name) for name in problem.ranges}
    reaches = _reaches(extents, uses)
    bands = {
        name: _named_bands(problem.ranges[name], extents[name], reaches[name], uses, name) for name in problem.ranges
    }
    banding = Banding(problem, uses, columns, arms, {name: counts.numbers(name) for name in columns}, extents, {})
    banding = banding.with_bands(bands)
    for name in columns:
        banding = _evened(banding, name, _band_count(banding, name))
    return banding


def _band_count(banding: Banding, name: str) -> int:
    """Few enough that the cells of the table are well filled, and that the interval's program stays small."""
    problem, uses, columns = banding.problem, banding.uses, banding.columns
    units = problem.sample.units or math.inf
    arm_bands = int(np.clip(units**0.25 / 1.5, 2, MOST_ARMS))
    if name in banding.arms:
        return arm_bands
    if not (uses.valued or uses.curved or any((k.source in columns) == (k.target in columns) for k in uses.links)):
        return 2
    discrete = [i for i, other in enumerate(problem.sample.names, 1) if other in columns]
    cells = np.count_nonzero(problem.sample.masses.sum(axis=tuple(discrete))) * arm_bands ** len(banding.arms)
    count = min(1.5 * units ** (1 / 3), MOST_PATTERNS / cells / (2 if name in uses.valued else 1))
    # Given covariates, each row's values fill only a few of the bands.
    count *= 4 if problem.table else 3 if len(uses.curved) > 1 else 1
    count = float(np.clip(count, FEWEST_BANDS, MOST_BANDS))
    return max(int(count ** (1 / len(columns.keys() - banding.arms) ** 0.6)), 2)


def _reaches(extents: Mapping[str, Interval], uses: Uses) -> dict[str, float]:
    """How far from its data the model's own numbers could take each variable."""
    reaches = {
        name: max(high - low, uses.sizes[name] - min(abs(low), abs(high))) for name, (low, high) in extents.items()
    }
    for link in uses.links:
        images = link.slope * np.array(extents[link.source]) + link.shift
        reaches[link.target] = max(reaches[link.target], float(np.abs(images - extents[link.target]).max()))
    return reaches


def _named_bands(extent: Interval, seen: Interval, reach: float, uses: Uses, name: str) -> Bands:
    named = np.array([value for value in uses.named[name] if extent[0] <= value <= extent[1]])
    low, high = float(named.min(initial=seen[0])), float(named.max(initial=seen[1]))
    # Over one long band, a curved term would be held to next to nothing.
    steps = np.append(0.0, np.geomspace(0.25, FAR, 9) if name in uses.curved else FAR)
    below = low - reach * steps if math.isinf(extent[0]) else [extent[0]]
    above = high + reach * steps if math.isinf(extent[1]) else [extent[1]]
    edges = np.union1d(np.union1d(below, above), np.array(seen)[np.isinf(extent)])
    return Bands(edges, np.isin(edges, [edges[0], seen[0], extent[1]])).with_edges(named, atoms=True)


def _evened(banding: Banding, name: str, count: int) -> Banding:
    """With no band of a column holding much more than one in `count`."""
    values, bands = banding.columns[name].values, dict(banding.bands)
    if len(values) <= (1 if name in banding.arms else 2) * count:
        return banding.with_bands(bands | {name: bands[name].with_edges(values, atoms=True)})
    if all(link.slope == 1 and not link.shift for link in banding.uses.links):
        for place, mass in reversed(list(enumerate(banding.masses[name].tolist()))):
            banding = banding.split({name: [place]}, round(mass * count)) if mass * count > 1.5 else banding
        return banding
    for _ in range(count):
        if not len(heavy := np.flatnonzero(banding.masses[name] > 1.3 / count)):
            break
        finer = banding.split({name: heavy.tolist()}, 2)
        if finer.size > MOST_ALIGNED or (
            name in banding.uses.valued and banding.aligned > finer.aligned and banding.size > count
        ):
            break
        banding = finer
    return banding


def _snapped(values: Floats, onto: Floats) -> Floats:
    for shift in (0, 1) if len(onto) else ():
        nearest = onto[(np.searchsorted(onto, values) - shift).clip(0, len(onto) - 1)]
        values = np.where(np.abs(nearest - values) <= SAME * np.abs(values), nearest, values)
    return values
