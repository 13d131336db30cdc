"""Refuse a study whose data or error rates cannot support an answer."""

from collections.abc import Iterator

import numpy as np

from mismeasure.arrays import Bools, Floats
from mismeasure.data.grouping import all_distinct
from mismeasure.debiasing.checks import PLAINLY
from mismeasure.errors import InputError, TooLarge, option
from mismeasure.recipes.study import RATES, Study
from mismeasure.tails import chi_square_tail

MAX_GROUPS = 20


def checked_study(study: Study, command: str) -> Study:
    table = study.table
    if len(study.levels) > MAX_GROUPS:
        raise TooLarge(
            f"{option('by')}: {study.group!r} has more than {MAX_GROUPS} levels. Merge some, or write a `fit` model "
            f"with (1 | {study.group})."
        )
    if study.group:
        message = "the cell is empty, or a word for that such as NA. Give it a value, or remove the row."
        table.require(study.group, ~np.isnan(table.values[study.group]), message)
    for position, level in enumerate(study.levels):
        if np.isnan(study.observed(position)):
            raise InputError(
                f"{table.origin}: no row{f' with {study.group} = {level}' if level else ''} has a value of "
                f"{study.test!r}. Check the data."
            )
    if study.validated:
        _check_validated(study)
        if study.has_sampling_strata:
            _check_random(study, command)
    elif absent := [name for name in RATES if name not in study.rates]:
        raise InputError(
            f"The {' and the '.join(absent)} must be given, since an accuracy is never assumed. Pass "
            f"{option(absent[0])} as a number (0.94), a range (0.8..0.9) or validation counts (103/122), or name a "
            f"validated column with {option('truth')}."
        )
    for sensitivity, specificity in zip(
        study.rates.get("sensitivity", ()), study.rates.get("specificity", ()), strict=False
    ):
        if sensitivity.best + specificity.best <= 1:
            raise InputError(
                f"A sensitivity of {sensitivity.best:.3g} and a specificity of {specificity.best:.3g} make "
                "the test no better "
                "than chance, so it says nothing. Check both, and which result counts as positive."
            )
    return study


def check_sampled_on_report(*, stated: bool, differential: bool) -> None:
    """Rows chosen by their reported outcome have other error rates than their population.

    The choice multiplies the true odds by a factor that depends on the error rates alone. So the odds ratio
    survives if both exposures share their rates, and a validated subsample measures those of the sample.
    """
    cohort = f"If the rows were chosen without regard to the outcome, add {option('cohort', True)}."
    if differential:
        raise InputError(
            f"{option('misclassified', 'outcome')}: where cases and controls are chosen by the reported outcome, "
            f"error rates that differ by exposure bias even the sample's true odds ratio. {cohort} Otherwise leave "
            f"out {option('differential')}, if the outcome is measured alike at both exposures."
        )
    if stated:
        raise InputError(
            f"{option('misclassified', 'outcome')}: choosing cases and controls by the reported outcome changes the "
            f"error rates, so a stated sensitivity and specificity do not hold in the sample. {cohort} Otherwise "
            f"validate a random subset of the rows, and name that column with {option('truth')} in place of the rates."
        )


def _parts(study: Study, names: list[str | None]) -> Iterator[tuple[Bools, str]]:
    """The rows at each combination of the columns' values, and the words for it."""
    table, columns = study.table, list(filter(None, names))
    labels = {study.stratum: "the stratum"}
    examples, part = all_distinct([table.values[name] for name in columns], len(table))
    for position, row in enumerate(examples.tolist()):
        words = " and ".join(f"{labels.get(name, name)} is {table.shown(name, row)}" for name in columns)
        yield part == position, f" where {words}" if words else ""


def _check_validated(study: Study) -> None:
    """Every stratum needs validated rows, and so does every group that has its own error rates."""
    known = ~np.isnan(study.table.values[study.truth])
    by_test = study.test if study.test in study.sampled_by else None
    for rows, where in _parts(study, [None if study.shared else study.group, study.stratum, by_test]):
        if not (known & rows).any():
            raise InputError(
                f"{study.table.origin}: {study.truth!r} is empty in every row{where}, so the accuracy is unknown. "
                "Validate some rows."
            )


def _check_random(study: Study, command: str) -> None:
    """In a random subsample, the test is positive about as often as in the other rows."""
    table = study.table
    test, checked = table.values[study.test], ~np.isnan(table.values[study.truth])
    results = np.nan_to_num(test)
    for rows, where in () if study.test in study.sampled_by else _parts(study, [study.group, study.stratum]):
        inside, outside = (table.weights * (rows & side & ~np.isnan(test)) for side in (checked, ~checked))
        if not (inside.any() and outside.any()):
            continue
        first, second, pooled = (np.average(results, weights=each) for each in (inside, outside, inside + outside))
        variance = pooled * (1 - pooled) * (1 / inside.sum() + 1 / outside.sum())
        if table.survey and table.survey.clusters is not None:
            parts: Floats = inside * (results - first) / inside.sum() - outside * (results - second) / outside.sum()
            variance = max(variance, (np.bincount(table.survey.clusters, parts) ** 2).sum())
        gap = max(abs(first - second) - 0.5 / min(inside.sum(), outside.sum()), 0.0)
        if gap and chi_square_tail(gap**2 / variance, 1) < PLAINLY:
            own_file = f"put them in a file of their own and pass it with {option('validation')}, or " * (
                command == "prevalence"
            )
            raise InputError(
                f"{table.origin}: {study.test!r} is positive in {first:.1%} of the rows that have "
                f"{study.truth!r}{where}, but in {second:.1%} of the others, so those are no random subsample. If "
                f"they were drawn by the test's result, add {option('sampled_by', study.test)}, or name the column "
                "that they were drawn by. Only if they are a separate study, of units chosen by their true value, "
                f"{own_file}give their counts as {option('sensitivity')} and {option('specificity')}."
            )
