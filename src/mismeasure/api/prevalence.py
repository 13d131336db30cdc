"""`prevalence`."""

import os
from typing import TYPE_CHECKING, Annotated, Any

from mismeasure.api.job_options import Column, StudyOptions
from mismeasure.api.request import function_of, keys_of
from mismeasure.errors import InputError, option
from mismeasure.keys import ColumnDoc, Doc, Reading

if TYPE_CHECKING:
    from mismeasure.present.jobs import JobResult

OF_COUNTS = (
    "positive",
    "tested",
    "sensitivity",
    "specificity",
    "shared_rates",
    "seed",
    "show_model",
    "confidence",
    "above",
    "below",
)


class PrevalenceRequest(StudyOptions, frozen=True):
    """The true share of positives, given an imperfect test or judge.

    Give the numbers positive and tested, or data with a column of results. The accuracy comes from a stated sensitivity
    and specificity, from a column of true values for some rows, or from a separate validation study.

    Examples
    --------
    >>> result = prevalence(positive=300, tested=1000, sensitivity="0.8..0.95", specificity="0.9..0.98")
    >>> round(result.bounds.lower, 3), round(result.bounds.upper, 3)
    (0.235, 0.359)
    """

    data: Annotated[Any, Doc("The data, in place of the counts.")] = None
    positive: Annotated[int | None, Doc("The number of positive results.")] = None
    tested: Annotated[int | None, Doc("The number tested.")] = None
    test: Annotated[Column, ColumnDoc("The column of test results.")] = None
    validation: Annotated[
        Any, Doc("The data of a separate validation study, with the test and truth columns.", typed_as=str | None)
    ] = None
    validation_count: Annotated[Column, Doc("That study's column of counts, if it has another name there.")] = None
    by: Annotated[Column, ColumnDoc("A column of groups. Two groups are also compared.")] = None
    shared_rates: Annotated[bool, Doc("Give all groups the same error rates.")] = False

    def run(self) -> JobResult:
        from mismeasure.api.studies import both_ways
        from mismeasure.data.formats import is_path
        from mismeasure.recipes.jobs import counted_study, prevalence_measures, read_study

        options, rates = self.stated(), (self.sensitivity, self.specificity)
        if self.validation is not None:
            options["validation"] = os.fspath(self.validation) if is_path(self.validation) else "VALIDATION"
        elif self.validation_count is not None:
            raise InputError(
                f"{option('validation_count')} needs {option('validation')}. Add it, or leave the option out."
            )
        if self.data is None:
            if named := [key for key in options if key not in (*OF_COUNTS, *Reading.__struct_fields__)]:
                raise InputError(f"{option(named[0])} needs a data file. Pass one, or leave the option out.")
            study = counted_study(self.positive, self.tested, *rates)
        elif self.test is None or self.positive is not None or self.tested is not None:
            raise InputError(
                f"With a data file, name its column of results with {option('test')}, and leave out "
                f"{option('positive')} and {option('tested')}."
            )
        else:
            columns = self.columns(self.test, self.by)
            study = read_study(
                self.data,
                keys_of(self),
                columns,
                rates,
                shared=self.shared_rates,
                validation=self.validation,
                validation_count=self.validation_count,
            )
        return both_ways("prevalence", options, study, prevalence_measures(study), random_group=False)


prevalence = function_of(PrevalenceRequest, "prevalence")
