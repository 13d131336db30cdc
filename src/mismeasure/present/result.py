"""What every result can do."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.errors import InputError, suggestion
from mismeasure.present.document import Section, as_text
from mismeasure.present.files import PAGES, PLOTS, Location, replacing
from mismeasure.present.parts import Pictures, Provenance

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mismeasure.present.plots.canvas import Picture


class Result(ABC):
    """Prints as a table, shows itself in a notebook, and converts to JSON, a data frame, a plot or a report."""

    @property
    def answered(self) -> bool:
        """False if the data refute the assumptions, or a fit cannot be trusted."""
        return True

    @property
    def passes_checks(self) -> bool:
        """False if a check of the model fails."""
        return True

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C cut a search short, so that this is only what it had proven."""
        return False

    @abstractmethod
    def sections(self) -> list[Section]:
        """The result in words and tables."""

    @abstractmethod
    def _content(self) -> dict[str, Any]: ...

    @abstractmethod
    def _records(self) -> list[dict[str, Any]] | dict[str, list[Any]]:
        """The main table, by rows or by columns."""

    @abstractmethod
    def _pictures(self) -> Pictures:
        """Each kind of plot, the default first."""

    @abstractmethod
    def _provenance(self) -> Provenance: ...

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command prints. An unbounded end is None."""
        content: dict[str, Any] = _plain(self._content())
        return content

    def to_frame(self) -> pandas.DataFrame:
        """The main table, as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self._records())

    @property
    def plot_kinds(self) -> list[str]:
        return list(self._pictures())

    def plot(self, kind: str | None = None, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """Draw one of `plot_kinds`, by default the first.

        On fewer axes than it has panels, the first panels are drawn.
        """
        return self._picture(kind).drawn(ax)

    def save_plot(self, path: Location, kind: str | None = None) -> None:
        """Write a plot as PNG, SVG or PDF, by the name's ending."""
        picture = self._picture(kind)
        with replacing(path, [self._provenance().origin], PLOTS) as scratch:
            scratch.write_bytes(picture.encoded(scratch.suffix[1:].lower()))

    def report(self, path: Location) -> None:
        """Write one self-contained HTML page, with the plots and what is needed to reproduce the result."""
        from mismeasure.present.html import page

        content = page(self.sections(), [make() for make in self._pictures().values()], self._provenance())
        with replacing(path, [self._provenance().origin], PAGES) as scratch:
            scratch.write_text(content, encoding="utf-8")

    def _picture(self, kind: str | None) -> Picture:
        pictures = self._pictures()
        if kind is not None and kind not in pictures:
            raise InputError(f"plot: this result has no plot {kind!r}. {suggestion(kind, pictures, kind='kinds')}")
        return pictures[kind or next(iter(pictures))]()

    def _repr_html_(self) -> str:
        from mismeasure.present.html import fragment

        return fragment(self.sections())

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
