"""A posterior inside its bounds."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from mismeasure.present.plots.canvas import BLUE, GREY, ORANGE, Picture, density, plain, visible
from mismeasure.present.result import Pictures

if TYPE_CHECKING:
    from mismeasure.present.jobs import JobResult


def job_pictures(result: JobResult) -> Pictures:
    caption = "The value if error is ignored, the bounds with their 95% interval, and any posterior."
    panels = [partial(_comparison, result=result, index=i) for i in range(len(result.measures))]
    return {
        "comparison": lambda: Picture(caption, panels, (7.2, 2.5)),
        "graph": result.bounds._pictures()["graph"],
    }


def _comparison(ax: Axes, result: JobResult, index: int) -> None:
    measure, answer = result.measures[index], result.answers()[index]
    logged, bounds = measure.name.endswith("ratio") and result.command == "table", answer["bounds"]
    draws = result.fit.draws(measure.query(False)) if result.fit else None
    ends = (
        [bounds[end] for end in ("lower", "upper")] + [bounds["confidence"][end] for end in ("lower", "upper")]
        if bounds
        else []
    )
    shown = [measure.observed, *ends, *([] if draws is None else np.quantile(draws, [0.005, 0.995]).tolist())]
    with np.errstate(all="ignore"):
        low, high = np.exp(visible(np.log(np.maximum(shown, 0)).tolist())) if logged else visible(shown)
    if draws is not None:
        density(ax, draws, BLUE, "posterior", logged=logged)
    if bounds:
        lower, upper, first, last = np.clip(ends, low, high)
        ax.plot([first, last], [-0.13] * 2, color=GREY, marker="|", label="95% confidence")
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
    if low < measure.observed < high:
        ax.axvline(measure.observed, color=ORANGE, linestyle="--", label="observed")
    if logged:
        ax.set_xscale("log")
        ax.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)),
            minor_formatter=NullFormatter(),
        )
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.set(
        xlim=(low, high),
        ylim=(-0.27, 1.05 if result.fit else 0.05),
        yticks=[],
        xlabel=plain(result.label(measure)),
    )
    ax.spines["left"].set_visible(False)
    if index == 0:
        ax.legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
