"""How a planned study's answer changes with its size."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes

from mismeasure.present.plots.canvas import GREY, Picture, plain

Curves = Mapping[str, tuple[Sequence[float], Sequence[float]]]


def curves_picture(caption: str, along: str, panels: Mapping[str, Curves], goals: Mapping[str, float]) -> Picture:
    drawn = [
        partial(_panel, along=along, label=label, curves=each, goal=goals.get(label)) for label, each in panels.items()
    ]
    return Picture(caption, drawn, (6.0, 3.6) if len(panels) == 1 else (4.0, 3.2))


def _panel(ax: Axes, along: str, label: str, curves: Curves, goal: float | None) -> None:
    for name, (sizes, values) in curves.items():
        ax.plot(sizes, values, marker="o" if len(sizes) < 12 else None, label=plain(name))
    if goal is not None:
        ax.axhline(goal, color=GREY, linewidth=0.8)
    ax.set(xlabel=plain(along), ylabel=label)
    if len(curves) > 1:
        ax.legend(frameon=False, fontsize=9)
