"""What every result can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.errors import InputError, suggestion
from mismeasure.present.document import Block, Grid, Section, as_text
from mismeasure.present.files import PAGES, PLOTS, Location, replacing
from mismeasure.present.methods import methods_blocks
from mismeasure.present.parts import Gate, Pictures, Provenance
from mismeasure.version import __version__

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mismeasure.present.archive import StoredFit
    from mismeasure.present.plots.canvas import Picture


@dataclass(frozen=True, repr=False)
class Result(ABC):
    """Prints as a table, shows itself in a notebook, and converts to JSON, a data frame, a plot or a report.

    `file_sha256` is that of the data, if they were a file.
    """

    file_sha256: str | None = field(default=None, kw_only=True)
    _drawn: dict[str, Picture] = field(default_factory=dict, init=False, compare=False)

    @property
    def answered(self) -> bool:
        """False if the data refute the assumptions, or a fit cannot be trusted."""
        return True

    @property
    def passes_checks(self) -> bool:
        """False if a check of the model fails."""
        return True

    @property
    def gate(self) -> Gate | None:
        """Whether its interval clears a threshold, if one was set."""
        return None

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

    @abstractmethod
    def _fingerprint(self) -> str:
        """The SHA-256 of the values that were read."""

    def _methods(self) -> list[str]:
        """The sentences of a paper's methods."""
        return []

    def _table(self) -> Grid | None:
        """The one for a paper."""
        return next((block for section in self.sections() for block in section.blocks if isinstance(block, Grid)), None)

    def _without_rows(self) -> Result:
        """What is saved of it."""
        return self

    def _stored_fit(self) -> tuple[StoredFit | None, dict[str, bytes]]:
        """What a saved result needs to predict, and the archive's members that go with that."""
        return None, {}

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command prints. An unbounded end is None."""
        content: dict[str, Any] = _plain(self._content())
        return (
            {"version": __version__, "data_sha256": self._digest()}
            | content
            | ({"gate": asdict(self.gate)} if self.gate else {})
        )

    def _digest(self) -> str:
        return self.file_sha256 or self._fingerprint()

    def to_frame(self) -> pandas.DataFrame:
        """The main table, as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self._records())

    @property
    def plot_kinds(self) -> list[str]:
        return list(self._pictures())

    def pictures(self) -> dict[str, Picture]:
        return {kind: self._picture(kind) for kind in self.plot_kinds}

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

        sections = [*self.sections(), Section("Methods, for a paper", self._methods_blocks())]
        content = page(sections, list(self.pictures().values()), self._provenance(), self.file_sha256)
        with replacing(path, [self._provenance().origin], PAGES) as scratch:
            scratch.write_text(content, encoding="utf-8")

    def save_table(self, path: Location) -> None:
        """Write the main table for a paper, as .md, .tex, .docx or .csv, by the name's ending."""
        from mismeasure.present.tables import write_grid

        if (grid := self._table()) is None:
            raise InputError(f"{path} was not written: there is no answer, and so no table.")
        if not self.answered and grid.rows:
            grid = replace(
                grid, rows=[["Unreliable: do not use these numbers", *[""] * (len(grid.header) - 1)], *grid.rows]
            )
        write_grid(path, grid, [self._provenance().origin])

    def save(self, path: Location) -> None:
        """Write a file that `mismeasure.load` opens in any later release. It holds no pickle and no row of the data."""
        from mismeasure.present import archive

        kept = self._without_rows()
        (fit, members), provenance, records, table = (
            kept._stored_fit(),
            kept._provenance(),
            kept._records(),
            kept._table(),
        )
        pictures = {kind: kept._picture(kind) for kind in kept.plot_kinds if not (fit and kind in fit.row_plots)}
        members |= {
            f"plots/{kind}.{form}": each.encoded(form) for kind, each in pictures.items() for form in ("svg", "png")
        }
        index = archive.Index(
            archive.FORMAT,
            archive.VERSION,
            provenance.command,
            Path(provenance.origin).name,
            _plain(provenance.options),
            provenance.model,
            self.answered,
            self.passes_checks,
            kept.to_dict(),
            _plain(records) if isinstance(records, list) else [],
            [
                archive.StoredSection(each.title, list(map(archive.StoredBlock.of, each.blocks)))
                for each in kept.sections()
            ],
            list(map(archive.StoredBlock.of, kept._methods_blocks())),
            archive.StoredBlock.of(table) if table else None,
            {kind: each.caption for kind, each in pictures.items()},
            fit,
        )
        archive.write_archive(path, index, members, [provenance.origin])

    def _methods_blocks(self) -> list[Block]:
        return methods_blocks(self._methods())

    def _picture(self, kind: str | None) -> Picture:
        pictures = self._pictures()
        if not pictures:
            raise InputError("plot: this result has none. Leave the option out.")
        if kind is not None and kind not in pictures:
            raise InputError(f"plot: this result has no plot {kind!r}. {suggestion(kind, pictures, kind='kinds')}")
        if (kind := kind or next(iter(pictures))) not in self._drawn:
            self._drawn[kind] = pictures[kind]()
        return self._drawn[kind]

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
