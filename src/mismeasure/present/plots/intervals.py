"""Estimates with their intervals, one row for each."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from mismeasure.present.plots.canvas import BLUE, GREY, ORANGE, Picture, plain

MOST_PANELS, MOST_ROWS = 12, 30
MARKS = ((BLUE, "o"), (GREY, "s"), (ORANGE, "D"))


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


Rows = Mapping[str, Mapping[str, Estimate]]
"""By its label, each row's estimates, by the method that gave them."""


def intervals_picture(caption: str, panels: Mapping[str, Rows], reference: float | None = None) -> Picture:
    shown = list(panels.items())[:MOST_PANELS]
    lines = max(sum(len(each) + 0.5 for each in list(rows.values())[:MOST_ROWS]) for _, rows in shown)
    drawn = [
        partial(_panel, label=label, rows=rows, reference=reference, legend=not i)
        for i, (label, rows) in enumerate(shown)
    ]
    return Picture(caption, drawn, (6.5, 1.1 + 0.2 * lines))


def _panel(ax: Axes, label: str, rows: Rows, reference: float | None, legend: bool) -> None:
    shown = list(rows.items())[:MOST_ROWS]
    for place, (_, estimates) in enumerate(shown):
        for i, ((method, each), (colour, marker)) in enumerate(zip(estimates.items(), MARKS, strict=False)):
            height = place + 0.26 * (i - (len(estimates) - 1) / 2)
            ax.plot([each.lower, each.upper], [height] * 2, color=colour)
            ax.plot(each.value, height, marker, color=colour, label=f"{'_' * bool(place)}{method}")
    if reference is not None:
        ax.axvline(reference, color=GREY, linewidth=0.6)
    ax.set_yticks(range(len(shown)), [plain(name, 24, 2) for name, _ in shown])
    ax.set(xlabel=plain(label), ylim=(len(shown) - 0.5, -0.5))
    if legend and len(shown[0][1]) > 1:
        ax.legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
