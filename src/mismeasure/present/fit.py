"""The result of `fit`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import VALIDATION
from mismeasure.bayes.design.new_rows import new_table
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.fitting import Fit, answer_query
from mismeasure.bayes.post.factors import covariance_fit, factor_summaries
from mismeasure.bayes.post.latents import Truths
from mismeasure.bayes.post.ratios import ratio_kinds
from mismeasure.errors import InputError, suggestion
from mismeasure.keys import Reading
from mismeasure.present.document import Block, Bullets, Grid, Section, percent
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit_sections import data_words, model_sections, stand_in_words
from mismeasure.present.fit_words import assumed
from mismeasure.present.methods import fit_methods
from mismeasure.present.model_text import as_toml
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.posterior_tables import (
    capped,
    checks_section,
    fit_status,
    paper_cells,
    posterior_grid,
    problems_section,
    query_content,
)
from mismeasure.present.predictions import predicted
from mismeasure.present.result import Result

if TYPE_CHECKING:
    import pandas

    from mismeasure.bayes.post.predictor import Predictor
    from mismeasure.present.archive import StoredFit

MOST_SAVED = 2e7
"""Of a larger set of draws, an even share is saved."""
ROW_PLOTS = ("shrinkage", "shrinkage2d", "replicates")
"""These show rows of the data."""


@dataclass(frozen=True, repr=False)
class FitResult(Result):
    """`parameters` and `queries` map each name to its mean, median, sd and central interval.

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
        return {text: self.fit.summary(draws) for text, draws in self.fit.queries.items()}

    @property
    def level(self) -> float:
        return self.fit.sampling.level

    @cached_property
    def ratios(self) -> dict[str, dict[str, Any]]:
        """For each slope on a log or logit scale, its exp: `kind`, `median`, `lower` and `upper`."""
        with np.errstate(over="ignore"):
            return {
                name: {
                    "kind": kind,
                    **{key: float(np.exp(self.parameters[name][key])) for key in ("median", "lower", "upper")},
                }
                for name, kind in ratio_kinds(self.fit.model.design).items()
            }

    @cached_property
    def factors(self) -> dict[str, dict[str, Any]]:
        """For each factor or trait, its standardised `loadings` and the `reliability` of its indicators' sum."""
        model = self.fit.model
        return {
            name: {
                "reliability": self.fit.summary(factor.reliability),
                "loadings": {item: self.fit.summary(draws) for item, draws in factor.loadings.items()},
            }
            for name, factor in factor_summaries(model.design, model.table, self.fit.theta).items()
        }

    @cached_property
    def covariance_fit(self) -> dict[str, float] | None:
        """For a factor model of complete normal rows: `chi_square`, `df`, `p_value` and `rmsea`."""
        return covariance_fit(self.fit.posterior.estimate, self.fit.model.table)

    def query(self, text: str) -> dict[str, float]:
        """A further query, from the same draws."""
        design, theta = self.fit.forward
        return answer_query(design, self.fit.model.table, theta, text, self.level, self.fit.sandwich)

    def predict(
        self, data: Any, node: str | None = None, *, by: float | None = None, keep: str | Sequence[str] = ()
    ) -> pandas.DataFrame:
        """A node in each new row, given that row's readings. For a survival time, `by` asks for the risk by then.

        The columns in `keep` are copied, and so is a pandas index.
        """
        return predicted(self._predictor, data, self.reading, node, by, keep, self.level).to_frame()

    @cached_property
    def _predictor(self) -> Predictor:
        from mismeasure.bayes.post.predictor import Predictor

        return Predictor.of(*self.fit.forward, self.fit.posterior.estimate.likelihood.plan.window)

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
        """Each unit's true value: its mean, sd and interval, or its class probabilities. `data` gives new rows."""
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
        """The draws by chain, each unit's log likelihood, the observed data and replicates of them."""
        try:
            import arviz
        except ImportError:
            raise InputError("to_arviz needs ArviZ. Install it with: pip install arviz") from None
        from mismeasure.bayes.export import arviz_groups

        groups = arviz_groups(self.fit)
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

    def sections(self) -> list[Section]:
        fit, naive = self.fit, self._naive if self.with_naive else None
        return [
            problems_section(self.problems),
            Section(
                "Queries",
                [posterior_grid("query", self.queries, naive.queries if naive else None, self.level)]
                if fit.queries
                else [],
            ),
            Section(
                "Parameters",
                [
                    *capped(
                        posterior_grid("parameter", self.parameters, naive.parameters if naive else None, self.level)
                    ),
                    *(stand_in_words(naive.fit) if naive else []),
                ],
            ),
            Section("Ratios", capped(self._ratio_grid(naive)) if self.ratios else []),
            Section("Factors", self._factor_blocks()),
            checks_section(fit.checks),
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

    def _ratio_grid(self, naive: FitResult | None) -> Grid:
        header = [
            "slope",
            "kind",
            "median",
            f"{percent(self.level)} interval",
            *["naive", "its interval"] * bool(naive),
        ]
        rows = [
            [name, row["kind"], *paper_cells(row), *(paper_cells(naive.ratios.get(name), row) if naive else [])]
            for name, row in self.ratios.items()
        ]
        return Grid(header, rows, labels=2)

    def _factor_blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for name, factor in self.factors.items():
            reliability = " ".join(paper_cells(factor["reliability"]))
            caption = f"The sum of the indicators of {name} has a reliability of {reliability}. Standardised loadings:"
            blocks += capped(
                replace(posterior_grid("indicator", factor["loadings"], None, self.level), caption=caption)
            )
        if test := self.covariance_fit:
            blocks.append(
                f"Chi-square is {test['chi_square']:.1f} on {test['df']} degrees of freedom (p = "
                f"{test['p_value']:.2g}), and RMSEA is {test['rmsea']:.3f}."
            )
        return blocks

    def _table(self) -> Grid:
        """A slope that has a ratio stands as that. Implied lines, and a validation study's own, are left out."""
        naive, design, interval = self._naive_if_any(), self.fit.model.design, f"{percent(self.level)} interval"
        implied = {line.name for line in design.spec.lines if line.implied}
        names = [
            p.name
            for p in design.estimated
            if p.is_reported and p.key.node not in implied and not p.name.startswith(VALIDATION)
        ]
        own, others = (each.parameters | each.ratios | each.queries if each else {} for each in (self, naive))
        rows = [
            [
                f"{name}, {own[name]['kind']}" if "kind" in own[name] else name,
                *paper_cells(own[name]),
                *(paper_cells(others.get(name), own[name]) if naive else []),
            ]
            for name in (*self.queries, *(names or self.parameters))
        ]
        header = [
            "Quantity",
            *(["Corrected", interval, "Naive", f"Naive {interval}"] if naive else ["Estimate", interval]),
        ]
        words = [
            f"Posterior medians and central intervals, from {self.fit.model.table.weights.sum():,.0f} observations."
        ]
        return Grid(header, rows, " ".join([*words, *(stand_in_words(naive.fit) if naive else [])]))

    def _fingerprint(self) -> str:
        return self.fit.model.fingerprint()

    def _methods(self) -> list[str]:
        model = self.fit.model
        return list(fit_methods(self.fit, assumed(model.design, model.table, model.dropped)))

    def _stored_fit(self) -> tuple[StoredFit | None, dict[str, bytes]]:
        from mismeasure.bayes.stored import store
        from mismeasure.present.archive import DRAWS, MODEL, StoredFit

        theta, fit = self._predictor.theta, self.fit
        theta = theta[:: int(theta.size / MOST_SAVED) + 1]
        row_plots = [kind for kind in self._pictures() if kind in ROW_PLOTS]
        draws = {text: each.tolist() for text, each in fit.queries.items()}
        stored = StoredFit(
            theta.shape[1], self.level, fit.sampling.seed, dict(self.keys), self._fingerprint(), draws, row_plots
        )
        return stored, {MODEL: msgspec.json.encode(store(self._predictor)), DRAWS: theta.astype("<f8").tobytes()}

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
            "ratios": self.ratios,
            "queries": query_content(fit),
            "confidence": self.level,
            "factors": self.factors,
            "covariance_fit": self.covariance_fit,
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
            naive = self._naive
            content |= {
                "naive": naive.parameters,
                "naive_ratios": naive.ratios,
                "naive_queries": query_content(naive.fit),
            }
            content["stand_ins"] = naive.fit.model.stand_ins
        return content

    def _records(self) -> list[dict[str, Any]]:
        return [{"name": name, **found} for name, found in (self.parameters | self.queries).items()]

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.fit import fit_pictures

        return fit_pictures(
            self.fit,
            self._naive.fit if self.with_naive else None,
            lambda: naive.fit if (naive := self._naive_if_any()) else None,
        )

    def _naive_if_any(self) -> FitResult | None:
        try:
            return self._naive if self._naive.answered else None
        except InputError:
            return None

    def _provenance(self) -> Provenance:
        model, options = self.fit.model, {"seed": self.fit.sampling.seed} | ({"naive": True} if self.with_naive else {})
        return Provenance("fit", model.table.origin, options, as_toml(self.keys))
