"""A saved result, opened again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from mismeasure.errors import InputError, NeedsRows, suggestion
from mismeasure.keys import Reading
from mismeasure.present.archive import DRAWS, MODEL, Index, StoredFit, damaged, write_archive
from mismeasure.present.document import Block, Grid, Section
from mismeasure.present.files import Location
from mismeasure.present.parts import Gate, Pictures, Provenance
from mismeasure.present.result import Result

if TYPE_CHECKING:
    import pandas

    from mismeasure.arrays import Floats
    from mismeasure.bayes.post.predictor import Predictor
    from mismeasure.present.fit import FitResult
    from mismeasure.present.plots.canvas import Picture
    from mismeasure.present.predictions import PredictionResult


@dataclass(frozen=True, repr=False)
class SavedResult(Result):
    """It prints, plots and reports as it did. Each key of its JSON is an attribute too.

    With the data, `refitted` gives the fit again, for what needs the rows. `asked` are the answers to further queries.
    """

    path: str
    index: Index
    members: dict[str, bytes]
    refitted: Callable[[], FitResult] | None = None
    asked: dict[str, dict[str, float]] | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "index" or name not in self.index.content:
            raise AttributeError(f"a saved result has no {name!r}")
        return self.index.content[name]

    @property
    def answered(self) -> bool:
        return self.index.answered

    @property
    def passes_checks(self) -> bool:
        return self.index.passes_checks

    @property
    def gate(self) -> Gate | None:
        return Gate(**gate) if (gate := self.index.content.get("gate")) else None

    @property
    def queries(self) -> Any:
        """A fit's are by their text, as they were."""
        queries = self._content()["queries"]
        if self.index.command != "fit":
            return queries
        return {each["query"]: {key: value for key, value in each.items() if key != "query"} for each in queries}

    def draws(self, name: str) -> Floats:
        """The posterior draws of a parameter, a group effect or a query."""
        design, queries = self._predictor.design, self._fit.query_draws
        if name not in (names := [*queries, *design.slots]):
            raise InputError(f"draws: the fit has no {name!r}. {suggestion(name, names, kind='names')}")
        return (
            np.array(queries[name])
            if name in queries
            else design.reported(self._predictor.theta)[:, design.slots[name]]
        )

    def query(self, text: str) -> dict[str, float]:
        """A further query. One that averages over the rows needs the data."""
        from mismeasure.bayes.fitting import answer_query

        try:
            return answer_query(self._predictor.design, None, self._predictor.theta, text, self._fit.level)
        except NeedsRows:
            if self.refitted is None:
                raise
            return self.refitted().query(text)

    def with_queries(self, texts: Sequence[str]) -> SavedResult:
        return replace(self, asked={text: self.query(text) for text in texts})

    def predict(
        self, data: Any, node: str | None = None, *, by: float | None = None, keep: str | Sequence[str] = ()
    ) -> pandas.DataFrame:
        """A node in each new row, given that row's readings. For a survival time, `by` asks for the risk by then."""
        return self.predictions(data, Reading(), node, by, keep, None).to_frame()

    def predictions(
        self,
        data: Any,
        reading: Reading,
        node: str | None,
        by: float | None,
        keep: str | Sequence[str],
        level: float | None,
    ) -> PredictionResult:
        from mismeasure.present.predictions import predicted

        if self.index.fit and not self.answered:
            raise InputError(f"{self.path}: this fit is unreliable, so it predicts nothing. `show` says why.")
        return replace(
            predicted(self._predictor, data, reading, node, by, keep, level or self._fit.level), saved=self.path
        )

    def latent(self, name: str, data: Any = None) -> pandas.DataFrame:
        """Each unit's true value, as for a fit. For new rows with no need of the old, use `predict`."""
        return self._with_rows("`latent` is about the rows").latent(name, data)

    def naive(self) -> FitResult:
        return self._with_rows("the naive fit needs them").naive()

    def to_arviz(self) -> Any:
        return self._with_rows("ArviZ's groups hold them").to_arviz()

    def save(self, path: Location) -> None:
        write_archive(path, self.index, self.members, [self.path])

    def sections(self) -> list[Section]:
        sections = [each.section for each in self.index.sections]
        if not self.asked:
            return sections
        from mismeasure.present.posterior_tables import posterior_grid

        return [
            sections[0],
            Section("Further queries", [posterior_grid("query", self.asked, None, self._fit.level)]),
            *sections[1:],
        ]

    @property
    def _fit(self) -> StoredFit:
        if self.index.fit is None:
            raise InputError(
                f"{self.path}: this is a result of `{self.index.command}`, which has no draws. Save a `fit`, or "
                "`raters` with fewer than 20 raters. For a crowd, run `raters` on the old and new ratings together."
            )
        return self.index.fit

    @cached_property
    def _predictor(self) -> Predictor:
        from mismeasure.bayes.stored import StoredDesign, restore

        slots = self._fit.slots
        try:
            theta = np.frombuffer(self.members[DRAWS], "<f8").reshape(-1, slots)
            return restore(msgspec.json.decode(self.members[MODEL], type=StoredDesign), theta)
        except (msgspec.MsgspecError, LookupError, ValueError, TypeError, RecursionError) as error:
            raise damaged(self.path, error) from None

    def _with_rows(self, what: str) -> FitResult:
        if self.refitted is None:
            raise NeedsRows(what)
        return self.refitted()

    def _content(self) -> dict[str, Any]:
        further = [{"query": text, **answer} for text, answer in (self.asked or {}).items()]
        return self.index.content | ({"queries": [*self.index.content.get("queries", []), *further]} if further else {})

    def _records(self) -> list[dict[str, Any]]:
        return self.index.records

    def _fingerprint(self) -> str:
        return str(self.index.content.get("data_sha256"))

    def _methods_blocks(self) -> list[Block]:
        return [each.block for each in self.index.methods]

    def _table(self) -> Grid | None:
        if not (self.index.table and isinstance(grid := self.index.table.block, Grid)):
            return None
        if not self.asked or self.index.command != "fit":
            return grid
        from mismeasure.present.posterior_tables import paper_cells

        rows = [[text, *paper_cells(each), *["-"] * (len(grid.header) - 3)] for text, each in self.asked.items()]
        return replace(grid, rows=[*rows, *grid.rows])

    def _pictures(self) -> Pictures:
        pictures: Pictures = {kind: partial(self._stored_picture, kind) for kind in self.index.plots}
        return pictures | {kind: partial(self._row_picture, kind) for kind in self._row_plots if self.refitted}

    def _picture(self, kind: str | None) -> Picture:
        return self._row_picture(kind) if kind and kind in self._row_plots else super()._picture(kind)

    @property
    def _row_plots(self) -> list[str]:
        return self.index.fit.row_plots if self.index.fit and self.index.command == "fit" else []

    def _row_picture(self, kind: str) -> Picture:
        return self._with_rows(f"the plot {kind!r} shows them")._picture(kind)

    def _stored_picture(self, kind: str) -> Picture:
        from mismeasure.present.plots.canvas import stored_picture

        try:
            return stored_picture(
                self.index.plots[kind], {form: self.members[f"plots/{kind}.{form}"] for form in ("svg", "png")}
            )
        except (LookupError, ValueError) as error:
            raise damaged(self.path, error) from None

    def _provenance(self) -> Provenance:
        return Provenance(self.index.command, self.index.origin, self.index.options, self.index.model)
