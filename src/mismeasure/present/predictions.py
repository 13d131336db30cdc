"""The result of `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.data.columns import read_texts
from mismeasure.data.formats import is_path
from mismeasure.data.source import opened
from mismeasure.errors import InputError, option
from mismeasure.keys import Reading
from mismeasure.present.document import Bullets, Grid, Section, number, percent
from mismeasure.present.files import Location, write_columns
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.progress import progress_bar
from mismeasure.present.result import Result

if TYPE_CHECKING:
    import pandas

    from mismeasure.bayes.post.predictor import Predictions, Predictor

SHOWN = 10


@dataclass(frozen=True, repr=False)
class PredictionResult(Result):
    """`kept` are the columns that were copied, and `index` that of a pandas input."""

    predictions: Predictions
    kept: dict[str, Any]
    index: Any
    level: float
    saved: str = "SAVED"

    def write(self, path: Location) -> None:
        write_columns(path, self._columns(), [self.predictions.table.origin, self.saved])

    def to_frame(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(self._columns(), index=self.index)

    def _columns(self) -> dict[str, Any]:
        """A time beyond the follow-up is empty."""
        columns: dict[str, Any] = {
            key: np.where(np.isfinite(each), each, np.nan) for key, each in self.predictions.columns.items()
        }
        if self.predictions.by is not None:
            columns["by"] = np.full(len(self.predictions.rows), self.predictions.by)
        if self._skips_rows:
            columns["row"] = self.predictions.rows
        if clash := self.kept.keys() & columns.keys():
            raise InputError(f"{option('keep')}: {min(clash)!r} is also a column of the predictions. Rename it.")
        return self.kept | columns

    @property
    def _skips_rows(self) -> bool:
        return bool(self.predictions.rows[-1] > len(self.predictions.rows))

    def _words(self) -> list[str]:
        node, by = self.predictions.node, self.predictions.by
        what = (
            f"the expected value of {node}" if by is None else f"the risk of the event in {node} from time 0 to {by:g}"
        )
        return [
            f"For each row, `mean` is {what} given its readings, from `lower` to `upper`. A new value lies from "
            f"`predicted_lower` to `predicted_upper`. Both intervals hold {percent(self.level)}.",
            "The new rows come from the same population as those that were fitted, and are measured in the same way.",
            *self.predictions.notes,
            *["Blank rows were skipped, so `row` gives each one's number in the input."] * self._skips_rows,
        ]

    def sections(self) -> list[Section]:
        columns, count = self._columns(), len(self.predictions.rows)
        cells = [
            [cell if isinstance(cell, str) else number(cell) for cell in each[:SHOWN].tolist()]
            for each in columns.values()
        ]
        grid = Grid(
            list(columns),
            list(zip(*cells, strict=True)),
            f"The first {min(SHOWN, count)} of {count:,} rows:",
            len(self.kept),
        )
        return [Section(f"Predictions of {self.predictions.node}", [grid, Bullets(self._words())])]

    def _content(self) -> dict[str, Any]:
        predictions = self.predictions
        return {
            "status": "ok",
            "node": predictions.node,
            "by": predictions.by,
            "rows": len(predictions.rows),
            "assumed": self._words(),
        }

    def _records(self) -> dict[str, list[Any]]:
        return self._columns()

    def _without_rows(self) -> Result:
        raise InputError(f"Predictions are rows, and a saved result holds none. Write them with {option('out')}.")

    def _fingerprint(self) -> str:
        return self.predictions.table.fingerprint()

    def _pictures(self) -> Pictures:
        return {}

    def _provenance(self) -> Provenance:
        options = {"node": self.predictions.node, "out": "predictions.csv"}
        return Provenance("predict", self.predictions.table.origin, options, "", (self.saved,))


def predicted(
    predictor: Predictor,
    data: Any,
    reading: Reading,
    node: str | None,
    by: float | None,
    keep: str | Sequence[str],
    level: float,
) -> PredictionResult:
    names, is_frame = [keep] if isinstance(keep, str) else list(keep), type(data).__module__.startswith("pandas")
    if names and is_path(data) and str(data) == "-":
        raise InputError(f"{option('keep')} reads the data twice, so they must be a file and not standard input.")
    kept = {}
    if names:
        with opened(data, reading, names) as source:
            kept = read_texts(source, names, option("keep"))
    with progress_bar() as progress:
        predictions = predictor.predict(data, reading, node, by, level, progress)
    places = predictions.rows - 1
    kept = {
        name: (data[name].to_numpy() if is_frame and name in data else texts)[places] for name, texts in kept.items()
    }
    return PredictionResult(predictions, kept, data.index[places] if is_frame else None, level)
