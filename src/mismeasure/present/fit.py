"""The result of `fit`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.new_rows import new_table
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.fitting import Fit, summary
from mismeasure.bayes.post.latents import Truths
from mismeasure.bayes.tuning import scaled_truths
from mismeasure.errors import InputError, suggestion
from mismeasure.keys import Reading
from mismeasure.present.document import Block, Bullets, Code, Grid, Section, number
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit_words import assumed
from mismeasure.present.model_text import as_toml
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result

if TYPE_CHECKING:
    import pandas

LONGEST = 60


@dataclass(frozen=True, repr=False)
class FitResult(Result):
    """`parameters` and `queries` map each name to its mean, median, sd and central 95% interval.

    `keys` are those of its model file. `fit_naively` is called once, when the naive fit is first wanted.
    """

    fit: Fit
    keys: Mapping[str, Any]
    reading: Reading
    fit_naively: Callable[[], FitResult]
    with_naive: bool = False

    @property
    def status(self) -> str:
        return fit_status(self.problems)

    @property
    def answered(self) -> bool:
        return not self.problems

    @property
    def passes_checks(self) -> bool:
        return all(check.passed is not False for check in self.fit.checks)

    @property
    def problems(self) -> list[str]:
        return self.fit.problems + (
            [f"In the naive fit: {p}" for p in self._naive.fit.problems] if self.with_naive else []
        )

    @property
    def parameters(self) -> dict[str, dict[str, float]]:
        return self.fit.parameters

    @cached_property
    def queries(self) -> dict[str, dict[str, float]]:
        return {text: summary(draws) for text, draws in self.fit.queries.items()}

    @property
    def latents(self) -> list[str]:
        """The nodes that have no column, or a column with empty cells."""
        return self.fit.model.latents

    def draws(self, name: str) -> Floats:
        """The posterior draws of a parameter, a group effect or a query."""
        names = [*self.fit.queries, *self.parameters, *self.fit.model.design.effects]
        if name not in names:
            raise InputError(f"draws: the fit has no {name!r}. {suggestion(name, names, kind='names')}")
        return self.fit.flat_draws(name)

    def truths(self, name: str, data: Any = None) -> Truths:
        if name not in self.fit.model.design.nodes:
            raise InputError(
                f"latent: the model has no node {name!r}. {suggestion(name, self.latents, kind='latents')}"
            )
        return self.fit.truths(
            name, None if data is None else new_table(self.fit.model.design, data, self.reading, name)
        )

    def latent(self, name: str, data: Any = None) -> pandas.DataFrame:
        """Each unit's true value: its mean, sd and 95% interval, or its class probabilities. `data` gives new rows."""
        import pandas

        found = self.truths(name, data)
        return pandas.DataFrame({found.key: found.labels, **found.columns})

    def write_latents(self, path: Location) -> None:
        """Write every latent's values as CSV: a row for each unit if all share one, else for each row of the data."""
        model = self.fit.model
        names = [
            name
            for name in self.latents
            if name not in model.table.values or any(name in n.parents for n in model.design.nodes.values())
        ]
        if not (found := [self.truths(name) for name in names]):
            raise InputError("latent: the model has none, so there is nothing to write. Leave the option out.")
        shared = len({each.key for each in found}) == 1
        columns: dict[str, list[Any]] = (
            {found[0].key: list(found[0].labels)} if shared else {"row": model.table.rows.tolist()}
        )
        for each in found:
            places = slice(None) if shared else grouping(model.table, model.design.nodes[each.name].unit)[1]
            columns |= {f"{each.name}.{key}": values[places].tolist() for key, values in each.columns.items()}
        write_table(path, columns, [model.table.origin])

    def naive(self) -> FitResult:
        """The same model with each latent replaced by its measurement."""
        return self._naive

    @cached_property
    def _naive(self) -> FitResult:
        return self.fit_naively()

    def to_arviz(self) -> Any:
        """The draws of the parameters and the group effects, by chain."""
        try:
            import arviz
        except ImportError:
            raise InputError("to_arviz needs ArviZ. Install it with: pip install arviz") from None
        draws = {name: self.fit.draws(name) for name in (*self.parameters, *self.fit.model.design.effects)}
        return (
            arviz.from_dict(posterior=draws)
            if arviz.__version__.startswith("0.")
            else arviz.from_dict({"posterior": draws})
        )

    def sections(self) -> list[Section]:
        fit, naive = self.fit, self._naive if self.with_naive else None
        return [
            problems_section(self.problems),
            Section(
                "Queries",
                [posterior_grid("query", self.queries, naive.queries if naive else None)] if fit.queries else [],
            ),
            Section(
                "Parameters",
                _capped(posterior_grid("parameter", self.parameters, naive.parameters if naive else None)),
            ),
            checks_section(fit),
            Section("Assumed", [Bullets(assumed(fit.model.design, fit.model.table, fit.model.dropped))]),
            *model_sections(fit.model.design),
            Section("Data", data_words(fit)),
            Section(
                "Method",
                [
                    f"{fit.posterior.method}. {fit.values.shape[0]} chains of {fit.values.shape[1]:,} draws, "
                    f"seed {fit.sampling.seed}."
                ],
            ),
        ]

    def _content(self) -> dict[str, Any]:
        fit, model = self.fit, self.fit.model
        content = {
            "status": self.status,
            "method": fit.posterior.method,
            "declined": fit.posterior.declined,
            "problems": self.problems,
            "assumed": assumed(model.design, model.table, model.dropped),
            "checks": [asdict(check) for check in fit.checks],
            "parameters": self.parameters,
            "queries": query_content(fit),
            "priors": {
                parameter.name: str(parameter.prior) for parameter in model.design.parameters if parameter.is_reported
            },
            "implied": [line.text for line in model.design.spec.lines if line.implied],
            "anchors": model.design.anchors,
            "data": {
                "rows": len(model.table),
                "units": model.table.weights.sum(),
                "dropped": fit.model.dropped,
            },
        }
        if self.with_naive:
            content |= {"naive": self._naive.parameters, "naive_queries": query_content(self._naive.fit)}
        return content

    def _records(self) -> list[dict[str, Any]]:
        return [{"name": name, **found} for name, found in (self.parameters | self.queries).items()]

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.fit import fit_pictures

        return fit_pictures(self.fit, self._naive.fit if self.with_naive else None, self._naive_if_any)

    def _naive_if_any(self) -> Fit | None:
        try:
            return self._naive.fit if self._naive.answered else None
        except InputError:
            return None

    def _provenance(self) -> Provenance:
        model, options = self.fit.model, {"seed": self.fit.sampling.seed} | ({"naive": True} if self.with_naive else {})
        return Provenance("fit", model.table.origin, options, as_toml(self.keys))


def fit_status(problems: list[str]) -> str:
    return "unreliable" if problems else "ok"


def problems_section(problems: list[str]) -> Section:
    return Section("Unreliable: do not use these numbers", [Bullets(problems)] if problems else [])


def checks_section(fit: Fit) -> Section:
    cautions = [f"Caution: {check.message}" for check in fit.checks if check.passed is False]
    passed = [check.message for check in fit.checks if check.passed is not False]
    return Section("Checks", [Bullets([*cautions, *passed])] if fit.checks else [])


def query_content(fit: Fit) -> list[dict[str, Any]]:
    return [{"query": text, **summary(draws)} for text, draws in fit.queries.items()]


def posterior_grid(heading: str, found: dict[str, dict[str, float]], naive: dict[str, dict[str, float]] | None) -> Grid:
    diagnosed = all("ess" in row for row in found.values())
    header = [
        heading,
        "mean",
        "sd",
        "95% interval",
        *["ess", "r_hat"] * diagnosed,
        *["naive (sd)"] * (naive is not None),
    ]
    rows = []
    for name, row in found.items():
        rows.append(
            [
                name,
                rounded(row["mean"], row["sd"]),
                rounded(row["sd"], row["sd"]),
                f"[{rounded(row['lower'], row['sd'])}, {rounded(row['upper'], row['sd'])}]",
            ]
        )
        rows[-1] += [f"{row['ess']:.0f}", f"{row['r_hat']:.2f}"] if diagnosed else []
        if naive is not None:
            other = naive.get(name)
            rows[-1].append(
                f"{rounded(other['mean'], row['sd'])} ({rounded(other['sd'], row['sd'])})" if other else "-"
            )
    return Grid(header, rows)


def rounded(value: float, sd: float) -> str:
    """To two digits of the sd, which is as many as the draws support."""
    if not 1e-7 < sd < 1e12:
        return number(value)
    return f"{value:z.{max(1 - int(np.floor(np.log10(sd))), 0)}f}"


def _capped(grid: Grid) -> list[Block]:
    if len(grid.rows) <= LONGEST:
        return [grid]
    return [
        replace(grid, rows=grid.rows[:LONGEST]),
        f"And {len(grid.rows) - LONGEST:,} more, in --json and to_frame().",
    ]


def model_sections(design: Design) -> list[Section]:
    lines = [line.text + ("   # implied" if line.implied else "") for line in design.spec.lines]
    signs = [
        f"The sign of {name} is set by keeping {coefficient} positive." for name, coefficient in design.anchors.items()
    ]
    signs += [
        f"{each.label} takes the true values' mean and sd, estimated as {design.spec.tuned[each.label][0]:.4g} and "
        f"{design.spec.tuned[each.label][1]:.4g}."
        for each in scaled_truths(design)
        if each.label in design.spec.tuned
    ]
    signs += [
        f"The smoothness of {stem} was estimated. Its shape is in the plot `curve`, and in queries."
        for stem in design.smooths
    ]
    priors: dict[tuple[str, str, str], list[str]] = {}
    for parameter in (parameter for parameter in design.parameters if parameter.is_reported):
        source = (
            ("default, at the predictors' means" if parameter.centred else "default")
            if parameter.source == "default"
            else "stated, and kept"
            if parameter.held
            else "stated"
        )
        priors.setdefault((parameter.key.stem, str(parameter.prior), source), []).append(parameter.name)
    rows = [
        [names[0] if len(names) == 1 else f"{stem}[...]", prior, source]
        for (stem, prior, source), names in priors.items()
    ]
    return [
        Section("Model", [Code("\n".join([*lines, *(link.text for link in design.spec.links)])), *signs]),
        Section("Priors", _capped(Grid(["parameter", "prior", ""], rows, labels=3))),
    ]


def data_words(fit: Fit) -> list[Block]:
    table, dropped = fit.model.table, fit.model.dropped
    counted = f", standing for {table.weights.sum():,.0f} units" if (table.weights != 1).any() else ""
    words: list[Block] = [
        f"{len(table):,} rows were used{counted}."
        + (f" {dropped:,} with an empty cell were left out." if dropped else "")
    ]
    for node in (node for node in fit.model.design.nodes.values() if node.watch):
        assert node.watch is not None
        words.append(
            f"{table.values[node.watch.event] @ table.weights:,.0f} of the times in {node.name} end in the event."
        )
    if table.survey and table.survey.clusters is not None:
        strata = f", from {len(table.survey.sizes):,} strata" * (len(table.survey.sizes) > 1)
        words.append(f"The rows lie in {len(np.unique(table.survey.clusters)):,} clusters{strata}.")
    if other := fit.model.validation_table:
        words.append(f"The validation study has {other.weights.sum():,.0f} more, from {other.origin}.")
    if gaps := [
        f"{name} ({count:,.0f})" for name, values in table.values.items() if (count := np.isnan(values) @ table.weights)
    ]:
        words.append(f"Empty cells are taken as missing at random, and integrated out: {', '.join(gaps)}.")
    return words
