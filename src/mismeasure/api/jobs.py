"""`prevalence`, `table` and `raters`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from mismeasure.api.fitting import fit
from mismeasure.bayes.confusion import confusion_matrices
from mismeasure.data.formats import is_path
from mismeasure.data.source import origin
from mismeasure.errors import InputError
from mismeasure.keys import Reading, checked
from mismeasure.notation.scales import spelled
from mismeasure.present.bounds import BoundsResult
from mismeasure.present.jobs import JobResult
from mismeasure.present.raters import RatersResult
from mismeasure.recipes.bounded import bound_groups, bound_measures, joined, pose_study
from mismeasure.recipes.checks import check_sampled_on_report
from mismeasure.recipes.jobs import (
    Measure,
    counted_study,
    prevalence_measures,
    read_study,
    table_measures,
)
from mismeasure.recipes.raters import read_ratings
from mismeasure.recipes.rates import Stated
from mismeasure.recipes.study import Study
from mismeasure.recipes.tables import Columns, Levels


def prevalence(
    data: Any = None,
    /,
    *,
    positive: int | None = None,
    tested: int | None = None,
    sensitivity: Stated = None,
    specificity: Stated = None,
    test: str | None = None,
    truth: str | None = None,
    validation: Any = None,
    validation_count: str | None = None,
    count: str | None = None,
    cluster: str | None = None,
    weight: str | None = None,
    by: str | None = None,
    shared_rates: bool = False,
    sampled_by: str | Sequence[str] | None = None,
    positive_if: str | None = None,
    truth_positive_if: str | None = None,
    levels: Levels = None,
    seed: int = 0,
    show_model: bool = False,
    **reading: Any,
) -> JobResult:
    """The true share of positives, given an imperfect test or judge.

    Give `positive` and `tested`, or `data` with its `test` column. The accuracy comes from `sensitivity` and
    `specificity` (each a number, `"0.8..0.9"` or `"103/122"`), from a `truth` column that is filled in for a
    random subset of rows, or from a separate `validation` table. That table's counts are in `validation_count`,
    by default the column `count`. If the subset was drawn within the levels of some columns, such as the test's own,
    name them in `sampled_by`.

    Examples
    --------
    >>> found = prevalence(positive=300, tested=1000, sensitivity="0.8..0.95", specificity="0.9..0.98")
    >>> round(found.bounds.lower, 3), round(found.bounds.upper, 3)
    (0.235, 0.359)
    """
    of_file = {
        "test": test,
        "truth": truth,
        "validation": validation,
        "validation_count": validation_count,
        "count": count,
        "cluster": cluster,
        "weight": weight,
        "by": by,
        "sampled_by": sampled_by,
        "positive_if": positive_if,
        "truth_positive_if": truth_positive_if,
        "levels": levels,
    }
    settings = checked(reading, Reading)
    if validation_count is not None and validation is None:
        raise InputError("--validation-count needs --validation FILE. Add it, or leave the option out.")
    if data is None:
        if named := [key.replace("_", "-") for key, value in of_file.items() if value is not None]:
            raise InputError(f"--{named[0]} needs a data file. Pass one, or leave the option out.")
        study = counted_study(positive, tested, sensitivity, specificity)
    elif test is None or positive is not None or tested is not None:
        raise InputError(
            "With a data file, name its column of results with --test, and leave out --positive and --tested."
        )
    else:
        columns = Columns(
            test, truth, by, count, weight, cluster, positive_if, levels, _names(sampled_by), truth_positive_if
        )
        study = read_study(
            data,
            settings,
            columns,
            (sensitivity, specificity),
            shared=shared_rates,
            validation=validation,
            validation_count=validation_count,
        )
    options = _stated(
        positive=positive,
        tested=tested,
        sensitivity=sensitivity,
        specificity=specificity,
        **of_file,
        shared_rates=shared_rates,
        seed=seed,
        show_model=show_model,
        **reading,
    )
    return _both_ways("prevalence", options, study, prevalence_measures(study), random_group=False)


def table(
    data: Any,
    /,
    *,
    exposure: str,
    outcome: str,
    sensitivity: Stated = None,
    specificity: Stated = None,
    truth: str | None = None,
    misclassified: Literal["exposure", "outcome"] = "exposure",
    differential: bool = False,
    cohort: bool = False,
    count: str | None = None,
    sampled_by: str | Sequence[str] | None = None,
    positive_if: str | None = None,
    truth_positive_if: str | None = None,
    levels: Levels = None,
    seed: int = 0,
    show_model: bool = False,
    **reading: Any,
) -> JobResult:
    """The odds ratio of a 2 by 2 table in which the exposure or the outcome is misclassified.

    The rates are as for `prevalence`. With `differential`, each level of the other variable has its own, and
    `"0.9,0.8"` states them in turn. With `cohort`, the risk ratio and the risk difference are given too.
    Without it, a misclassified outcome needs `truth`, and rates that are neither stated nor differential.
    """
    if misclassified not in ("exposure", "outcome"):
        raise InputError(f"--misclassified is 'exposure' or 'outcome', not {misclassified!r}.")
    if misclassified == "outcome" and not cohort:
        check_sampled_on_report(
            stated=(sensitivity, specificity) != (None, None) or not truth, differential=differential
        )
    measured, other = (exposure, outcome) if misclassified == "exposure" else (outcome, exposure)
    columns = Columns(
        measured, truth, other, count, None, None, positive_if, levels, _names(sampled_by), truth_positive_if
    )
    study = read_study(
        data,
        checked(reading, Reading),
        columns,
        (sensitivity, specificity),
        shared=not differential,
        binary_group=True,
    )
    measures = table_measures(study, cohort=cohort, exposure_measured=misclassified == "exposure")
    options = _stated(
        exposure=exposure,
        outcome=outcome,
        sensitivity=sensitivity,
        specificity=specificity,
        truth=truth,
        misclassified=misclassified,
        differential=differential,
        cohort=cohort,
        count=count,
        sampled_by=sampled_by,
        positive_if=positive_if,
        truth_positive_if=truth_positive_if,
        levels=levels,
        seed=seed,
        show_model=show_model,
        **reading,
    )
    return _both_ways("table", options, study, measures, random_group=cohort and misclassified == "exposure")


def raters(
    data: Any,
    /,
    *,
    item: str,
    rater: str,
    rating: str,
    count: str | None = None,
    levels: Levels = None,
    seed: int = 0,
    show_model: bool = False,
    **reading: Any,
) -> RatersResult:
    """Each item's true class and each rater's confusion matrix, with no gold standard (Dawid and Skene, 1979).

    `data` has one row for each rating. `levels` lists the classes, so that a rating off the scale is an error.
    With `count`, an item is a pattern of ratings, and that column says how many items share it.
    """
    ratings = read_ratings(data, checked(reading, Reading), item, rater, rating, count, levels)
    found = fit(ratings.job.data, seed=seed, **ratings.job.keys)
    items = found.truths(ratings.truth)
    if count:
        firsts = np.cumsum(ratings.copies) - ratings.copies
        columns = {name: chances[firsts] for name, chances in items.columns.items()}
        items = replace(items, labels=list(ratings.items), columns=columns)
    options = _stated(
        item=item, rater=rater, rating=rating, count=count, levels=levels, seed=seed, show_model=show_model, **reading
    )
    return RatersResult(
        found, rating, confusion_matrices(found.fit, rating), items, ratings.copies, origin(data), options
    )


def _both_ways(
    command: str, options: dict[str, Any], study: Study, measures: list[Measure], *, random_group: bool
) -> JobResult:
    jobs = {"bounds": study.bounds_job([measure.query(True) for measure in measures])}
    problem, fitted = pose_study(study, measures), None
    grouped = command == "prevalence" and study.group
    parts = bound_groups(study, problem, measures) if grouped else bound_measures(problem, measures)
    if not (study.weight or study.cluster):
        jobs["fit"] = study.fit_job([measure.query(False) for measure in measures], random_group=random_group)
        fitted = fit(jobs["fit"].data, seed=options["seed"], **jobs["fit"].keys)
    return JobResult(command, options, study, measures, jobs, parts, BoundsResult(problem, joined(parts)), fitted)


def _names(columns: str | Sequence[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys([columns] if isinstance(columns, str) else columns or ()))


def _stated(*, validation: Any = None, levels: Levels = None, **options: Any) -> dict[str, Any]:
    """The options that were given, as the command takes them. A table in memory has no name, so it gets a stand-in."""
    if validation is not None:
        options["validation"] = os.fspath(validation) if is_path(validation) else "VALIDATION"
    if levels is not None:
        options["levels"] = levels if isinstance(levels, str) else ",".join(map(spelled, levels))
    return {key: value for key, value in options.items() if value is not None and value is not False}
