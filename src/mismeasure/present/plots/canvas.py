"""What all pictures share: panels, colours, safe labels and a few marks."""

import io
import math
import struct
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mismeasure.arrays import Floats

# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
BLUE, ORANGE, SKY, GREEN, RED, PINK, GREY = (
    "#0072B2",
    "#E69F00",
    "#56B4E9",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#555555",
)
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY)
DPI, MOST_PIXELS, NARROW = 150, 40_000_000, 4.4
Panel = Callable[[Axes], None]


@dataclass(frozen=True)
class Picture:
    """`size` is each panel's, in inches. `files` are the forms in which it has been encoded."""

    caption: str
    panels: Sequence[Panel]
    size: tuple[float, float] = (6.5, 3.6)
    columns: int = 1
    widths: Sequence[float] | None = None
    files: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def stacked(self) -> Picture | None:
        """For a narrow screen: with one panel below another, if they stand side by side."""
        if min(self.columns, len(self.panels)) == 1:
            return None
        panels = [panel for panel in self.panels if panel is not Axes.set_axis_off]
        return Picture(self.caption, panels, (min(self.size[0], NARROW), self.size[1]))

    def drawn(self, ax: Axes | Sequence[Axes] | None) -> Figure:
        if ax is None:
            from matplotlib import pyplot

            return self._onto(pyplot.figure(layout="constrained"))
        axes = list(np.ravel(np.array(ax, dtype=object)))
        for panel, each in zip(self.panels, axes, strict=False):
            panel(each)
        figure: Figure = axes[0].get_figure(root=True)
        return figure

    def encoded(self, kind: str) -> bytes:
        if kind in self.files:
            return self.files[kind]
        stream = io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        with matplotlib.rc_context({"svg.hashsalt": "mismeasure"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self._onto(Figure(layout="constrained")).savefig(stream, format=kind, dpi=DPI, metadata=undated)
        return self.files.setdefault(kind, stream.getvalue())

    def _onto(self, figure: Figure) -> Figure:
        columns = min(self.columns, len(self.panels))
        rows = -(-len(self.panels) // columns)
        figure.set_size_inches(self.size[0] * columns, self.size[1] * rows)
        grid = figure.add_gridspec(rows, columns, width_ratios=self.widths)
        for i, panel in enumerate(self.panels):
            ax = figure.add_subplot(grid[divmod(i, columns)])
            ax.spines[["top", "right"]].set_visible(False)
            panel(ax)
        return figure


def stored_picture(caption: str, files: Mapping[str, bytes]) -> Picture:
    """From its SVG and its PNG. On axes, and as PDF, it is the PNG's pixels."""
    width, height = struct.unpack(">II", files["png"][16:24].ljust(8))
    if not 0 < width * height <= MOST_PIXELS:
        raise ValueError("an image has no likely size")

    def panel(ax: Axes) -> None:
        from matplotlib.image import imread

        ax.imshow(imread(io.BytesIO(files["png"])), interpolation="none")
        ax.set_axis_off()

    return Picture(caption, [panel], (width / DPI, height / DPI), files=dict(files))


def plain(text: str, width: int = 48, lines: int = 3) -> str:
    """A user's text, wrapped, and never read as mathematics."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return "\n".join(textwrap.wrap(printable, width, max_lines=lines, placeholder="...") or [""]).replace("$", r"\$")


def visible(values: Sequence[float]) -> tuple[float, float]:
    """Limits that show every finite value, with room for an arrow towards an infinite one."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    room = (max(finite) - min(finite)) or abs(finite[0]) or 1.0
    return min(finite) - room * (0.4 if -math.inf in values else 0.06), max(finite) + room * (
        0.4 if math.inf in values else 0.06
    )


def heat_map(
    ax: Axes, shares: Floats, rows: Sequence[str], columns: Sequence[str], *, top: float | None = None
) -> None:
    top = top or float(shares.max()) or 1.0
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    for ticks, labels, turned in (
        (ax.set_yticks, rows, False),
        (ax.set_xticks, columns, sum(map(len, columns)) > 20 and max(map(len, columns)) > 3),
    ):
        places = range(0, len(labels), -(-len(labels) // 12))
        ticks(
            places,
            [plain(labels[i], 14, 2) for i in places],
            rotation=40 * turned,
        )
    if max(shares.shape) > 8:
        ax.figure.colorbar(image, ax=ax, label="share")
        return
    for (i, j), share in np.ndenumerate(shares):
        text = "" if share < 1e-9 else f"{share:.2f}" if share >= 0.005 else "<.01"
        ax.text(j, i, text, ha="center", va="center", fontsize=8, color="white" if share > 0.55 * top else "black")


def density(ax: Axes, draws: Floats, colour: str, label: str, *, dashed: bool = False, logged: bool = False) -> None:
    """A smoothed histogram, scaled to a peak of 1 and reflected at the draws' ends."""
    values = np.log(draws) if logged else draws
    low, high = np.quantile(values, [0.001, 0.999]).tolist()
    counts, edges = np.histogram(values, 120, (low, high))
    kernel = np.exp(-0.5 * (np.arange(-12, 13) / 4) ** 2)
    heights, middles = (
        np.convolve(np.pad(counts, 12, "symmetric"), kernel, "valid"),
        (edges[1:] + edges[:-1]) / 2,
    )
    places = np.exp(middles) if logged else middles
    ax.plot(places, heights / heights.max(), color=colour, linestyle="--" if dashed else "-", label=label)
    ax.fill_between(places, heights / heights.max(), color=colour, alpha=0.15, linewidth=0)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
