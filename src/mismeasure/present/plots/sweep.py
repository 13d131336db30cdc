"""A sweep, with its breakdown point."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mismeasure.present.document import number
from mismeasure.present.plots.canvas import BLUE, GREY, ORANGE, RED, Picture, plain, visible
from mismeasure.present.swept import Swept


def sweep_picture(result: Swept) -> Picture:
    if len(result.names) == 1:
        return Picture(
            f"{result.query} as {result.names[0]} varies, and where it meets the threshold.",
            [partial(_curve, result=result)],
            (7, 4),
        )
    return Picture(
        f"The settings at which {result.query} stays clear of the threshold.",
        [partial(_frontier, result=result)],
        (7, 4.4),
    )


def _curve(ax: Axes, result: Swept) -> None:
    name, found = result.names[0], result.breakdowns[0]
    values = [point.constants[name] for point in result.points]
    ranges, intervals = (
        np.array([getattr(p, key) or (np.nan, np.nan) for p in result.points]) for key in ("range", "interval")
    )
    low, high = visible([*ranges.ravel().tolist(), *intervals.ravel().tolist(), result.threshold])
    ax.fill_between(values, *ranges.clip(low, high).T, color=BLUE, alpha=0.3, label=result.kind)
    ax.plot(values, ranges, color=BLUE)
    if np.isfinite(medians := np.array([point.estimate for point in result.points], float)).any():
        ax.plot(values, medians, color=BLUE, linewidth=2.5, label="median")
    if np.isfinite(intervals).any():
        ax.plot(values, intervals, color=GREY, linestyle="--", linewidth=1, label=["confidence interval", "_"])
    if refuted := [value for value, point in zip(values, result.points, strict=True) if not point.range]:
        ax.plot(refuted, [result.threshold] * len(refuted), "x", color=RED, label="no answer")
    ax.axhline(result.threshold, color="black", linewidth=0.8)
    for value, words, marker, colour in (
        (found.range, "breakdown", "o", RED),
        (found.interval, "breakdown of the interval", "s", ORANGE),
    ):
        if value is not None:
            ax.plot(
                value,
                result.threshold,
                marker,
                color=colour,
                markersize=8,
                label=f"{words}: {number(value, 3)}",
            )
    ax.set(xlabel=plain(name), ylabel=plain(result.query, 40), ylim=(low, high))
    ax.legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _frontier(ax: Axes, result: Swept) -> None:
    first, second = result.names
    kinds: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for point in result.points:
        holds = point.range and not point.range[0] <= result.threshold <= point.range[1]
        kind = (
            ("no answer", "x", GREY)
            if not point.range
            else ("clear of the threshold", "o", BLUE)
            if holds
            else ("reaches it", "s", ORANGE)
        )
        kinds.setdefault(kind, []).append((point.constants[first], point.constants[second]))
    for (label, marker, colour), places in kinds.items():
        ax.plot(*zip(*places, strict=True), marker, color=colour, label=label)
    others = [found.others[second] for found in result.breakdowns]
    ax.plot(
        [np.nan if found.range is None else found.range for found in result.breakdowns],
        others,
        color=RED,
        label="breakdown",
    )
    ax.set(xlabel=plain(first), ylabel=plain(second, 40))
    ax.legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
