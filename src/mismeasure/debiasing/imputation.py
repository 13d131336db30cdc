"""For every row, the values that its true columns may have, each with a chance. None need be right."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.debiasing.sample import TwoPhase
from mismeasure.learning.features import Features
from mismeasure.learning.ridge import Ridge, fit_ridge

CHANCE = "the chance of validation"
OF_PROXIES, PENALTIES = 0.5, (0.5, 8.0, 64.0, 1e5)
"""In validated units. The other columns and the products each take the one that predicts left-out rows best."""
MOST_GUESSES, MOST_STEPS = 16, 12


@dataclass(frozen=True, slots=True)
class Guess:
    values: dict[str, Floats]
    chances: Floats


def with_chances(sample: TwoPhase, others: Collection[str]) -> tuple[TwoPhase, list[str]]:
    """The sample with its chances as a column, and all that may help to predict a truth."""
    known = [*others, *sample.rule.by, CHANCE, *(name for names in sample.proxies.values() for name in names)]
    return replace(sample, table=sample.table.with_values({CHANCE: np.log(sample.chances)})), known


def impute(
    sample: TwoPhase, others: Collection[str], linear: str | None, limits: Mapping[str, Interval]
) -> list[Guess]:
    """Each column is predicted given the earlier ones too. The score is `linear` in one, so its mean is enough."""
    sample, known = with_chances(sample, others)
    table, guesses = sample.table, [Guess({}, np.ones(len(sample.table)))]
    for name in sorted(sample.proxies, key=lambda name: (name == linear, name)):
        seen, ends = table.values[name][sample.validated], limits.get(name, (-np.inf, np.inf))
        levels = np.unique(seen)
        classes = name != linear and (name in table.scales or len(levels) <= 2)
        features = Features.of(table, sample.validated, sample.proxies[name], known)
        ridge = fit_validated(sample, features, 1.0 * np.equal.outer(seen, levels) if classes else seen[:, None])
        room, grown = MOST_GUESSES // len(guesses), []
        for guess in guesses:
            predicted = ridge.predict(table.values | guess.values)
            if classes:
                options = _classes(levels, predicted, room)
            else:
                moves = [0.0] if name == linear or room < 2 else [-ridge.sds[0], ridge.sds[0]]
                options = [((predicted[0] + move).clip(*ends), np.array(1 / len(moves))) for move in moves]
            grown += [Guess(guess.values | {name: values}, guess.chances * chances) for values, chances in options]
        guesses, known = grown, [*known, name]
    return guesses


def _classes(levels: Floats, predicted: Floats, room: int) -> list[tuple[Floats, Floats]]:
    if len(levels) > room:
        return [(levels[predicted.argmax(axis=0)], np.array(1.0))]
    chances = predicted.clip(0) / predicted.clip(0).sum(axis=0)
    return [(np.full(len(own), level), own) for level, own in zip(levels.tolist(), chances, strict=True)]


def one_step_off(sample: TwoPhase) -> Iterator[dict[str, Floats]]:
    """For each true column with few values, those of the validated rows moved by one step."""
    for name in sample.proxies:
        seen, scale = sample.table.values[name][sample.validated], sample.table.scales.get(name)
        levels = np.array(scale.values) if scale else np.unique(seen)
        if len(levels) == 1:
            yield {name: seen + (1 if levels[0] == 0 else -1)}
        elif scale:
            yield {name: np.append(levels[1:], levels[-2])[np.searchsorted(levels, seen)]}
        elif len(levels) <= MOST_STEPS:
            yield {name: seen + np.diff(levels).min() * np.where(seen == levels[-1], -1, 1)}


def fit_validated(sample: TwoPhase, features: Features, targets: Floats) -> Ridge:
    """`targets` are [validated row, target]."""
    rows = np.flatnonzero(sample.validated)
    weights = (sample.table.masses * sample.weights)[rows]
    penalties = [(OF_PROXIES, *pair) for pair in combinations_with_replacement(PENALTIES, 2)]
    weights = weights * sample.labels / weights.sum()
    return fit_ridge(sample.table, features, rows, targets, weights, sample.clusters, penalties)
