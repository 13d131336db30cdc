"""What the commands that need no model file share."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from mismeasure.api.request import Seed, stated_options
from mismeasure.arrays import Interval
from mismeasure.debiasing.keys import SAMPLED_WITH
from mismeasure.errors import InputError, option
from mismeasure.keys import CLUSTER, CONFIDENCE, STRATA, WEIGHT, ColumnDoc, Doc, Reading, checked_level
from mismeasure.notation.scales import spelled

if TYPE_CHECKING:
    from mismeasure.debiasing.sample import Rule
    from mismeasure.recipes.tables import Columns

Column = str | None
Rate = float | str | None
SampledBy = Annotated[
    str | Sequence[str] | None,
    ColumnDoc(
        "A column, such as the test, within whose levels the rows with a truth were drawn. There may be several.",
        typed_as=list[str] | None,
    ),
]
SampledWith = Annotated[Column, ColumnDoc(SAMPLED_WITH)]
Count = Annotated[Column, ColumnDoc("The column that says how many units a row stands for.")]
Weight = Annotated[Column, ColumnDoc(WEIGHT)]
Cluster = Annotated[Column, ColumnDoc(CLUSTER)]
Strata = Annotated[Column, ColumnDoc(STRATA)]
Above = Annotated[float | None, Doc("Exit with 3 unless the whole confidence interval is above this.")]
Below = Annotated[float | None, Doc("Exit with 3 unless the whole confidence interval is below this.")]


def columns_of(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys([names] if isinstance(names, str) else names or ()))


def sampling_rule(sampled_by: str | Sequence[str] | None, sampled_with: Column) -> Rule:
    from mismeasure.debiasing.sample import Rule

    return Rule(columns_of(sampled_by), sampled_with, option)


def check_thresholds(options: Mapping[str, Any], limits: Interval) -> None:
    """One that no answer could fail, or could pass, is a slip such as 30 for 30%."""
    for side in (side for side in ("above", "below") if options.get(side) is not None):
        if not (math.isfinite(options[side]) and limits[0] <= options[side] <= limits[1]):
            raise InputError(
                f"{option(side)} must be a finite number from {limits[0]:g} to {limits[1]:g}, as the answer is, not "
                f"{options[side]:g}. Write 30% as 0.3."
            )


class JobOptions(Reading, frozen=True, kw_only=True):
    KEYS: ClassVar[type[Reading]] = Reading
    levels: Annotated[
        str | Sequence[float | str] | None,
        Doc("The whole scale, such as 0,1,2,3. A value off it is an error.", typed_as=str | None),
    ] = None
    confidence: Annotated[float, Doc(CONFIDENCE)] = 0.95
    seed: Seed = 0
    show_model: Annotated[bool, Doc("Also print the models that were built.")] = False

    def stated(self) -> dict[str, Any]:
        """The options that were given, as the command takes them."""
        options = stated_options(self) | {"confidence": checked_level(self.confidence)}
        if self.levels is not None and not isinstance(self.levels, str):
            options["levels"] = ",".join(map(spelled, self.levels))
        return options


class Thresholds(JobOptions, frozen=True, kw_only=True):
    above: Above = None
    below: Below = None


class StudyOptions(Thresholds, frozen=True, kw_only=True):
    """Those of a test with a binary truth."""

    sensitivity: Annotated[
        Rate, Doc("A number (0.94), a range (0.8..0.9) or validation counts (103/122).", typed_as=str | None)
    ] = None
    specificity: Annotated[Rate, Doc("As for the sensitivity.", typed_as=str | None)] = None
    truth: Annotated[Column, ColumnDoc("The column of true values, filled in for a random subset of rows.")] = None
    count: Count = None
    weight: Weight = None
    cluster: Cluster = None
    strata: Strata = None
    sampled_by: SampledBy = None
    sampled_with: SampledWith = None
    positive_if: Annotated[
        str | None, Doc("What counts as positive, if not 1 or yes: '>=2', or labels such as 'high,severe'.")
    ] = None
    truth_positive_if: Annotated[str | None, Doc("The same for the truth, if it is on another scale.")] = None

    def columns(self, test: str, group: str | None) -> Columns:
        """Rows with the same known chance are a stratum."""
        from mismeasure.recipes.tables import Columns

        return Columns(
            test,
            self.truth,
            group,
            self.count,
            self.weight,
            self.cluster,
            self.strata,
            self.positive_if,
            self.levels,
            tuple(sampling_rule(self.sampled_by, self.sampled_with).columns),
            self.truth_positive_if,
            self.sampled_with,
        )
