"""What every result can do."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.present.document import Section, as_text

if TYPE_CHECKING:
    import pandas


class Result(ABC):
    """Prints as a table, shows itself in a notebook, and converts to JSON or a data frame."""

    @property
    def answered(self) -> bool:
        """False if the data refute the assumptions, or a fit cannot be trusted."""
        return True

    @abstractmethod
    def sections(self) -> list[Section]:
        """The result in words and tables."""

    @abstractmethod
    def _content(self) -> dict[str, Any]: ...

    @abstractmethod
    def _records(self) -> list[dict[str, Any]]: ...

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command prints. An unbounded end is None."""
        content: dict[str, Any] = _plain(self._content())
        return content

    def to_frame(self) -> pandas.DataFrame:
        """The main table, as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self._records())

    def __repr__(self) -> str:
        return as_text(self.sections())


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
