"""`mean`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from mismeasure.api.job_options import (
    Above,
    Below,
    Cluster,
    Column,
    Count,
    SampledBy,
    SampledWith,
    Strata,
    Weight,
    check_thresholds,
    columns_of,
    sampling_rule,
)
from mismeasure.api.request import Data, function_of, keys_of, stated_options
from mismeasure.keys import CONFIDENCE, ColumnDoc, Doc, Reading, checked_level

if TYPE_CHECKING:
    from mismeasure.present.mean import MeanResult
    from mismeasure.recipes.means import Means

TRUTH = "The column of true scores, filled in for some rows."
Tests = Annotated[
    str | Sequence[str],
    ColumnDoc("A column of a judge's scores, on any scale. There may be several.", typed_as=list[str]),
]


class ScoreOptions(Reading, frozen=True, kw_only=True):
    """How a score was sampled and validated."""

    KEYS: ClassVar[type[Reading]] = Reading
    by: Annotated[Column, ColumnDoc("A column of groups, which are also compared.")] = None
    count: Count = None
    weight: Weight = None
    cluster: Cluster = None
    strata: Strata = None
    sampled_by: SampledBy = None
    sampled_with: SampledWith = None
    levels: Annotated[
        str | Sequence[float] | None,
        Doc("The truth's whole scale, such as 1,2,3,4,5. A value off it is an error.", typed_as=str | None),
    ] = None
    confidence: Annotated[float, Doc(CONFIDENCE)] = 0.95

    def means(self, data: Any, reading: Reading, truth: str, test: str | Sequence[str]) -> Means:
        from mismeasure.recipes.means import Scored, read_means

        rule = sampling_rule(self.sampled_by, self.sampled_with)
        design = self.count, self.weight, self.cluster, self.strata
        columns = Scored(truth, columns_of(test), self.by, rule, *design, self.levels)
        return read_means(data, reading, columns, checked_level(self.confidence))


class MeanRequest(ScoreOptions, frozen=True):
    """The true mean of a score that judges gave to every row, and people to some.

    Nothing is assumed of the judges' errors. Groups are compared, and are paired where they share clusters.

    Examples
    --------
    >>> table = {"judge": [5, 5, 2, 2, 5, 2], "human": [5, 4, 3, 1, None, None], "n": [30, 20, 10, 40, 450, 450]}
    >>> round(mean(table, truth="human", test="judge", count="n").to_dict()["estimate"], 1)
    3.0
    """

    data: Data
    truth: Annotated[str, ColumnDoc(TRUTH)]
    test: Tests
    above: Above = None
    below: Below = None

    def run(self) -> MeanResult:
        from mismeasure.present.mean import MeanResult

        means, options = self.means(self.data, keys_of(self), self.truth, self.test), stated_options(self)
        check_thresholds(options, means.apart if means.difference else means.limits)
        return MeanResult.of(means, options)


mean = function_of(MeanRequest, "mean")
