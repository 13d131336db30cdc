"""The estimator. With w = 1 / chance on validated rows and 0 elsewhere, it solves

    sum of  w * score(truth) + tuning * (1 - w) * E[score | what every row has]  =  0

at the tunings 0 and 1. Both roots are consistent whatever the expectation's model is (Robins, Rotnitzky and Zhao,
1994), and so is any point between them. Each quantity takes the point where its own variance is least.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.families.poisson import Poisson
from mismeasure.data.table import Table
from mismeasure.debiasing.equation import Root, solve
from mismeasure.debiasing.imputation import Guess
from mismeasure.debiasing.queries import Answers, answer
from mismeasure.debiasing.regression import Line
from mismeasure.debiasing.sample import TwoPhase
from mismeasure.debiasing.scores import Outcomes, Rows, gram
from mismeasure.errors import InputError

TRACE, MOST_LEVERAGE = 1e-9, 0.9
"""Rows with the mass of a trace have scores, and change nothing."""


@dataclass(frozen=True, slots=True)
class Solution:
    """The coefficients and then the queries. `directions` takes a sum of scores to the move of each.

    A unit's scores are for the slopes and then for the queries: `true` in the validated rows, and `guessed` in all.
    """

    values: Floats
    directions: Floats
    true: Floats
    guessed: Floats | None


@dataclass(frozen=True, slots=True)
class Solved:
    """`covariance` is that of the sums of the scores of `alone`, and then of `helped`.

    For each validated unit, `roots` square to its information, and each of `slips` is what an error would do to its
    scores.
    """

    sample: TwoPhase
    alone: Solution
    helped: Solution | None
    covariance: Floats
    roots: Floats
    slips: list[Floats]


def solve_both(line: Line, sample: TwoPhase, guesses: Sequence[Guess], slips: Sequence[dict[str, Floats]]) -> Solved:
    """`slips` are other values of the validated rows' true columns."""
    table, validated = sample.table, sample.validated
    known = table if validated.all() else table.take(validated)
    own = (table.masses * sample.weights)[validated]
    tables = [known, *(replace(known.with_values(each), weights=0 * own) for each in slips)]
    masses, unit = np.concatenate([own, *[TRACE * own] * len(slips)]), own.sum() / sample.labels
    rows = line.rows(tables, masses)
    if not (root := solve([(rows, masses)], _start(rows, masses), line.scale, unit)):
        raise InputError(
            f"{table.origin}: among the validated rows, some level or value of the predictors has only one kind of "
            f"{line.node.name!r}, so a coefficient is infinite. Validate more rows, or merge levels."
        )
    answers = answer(line, tables, masses, root.slopes)
    true, *slipped = np.split(_scores(root, 0, answers.scores), len(tables), axis=1)
    alone, roots = _solution(line, root, answers, true, None), root.scores[0].roots()[:, : len(own)]
    leverages = np.einsum("ir,ir->r", root.inverse @ roots, roots) * own / known.weights
    if leverages.max() > 1 - 1e-6:
        raise InputError(
            f"{table.origin}, row {known.rows[np.argmax(leverages)]:,}: this is the only validated row of its kind, "
            "so its error cannot be estimated. Validate more rows at its levels, or merge those with others."
        )
    helped = None
    if guesses:
        filled = [replace(table.with_values(each.values), weights=table.weights * each.chances) for each in guesses]
        chances = np.concatenate([each.chances for each in guesses])
        shares = chances * np.tile(table.masses, len(guesses))
        rest = shares * np.tile(1 - sample.weights, len(guesses))
        if found := solve([(rows, masses), (line.rows(filled, shares), rest)], root.slopes, line.scale, unit):
            answers = answer(line, [*tables, *filled], np.append(masses, rest), found.slopes)
            first, second = np.split(answers.scores, [len(masses)], axis=1)
            guessed = _expected(found, second, chances.reshape(len(guesses), -1))
            helped = _solution(line, found, answers, _scores(found, 0, first)[:, : len(own)], guessed)
            del found, filled
    covariance = _covariance(sample, [(alone, leverages), *([(helped, 0 * leverages)] if helped else [])])
    return Solved(sample, alone, helped, covariance, roots, [each - true for each in slipped])


def _start(rows: Rows, masses: Floats) -> Floats:
    """Zero, but for counts the projection of their logs."""
    if not (isinstance(rows, Outcomes) and rows.family == Poisson()):
        return np.zeros(len(rows.columns))
    return np.asarray(rows.columns @ (masses * (np.log(rows.outcomes + 0.5) - rows.offset)) / masses.sum())


def _scores(root: Root, part: int, of_queries: Floats) -> Floats:
    own = root.scores[part].columns * root.scores[part].factors
    return np.vstack([own, of_queries]) if len(of_queries) else own


def _expected(root: Root, of_queries: Floats, chances: Floats) -> Floats:
    """The scores' means over the guesses, whose `chances` are [guess, row]."""
    scores = root.scores[1]
    weights = chances * scores.factors.reshape(chances.shape)
    own = np.einsum("sgr,gr->sr", scores.columns.reshape(-1, *chances.shape), weights)
    return np.vstack([own, (of_queries.reshape(-1, *chances.shape) * chances).sum(axis=1)]) if len(of_queries) else own


def _solution(line: Line, root: Root, answers: Answers, true: Floats, guessed: Floats | None) -> Solution:
    count, asked = len(root.slopes), len(answers.values)
    moves = np.vstack([line.basis.T, answers.gradients]) @ root.inverse
    directions = np.hstack([moves, np.eye(count + asked, asked, -count)])
    return Solution(np.append(root.slopes @ line.basis, answers.values), directions, true, guessed)


def _covariance(sample: TwoPhase, solutions: list[tuple[Solution, Floats]]) -> Floats:
    table, size = sample.table, len(solutions[0][0].true)
    if sample.validated.all() and table.survey is None:
        ((solution, leverages),) = solutions
        return gram(solution.true, table.weights / (1 - leverages.clip(0, MOST_LEVERAGE)))
    units = np.empty((size * len(solutions), len(table)))
    for i, (solution, leverages) in enumerate(solutions):
        _fill_influence(units[i * size : (i + 1) * size], sample, solution, leverages)
    return _design_covariance(table, units)


def _fill_influence(influence: Floats, sample: TwoPhase, solution: Solution, leverages: Floats) -> None:
    """A unit's part in the sum of the scores. Where its chance is its stratum's validated share, it moves that too.

    A validated unit hides some of its own error, as far as its leverage or its share of its stratum goes.
    """
    table, rows = sample.table, np.flatnonzero(sample.validated)
    design = table.masses / table.weights
    influence[:] = 0.0 if solution.guessed is None else solution.guessed
    influence *= design
    errors = solution.true * design[rows] - influence[:, rows]
    if (strata := sample.strata) is not None:
        sizes = np.bincount(strata[rows], table.weights[rows])
        parts = np.where(sizes > 1, 1 / sizes, 0.0)
        for own, error in zip(influence, errors, strict=True):
            means = np.bincount(strata[rows], error * table.weights[rows]) * parts
            own += means[strata]
            error -= means[strata[rows]]
        leverages = np.maximum(leverages, parts[strata[rows]] * (sample.chances[rows] < 1))
    influence[:, rows] += errors * (sample.weights[rows] / np.sqrt(1 - leverages.clip(0, MOST_LEVERAGE)))


def _design_covariance(table: Table, units: Floats) -> Floats:
    if (survey := table.survey) is None:
        return gram(units, table.weights)
    deviations = survey.row_deviations(units * table.weights, table.weights)
    return np.asarray(deviations @ deviations.T)
