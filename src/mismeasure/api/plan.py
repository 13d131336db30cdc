"""`plan`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from mismeasure.api.bounds import Runner
from mismeasure.api.job_options import Column
from mismeasure.api.mean import TRUTH, ScoreOptions
from mismeasure.api.request import Seed, function_of
from mismeasure.keys import ColumnDoc, Doc

if TYPE_CHECKING:
    from collections.abc import Callable

    from mismeasure.present.plans import ModelPlan, PilotPlan


class PlanRequest(ScoreOptions, frozen=True):
    """How many labels or rows a study needs, and which rows to label next.

    Give a pilot file with its truth and its judges. Or give a `fit` model with true values under `priors`, and what to
    vary.

    Examples
    --------
    >>> pilot = {"judge": [1, 1, 0, 0, 1, 0], "human": [1, 0, 1, 0, None, None], "n": [90, 10, 10, 90, 4900, 4900]}
    >>> round(plan(pilot, truth="human", test="judge", count="n", width=0.05).labels, -2)
    600
    """

    data: Annotated[Any, Doc("The pilot's data or, with a model, any columns that have no line.")] = None
    keys: Annotated[Mapping[str, Any], Doc("The model.")] = {}
    truth: Annotated[Column, ColumnDoc(TRUTH)] = None
    test: Annotated[
        str | Sequence[str] | None,
        ColumnDoc("A column of a judge's scores. There may be several.", typed_as=list[str] | None),
    ] = None
    width: Annotated[float | None, Doc("The whole width of the interval that is wanted.")] = None
    next: Annotated[int | None, Doc("Draw so many rows to label, where they help most.")] = None
    out: Annotated[
        str | os.PathLike[str] | None, Doc("The CSV file for the data, with those rows marked.", typed_as=Path | None)
    ] = None
    vary: Annotated[
        str | Sequence[str] | Mapping[str, Sequence[float]] | None,
        Doc("With a model: rows, validated or a constant, as rows=500:5000 or rows=800.", typed_as=list[str] | None),
    ] = None
    studies: Annotated[int, Doc("With a model, the studies to simulate for each setting.")] = 40
    threshold: Annotated[float, Doc("With a model, the value that an interval must leave out.")] = 0.0
    seed: Seed = 0
    executor: Runner = None

    def run(self) -> PilotPlan | ModelPlan:
        if "model" in self.keys:
            from mismeasure.api.plan_model import plan_from_model

            return plan_from_model(self)
        from mismeasure.api.plan_pilot import plan_from_pilot

        return plan_from_pilot(self)


plan: Callable[..., Any] = function_of(PlanRequest, "plan")
