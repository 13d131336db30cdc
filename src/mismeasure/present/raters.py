"""The result of `raters`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.confusion import confusion_matrices
from mismeasure.bayes.latents import Truths
from mismeasure.present.document import Bullets, Code, Grid, Section
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit import FitResult, posterior_grid
from mismeasure.present.result import Pictures, Provenance, Result

SHOWN = 20
SURE = 0.9


@dataclass(frozen=True, repr=False)
class RatersResult(Result):
    """`to_frame()` has each item's class probabilities, and `confusion` each rater's matrix, as [true, reported]."""

    fit: FitResult
    rating: str
    origin: str
    show_model: bool = False

    @property
    def answered(self) -> bool:
        return self.fit.answered

    @property
    def classes(self) -> tuple[str, ...]:
        return self.fit.fit.model.table.scales[self.rating].names

    @property
    def shares(self) -> dict[str, dict[str, float]]:
        return dict(zip(self.classes, self.fit.queries.values(), strict=True))

    @cached_property
    def confusion(self) -> dict[str, Floats]:
        return confusion_matrices(self.fit.fit, self.rating)

    @cached_property
    def items(self) -> Truths:
        return self.fit.truths(f"true_{self.rating}")

    @cached_property
    def _chances(self) -> Floats:
        return np.column_stack(list(self.items.columns.values()))

    def write_items(self, path: Location) -> None:
        records = self._records()
        write_table(path, {key: [record[key] for record in records] for key in records[0]}, [self.origin])

    @cached_property
    def _accuracy(self) -> dict[str, float]:
        shares = [share["mean"] for share in self.shares.values()]
        return {name: float(np.diag(matrix) @ shares) for name, matrix in self.confusion.items()}

    def sections(self) -> list[Section]:
        raters = sorted(self.confusion.items(), key=lambda pair: -self._accuracy[pair[0]])
        rows = [
            [name, f"{self._accuracy[name]:.2f}", *(f"{rate:.2f}" for rate in np.diag(matrix))]
            for name, matrix in raters
        ]
        grid = Grid(
            ["rater", "accuracy", *(f"class {name}" for name in self.classes)],
            rows,
            "The chance of rating an item rightly, overall and by its true class:",
        )
        if len(rows) > 3 * SHOWN:
            grid = replace(grid, rows=[*rows[:SHOWN], ["..."] * len(rows[0]), *rows[-SHOWN:]])
        chances = self._chances
        doubtful = [i for i in np.argsort(chances.max(axis=1), kind="stable") if chances[i].max() < SURE]
        unsure = Grid(
            [self.items.key, *self.items.columns],
            [[str(self.items.labels[i]), *(f"{p:.2f}" for p in chances[i])] for i in doubtful[:SHOWN]],
            "The least certain:",
        )
        sure = (
            f"{len(chances) - len(doubtful):,} of {len(chances):,} items have a class with a probability of "
            f"{SURE} or more. --latent FILE writes them all."
        )
        own = {section.title: section for section in self.fit.sections()}
        assumed = [
            "Each item has one true class, and given that class its ratings are independent.",
            "Each rater has one confusion matrix, with a prior that leans to the diagonal.",
            "Which ratings are missing does not depend on the true class.",
        ]
        return [
            Section(
                "Unreliable: do not use these numbers",
                [Bullets(self.fit.problems)] if self.fit.problems else [],
            ),
            Section("True shares", [posterior_grid("class", self.shares, None)]),
            Section("Raters", [grid]),
            Section("Items", [sure, unsure] if doubtful else [sure]),
            Section("Assumed", [Bullets(assumed)]),
            own["Checks"],
            own["Data"],
            Section("The model for `fit`", [Code(self._provenance().model)] if self.show_model else []),
        ]

    def _content(self) -> dict[str, Any]:
        classes, whole = self.classes, self.fit.to_dict()
        raters = {
            name: {
                "accuracy": self._accuracy[name],
                "confusion": {
                    a: dict(zip(classes, row, strict=True)) for a, row in zip(classes, matrix.tolist(), strict=True)
                },
            }
            for name, matrix in self.confusion.items()
        }
        chances = self._chances
        items = {
            label: {"class": classes[best], "probabilities": dict(zip(classes, row, strict=True))}
            for label, best, row in zip(
                self.items.labels, chances.argmax(axis=1).tolist(), chances.tolist(), strict=True
            )
        }
        models = {"models": {"fit": self._provenance().model}} if self.show_model else {}
        return {key: whole[key] for key in ("status", "problems", "checks")} | {
            "shares": self.shares,
            "raters": raters,
            "items": items,
            **models,
        }

    def _records(self) -> list[dict[str, Any]]:
        chances = self._chances
        return [
            {
                self.items.key: label,
                "class": self.classes[int(np.argmax(row))],
                **dict(zip(self.items.columns, row, strict=True)),
            }
            for label, row in zip(self.items.labels, chances.tolist(), strict=True)
        ]

    def _pictures(self) -> Pictures:
        pictures = self.fit._pictures()
        return {kind: pictures[kind] for kind in ("confusion", "graph")}

    def _provenance(self) -> Provenance:
        return replace(self.fit._provenance(), origin=self.origin)
