"""The forms that draft a model: their fields are typed like a request's."""

from typing import Annotated, Literal

import msgspec

from mismeasure.keys import ColumnDoc, Doc
from mismeasure.recipes.drafts import Regression

OUTCOMES = {"a number": "number", "yes or no": "binary", "a count": "count", "a time to an event": "time"}


class RegressionForm(msgspec.Struct, frozen=True, kw_only=True):
    outcome: Annotated[str, ColumnDoc("What the regression explains.")]
    kind_of_outcome: Annotated[
        Literal["a number", "yes or no", "a count", "a time to an event"],
        Doc("It gives a linear, a logistic, a Poisson or a Cox regression."),
    ] = "a number"
    readings: Annotated[list[str], ColumnDoc("The one or more measurements of the predictor that has the error.")]
    predictors: Annotated[list[str] | None, ColumnDoc("Any others, which are taken as exact.")] = None
    event: Annotated[str | None, ColumnDoc("For a time: 1 if it ended in the event, and 0 if it was censored.")] = None
    binary: Annotated[bool, Doc("The predictor that has the error is yes or no.")] = False
    sd: Annotated[float | None, Doc("The standard deviation of a reading's error.")] = None
    sensitivity: Annotated[float | None, Doc("The share of true positives that read as positive, such as 0.9.")] = None
    specificity: Annotated[float | None, Doc("The share of true negatives that read as negative.")] = None
    truth: Annotated[str | None, ColumnDoc("The predictor's true value, filled in for some rows.")] = None
    validation: Annotated[str | None, Doc("The file of the other study. Its readings have the same names.")] = None
    truth_name: Annotated[str | None, ColumnDoc("That file's column of true values.")] = None

    def regression(self) -> Regression:
        rates = None if self.sensitivity is None or self.specificity is None else (self.sensitivity, self.specificity)
        family = OUTCOMES[self.kind_of_outcome]
        return Regression(
            self.outcome,
            family,
            self.readings,
            self.predictors or (),
            self.event or "" if family == "time" else "",
            self.binary or rates is not None,
            self.truth or self.truth_name or "",
            self.validation or "",
            self.sd,
            rates,
        )


ALWAYS_ASKED = ("outcome", "kind_of_outcome", "readings", "predictors", "event")


class LimitedErrorForm(msgspec.Struct, frozen=True, kw_only=True):
    report: Annotated[str, ColumnDoc("The answers or results, some of which are wrong.")]
    wrong: Annotated[float, Doc("The most that can be wrong, as a share: 0.1 is one in ten.")] = 0.1
    group: Annotated[str | None, ColumnDoc("Groups to compare: the last less the first.")] = None
    count: Annotated[str | None, ColumnDoc("The column that says how many units a row stands for.")] = None
