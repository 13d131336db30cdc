"""How many independent units a weighted or clustered sample is worth."""

from collections.abc import Collection

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bounding.posing.sample import Design, Sample
from mismeasure.data.grouping import all_distinct
from mismeasure.tails import chi_square_quantile, student_quantile

ALONE = 1e-9
"""A cell whose other clusters hold less of its weight than this lies in one cluster."""


def kish_size(sample: Sample) -> float:
    """The sample's worth if its clusters made no difference (Kish)."""
    assert sample.units is not None
    return sample.units if sample.design is None else min(sample.units, 1 / float(sample.design.squared_weights.sum()))


def effective_units(sample: Sample, arms: Collection[str], direction: Floats, level: float) -> float:
    """The sample's worth for estimating direction . masses, with Student's correction (Korn and Graubard)."""
    design, units, best = sample.design, sample.units, kish_size(sample)
    assert design is not None and units is not None
    scores = _scores(sample, direction)
    simple = float(sample.pattern_shares @ scores**2)
    # Where the data do not vary in this direction, they cannot show how alike a cluster's rows are.
    varies = simple > 1e-14 * float(np.abs(direction).max()) ** 2
    if design.clusters is None and not (design.stratified and varies):
        variance = float(design.squared_weights @ scores[design.pattern] ** 2)
        return min(best, simple / max(variance, 1e-300)) if varies else best
    worth, df = min(best, design.independent_units), design.independent_units - 1
    if varies:
        if design.clusters is None:
            variance = _row_variance(design, scores[design.pattern])
        else:
            variance, df = _cluster_variance(design, scores[design.pattern], *_cells(sample, design, arms))
        # Strata, and pairing within clusters, can beat a simple sample. One more discordant pair keeps the gain finite.
        paired = simple / (variance + np.ptp(scores) ** 2 / (best * units))
        worth = max(min(best, simple / max(variance, 1e-300)), paired)
    df = min(df, design.stratified.df) if design.stratified else df
    return worth * chi_square_quantile(level, 1) / student_quantile(level, max(df, 1.0)) ** 2


def fewest_clusters(sample: Sample, arms: Collection[str]) -> int:
    """How many clusters hold the arm that lies in the fewest."""
    assert sample.design is not None and sample.design.clusters is not None
    positions = _positions(sample, sample.design)
    arm = _numbered(np.zeros_like(positions[0]), *(positions[i] for i in _axes(sample, arms)))
    return int(np.bincount(np.unique(np.column_stack([arm, sample.design.clusters]), axis=0)[:, 0]).min())


def _row_variance(design: Design, scores: Floats) -> float:
    """Within a survey's strata.

    An entry counts as the equal rows that have its sum of weights, and of their squares.
    """
    survey, each = design.stratified, design.squared_weights / design.weights
    assert survey is not None
    return float((survey.deviations((scores * each)[None], survey.strata, design.weights / each) ** 2).sum())


def _cluster_variance(design: Design, scores: Floats, strata: Ints, cells: Ints) -> tuple[float, float]:
    """The variance of a weighted mean of scores, and its degrees of freedom, after Bell and McCaffrey (2002).

    A cell, such as an arm, is centred on its own mean. So a cluster that holds a share h of it shows only
    1 - 2h + sum(h**2) of its variance, and the cell has sum(h**2)**3 / sum(h**3)**2 - 1 degrees of freedom: its
    clusters less one if they are equal, and fewer if some are large. Satterthwaite's formula joins them, with each
    cell weighed as if a cluster's rows were all alike.
    """
    weights, clusters = design.weights, _sampling_units(design, strata, cells)
    sizes = np.bincount(cells, weights)
    means = np.bincount(cells, weights * scores) / sizes
    residuals, part = scores - means[cells], _numbered(cells, clusters)
    shares = np.bincount(part, weights)[part] / sizes[cells]
    squares = np.bincount(cells, weights * shares) / sizes
    shown = np.maximum(1 - 2 * shares + squares[cells], ALONE**2)
    # A survey's strata count only if no matched set joins clusters of several.
    survey = design.stratified if design.stratified and not _spans(clusters, design.stratified.strata).any() else None
    # Centring within those strata allows for some of the same loss.
    shown = np.minimum(shown / (1 - 1 / survey.sizes[survey.strata]), 1) if survey else shown
    within = weights * residuals / np.sqrt(shown)
    count, alone = int(clusters.max()) + 1, squares > 1 - ALONE
    between = np.bincount(clusters, weights * means[cells]) * (1 if survey else np.sqrt(count / max(count - 1, 1)))
    totals = between + np.bincount(clusters, within * ~alone[cells])
    if survey:
        strata_of = survey.strata[np.unique(clusters, return_index=True)[1]]
        (totals,) = survey.deviations(totals[None].astype(float), strata_of, np.ones(count))
    worst = sizes * squares * np.bincount(cells, weights * residuals**2)
    # A cell in one cluster shows nothing of how clusters differ, unless its whole stratum does so among the others.
    unseen = alone & (np.bincount(cells, _spans(strata, clusters)) > 0)
    most = 1 / float((np.bincount(clusters, weights) ** 2).sum()) - 1
    parts = np.append(worst[~alone], between @ between)
    cubes = np.bincount(cells, weights * shares**2) / sizes
    doubts = parts**2 / np.append((squares**3 / cubes**2)[~alone] - 1, most).clip(1)
    df = (parts.sum() + worst[unseen].sum()) ** 2 / max(doubts.sum(), 1e-300)
    return float(totals @ totals + worst[unseen].sum()), min(float(df), most)


def _sampling_units(design: Design, strata: Ints, cells: Ints) -> Ints:
    """The clusters. Those of a matched set, which is a stratum with an arm in one cluster, count as one."""
    assert design.clusters is not None
    clusters = design.clusters
    matched = np.bincount(strata, ~_spans(cells, clusters)) > 0
    matched &= np.bincount(strata, _spans(clusters, strata)) == 0
    if strata.max() == 0 or not matched.any():
        return clusters
    return _numbered(np.where(matched[strata], -1 - strata, clusters))


def _cells(sample: Sample, design: Design, arms: Collection[str]) -> tuple[Ints, Ints]:
    """Each entry's stratum and cell.

    A cell is set by the stratum, the arm, any variable that is the same throughout each cluster, and whether the
    row is complete.
    """
    assert design.clusters is not None
    positions = _positions(sample, design)
    constant = [i for i, values in enumerate(positions) if not _spans(design.clusters, values).any()]
    incomplete = np.array([len(cells) > 1 for cells in sample.patterns])[design.pattern]
    axes = {0, *_axes(sample, arms), *constant}
    return _numbered(positions[0]), _numbered(incomplete.astype(int), *(positions[i] for i in axes))


def _positions(sample: Sample, design: Design) -> tuple[Ints, ...]:
    """Each entry's stratum, and its level of each variable."""
    return np.unravel_index(np.array([cells[0] for cells in sample.patterns])[design.pattern], sample.masses.shape)


def _axes(sample: Sample, names: Collection[str]) -> list[int]:
    return [axis for axis, name in enumerate(sample.names, 1) if name in names]


def _numbered(*keys: Ints) -> Ints:
    """Number the distinct combinations of the keys."""
    return all_distinct(keys, len(keys[0]))[1]


def _spans(groups: Ints, values: Ints) -> Bools:
    """For each entry, whether its group holds more than one of the values."""
    some = np.zeros(groups.max() + 1, np.int64)
    some[groups] = values
    return np.asarray(np.bincount(groups, values != some[groups])[groups] > 0)


def _scores(sample: Sample, direction: Floats) -> Floats:
    """Each pattern's influence on the estimate of direction . masses."""
    masses = sample.masses.ravel()
    centred = direction - direction @ masses
    if all(len(cells) == 1 for cells in sample.patterns):
        return np.asarray(centred[np.concatenate(sample.patterns)])
    support = np.flatnonzero(masses)
    member = np.array([np.isin(support, cells) / masses[cells].sum() for cells in sample.patterns])
    information = member.T @ (member * sample.pattern_shares[:, None])
    return np.asarray(member @ np.linalg.lstsq(information, centred[support])[0])
