"""Each row's table of the observed variables given its covariates, learnt from all the other rows.

Leaving out one row, or one cluster, at a time needs no random split, so the answer hangs on none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit, ndtr, ndtri

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bounding.posing.problem import Problem
from mismeasure.data.counts import Spread
from mismeasure.data.grouping import group_codes
from mismeasure.data.table import Table
from mismeasure.errors import InputError, TooLarge, listing
from mismeasure.keys import as_list
from mismeasure.learning.features import Features
from mismeasure.learning.ridge import fit_ridge

MAX_ENTRIES = 30_000_000
FEWEST_IN_ARM, FEWEST_TO_LEARN = 20, 10
HEAVY = 0.05
"""A value of a continuous variable that this share of the rows have is a class of its own."""
LEAST_CHANCE, LEAST_PROPENSITY = 2e-3, 0.02
MOST_DECIDED = 0.08
SHRINKAGE = (1e-3, 0.03, 0.3, 3.0, 1e4)
"""Penalties of the covariates, and no smaller ones of their products, for each unit that is learnt from."""


@dataclass(frozen=True, slots=True)
class Rows:
    """As [row, cell]: where each used row lies, and where it was predicted to.

    `arms` gives each cell's arm. `corrections` are a row's known chance of its own arm over the predicted one.
    """

    table: Table
    observed: Floats
    predicted: Floats
    arms: Ints
    corrections: Floats


def cross_fit_tables(problem: Problem, flat: Problem, spread: Spread) -> Rows:
    """`flat` is the problem with discrete levels, and `spread` lays the rows on those."""
    assert problem.table is not None and problem.counts is not None
    sample, keys = flat.sample, problem.keys
    used = problem.counts.weights > 0
    used &= (problem.counts.codes >= 0).all(axis=1) if keys.missing == "drop" else True
    table, shape = problem.table.take(used), sample.masses.shape[1:]
    if len(table) * sample.masses.size > MAX_ENTRIES:
        raise TooLarge(
            f"covariates: the rows times the cells of the observed table exceed {MAX_ENTRIES:,}. Merge levels, or "
            "take a sample of the rows."
        )
    kept = used[spread.entries]
    owners = (np.cumsum(used) - 1)[spread.entries[kept]]
    scales = flat.scales | {name: spread.scales[name] for name in sample.names if name in flat.views}
    codes = [
        spread.scales[n].places_in(scales[n], empty=len(scales[n]))[spread.codes[kept, i]]
        for i, n in enumerate(sample.names)
    ]
    observed = np.zeros((len(table), sample.masses.size))
    np.add.at(observed, (owners, np.ravel_multi_index(codes, shape)), spread.fractions[kept])

    grid = dict(zip(sample.names, np.indices(shape).reshape(len(shape), -1), strict=True))
    roots = sorted(set(flat.structure.roots.values()))
    banded = [name for name in sample.names if name in flat.structure.banded]
    arms = group_codes([grid[name] for name in roots] or [np.zeros(sample.masses.size, int)])[1]
    own_cells = observed.argmax(axis=1)
    known = _known_chances(table, keys.propensity, arms[own_cells], roots)
    learner = _Learner.of(table, [*as_list(keys.adjust), *as_list(keys.covariates)], known)

    continuous = {name: _Continuous.of(table, name, observed, grid[name]) for name in banded}
    parts = [continuous[n].classes[grid[n]] if n in continuous else grid[n] for n in sample.names]
    classes = group_codes([arms, *parts])[1]
    own_arms, own_classes = arms[own_cells], classes[own_cells]
    _check_arms(table, own_arms)
    propensities = learner.chances(np.ones(len(table), bool), own_arms, int(arms.max()) + 1, LEAST_PROPENSITY)
    if known is not None:
        propensities[:, np.unique(own_arms)] = np.column_stack([1 - known, known])
    elif not keys.propensity:
        _check_overlap(table, propensities[:, np.unique(own_arms)], roots)
    predicted = np.zeros(observed.shape)
    for arm in np.unique(own_arms).tolist():
        chances = propensities[:, arm, None] * learner.chances(
            own_arms == arm, own_classes, int(classes.max()) + 1, LEAST_CHANCE
        )
        predicted[:, arms == arm] = chances[:, classes[arms == arm]]
    for each in np.unique(own_classes).tolist():
        cells = np.flatnonzero(classes == each)
        for name, column in continuous.items():
            if column.classes[grid[name][cells[0]]] == 0:
                predicted[:, cells] *= column.chances(learner, own_classes == each)[:, grid[name][cells]]
    own_chances = propensities[np.arange(len(table)), own_arms]
    corrections = table.values[keys.propensity] / own_chances if keys.propensity else np.ones(len(table))
    return Rows(table, observed, predicted, arms, corrections)


def _known_chances(table: Table, propensity: str | None, arms: Ints, roots: Sequence[str]) -> Floats | None:
    """Those of the second arm, if there are two. With more, a row's chances of the others are not known."""
    if propensity is None:
        return None
    if not roots:
        raise InputError(
            "propensity: the graph has no arm, which is a column with no cause, no confounder and no empty cell. "
            "Remove the key."
        )
    chances = table.values[propensity]
    table.require(
        propensity, chances < 1, "this row could have got no other arm, so it shows nothing of them. Remove it."
    )
    present = np.unique(arms)
    for arm in present.tolist():
        mean, variance = table.mean_and_variance((arms == arm) / chances)
        if abs(mean - 1) > 5 * variance**0.5 + 0.02:
            raise InputError(
                f"propensity: weighted by one over {propensity!r}, an arm stands for {mean:.2g} times all the rows. "
                "The column must hold the chance of the arm that each row got: for a control, 1 less its chance of "
                "treatment."
            )
    return np.where(arms == present[-1], chances, 1 - chances) if len(present) == 2 else None


def _check_overlap(table: Table, propensities: Floats, roots: Sequence[str]) -> None:
    least = np.minimum(LEAST_PROPENSITY, np.average(propensities, axis=0, weights=table.masses) / 4)
    if (share := np.average((propensities <= 1.05 * least).any(axis=1), weights=table.masses)) > MOST_DECIDED:
        raise InputError(
            f"covariates: in {share:.0%} of the rows they all but decide {listing(roots)}, so the data do not show "
            "what another arm would do there. Keep only the rows that could have had any arm, or use `adjust` on a "
            "few strata, which takes the worst case where an arm is absent."
        )


def _check_arms(table: Table, arms: Ints) -> None:
    sizes = np.bincount(arms, table.weights)
    if (fewest := sizes[sizes > 0].min()) < FEWEST_IN_ARM:
        raise InputError(
            f"covariates: an arm has only {fewest:.0f} units, and their interval needs {FEWEST_IN_ARM} in each. "
            "Merge arms, or leave out the covariates."
        )


@dataclass(frozen=True, slots=True)
class _Learner:
    table: Table
    features: Features

    @staticmethod
    def of(table: Table, covariates: list[str], known: Floats | None) -> _Learner:
        if known is not None:
            # Rounding in 1 - (1 - p) would tell the arms apart. No column can have this name.
            table, covariates = table.with_values({"": known.round(9)}), [*covariates, ""]
        return _Learner(table, Features.of(table, np.ones(len(table), bool), covariates, []))

    def means(self, rows: Bools, targets: Floats) -> tuple[Floats, Floats] | None:
        """For every row, as [row, target], and each target's error in rows that were left out. None for too few."""
        table = self.table
        clusters = table.survey.clusters if table.survey else None
        units = float(table.weights[rows].sum())
        if units < FEWEST_TO_LEARN or (clusters is not None and len(np.unique(clusters[rows])) < 3):
            return None
        weights = table.masses[rows] * units / table.masses[rows].sum()
        penalties = [(units * a, units * a, units * b) for a, b in combinations_with_replacement(SHRINKAGE, 2)]
        penalties = penalties if len(self.features.pairs) else [(units * a,) * 3 for a in SHRINKAGE]
        ridge = fit_ridge(table, self.features, np.flatnonzero(rows), targets, weights, clusters, penalties)
        return ridge.predict(table.values).T, ridge.sds

    def chances(self, rows: Bools, classes: Ints, count: int, least: float) -> Floats:
        """Of each class. A regression of its indicator gives the log odds, as in linear discriminant analysis."""
        present, found = np.unique(classes[rows]), np.zeros((len(self.table), count))
        hits = 1.0 * np.equal.outer(classes[rows], present)
        shares = np.average(hits, axis=0, weights=self.table.masses[rows])
        chances = np.tile(shares, (len(found), 1))
        if len(present) > 1 and (fitted := self.means(rows, hits)):
            slopes = 1 / np.clip(fitted[1] ** 2, 0.02 * shares * (1 - shares), shares * (1 - shares))
            explained = 1 - 1 / (slopes * shares * (1 - shares))
            odds = np.log(shares / (1 - shares)) + slopes * (fitted[0] - shares - explained * (0.5 - shares))
            chances = np.maximum(expit(odds), np.minimum(least, shares / 4))
        found[:, present] = chances / chances.sum(axis=1, keepdims=True)
        return found


@dataclass(frozen=True, slots=True)
class _Continuous:
    """The normal score of a column's rank is taken to be normal given the covariates.

    `classes` is 0 for the levels that this covers, and `shares` are theirs. Each other level is a class of its own.
    """

    classes: Ints
    shares: Floats
    scores: Floats

    @staticmethod
    def of(table: Table, name: str, observed: Floats, levels: Ints) -> _Continuous:
        values, own = table.values[name], levels[observed.argmax(axis=1)]
        distinct, position = np.unique(values, return_inverse=True)
        masses = np.bincount(position, table.masses)
        apart = np.isnan(distinct) | (masses >= HEAVY * table.masses.sum())
        shares = np.bincount(levels, table.masses @ observed).astype(float)
        classes = np.zeros(len(shares), int)
        alone = [level for level in np.unique(own[apart[position]]) if len(np.unique(values[own == level])) == 1]
        classes[alone] = 1 + np.arange(len(alone))
        masses = np.bincount(position, table.masses * (classes[own] == 0))
        ranks = (np.cumsum(masses) - masses / 2) / max(masses.sum(), 1e-300)
        shares *= classes == 0
        return _Continuous(classes, shares / max(shares.sum(), 1e-300), ndtri(ranks.clip(1e-9, 1 - 1e-9))[position])

    def chances(self, learner: _Learner, rows: Bools) -> Floats:
        """As [row, level], within the class of some rows."""
        if (fitted := learner.means(rows, self.scores[rows, None])) is None:
            return np.tile(self.shares, (len(rows), 1))
        edges = ndtri(np.append(0.0, np.cumsum(self.shares)).clip(0, 1))
        edges[np.flatnonzero(self.shares)[-1] + 1 :] = np.inf
        chances = np.diff(ndtr((edges - fitted[0]) / max(float(fitted[1][0]), 0.02)), axis=1)
        return np.asarray((1 - LEAST_CHANCE) * chances + LEAST_CHANCE * self.shares)
