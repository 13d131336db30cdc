"""The result of `simulate`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.post.simulation import Simulation
from mismeasure.data.table import Table
from mismeasure.present.document import Grid, Section, number
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit_words import assumed
from mismeasure.present.model_text import as_toml, stated_keys
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result


@dataclass(frozen=True, repr=False)
class SimulationResult(Result):
    """`parameters` holds the values drawn. `to_frame()` and `columns()` give the data, ready for `fit`.

    `whole` has the true values that were emptied outside the `validated` rows too.
    """

    simulation: Simulation
    keys: FitKeys
    seed: int
    truth: bool
    whole: Table
    validated: int | None

    @property
    def parameters(self) -> dict[str, float]:
        return self.simulation.parameters

    def columns(self) -> dict[str, list[Any]]:
        table, latent = self.simulation.table, self.simulation.latent
        derived = {mean.name for mean in self.simulation.design.spec.unit_means}
        names = [name for name in table.values if name not in derived]
        found = {name: _cells(table, name) for name in names if name not in latent}
        hidden = [name for name in names if name in latent or table.values[name] is not self.whole.values[name]]
        found |= {f"{name}.true": _cells(self.whole, name) for name in hidden if self.truth}
        return found | ({self.keys.count: [1] * len(table)} if self.keys.count else {})

    def write(self, path: Location) -> None:
        write_table(path, self.columns(), [self.simulation.table.origin], as_data=True)

    def sections(self) -> list[Section]:
        grid = Grid(["parameter", "value"], [[name, number(value)] for name, value in self.parameters.items()])
        return [
            Section(
                "Simulated",
                [f"{len(self.simulation.table):,} rows, with seed {self.seed}, from these values:", grid],
            )
        ]

    def _content(self) -> dict[str, Any]:
        return {
            "rows": len(self.simulation.table),
            "seed": self.seed,
            "parameters": self.parameters,
            "assumed": assumed(self.simulation.design, self.simulation.table),
        }

    def _records(self) -> dict[str, list[Any]]:
        return self.columns()

    def _fingerprint(self) -> str:
        return self.simulation.table.fingerprint()

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.fit import model_graph

        return {"graph": lambda: model_graph(self.simulation.design)}

    def _provenance(self) -> Provenance:
        table = self.simulation.table
        options = {"rows": len(table), "seed": self.seed, "out": "simulated.csv"} | (
            {"truth": True} if self.truth else {}
        )
        options |= {} if self.validated is None else {"validated": self.validated}
        return Provenance("simulate", table.origin, options, as_toml(stated_keys(self.keys)))


def _cells(table: Table, name: str) -> list[Any]:
    """An empty label is '', and an empty number None."""
    values, scale = table.values[name], table.scales.get(name)
    known = ~np.isnan(values)
    if scale and scale.labelled:
        return list(np.array([*scale.names, ""])[np.where(known, values, -1).astype(int)].tolist())
    whole = ((values[known] % 1 == 0) & (np.abs(values[known]) < 1e15)).all()
    cells = np.nan_to_num(values).astype(np.int64) if whole else values
    return list(np.where(known, cells, np.array(None)).tolist())
