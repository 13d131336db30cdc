"""The levels that stand for a continuous variable's bands, and the data on them.

In the relaxation, every value of a unit is rounded to an end of its band: up if its place within the band, from 0 to 1,
is above one uniform number that all its values share. That keeps every mean, and the order of values in one band, so
any population of the model gives one of the program. In the restriction, the data in a band and a cell are one level,
which keeps their own distribution, so any population of the program gives one of the model.
"""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bounding.banding.bands import Banding, Bands
from mismeasure.data.counts import Spread
from mismeasure.data.grouping import group_codes
from mismeasure.notation.scales import Scale

SLICES = 16
NUDGE = 1e-7


@dataclass(frozen=True, slots=True)
class Levels:
    """A level's units lie between `low` and `high`. `points` are equally likely values, as [level, point].

    In a relaxation, `ends` is 0 or 1 for a level that is an end of its band, and otherwise -1, while `closed` says
    whether `high` belongs to the band. In a restriction, levels with the same one of `sources` are rising functions of
    one draw from the data; a fixed value has -1.
    """

    low: Floats
    high: Floats
    points: Floats
    ends: Ints
    closed: Bools
    sources: Ints

    @property
    def values(self) -> Floats:
        return np.asarray(np.where(self.low == self.high, self.low, self.points.mean(axis=1)))

    @property
    def scale(self) -> Scale:
        return Scale(tuple(map(float, range(len(self.low)))))


def rounded_levels(banding: Banding) -> tuple[dict[str, Levels], Spread]:
    counts = banding.problem.counts
    assert counts is not None
    levels, codes = {}, counts.codes.copy()
    places = np.zeros(codes.shape)
    for name, bands in banding.bands.items():
        split = name in banding.uses.valued - banding.arms
        levels[name], firsts = _ends_of(bands, split=split)
        if name in counts.scales:
            axis, values = list(counts.scales).index(name), banding.values[name]
            known = ~np.isnan(values) & (counts.weights > 0)
            above, atom = bands.places(values[known])
            codes[:, axis] = -1
            codes[known, axis] = own = np.where(atom, firsts[above + 1] - 1, firsts[above])
            low, high = levels[name].low[own], levels[name].high[own]
            places[known, axis] = split * (values[known] - low) / np.where(atom, 1.0, high - low)
    moving = places[:, places.any(axis=0)]
    cuts = np.sort(np.column_stack([np.zeros(len(codes)), moving, np.ones(len(codes))]), axis=1)
    entries, step = np.nonzero(fractions := np.diff(cuts, axis=1))
    ups = places[entries] >= cuts[entries, step + 1, None]
    scales = {name: levels[name].scale if name in levels else scale for name, scale in counts.scales.items()}
    return levels, Spread(scales, codes[entries] + ups, entries, fractions[entries, step])


def _ends_of(bands: Bands, *, split: bool) -> tuple[Levels, Ints]:
    """The levels in rising order, and the first of those above edge i - 1 up to edge i."""
    edges, rows, firsts = bands.edges.tolist(), list[tuple[float, float, float, int, bool]](), [0]
    for i, (edge, atom) in enumerate(zip(edges, bands.atoms.tolist(), strict=True)):
        if i:
            low = edges[i - 1]
            ends = [(low, 0), (edge, 1)] if split else [((low + edge) / 2, -1)]
            rows += [(low, edge, value, end, not atom) for value, end in ends]
        rows += [(edge, edge, edge, -1, True)] * atom
        firsts.append(len(rows))
    low, high, values, end, closed = map(np.array, zip(*rows, strict=True))
    return Levels(low, high, values[:, None], end, closed, np.full(len(rows), -1)), np.array(firsts)


def drawn_levels(banding: Banding) -> tuple[dict[str, Levels], Spread]:
    counts = banding.problem.counts
    assert counts is not None
    used = np.flatnonzero(counts.weights > 0)
    codes, values = counts.codes[used], {name: banding.values[name][used] for name in banding.columns}
    axes = {name: list(counts.scales).index(name) for name in values}
    for name, axis in axes.items():
        above, atom = banding.bands[name].places(values[name])
        codes[:, axis] = np.where(codes[:, axis] < 0, -1, 2 * above + atom)
    cell = group_codes(list(codes.T + 1))[1]
    own, entry_levels = {}, {}
    for name, axis in axes.items():
        known = codes[:, axis] >= 0
        own[name], entry_levels[name] = _draws(values[name][known], counts.weights[used][known], cell[known], axis)
    levels = {name: _fixed_values(banding, name) for name in banding.bands}
    levels |= {name: _joined([levels[name], draws]) for name, draws in own.items()}
    for _ in range(1 + (len(levels) > 2 or len(banding.uses.links) > 4)):
        levels = _with_images(banding, levels, own)
    for name, axis in axes.items():
        places = {key: i for i, key in enumerate(_keys(levels[name]))}
        codes[codes[:, axis] >= 0, axis] = np.array([places[key] for key in _keys(own[name])])[entry_levels[name]]
    scales = {name: levels[name].scale if name in levels else scale for name, scale in counts.scales.items()}
    return levels, Spread(scales, codes, used, np.ones(len(used)))


def _draws(values: Floats, weights: Floats, cells: Ints, axis: int) -> tuple[Levels, Ints]:
    """A level for each cell's values, with the means of equal slices of them, and each value's level."""
    level = group_codes([cells])[1]
    order, count = np.lexsort((values, level)), int(level.max()) + 1
    values, weights = values[order], (weights / np.bincount(level, weights)[level])[order]
    starts = np.searchsorted(level[order], np.arange(count + 1))
    low, high = values[starts[:-1]], values[starts[1:] - 1]
    shares, sums = (np.append(0.0, np.cumsum(each)) for each in (weights, weights * (values - low[level[order]])))
    slices = np.diff(np.interp(np.arange(count * SLICES + 1) / SLICES, shares, sums)).reshape(count, SLICES) * SLICES
    points = (low[:, None] + slices).clip(low[:, None], high[:, None])
    return _levels(low, high, points, np.where(low < high, axis * 10**9 + np.arange(count), -1)), level


def _fixed_values(banding: Banding, name: str) -> Levels:
    edges, named = banding.bands[name].edges, np.array(banding.uses.named[name])
    nudge = _nudge(banding, name)
    values = np.concatenate([edges, named - nudge, named + nudge])
    values = values[(values >= edges[0]) & (values <= edges[-1])]
    return _levels(values, values, np.repeat(values[:, None], SLICES, axis=1), np.full(len(values), -1))


def _with_images(banding: Banding, levels: dict[str, Levels], own: dict[str, Levels]) -> dict[str, Levels]:
    """A variable that is not tied down by data can follow another along a link, or stay just clear of it."""
    parts = {name: [each] for name, each in levels.items()}
    for link in banding.uses.links:
        seen = not banding.problem.graph.confounded(link.target)
        if link.target in own and (link.source not in own or seen):
            continue
        source, (least, most) = levels[link.source], banding.bands[link.target].edges[[0, -1]]
        for nudge in _nudge(banding, link.target) * np.array(
            [0.0, -1.0, 1.0][: 3 if link.strict and link.source != link.target else 1]
        ):
            low, high, points = (
                link.slope * each + link.shift + nudge for each in (source.low, source.high, source.points)
            )
            kept = (low >= least) & (high <= most) & (source.sources >= 0)
            if link.source in own:
                kept |= (low >= least) & (high <= most) & np.isin(source.low, own[link.source].low)
            parts[link.target].append(_levels(low[kept], high[kept], points[kept], source.sources[kept]))
    return {name: _joined(each) for name, each in parts.items()}


def _nudge(banding: Banding, name: str) -> float:
    low, high = banding.extents[name]
    return max(NUDGE * (high - low), 1e-11 * max(abs(low), abs(high)))


def _levels(low: Floats, high: Floats, points: Floats, sources: Ints) -> Levels:
    return Levels(low, high, points, np.full(len(low), -1), np.ones(len(low), bool), sources)


def _keys(levels: Levels) -> list[tuple[float, float, int]]:
    return list(zip(levels.low.tolist(), levels.high.tolist(), levels.sources.tolist(), strict=True))


def _joined(parts: list[Levels]) -> Levels:
    """The distinct levels, in the order of their means."""
    low, high, points, sources = (
        np.concatenate([getattr(part, key) for part in parts]) for key in ("low", "high", "points", "sources")
    )
    whole = _levels(low, high, points, sources)
    kept = np.array(list({key: i for i, key in enumerate(_keys(whole))}.values()))
    kept = kept[np.argsort(whole.values[kept], kind="stable")]
    return _levels(low[kept], high[kept], points[kept], sources[kept])
