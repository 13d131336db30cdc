"""`raters`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from mismeasure.api.job_options import Column, JobOptions
from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.keys import Doc

if TYPE_CHECKING:
    from mismeasure.present.raters import RatersResult


class RatersRequest(JobOptions, frozen=True):
    """Each item's true class and each rater's accuracy, with no gold standard.

    The model is that of Dawid and Skene (1979). The data have one row for each rating.
    """

    data: Data
    item: Annotated[str, Doc("The column that names what was rated.")]
    rater: Annotated[str, Doc("The column that names who rated it.")]
    rating: Annotated[str, Doc("The column of ratings.")]
    count: Annotated[
        Column,
        Doc("The column that says how many items share an item's pattern of ratings. It is the same in all its rows."),
    ] = None

    def run(self) -> "RatersResult":
        from mismeasure.api.posterior import job_result
        from mismeasure.data.source import origin
        from mismeasure.present.raters import RatersResult
        from mismeasure.recipes.raters import read_ratings

        ratings = read_ratings(self.data, keys_of(self), self.item, self.rater, self.rating, self.count, self.levels)
        result = job_result(ratings.job, self.seed, self.stated()["confidence"])
        items = result.truths(ratings.truth)
        if self.count:
            firsts = ratings.copies.cumsum() - ratings.copies
            items = replace(
                items, labels=list(ratings.items), columns={k: each[firsts] for k, each in items.columns.items()}
            )
        confusion = result.fit.confusion(self.rating)
        return RatersResult(result, self.rating, confusion, items, ratings.copies, origin(self.data), self.stated())


raters = function_of(RatersRequest, "raters")
