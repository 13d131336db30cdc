"""`raters`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from mismeasure.api.job_options import Column, JobOptions
from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.errors import TooLarge
from mismeasure.keys import ColumnDoc

if TYPE_CHECKING:
    from mismeasure.present.raters import RatersResult


class RatersRequest(JobOptions, frozen=True):
    """Each item's true class and each rater's accuracy, with or without gold items.

    The model is that of Dawid and Skene (1979). The data have one row for each rating.
    """

    data: Data
    item: Annotated[str, ColumnDoc("The column that names what was rated.")]
    rater: Annotated[str, ColumnDoc("The column that names who rated it.")]
    rating: Annotated[str, ColumnDoc("The column of ratings.")]
    truth: Annotated[Column, ColumnDoc("The column with the true class of some items, such as gold questions.")] = None
    count: Annotated[
        Column,
        ColumnDoc(
            "The column that says how many items share an item's pattern of ratings. It is the same in all its rows."
        ),
    ] = None

    def run(self) -> RatersResult:
        import numpy as np

        from mismeasure.api.posterior import job_result
        from mismeasure.bayes.design.declarations import MAX_PARAMETERS
        from mismeasure.bayes.post.checks.crowds import gold_check
        from mismeasure.data.source import origin
        from mismeasure.present.raters import RatersResult
        from mismeasure.present.ratings import pooled, separately
        from mismeasure.recipes.raters import FEWEST_POOLED, read_ratings

        options, columns = self.stated(), (self.item, self.rater, self.rating, self.count)
        ratings = read_ratings(self.data, keys_of(self), *columns, self.levels, self.truth)
        crowd, names = ratings.as_crowd()
        if len(names) >= FEWEST_POOLED:
            rated = pooled(ratings, crowd, names, self.seed, options["confidence"])
        elif len(names) * crowd.classes**2 > MAX_PARAMETERS:
            raise TooLarge(
                f"{len(names)} raters with {crowd.classes} classes have more than {MAX_PARAMETERS:,} error rates to "
                "estimate. Merge some classes."
            )
        else:
            rated = separately(ratings, job_result(ratings.job, self.seed, options["confidence"]))
        if self.truth:
            matrices = np.array([rated.confusion[name] for name in names])
            rated = replace(rated, checks=[*rated.checks, gold_check(crowd, rated.mean_shares, matrices)])
        return RatersResult(rated, ratings.items, ratings.copies, origin(self.data), options)


raters = function_of(RatersRequest, "raters")
