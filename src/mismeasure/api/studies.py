"""A study, answered by both engines."""

from typing import Any

from mismeasure.api.posterior import fit_result
from mismeasure.bayes.fitting import Sampling, learn_model
from mismeasure.keys import Reading
from mismeasure.present.bounds import BoundsResult
from mismeasure.present.jobs import JobResult
from mismeasure.recipes.bounded import bound_groups, bound_measures, joined, pose_study
from mismeasure.recipes.fitted import FitJob, study_job
from mismeasure.recipes.jobs import Measure
from mismeasure.recipes.study import Job, Study


def both_ways(
    command: str, options: dict[str, Any], study: Study, measures: list[Measure], *, random_group: bool
) -> JobResult:
    jobs: dict[str, Job | FitJob] = {"bounds": study.bounds_job([measure.query(True) for measure in measures])}
    problem, fitted = pose_study(study, measures), None
    grouped = command == "prevalence" and study.group
    parts = bound_groups(study, problem, measures) if grouped else bound_measures(problem, measures)
    if not (study.weight or study.cluster):
        jobs["fit"] = job = study_job(study, [measure.query(False) for measure in measures], random_group=random_group)
        sampling = Sampling(ess=job.ess, seed=options["seed"])
        fitted = fit_result(learn_model(job.spec, job.table), sampling, job.keys, Reading())
    return JobResult(command, options, study, measures, jobs, parts, BoundsResult(problem, joined(parts)), fitted)
