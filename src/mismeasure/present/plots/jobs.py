"""A posterior inside its bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from mismeasure.arrays import Floats
from mismeasure.present.document import percent
from mismeasure.present.plots.canvas import BLUE, GREY, ORANGE, Picture, density, plain, visible


@dataclass(frozen=True, slots=True)
class Comparison:
    """One measure: its `answer` as the JSON has it, and its posterior draws. A ratio is `logged`."""

    label: str
    answer: Mapping[str, Any]
    draws: Floats | None
    logged: bool


def comparison_picture(comparisons: Sequence[Comparison], level: float) -> Picture:
    caption = f"The value if error is ignored, the bounds with their {percent(level)} interval, and any posterior."
    return Picture(
        caption, [partial(_comparison, each=each, legend=not i) for i, each in enumerate(comparisons)], (7.2, 2.5)
    )


def _comparison(ax: Axes, each: Comparison, legend: bool) -> None:
    answer, draws, logged = each.answer, each.draws, each.logged
    bounds, observed = answer["bounds"], answer["observed"]
    ends = (
        [bounds[end] for end in ("lower", "upper")] + [bounds["confidence"][end] for end in ("lower", "upper")]
        if bounds
        else []
    )
    shown = [observed, *ends, *([] if draws is None else np.quantile(draws, [0.005, 0.995]).tolist())]
    with np.errstate(all="ignore"):
        low, high = np.exp(visible(np.log(np.maximum(shown, 0)).tolist())) if logged else visible(shown)
    if draws is not None:
        density(ax, draws, BLUE, "posterior", logged=logged)
    if bounds:
        lower, upper, first, last = np.clip(ends, low, high)
        ax.plot(
            [first, last],
            [-0.13] * 2,
            color=GREY,
            marker="|",
            label=f"{percent(bounds['confidence']['level'])} confidence",
        )
        ax.plot(
            [lower, upper],
            [-0.13] * 2,
            color=BLUE,
            linewidth=7,
            solid_capstyle="butt",
            marker="|",
            markersize=14,
            markeredgewidth=2.5,
            label="bounds" if answer["estimate"] is None else "estimate",
        )
        if np.isinf(ends[3]):
            ax.plot(high, -0.13, ">", color=BLUE if np.isinf(ends[1]) else GREY, markersize=11, clip_on=False)
    if low < observed < high:
        ax.axvline(observed, color=ORANGE, linestyle="--", label="observed")
    if logged:
        ax.set_xscale("log")
        ax.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)),
            minor_formatter=NullFormatter(),
        )
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.set(
        xlim=(low, high),
        ylim=(-0.27, 0.05 if draws is None else 1.05),
        yticks=[],
        xlabel=plain(each.label),
    )
    ax.spines["left"].set_visible(False)
    if legend:
        ax.legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
