"""A study, answered by both engines."""

import math
from dataclasses import replace
from typing import Any

from mismeasure.api.job_options import check_thresholds
from mismeasure.api.posterior import job_result
from mismeasure.present.bounds import BoundsResult
from mismeasure.present.jobs import JobResult
from mismeasure.recipes.bounded import bound_groups, bound_measures, bounds_job, joined, pose_job
from mismeasure.recipes.debiased import debiased_parts
from mismeasure.recipes.fitted import FitJob, study_job
from mismeasure.recipes.jobs import Measure
from mismeasure.recipes.study import Job, Study


def both_ways(
    command: str, options: dict[str, Any], study: Study, measures: list[Measure], *, random_group: bool
) -> JobResult:
    study = replace(study, level=options["confidence"])
    check_thresholds(options, (0.0, math.inf) if command == "table" else (-1 * (len(study.levels) == 2), 1))
    bounded = bounds_job(study, measures)
    jobs: dict[str, Job | FitJob] = {"bounds": bounded}
    problem, fitted = pose_job(bounded), None
    grouped = command == "prevalence" and study.group
    if study.is_debiased(command):
        parts = debiased_parts(study, measures)
    else:
        parts = bound_groups(study, problem, measures) if grouped else bound_measures(problem, measures)
    if study.table.survey is None and study.has_sampling_strata:
        jobs["fit"] = job = study_job(study, [measure.query(False) for measure in measures], random_group=random_group)
        fitted = job_result(job, options["seed"], study.level)
    return JobResult(command, options, study, measures, jobs, parts, BoundsResult(problem, joined(parts)), fitted)
