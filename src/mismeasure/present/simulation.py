"""The result of `simulate`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.post.simulation import Simulation
from mismeasure.present.document import Grid, Section, number
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit_words import assumed
from mismeasure.present.model_text import as_toml, stated_keys
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result


@dataclass(frozen=True, repr=False)
class SimulationResult(Result):
    """`parameters` holds the values drawn. `to_frame()` and `columns()` give the data, ready for `fit`."""

    simulation: Simulation
    keys: FitKeys
    seed: int
    truth: bool

    @property
    def parameters(self) -> dict[str, float]:
        return self.simulation.parameters

    def columns(self) -> dict[str, list[Any]]:
        table, keys = self.simulation.table, self.keys
        found: dict[str, list[Any]] = {}
        spec = self.simulation.design.spec
        derived = {mean.name for mean in spec.unit_means}
        for name in sorted(
            (name for name in table.values if name not in derived), key=lambda name: name in spec.latent
        ):
            values, scale, latent = table.values[name], table.scales.get(name), name in spec.latent
            if scale and scale.labelled:
                cells = np.array(scale.names)[values.astype(int)]
            elif np.isnan(values).any():
                cells = np.where(np.isnan(values), None, values)  # type: ignore[call-overload]
            else:
                cells = values.astype(np.int64) if ((values % 1 == 0) & (np.abs(values) < 1e15)).all() else values
            if self.truth or not latent:
                found[f"{name}.true" if latent else name] = cells.tolist()
        return found | ({keys.count: [1] * len(table)} if keys.count else {})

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
        return Provenance("simulate", table.origin, options, as_toml(stated_keys(self.keys)))
