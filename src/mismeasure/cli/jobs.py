"""The commands that need no model file."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import mismeasure
from mismeasure.cli.options import OUTPUT, READING, Data, Output, Reading, Whole

Count = Annotated[str | None, Parameter(help="The column that says how many units a row stands for.")]
Sensitivity = Annotated[
    str | None, Parameter(help="A number (0.94), a range (0.8..0.9) or validation counts (103/122).")
]
Specificity = Annotated[str | None, Parameter(help="As for the sensitivity.")]
Truth = Annotated[str | None, Parameter(help="The column of true values, filled in for a random subset of rows.")]
PositiveIf = Annotated[
    str | None,
    Parameter(help="What counts as positive, if not 1 or yes: '>=2', or labels such as 'high,severe'."),
]
TruthPositiveIf = Annotated[str | None, Parameter(help="The same for the truth, if it is on another scale.")]
SampledBy = Annotated[
    list[str] | None,
    Parameter(help="A column, such as the test, within whose levels the rows with a truth were drawn. It may repeat."),
]
Levels = Annotated[str | None, Parameter(help="The whole scale, such as 0,1,2,3. A value off it is an error.")]
Seed = Annotated[Whole, Parameter(help="The seed of the sampler.")]
ShowModel = Annotated[bool, Parameter(help="Also print the models that were built.")]


def prevalence(
    data: Annotated[
        str | None, Parameter(allow_leading_hyphen=True, help="A data file, in place of the counts.")
    ] = None,
    /,
    *,
    positive: Whole | None = None,
    tested: Whole | None = None,
    sensitivity: Sensitivity = None,
    specificity: Specificity = None,
    test: str | None = None,
    truth: Truth = None,
    validation: str | None = None,
    validation_count: str | None = None,
    count: Count = None,
    cluster: str | None = None,
    weight: str | None = None,
    by: str | None = None,
    shared_rates: bool = False,
    sampled_by: SampledBy = None,
    positive_if: PositiveIf = None,
    truth_positive_if: TruthPositiveIf = None,
    levels: Levels = None,
    seed: Seed = 0,
    show_model: ShowModel = False,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> int:
    """The true share of positives, given an imperfect test or judge.

    Parameters
    ----------
    positive
        The number of positive results.
    tested
        The number tested.
    test
        The column of test results.
    validation
        A file from a separate validation study, with the test and truth columns.
    validation_count
        That file's column of counts, if it is not the one in --count.
    cluster
        The column of sampling clusters, such as prompts or households.
    weight
        The column of survey weights.
    by
        A column of groups. Two groups are also compared.
    shared_rates
        Give all groups the same error rates.
    """
    options = {key: value for key, value in locals().items() if key not in ("data", "output", "reading")}
    output.check(data, validation)
    return output.deliver(mismeasure.prevalence(data, **options, **reading.keys()))


def table(
    data: Data,
    /,
    *,
    exposure: str,
    outcome: str,
    sensitivity: Sensitivity = None,
    specificity: Specificity = None,
    truth: Truth = None,
    misclassified: Literal["exposure", "outcome"] = "exposure",
    differential: bool = False,
    cohort: bool = False,
    count: Count = None,
    sampled_by: SampledBy = None,
    positive_if: PositiveIf = None,
    truth_positive_if: TruthPositiveIf = None,
    levels: Levels = None,
    seed: Seed = 0,
    show_model: ShowModel = False,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> int:
    """The odds ratio of a 2 by 2 table with a misclassified exposure or outcome.

    Parameters
    ----------
    exposure
        The column of exposure.
    outcome
        The column of outcomes, or of case status.
    misclassified
        Which of the two is in error. For the outcome, stated rates and --differential need --cohort.
    differential
        Let the error rates differ by the other variable. State two as 0.9,0.8, for its levels 0 and 1.
    cohort
        The rows are a cohort, so also give the risk ratio and the risk difference.
    """
    options = {key: value for key, value in locals().items() if key not in ("data", "output", "reading")}
    output.check(data)
    return output.deliver(mismeasure.table(data, **options, **reading.keys()))


def raters(
    data: Data,
    /,
    *,
    item: str,
    rater: str,
    rating: str,
    count: str | None = None,
    levels: Levels = None,
    latent: Path | None = None,
    seed: Seed = 0,
    show_model: ShowModel = False,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> int:
    """Each item's true class and each rater's accuracy, with no gold standard.

    Parameters
    ----------
    item
        The column that names what was rated.
    rater
        The column that names who rated it.
    rating
        The column of ratings.
    count
        The column that says how many items share an item's pattern of ratings. It is the same in all its rows.
    latent
        A CSV file for each item's class probabilities.
    """
    output.check(data, table=latent)
    result = mismeasure.raters(
        data,
        item=item,
        rater=rater,
        rating=rating,
        count=count,
        levels=levels,
        seed=seed,
        show_model=show_model,
        **reading.keys(),
    )
    if latent:
        result.write_items(latent)
    return output.deliver(result)
