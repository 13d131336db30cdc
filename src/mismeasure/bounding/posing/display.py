"""A few bands of each continuous variable, in which its distribution and a witness are shown."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.data.counts import Counts, Spread
from mismeasure.notation.scales import Scale

SHOWN_BANDS = 6


def data_extent(counts: Counts, ranges: Mapping[str, Interval], name: str) -> Interval:
    """The variable's range. An infinite end gives way to the data's own, or a latent's to that of every column."""
    seen = [name] if name in counts.scales else [other for other in ranges if other in counts.scales]
    values = np.concatenate([np.empty(0), *(counts.numbers(other)[counts.weights > 0] for other in seen)])
    low, high = ranges[name]
    ends = [*values[~np.isnan(values)].clip(low, high).tolist(), *filter(math.isfinite, (low, high))] or [0.0]
    least, most = min(ends), max(ends)
    room = 0.0 if least < most else abs(most) or 1.0
    return least - room * math.isinf(low), most + room * math.isinf(high)


def shown_cuts(counts: Counts, ranges: Mapping[str, Interval], name: str) -> Floats:
    """Round numbers between the bands."""
    low, high = data_extent(counts, ranges, name)
    power = 10 ** math.floor(math.log10((high - low) / SHOWN_BANDS))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor * SHOWN_BANDS >= high - low)
    cuts = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
    return np.asarray(cuts[(cuts > low + step / 100) & (cuts < high - step / 100)])


def shown_scale(cuts: Floats) -> Scale:
    edges = [f"{cut:.10g}" for cut in cuts.tolist()]
    names = [f"to {edges[0]}", *(f"{a} to {b}" for a, b in pairwise(edges)), f"over {edges[-1]}"]
    return Scale(tuple(map(float, range(len(names)))), spellings=tuple(names))


def shown_counts(counts: Counts, cuts: Mapping[str, Floats]) -> Counts:
    scales, codes = dict(counts.scales), counts.codes.copy()
    for i, name in enumerate(counts.scales):
        if name in cuts:
            scales[name] = shown_scale(cuts[name])
            codes[:, i] = np.where(codes[:, i] < 0, -1, np.searchsorted(cuts[name], counts.numbers(name)))
    return counts.regrouped(Spread.whole(scales, codes))
