"""The observed distribution, and what is needed to judge its sampling error."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.data.counts import Counts
from mismeasure.data.survey import SurveyDesign
from mismeasure.data.table import NO_COMPLETE_ROW
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.scales import Scale

MAX_OBSERVED_CELLS = 100_000
MAX_RANDOM_CELLS = 4_000
EM_STEPS = 20_000


@dataclass(frozen=True, slots=True)
class Design:
    """Weights and clusters. Each entry is a group of rows with one pattern, in one cluster; weights sum to 1.

    `stratified` is the survey's design, where it has strata.
    """

    pattern: Ints
    weights: Floats
    squared_weights: Floats
    largest_weight: float
    clusters: Ints | None
    stratified: SurveyDesign | None = None

    @property
    def independent_units(self) -> float:
        """Kish's effective number of clusters, or of rows."""
        if self.clusters is None:
            return 1 / float(self.squared_weights.sum())
        return 1 / float((np.bincount(self.clusters, self.weights) ** 2).sum())


@dataclass(frozen=True, slots=True)
class Sample:
    """`masses` has an axis for the strata and one for each of `names`.

    A name in `gaps` has one more position, for cells that could hold anything. Each pattern is the set of
    (flat) cells that some rows are known to lie in, and `pattern_shares` is their weight. `direct` is the
    weight of the rows that form one plain sample: with cells empty at random, the complete ones.
    `units` is None for a population. Where it is `selected`, that node is 1 for every unit. Sampling error moves no
    mass to the levels in `endless`, which stand for the infinite ends of a range.
    """

    names: tuple[str, ...]
    masses: Floats
    gaps: frozenset[str]
    units: float | None
    patterns: Sequence[Ints]
    pattern_shares: Floats
    direct: Floats
    design: Design | None
    incomplete: float = 0.0
    dropped: float = 0.0
    selected: str | None = None
    endless: Mapping[str, Bools] = field(default_factory=dict)

    @property
    def complete(self) -> frozenset[str]:
        """The columns whose distribution in the whole population is known."""
        return frozenset() if self.selected else frozenset(self.names) - self.gaps

    def full_cells(self) -> Bools:
        full = np.zeros(self.masses.shape, bool)
        full[(slice(None), *(slice(-1 if name in self.gaps else None) for name in self.names))] = True
        for name, levels in self.endless.items():
            np.moveaxis(full, 1 + self.names.index(name), 0)[np.flatnonzero(levels)] = False
        return full.ravel()

    def strata(self, part: slice) -> Sample:
        """Some of the strata, as a population."""
        masses = self.masses[part] / self.masses[part].sum()
        return replace(
            self,
            masses=masses,
            units=None,
            patterns=(),
            pattern_shares=np.empty(0),
            direct=masses,
            design=None,
        )


def tabulate_sample(counts: Counts, scales: Mapping[str, Scale], keys: BoundsKeys) -> Sample:
    """The sample over the columns in `scales`, whose levels may include some that nobody reported."""
    adjust, missing = [name for name in counts.scales if name not in scales], keys.missing
    present = counts.weights > 0
    broken = (counts.codes < 0).any(axis=1) & present
    kept = present & ~broken if missing == "drop" else present
    if not kept.any():
        raise InputError(NO_COMPLETE_ROW)
    rows, pattern = np.unique(_positions(counts, kept, scales, adjust), axis=0, return_inverse=True)
    shares = np.bincount(pattern.ravel(), counts.weights[kept]) / counts.weights[kept].sum()

    spread = missing == "random"
    placed = _placed(rows) if spread else np.ones(len(rows), bool)
    gaps = frozenset(name for name, column in zip(scales, rows[placed].T[1:], strict=True) if (column < 0).any())
    shape = _shape(int(rows[:, 0].max()) + 1, scales, gaps, MAX_OBSERVED_CELLS if placed.all() else MAX_RANDOM_CELLS)
    cells = np.arange(math.prod(shape)).reshape(shape)
    direct = np.zeros(shape)
    direct[tuple(rows[placed].T)] = shares[placed]
    patterns = [np.ravel(cells[tuple(slice(None) if i < 0 and spread else i for i in row)]) for row in rows.tolist()]
    masses = direct.copy() if placed.all() else _estimate_by_em(direct.ravel(), patterns, shares).reshape(shape)
    if spread:
        direct[tuple(rows[placed & (rows < 0).any(axis=1)].T)] = 0.0

    is_simple = keys.weight is None and counts.survey.clusters is None and len(counts.survey.sizes) == 1
    design = None if is_simple else _design(counts, kept, pattern.ravel())
    units = None if keys.probability else float(counts.units[kept].sum())
    incomplete, dropped = (float(counts.units[broken & side].sum()) for side in (kept, ~kept))
    return Sample(
        tuple(scales), masses, gaps, units, patterns, shares, direct, design, incomplete, dropped, keys.selected
    )


def _positions(counts: Counts, kept: Bools, scales: Mapping[str, Scale], adjust: Sequence[str]) -> Ints:
    """Each kept entry's stratum, and then its position on each scale, or -1 for an empty cell."""
    columns, codes = list(counts.scales), counts.codes[kept]
    for name in adjust:
        if (codes[:, columns.index(name)] < 0).any():
            raise InputError(
                f"adjust: the column {name!r} has empty cells, so those rows have no stratum. "
                "Give them a label of their own, or set missing = 'drop'."
            )
    axes: list[Ints] = [
        np.unique(codes[:, [columns.index(name) for name in adjust]], axis=0, return_inverse=True)[1].ravel()
    ]
    for name, scale in scales.items():
        axes.append(counts.scales[name].places_in(scale, empty=-1)[codes[:, columns.index(name)]])
    return np.column_stack(axes)


def _shape(strata: int, scales: Mapping[str, Scale], gaps: frozenset[str], limit: int) -> list[int]:
    shape = [strata, *(len(scale) + (name in gaps) for name, scale in scales.items())]
    if math.prod(shape) > limit:
        sizes = ", ".join(
            f"{name} ({size:,})" for name, size in zip(["strata", *scales], shape, strict=True) if size > 1
        )
        fix = "Merge levels into bands" + ", or use `covariates` in place of `adjust`" * (strata > 1)
        raise TooLarge(f"The observed table would have more than {limit:,} cells: {sizes}. {fix}.")
    return shape


def _design(counts: Counts, kept: Bools, pattern: Ints) -> Design:
    total = counts.weights[kept].sum()
    weights = counts.weights[kept] / total
    survey = counts.survey.take(kept)
    clusters = None if survey.clusters is None else np.unique(survey.clusters, return_inverse=True)[1]
    largest = counts.largest_weights[kept].max() / total if clusters is None else np.bincount(clusters, weights).max()
    stratified = survey if len(survey.sizes) > 1 else None
    return Design(pattern, weights, counts.squared_weights[kept] / total**2, float(largest), clusters, stratified)


def _placed(rows: Ints) -> Bools:
    """Complete rows, and incomplete ones that resemble no complete row, so that nothing says how to share them out."""
    full = rows[(rows >= 0).all(axis=1)]
    return np.array([(row >= 0).all() or not ((full == row) | (row < 0)).all(axis=1).any() for row in rows])


def _estimate_by_em(start: Floats, patterns: Sequence[Ints], shares: Floats) -> Floats:
    """The maximum likelihood table when cells are empty at random: EM, with Newton steps where they stay positive."""
    support = np.flatnonzero(start)
    member = np.array([np.isin(support, cells) for cells in patterns], dtype=float)
    masses = start[support] / start.sum()
    for _ in range(EM_STEPS):
        slope = (shares / (member @ masses)) @ member
        if np.abs(slope - 1).max() < 1e-11:
            break
        information = member.T @ (member * (shares / (member @ masses) ** 2)[:, None])
        stepped = masses + np.linalg.lstsq(information, slope - 1)[0]
        masses = stepped if (stepped > masses / 2).all() else masses * slope
    found = np.zeros(len(start))
    found[support] = masses / masses.sum()
    return found
