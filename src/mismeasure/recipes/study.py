"""A binary truth, a test of it, and perhaps groups: the one design behind `prevalence` and `table`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.data.grouping import all_distinct
from mismeasure.data.survey import SurveyDesign
from mismeasure.data.table import Table
from mismeasure.errors import TooLarge, option
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Level
from mismeasure.recipes.rates import Range, Rate, Stated, Validated, parsed_rates

MAX_VALIDATED_CLUSTERS = 200_000
SECONDS = 600
"""Far more than any job needs, so that a busy machine changes no answer."""
CHECKED = {"footer": 0}
"""A job's table has been searched for totals already."""
RATES = {"sensitivity": 1, "specificity": 0}


@dataclass(frozen=True, slots=True)
class Job:
    """An ordinary model, and its data."""

    keys: dict[str, Any]
    data: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Study:
    """`truth` is a column of `table` where a subsample was validated.

    Each of `rates` has one entry for each set of rates. Rows were validated at random within the levels of the
    columns in `sampled_by`; `stratum` is a column that crosses those other than the test and the group. Or
    they were validated with the chances in `sampled_with`.
    """

    table: Table
    test: str
    truth: str
    group: str | None
    shared: bool
    rates: dict[str, list[Rate]]
    weight: str | None = None
    cluster: str | None = None
    strata: str | None = None
    sampled_by: tuple[str, ...] = ()
    stratum: str | None = None
    level: float = 0.95
    sampled_with: str | None = None

    @property
    def levels(self) -> tuple[str, ...]:
        return self.table.scales[self.group].names if self.group else ("",)

    @property
    def validated(self) -> bool:
        return self.truth in self.table.values

    @property
    def has_sampling_strata(self) -> bool:
        """Whether its rule of validation can be put as strata, as a random subsample's can."""
        return bool(self.sampled_by or not self.sampled_with)

    def is_debiased(self, command: str) -> bool:
        return command == "prevalence" and self.needs_no_model

    @property
    def needs_no_model(self) -> bool:
        """Whether the validated rows alone speak of the errors, in each group apart."""
        return self.validated and not self.rates and not (self.group and self.shared)

    @property
    def has_truth(self) -> bool:
        return self.validated and not np.isnan(self.table.values[self.truth]).all()

    @property
    def external(self) -> bool:
        """Whether the bounds' model holds a separate validation study."""
        return not self.validated and any(
            isinstance(rate, Validated) for rates in self.rates.values() for rate in rates
        )

    def alone(self, position: int) -> Study:
        """One group's rows, as a study of their own."""
        assert self.group is not None
        rates = {name: [each[0 if self.shared else position]] for name, each in self.rates.items()}
        table = self.table.take(self.table.codes(self.group) == position)
        return replace(self, table=table, group=None, shared=True, rates=rates)

    def observed(self, position: int) -> float:
        """The share that tested positive in a group."""
        test, weights = self.table.values[self.test], self.table.masses
        rows = ~np.isnan(test) & (self.table.codes(self.group) == position if self.group else True)
        return float(test[rows] @ weights[rows] / weights[rows].sum()) if weights[rows].any() else np.nan

    def event(self, position: int, *, bounds: bool) -> str:
        """That the truth is positive in a group."""
        settings = [
            *self._group_setting(position),
            *[f"{self.spare('study')}='survey'"] * (bounds and self.external),
        ]
        return quoted(self.truth) + (f"({', '.join(settings)})" if settings else "") + " = 1"

    def bounds_job(self, queries: list[str]) -> Job:
        truth, test, study = quoted(self.truth), quoted(self.test), self.spare("study")
        arrows, assume = [f"{truth} -> {test}"], []
        keys: dict[str, Any] = {"levels": self._levels()}
        data, design = self._columns(), self._design_columns()
        if self.group:
            arrows.append(f"{quoted(self.group)} -> {truth if self.shared else f'{{{truth}, {test}}}'}")
        if self.stratum:
            arrows.append(f"{{{', '.join(self._variables())}}} -> {quoted(self.stratum)}")
        if not self.validated:
            keys["latent"] = {self.truth: [0, 1]}
            assume = [text for position in range(len(self.rates["sensitivity"])) for text in self._accuracy(position)]
        if self.external:
            arrows.append(f"{study} -> {truth}")
            data = self._with_validation(data, study)
            assume += [
                f"{truth}({study}='{name} study') = {value}"
                for name, value in RATES.items()
                if f"{name} study" in data[study]
            ]
        if self.validated:
            keys["missing"] = "random"
        keys |= {"assume": assume, "query": queries, "time_limit": SECONDS, **design, "count": self.spare("n")}
        keys |= {"confidence": self.level}
        stated = {key: value for key, value in keys.items() if value}
        return Job({"graph": "; ".join(arrows), **stated, **CHECKED}, data)

    def spare(self, name: str) -> str:
        return self.spare(f"{name}_") if name in (*self.table.values, self.truth) else name

    def _levels(self) -> dict[str, list[float | str]]:
        return {name: list(self.table.scales[name].levels) for name in (self.group, self.stratum) if name}

    def _group_levels(self) -> Sequence[Level]:
        return self.table.scales[self.group].levels if self.group else ("",)

    def _variables(self) -> list[str]:
        return [quoted(name) for name in (self.group, self.truth, self.test) if name]

    def _group_setting(self, position: int) -> list[str]:
        if not self.group:
            return []
        return [f"{quoted(self.group)}={self.table.scales[self.group].written(position)}"]

    def _accuracy(self, position: int) -> list[str]:
        own = "" if self.shared else "".join(f", {setting}" for setting in self._group_setting(position))
        outcome = {value: f"{quoted(self.test)}({quoted(self.truth)}={value}{own})" for value in (0, 1)}
        texts, least = [], 0.0
        for name, value in RATES.items():
            if isinstance(rate := self.rates[name][position], Range):
                chance, least = f"P({outcome[value]} = {value})", least + rate.low
                texts.append(
                    f"{chance} = {rate.low!r}"
                    if rate.low == rate.high
                    else f"{rate.low!r} <= {chance} <= {rate.high!r}"
                )
        return texts if least > 1 else [*texts, f"P({outcome[1]} = 1) >= P({outcome[0]} = 1)"]

    def _design_columns(self) -> dict[str, str]:
        """The names that the bounds' data give the parts of the survey design. Strata need weights too."""
        names = {"weight": self.weight, "cluster": self.cluster}
        if self.strata:
            names |= {"weight": self.weight or self.spare("weight"), "strata": self.spare("stratum")}
        return {key: name for key, name in names.items() if name}

    def _columns(self) -> dict[str, Any]:
        """The distinct rows and their counts."""
        table, survey = self.table, self.table.survey
        names = [name for name in (self.group, self.stratum, self.truth, self.test) if name and name in table.values]
        columns: dict[str, Any] = {name: table.values[name] for name in names}
        if survey:
            weights = survey.weights / np.average(survey.weights, weights=table.weights)
            parts = {"weight": weights, "cluster": survey.clusters, "strata": survey.strata}
            columns |= {name: parts[key] for key, name in self._design_columns().items()}
        examples, pattern = all_distinct(list(columns.values()), len(table))
        data = {name: values[examples] for name, values in columns.items()}
        for name, levels in self._levels().items():
            data[name] = np.array(levels)[table.codes(name)[examples]]
        data[self.spare("n")] = np.bincount(pattern, table.weights)
        return self._with_rest_of_strata(data, survey) if survey and self.strata else data

    def _with_rest_of_strata(self, data: dict[str, Any], survey: SurveyDesign) -> dict[str, Any]:
        """Where the rows are a part of the survey, its other clusters or rows stay in, with no weight."""
        design, count = self._design_columns(), self.spare("n")
        _, strata, copies = survey.cluster_totals(np.empty((0, len(self.table))), self.table.weights)
        absent = (survey.sizes - np.bincount(strata, copies, len(survey.sizes))).astype(int)
        strata = np.repeat(np.arange(len(absent)), absent if self.cluster else absent > 0)
        added = {name: np.repeat(values[:1], len(strata)) for name, values in data.items()}
        added |= {design["strata"]: strata, design["weight"]: 0.0 * strata, count: absent[strata]}
        if self.cluster:
            added |= {self.cluster: data[self.cluster].max() + 1 + np.arange(len(strata)), count: np.ones(len(strata))}
        return {name: np.append(values, added[name]) for name, values in data.items()}

    def _with_validation(self, data: dict[str, Any], study: str) -> dict[str, Any]:
        """The validation counts as further arms, in which the truth is set."""
        rows = [
            (f"{name} study", level, result, count)
            for name, value in RATES.items()
            for level, rate in zip(self._group_levels(), self.rates[name], strict=False)
            if isinstance(rate, Validated)
            for result, count in ((value, rate.right), (1 - value, rate.total - rate.right))
        ]
        arm, level, result, count = map(np.array, zip(*rows, strict=True))
        if self.cluster:
            if count.sum() > MAX_VALIDATED_CLUSTERS:
                raise TooLarge(
                    f"{option('cluster')}: the validation study has over {MAX_VALIDATED_CLUSTERS:,} units. Give its "
                    "rates as numbers."
                )
            arm, level, result, count = (np.repeat(part, count) for part in (arm, level, result, np.ones(len(count))))
        design = self._design_columns()
        added = {self.group: level, self.test: result, self.spare("n"): count, design.get("weight"): np.ones(len(arm))}
        if self.strata:
            added[design["strata"]] = np.full(len(arm), data[design["strata"]].max() + 1)
        if self.cluster:
            added[self.cluster] = data[self.cluster].max() + 1 + np.arange(len(arm))
        return {study: np.append(["survey"] * len(data[self.test]), arm)} | {
            name: np.append(values, added[name]) for name, values in data.items()
        }


def stated_rates(sensitivity: Stated, specificity: Stated, sets: int) -> dict[str, list[Rate]]:
    given = {"sensitivity": sensitivity, "specificity": specificity}
    return {name: parsed_rates(value, option(name), sets) for name, value in given.items() if value is not None}
