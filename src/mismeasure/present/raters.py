"""The result of `raters`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.post.latents import Truths
from mismeasure.present.document import Bullets, Code, Grid, Section
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit import FitResult, checks_section, data_words, posterior_grid, problems_section
from mismeasure.present.methods import cite
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result

if TYPE_CHECKING:
    import pandas

    from mismeasure.present.archive import StoredFit

SHOWN = 20
SURE = 0.9
ASSUMED = [
    "Each item has one true class, and given that class its ratings are independent.",
    "Each rater has one confusion matrix, with a prior that leans to the diagonal.",
    "The raters as a whole are better than chance, though any one of them may be worse.",
    "Which ratings are missing does not depend on the true class.",
]


@dataclass(frozen=True, repr=False)
class RatersResult(Result):
    """`to_frame()` has each item's class probabilities, and `confusion` each rater's matrix, as [true, reported].

    `copies` says how many items each of `items` stands for.
    """

    fit: FitResult
    rating: str
    confusion: dict[str, Floats]
    items: Truths
    copies: Ints
    origin: str
    options: dict[str, Any]

    @property
    def answered(self) -> bool:
        return self.fit.answered

    @property
    def passes_checks(self) -> bool:
        return self.fit.passes_checks

    @property
    def classes(self) -> tuple[str, ...]:
        return self.fit.fit.model.table.scales[self.rating].names

    @property
    def shares(self) -> dict[str, dict[str, float]]:
        return dict(zip(self.classes, self.fit.queries.values(), strict=True))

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

    def _raters_grid(self) -> Grid:
        raters = sorted(self.confusion.items(), key=lambda pair: -self._accuracy[pair[0]])
        rows = [
            [name, f"{self._accuracy[name]:.2f}", *(f"{rate:.2f}" for rate in np.diag(matrix))]
            for name, matrix in raters
        ]
        return Grid(
            ["rater", "accuracy", *(f"class {name}" for name in self.classes)],
            rows,
            "The chance of rating an item rightly, overall and by its true class:",
        )

    def sections(self) -> list[Section]:
        grid = self._raters_grid()
        if len(rows := grid.rows) > 3 * SHOWN:
            grid = replace(grid, rows=[*rows[:SHOWN], ["..."] * len(rows[0]), *rows[-SHOWN:]])
        chances = self._chances
        doubtful = [i for i in np.argsort(chances.max(axis=1), kind="stable") if chances[i].max() < SURE]
        unsure = Grid(
            [self.items.key, *self.items.columns],
            [[str(self.items.labels[i]), *(f"{p:.2f}" for p in chances[i])] for i in doubtful[:SHOWN]],
            "The least certain:",
        )
        sure = (
            f"{self.copies.sum() - self.copies[doubtful].sum():,} of {self.copies.sum():,} items have a class with a "
            f"probability of {SURE} or more. --latent FILE writes them all."
        )
        return [
            problems_section(self.fit.problems),
            Section("True shares", [posterior_grid("class", self.shares, None, self.fit.level)]),
            Section("Raters", [grid]),
            Section("Items", [sure, unsure] if doubtful else [sure]),
            Section("Assumed", [Bullets(ASSUMED)]),
            checks_section(self.fit.fit),
            Section("Data", [*self._count_words(), *data_words(self.fit.fit)]),
            Section("The model for `fit`", [Code(self._provenance().model)] if "show_model" in self.options else []),
        ]

    def _count_words(self) -> list[str]:
        if "count" not in self.options:
            return []
        return [
            f"Each of {len(self.copies):,} patterns of ratings is repeated as often as {self.options['count']} says."
        ]

    def _content(self) -> dict[str, Any]:
        classes, whole = self.classes, self.fit._content()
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
        models = {"models": {"fit": self._provenance().model}} if "show_model" in self.options else {}
        return {key: whole[key] for key in ("status", "problems", "checks")} | {
            "assumed": ASSUMED,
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

    def predict(self, data: Any, *, keep: str | Sequence[str] = ()) -> "pandas.DataFrame":
        """Each new item's class, from its ratings by the same raters. There is a row for each rating."""
        return self.fit.predict(data, keep=keep)

    def _fingerprint(self) -> str:
        return self.fit._fingerprint()

    def _methods(self) -> list[str]:
        return [
            f"We estimated each item's class and each rater's error rates together {cite('Dawid')}.",
            *self.fit._methods(),
        ]

    def _table(self) -> Grid:
        return self._raters_grid()

    def _stored_fit(self) -> "tuple[StoredFit | None, dict[str, bytes]]":
        return self.fit._stored_fit()

    def _pictures(self) -> Pictures:
        pictures = self.fit._pictures()
        return {kind: pictures[kind] for kind in ("confusion", "graph")}

    def _provenance(self) -> Provenance:
        model = "\n".join([*(f"# {words}" for words in self._count_words()), self.fit._provenance().model])
        return Provenance("raters", self.origin, self.options, model)
