"""The results of `prevalence` and `table`: the naive answer, the bounds and the posterior side by side."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mismeasure.bounding.answer import QueryAnswer
from mismeasure.present.bounds import BoundsResult
from mismeasure.present.document import Block, Bullets, Code, Grid, Section, number, percent, series, span
from mismeasure.present.fit import FitResult
from mismeasure.present.methods import cite
from mismeasure.present.model_text import as_toml
from mismeasure.present.parts import Gate, Pictures, Provenance
from mismeasure.present.result import Result
from mismeasure.recipes.bounded import Part
from mismeasure.recipes.debiased import METHOD
from mismeasure.recipes.fitted import FitJob
from mismeasure.recipes.jobs import Measure
from mismeasure.recipes.rates import Validated
from mismeasure.recipes.study import Job, Study

LONGEST_TABLE = 40


@dataclass(frozen=True, repr=False)
class JobResult(Result):
    """`bounds` and `fit` are the two engines' own results. There is no fit with a survey design."""

    command: str
    options: dict[str, Any]
    study: Study
    measures: list[Measure]
    jobs: dict[str, Job | FitJob]
    parts: list[Part]
    bounds: BoundsResult
    fit: FitResult | None
    show_data: bool = True

    @property
    def show_model(self) -> bool:
        return "show_model" in self.options

    @property
    def status(self) -> str:
        return "unreliable" if self.fit and not self.fit.answered and self.bounds.answered else self.bounds.status

    @property
    def answered(self) -> bool:
        return self.status not in ("refuted", "unreliable")

    def label(self, measure: Measure) -> str:
        if self.command == "table":
            return measure.name.replace("_", " ")
        if self.study.group and measure is self.measures[-1] and len(self.measures) > len(self.study.levels):
            return f"{self.study.levels[1]} minus {self.study.levels[0]}"
        return f"{self.study.group} = {measure.name}" if self.study.group else "prevalence"

    def answers(self) -> list[dict[str, Any]]:
        """For each measure, its observed value, bounds and posterior, and its estimate if the bounds are one number."""
        found = []
        for measure, part in zip(self.measures, self.parts, strict=True):
            bounds, query = None, part.query
            if query and query.confidence:
                bounds = {
                    "lower": query.lower.value,
                    "upper": query.upper.value,
                    "sharp": query.sharp,
                    "confidence": asdict(query.confidence),
                }
            found.append(
                {
                    "observed": measure.observed,
                    "estimate": _estimate(query) if query else None,
                    "bounds": bounds,
                    "posterior": self.fit.queries[measure.query(False)] if self.fit else None,
                }
            )
        return found

    def sections(self) -> list[Section]:
        header = [
            "",
            "observed",
            self._heading(),
            f"{percent(self.study.level)} confidence",
            *["posterior median", f"{percent(self.study.level)} credible"] * bool(self.fit),
        ]
        rows = []
        for measure, answer in zip(self.measures, self.answers(), strict=True):
            bounds, posterior = answer["bounds"], answer["posterior"]
            rows.append([self.label(measure), number(measure.observed)])
            if bounds:
                ends = _span(bounds) if answer["estimate"] is None else number(answer["estimate"])
                rows[-1] += [ends, _span(bounds["confidence"])]
            else:
                rows[-1] += ["refuted", "-"]
            rows[-1] += (
                [number(posterior["median"], 3), span(posterior["lower"], posterior["upper"], 3)] if posterior else []
            )
        title = "True prevalence" if self.command == "prevalence" else f"{self.study.test} and {self.study.group}"
        return [
            Section(
                title,
                [Grid(header, rows), *self._warnings(), *([self.gate.words] if self.gate else [])],
            ),
            Section("Assumed", [Bullets(self._assumed())]),
            Section("Data", [f"{self.study.table.weights.sum():,.0f} units were used."]),
            *(self._model_sections() if self.show_model else []),
        ]

    def _heading(self) -> str:
        single = {answer["estimate"] is not None for answer in self.answers() if answer["bounds"]}
        return "estimate" if single == {True} else "estimate or bounds" if True in single else "bounds"

    def _warnings(self) -> list[Block]:
        grouped = self.command == "prevalence" and self.study.group
        labels: dict[str, list[str]] = {}
        for measure, part in zip(self.measures, self.parts, strict=True):
            for warning in _part_warnings(part):
                labels.setdefault(warning, []).append(self.label(measure))
        words: list[Block] = [
            warning if len(where) == len(self.parts) else f"For {'the ' * (not grouped)}{series(where)}: {warning}"
            for warning, where in labels.items()
        ]
        return words + (
            [f"The posterior is unreliable. {problem}" for problem in self.fit.problems] if self.fit else []
        )

    def _assumed(self) -> list[str]:
        study, own_rule = self.study, self.options.get("truth_positive_if")
        design = " and ".join(
            filter(
                None,
                [
                    study.weight and f"the weights in {study.weight}",
                    study.cluster and f"clustering by {study.cluster}",
                    study.strata and f"the strata of {study.strata}",
                ],
            )
        )
        source = "that of `mean`" if self._is_debiased else "all that the data and these rates allow"
        subsample = " The rates are taken from the validated rows alone." if study.validated and study.rates else ""
        return [
            *_rule_words(self.options.get("positive_if"), study.test, None if own_rule else self.options.get("truth")),
            *_rule_words(own_rule, study.truth, None),
            *_study_words(study),
            "Observed: takes every result as right.",
            f"{self._heading().capitalize()}: {source}. The interval adds sampling "
            f"error{f', allowing for {design}' * bool(design)}.{subsample}",
            self._posterior_words(),
        ]

    def _posterior_words(self) -> str:
        if self.fit is None:
            cause = "a survey design" if self.study.table.survey else "known chances"
            return f"With {cause} this command gives no posterior. For one, write the model for `fit`."
        design = self.fit.fit.model.design
        if self.study.test not in design.nodes:
            return (
                "Posterior: also takes weak priors on each stratum's share, and on the true share at each of its "
                "results."
            )
        ordered = not self.study.validated or bool(design.labelled_by_readings)
        return (
            "Posterior: also takes uniform priors on each true share and on each rate that is not "
            f"fixed{', and a test better than chance' * ordered}."
        )

    def _model_sections(self) -> list[Section]:
        return [
            Section(f"The model for `{engine}`, and its data", [Code(_job_text(job, self.show_data))])
            for engine, job in self.jobs.items()
        ]

    def _content(self) -> dict[str, Any]:
        answers, groups = self.answers(), len(self.study.levels)
        parts: dict[str, Any]
        if self.command == "table":
            parts = {
                part: {m.name: a[part] for m, a in zip(self.measures, answers, strict=True)} for part in answers[0]
            }
        elif self.study.group:
            parts = {
                "groups": dict(zip(self.study.levels, answers, strict=False)),
                "difference": answers[groups] if len(answers) > groups else None,
            }
        else:
            parts = answers[0]
        models = {"models": {engine: as_toml(job.keys) for engine, job in self.jobs.items()}} if self.show_model else {}
        return {
            "status": self.status,
            **parts,
            "assumed": self._assumed(),
            "notes": self._warnings(),
            **models,
        }

    def _records(self) -> list[dict[str, Any]]:
        records = []
        for measure, answer in zip(self.measures, self.answers(), strict=True):
            bounds = answer["bounds"] or {}
            parts = {
                "bounds": bounds,
                "confidence": bounds.get("confidence", {}),
                "posterior": answer["posterior"] or {},
            }
            ends = {
                f"{part}_{key}": found[key]
                for part, found in parts.items()
                for key in ("median", "lower", "upper")
                if key in found
            }
            records.append(
                {"measure": self.label(measure), "observed": measure.observed, "estimate": answer["estimate"], **ends}
            )
        return records

    def _fingerprint(self) -> str:
        return self.study.table.fingerprint()

    def _methods(self) -> list[str]:
        how = f"{METHOD} {cite('Robins')}" if self._is_debiased else f"partial identification {cite('Finkelstein')}"
        return [f"We corrected for misclassification by {how}.", *self._assumed()]

    @property
    def _is_debiased(self) -> bool:
        return self.study.is_debiased(self.command)

    def _without_rows(self) -> Result:
        return replace(self, show_data=False)

    @property
    def gate(self) -> Gate | None:
        """It is about the odds ratio of a table, the difference of two groups, or else every share."""
        answers = self.answers()
        answers = answers[:1] if self.command == "table" else answers[len(self.study.levels) :] or answers
        intervals = [each["bounds"]["confidence"] if each["bounds"] else None for each in answers]
        return Gate.of(self.options, [each and (each["lower"], each["upper"]) for each in intervals])

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.jobs import Comparison, comparison_picture

        comparisons = [
            Comparison(
                self.label(measure),
                answer,
                self.fit.draws(measure.query(False)) if self.fit else None,
                bool(measure.reciprocal),
            )
            for measure, answer in zip(self.measures, self.answers(), strict=True)
        ]
        return {
            "comparison": lambda: comparison_picture(comparisons, self.study.level),
            "graph": self.bounds._pictures()["graph"],
        }

    def _provenance(self) -> Provenance:
        models = "\n\n".join(
            f"# The model for `{engine}`\n{_job_text(job, self.show_data)}" for engine, job in self.jobs.items()
        )
        return Provenance(self.command, self.study.table.origin, self.options, models)


def _study_words(study: Study) -> list[str]:
    words = []
    for name, rates in study.rates.items():
        each = [f"{rate} where {study.group} is {level}" for rate, level in zip(rates, study.levels, strict=False)]
        apart = ", in each group separately" if len(rates) > 1 and isinstance(rates[0], Validated) else ""
        words.append(f"The {name} is {f'{rates[0]}{apart}' if len(set(rates)) == 1 else ', and '.join(each)}.")
    if study.validated:
        checked = ~np.isnan(study.table.values[study.truth]) @ study.table.weights
        within = f" within the levels of {series(study.sampled_by)}" if study.sampled_by else ""
        within = f" with the chances in {study.sampled_with}" if study.sampled_with else within
        words.append(f"{study.truth} is right, and known for {checked:,.0f} units chosen at random{within}.")
        truth, test, weights = study.table.values[study.truth], study.table.values[study.test], study.table.weights
        hits = [
            f"{((truth == v) & (test == v)) @ weights:,.0f} of {((truth == v) & ~np.isnan(test)) @ weights:,.0f}"
            for v in (1, 0)
        ]
        words.append(f"Among them, {study.test} is right for {hits[0]} positives and {hits[1]} negatives.")
    if study.group:
        words.append(
            "The error rates "
            f"{'are the same at every level' if study.shared else 'may differ between the levels'} of {study.group}."
        )
    if empty := np.isnan(study.table.values[study.test]) @ study.table.weights:
        how = "at random" if study.validated else "at random for the posterior; the bounds let them be anything"
        words.append(f"{empty:,.0f} units have no {study.test}, and are taken as missing {how}.")
    return words


def _rule_words(rule: str | None, test: str, truth: str | None) -> list[str]:
    if rule is None:
        return []
    also = f" So does one of {truth}, unless that is a plain verdict (1 or yes) beside a graded test." if truth else ""
    return [f"A value of {test} counts as positive if it is {rule}.{also}"]


def _job_text(job: Job | FitJob, show_data: bool) -> str:
    """A model, and beneath it the recoded table that it reads."""
    if not show_data:
        return as_toml(job.keys)
    columns = [
        [cell if isinstance(cell, str) else f"{cell:.15g}".replace("nan", "") for cell in column.tolist()]
        for column in job.data.values()
    ]
    rows = [",".join(row) for row in (job.data, *zip(*columns, strict=True))]
    return "\n".join(
        [as_toml(job.keys), "", "# Its data", *rows[:LONGEST_TABLE], *["..."] * (len(rows) > LONGEST_TABLE)]
    )


def _part_warnings(part: Part) -> Iterator[str]:
    answer, query = part.answer, part.query
    if answer.status == "undecided":
        yield "It could not be settled whether the data fit the assumptions on the errors."
    elif answer.test and answer.status == "refuted":
        yield f"The data refute these error rates (p = {answer.test.p_value:.2g}). Check them."
    elif answer.test:
        yield (
            f"The sample is at odds with the assumptions on the errors, within noise (p = {answer.test.p_value:.2g}). "
            "The answer is that of the nearest table that fits them."
        )
    if query and not query.sharp:
        yield "The bounds are valid, but may be wider than need be."
    if query and query.interval_trouble:
        yield "The interval is valid, but may be wider than need be."


def _estimate(query: QueryAnswer) -> float | None:
    """The one value that the data allow, if the search's tolerance is all that parts the two ends."""
    lower, upper = query.lower.attained, query.upper.attained
    if lower is None or upper is None or not query.sharp:
        return None
    return lower if lower == upper else (lower + upper) / 2 if upper - lower <= 1e-4 * abs(lower) + 1e-9 else None


def _span(found: dict[str, Any]) -> str:
    return span(found["lower"], found["upper"], 3)
