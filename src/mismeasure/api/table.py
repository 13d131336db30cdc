"""`table`."""

from typing import TYPE_CHECKING, Annotated, Literal

from mismeasure.api.job_options import StudyOptions
from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.errors import InputError, option
from mismeasure.keys import ColumnDoc, Doc

if TYPE_CHECKING:
    from mismeasure.present.jobs import JobResult


class TableRequest(StudyOptions, frozen=True):
    """The odds ratio of a 2 by 2 table with a misclassified exposure or outcome.

    Outside a cohort, a misclassified outcome needs a column of true values, and rates that are neither stated nor
    differential.
    """

    data: Data
    exposure: Annotated[str, ColumnDoc("The column of exposure.")]
    outcome: Annotated[str, ColumnDoc("The column of outcomes, or of case status.")]
    misclassified: Annotated[Literal["exposure", "outcome"], Doc("Which of the two is in error.")] = "exposure"
    differential: Annotated[
        bool, Doc("Let the error rates differ by the other variable. State two as 0.9,0.8, for its levels 0 and 1.")
    ] = False
    cohort: Annotated[bool, Doc("The rows are a cohort, so also give the risk ratio and the risk difference.")] = False

    def run(self) -> JobResult:
        from mismeasure.api.studies import both_ways
        from mismeasure.recipes.checks import check_sampled_on_report
        from mismeasure.recipes.jobs import read_study, table_measures

        if self.misclassified not in ("exposure", "outcome"):
            raise InputError(f"{option('misclassified')} is 'exposure' or 'outcome', not {self.misclassified!r}.")
        rates, of_exposure = (self.sensitivity, self.specificity), self.misclassified == "exposure"
        if not (of_exposure or self.cohort):
            check_sampled_on_report(stated=rates != (None, None) or not self.truth, differential=self.differential)
        measured, other = (self.exposure, self.outcome) if of_exposure else (self.outcome, self.exposure)
        columns = self.columns(measured, other)
        study = read_study(self.data, keys_of(self), columns, rates, shared=not self.differential, binary_group=True)
        measures = table_measures(study, cohort=self.cohort, exposure_measured=of_exposure)
        return both_ways("table", self.stated(), study, measures, random_group=self.cohort and of_exposure)


table = function_of(TableRequest, "table")
