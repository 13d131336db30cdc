"""The result of `raters`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.post.checks.crowds import suspects
from mismeasure.errors import InputError, listing
from mismeasure.present.document import Bullets, Code, Grid, Section
from mismeasure.present.files import Location, write_table
from mismeasure.present.fit import FitResult
from mismeasure.present.methods import cite
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.posterior_tables import checks_section, fit_status, posterior_grid, problems_section
from mismeasure.present.ratings import Rated
from mismeasure.present.result import Result

if TYPE_CHECKING:
    import pandas

    from mismeasure.present.archive import StoredFit

SHOWN = 20
SURE = 0.9
VERDICTS = {"chance": "No better than chance", "swapped": "With labels swapped"}
NO_PREDICTION = "A crowd keeps no draws to predict from. Run `raters` on the old and the new ratings together."


@dataclass(frozen=True, repr=False)
class RatersResult(Result):
    """`to_frame()` has each item's class probabilities, and `confusion` each rater's matrix, as [true, reported].

    `copies` says how many items each of `labels` stands for.
    """

    rated: Rated
    labels: tuple[str, ...]
    copies: Ints
    origin: str
    options: dict[str, Any]

    @property
    def answered(self) -> bool:
        return not self.rated.problems

    @property
    def passes_checks(self) -> bool:
        return all(check.passed is not False for check in self.rated.checks)

    @property
    def fit(self) -> FitResult | None:
        """None for a crowd."""
        return self.rated.fit

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.rated.shares)

    @property
    def shares(self) -> dict[str, dict[str, float]]:
        return self.rated.shares

    @property
    def confusion(self) -> dict[str, Floats]:
        return self.rated.confusion

    @cached_property
    def suspects(self) -> dict[str, list[str]]:
        """The raters who are no better than `chance`, and those whose labels are `swapped`."""
        return suspects(self.confusion)

    @property
    def _columns(self) -> list[str]:
        return [self.options["item"], *(f"P({name})" for name in self.classes)]

    def _assumed(self) -> list[str]:
        gold = self.options.get("truth")
        return [
            "Each item has one true class, and given that class its ratings are independent.",
            "Each rater has one confusion matrix, with a prior that "
            + ("leans to the diagonal." if self.fit else "all raters share and that is learnt from them."),
            f"{gold} is right, and the items that have it are like the rest."
            if gold
            else "The raters as a whole are better than chance, though any one of them may be worse.",
            "Which ratings are missing does not depend on the true class.",
        ]

    def write_items(self, path: Location) -> None:
        records = self._records()
        write_table(path, {key: [record[key] for record in records] for key in records[0]}, [self.origin])

    @cached_property
    def _accuracy(self) -> dict[str, float]:
        shares = self.rated.mean_shares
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
        chances = self.rated.chances
        doubtful = np.argsort(chances.max(axis=1), kind="stable")[: (chances.max(axis=1) < SURE).sum()].tolist()
        unsure = Grid(
            self._columns,
            [[str(self.labels[i]), *(f"{p:.2f}" for p in chances[i])] for i in doubtful[:SHOWN]],
            "The least certain:",
        )
        sure = (
            f"{self.copies.sum() - self.copies[doubtful].sum():,} of {self.copies.sum():,} items have a class with a "
            f"probability of {SURE} or more. --latent FILE writes them all."
        )
        named = [f"{VERDICTS[kind]}: {listing(names, str)}." for kind, names in self.suspects.items() if names]
        return [
            problems_section(self.rated.problems),
            Section("True shares", [posterior_grid("class", self.shares, None, self.options["confidence"])]),
            Section("Raters", [grid, *named]),
            Section("Items", [sure, unsure] if doubtful else [sure]),
            Section("Assumed", [Bullets(self._assumed())]),
            checks_section(self.rated.checks),
            Section("Data", [*self._count_words(), *self.rated.data]),
            Section("The model for `fit`", [Code(self._provenance().model)] if "show_model" in self.options else []),
        ]

    def _count_words(self) -> list[str]:
        if "count" not in self.options:
            return []
        return [
            f"Each of {len(self.copies):,} patterns of ratings is repeated as often as {self.options['count']} says."
        ]

    def _content(self) -> dict[str, Any]:
        classes, rated = self.classes, self.rated
        raters = {
            name: {
                "accuracy": self._accuracy[name],
                "confusion": {
                    a: dict(zip(classes, row, strict=True)) for a, row in zip(classes, matrix.tolist(), strict=True)
                },
            }
            for name, matrix in self.confusion.items()
        }
        chances = self.rated.chances
        items = {
            label: {"class": classes[best], "probabilities": dict(zip(classes, row, strict=True))}
            for label, best, row in zip(self.labels, chances.argmax(axis=1).tolist(), chances.tolist(), strict=True)
        }
        models = {"models": {"fit": self._provenance().model}} if "show_model" in self.options else {}
        return {
            "status": fit_status(rated.problems),
            "problems": rated.problems,
            "checks": list(map(asdict, rated.checks)),
            "assumed": self._assumed(),
            "suspects": self.suspects,
            "shares": self.shares,
            "raters": raters,
            "items": items,
            **models,
        }

    def _records(self) -> list[dict[str, Any]]:
        chances = self.rated.chances
        return [
            {
                self._columns[0]: label,
                "class": self.classes[int(np.argmax(row))],
                **dict(zip(self._columns[1:], row, strict=True)),
            }
            for label, row in zip(self.labels, chances.tolist(), strict=True)
        ]

    def predict(self, data: Any, *, keep: str | Sequence[str] = ()) -> pandas.DataFrame:
        """Each new item's class, from its ratings by the same raters. There is a row for each rating."""
        if self.fit is None:
            raise InputError(NO_PREDICTION)
        return self.fit.predict(data, keep=keep)

    def _fingerprint(self) -> str:
        return self.rated.fingerprint

    def _methods(self) -> list[str]:
        return [
            f"We estimated each item's class and each rater's error rates together {cite('Dawid')}.",
            *(self.fit._methods() if self.fit else [*self._assumed(), *map(str, self.rated.data)]),
        ]

    def _table(self) -> Grid:
        return self._raters_grid()

    def _stored_fit(self) -> tuple[StoredFit | None, dict[str, bytes]]:
        return self.fit._stored_fit() if self.fit else (None, {})

    def _pictures(self) -> Pictures:
        if self.fit:
            pictures = self.fit._pictures()
            return {kind: pictures[kind] for kind in ("confusion", "graph")}
        from mismeasure.present.plots.fit import confusion_picture

        worst = sorted(self.confusion, key=self._accuracy.__getitem__)
        matrices = [(f"{self.options['rater']} {name}", self.confusion[name], self.classes) for name in worst]
        typical = ("the mean rater", np.mean(list(self.confusion.values()), axis=0), self.classes)
        return {"confusion": lambda: confusion_picture([typical, *matrices])}

    def _provenance(self) -> Provenance:
        model = "\n".join([*(f"# {words}" for words in self._count_words()), self.rated.model])
        return Provenance("raters", self.origin, self.options, model)
