"""`predict`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from mismeasure.api.request import Data, function_of, keys_of
from mismeasure.keys import CONFIDENCE, Doc, Reading, checked_level

if TYPE_CHECKING:
    from mismeasure.present.predictions import PredictionResult


class PredictRequest(Reading, frozen=True):
    """A node of a saved fit in new rows, given each row's own readings."""

    KEYS: ClassVar[type[Reading]] = Reading
    data: Data
    saved: Annotated[str | os.PathLike[str], Doc("The saved result of fit or raters.")]
    out: Annotated[str | os.PathLike[str] | None, Doc("The CSV file to write.", typed_as=Path)] = None
    node: Annotated[str | None, Doc("What to predict. By default it is the outcome, or else the truth.")] = None
    by: Annotated[float | None, Doc("For a survival time, give the risk by this time.")] = None
    keep: Annotated[str | Sequence[str] | None, Doc("A column to copy, such as an id.", typed_as=list[str] | None)] = (
        None
    )
    confidence: Annotated[float | None, Doc(f"{CONFIDENCE} By default it is the fit's.")] = None

    def run(self) -> PredictionResult:
        from mismeasure.api.show import load

        level = None if self.confidence is None else checked_level(self.confidence)
        result = load(self.saved).predictions(self.data, keys_of(self), self.node, self.by, self.keep or (), level)
        if self.out is not None:
            result.write(self.out)
        return result


predict = function_of(PredictRequest, "predict")
