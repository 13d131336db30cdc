"""The result of `compare`."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.comparing import Scored
from mismeasure.bayes.post.loo import MOST_REFITS, WORST_K
from mismeasure.data.table import Table
from mismeasure.errors import listing
from mismeasure.present.document import Bullets, Grid, Section, percent
from mismeasure.present.methods import cite
from mismeasure.present.model_text import as_toml
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.posterior_tables import fit_status, problems_section
from mismeasure.present.result import Result


@dataclass(frozen=True, repr=False)
class ComparisonResult(Result):
    """`models` has each one's `name`, `elpd`, `se`, `difference` from the best and `difference_se`, best first."""

    scores: dict[str, Scored]
    keys: dict[str, dict[str, Any]]
    table: Table
    owner: Ints
    unit: str | None
    node: str | None
    level: float
    seed: int

    @cached_property
    def models(self) -> list[dict[str, Any]]:
        left_out = {name: each.left_out for name, each in self.scores.items()}
        ranked = sorted(left_out.items(), key=lambda pair: -float(pair[1].scores @ pair[1].counts))
        best = ranked[0][1]
        return [
            {
                "name": name,
                **dict(zip(("elpd", "se"), _total(each.scores, each.counts), strict=True)),
                **dict(
                    zip(("difference", "difference_se"), _total(each.scores - best.scores, each.counts), strict=True)
                ),
                "refitted": each.refitted,
                "doubtful": len(each.doubtful),
            }
            for name, each in ranked
        ]

    @property
    def problems(self) -> list[str]:
        problems = [f"In {name}: {problem}" for name, each in self.scores.items() for problem in each.problems]
        for name, doubtful in ((name, each.left_out.doubtful) for name, each in self.scores.items()):
            if len(doubtful):
                rows = self.table.rows[np.unique(self.owner, return_index=True)[1][doubtful[:5]]].tolist()
                problems.append(
                    f"In {name}, {len(doubtful):,} units have a Pareto k above {WORST_K}, and only {MOST_REFITS} "
                    f"would be refitted, so its score is too high. The worst are at rows {listing(rows)}. A group "
                    "term with few rows in each group is the usual cause; write it as a latent, as in u[g] ~ 0."
                )
        return problems

    @property
    def answered(self) -> bool:
        return not self.problems

    def intervals(self) -> list[tuple[float, float]]:
        """Of each difference from the best."""
        z = NormalDist().inv_cdf((1 + self.level) / 2)
        return [
            (each["difference"] - z * each["difference_se"], each["difference"] + z * each["difference_se"])
            for each in self.models
        ]

    def sections(self) -> list[Section]:
        best, *rest = self.models
        close = [
            each["name"]
            for each, (_, upper) in zip(rest, self.intervals()[1:], strict=True)
            if upper > 0 or each["difference"] > -2
        ]
        verdict = f"{best['name']} predicts best" + (
            f", but the data cannot tell it from {listing(close, str)}." if close else "."
        )
        refits = [
            f"{each['name']} was refitted for {each['refitted']} influential units."
            for each in self.models
            if each["refitted"]
        ]
        return [
            problems_section(self.problems),
            Section("Comparison", [self._table(), verdict, *refits]),
            Section("Assumed", [Bullets(self._assumed())]),
        ]

    def _table(self) -> Grid:
        rows = [
            [
                each["name"],
                *(f"{each[key]:.1f}" for key in ("elpd", "se", "difference", "difference_se")),
                f"[{low:.1f}, {high:.1f}]",
            ]
            for each, (low, high) in zip(self.models, self.intervals(), strict=True)
        ]
        header = ["model", "elpd", "se", "difference", "its se", f"{percent(self.level)} interval"]
        return Grid(
            header,
            rows,
            "The expected log density of a unit that was left out, summed over the units. Higher is better.",
        )

    def _assumed(self) -> list[str]:
        unit = self.unit or "row"
        scored = (
            f"{self.node}, given the rest of the {unit}" if self.node else f"every column of the {unit} that has a line"
        )
        return [f"One {unit} is left out at a time, with its latents integrated out.", f"The score is of {scored}."]

    def _methods(self) -> list[str]:
        return [
            f"We compared {len(self.scores)} models by Pareto-smoothed leave-one-out {cite('Vehtari, Gelman and')}.",
            *self._assumed(),
        ]

    def _content(self) -> dict[str, Any]:
        return {
            "status": fit_status(self.problems),
            "problems": self.problems,
            "models": self.models,
            "node": self.node,
            "assumed": self._assumed(),
        }

    def _records(self) -> list[dict[str, Any]]:
        return self.models

    def _fingerprint(self) -> str:
        return self.table.fingerprint()

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.intervals import Estimate, intervals_picture

        rows = {
            each["name"]: {"": Estimate(each["difference"], *ends)}
            for each, ends in zip(self.models, self.intervals(), strict=True)
        }
        caption = f"Each model's score less the best, with its {percent(self.level)} interval."
        return {"comparison": lambda: intervals_picture(caption, {"difference in elpd": rows}, 0.0)}

    def _provenance(self) -> Provenance:
        options = {"seed": self.seed} | ({"node": self.node} if self.node else {})
        texts = "\n\n".join(f"# {name}.toml\n{as_toml(keys)}" for name, keys in self.keys.items())
        return Provenance("compare", self.table.origin, options, texts, tuple(f"{name}.toml" for name in self.keys))


def _total(scores: Floats, counts: Floats) -> tuple[float, float]:
    """The sum, and its standard error."""
    total, units = float(scores @ counts), counts.sum()
    return total, float(np.sqrt((scores - total / units) ** 2 @ counts * units / max(units - 1, 1)))
