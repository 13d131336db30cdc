"""The data against data drawn from the fit."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mismeasure.arrays import Floats
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.post.predict import expanded
from mismeasure.bayes.post.replicates import replicate
from mismeasure.notation.scales import Scale
from mismeasure.present.plots.canvas import BLUE, GREY, Panel, Picture, plain

REPLICATES, MOST_ROWS, MOST_PANELS, BINS = 30, 5_000, 12, 24


def replicates_picture(fit: Fit) -> Picture:
    design, random = fit.model.design, np.random.default_rng(0)
    table = expanded(fit.model.table, design.main_unit, MOST_ROWS, random)
    thetas = fit.theta[np.linspace(0, len(fit.theta) - 1, REPLICATES).astype(int)]
    drawn = [replicate(design, theta, table, random) for theta in thetas]
    panels: list[Panel] = []
    for name, node in design.nodes.items():
        rows = grouping(table, node.unit)[0]
        if name in table.values and len(rows := rows[~np.isnan(table.values[name][rows])]):
            label = name if len(rows) == len(grouping(table, node.unit)[0]) else f"{name}, where it is known"
            data, scale = table.values[name][rows], table.scales.get(name)
            replicates = np.array([each.values[name][rows] for each in drawn])
            panels.append(
                partial(_panel, label=label, data=data, replicates=replicates, scale=scale, legend=not panels)
            )
    caption = (
        f"Each column (thick) against {REPLICATES} replicates from the fit (thin). One that was measured because of "
        "other values may differ under a right model."
    )
    return Picture(caption, panels[:MOST_PANELS], (3.2, 2.4) if len(panels) > 2 else (4.2, 3.0), 3)


def _panel(ax: Axes, label: str, data: Floats, replicates: Floats, scale: Scale | None, legend: bool) -> None:
    if scale or ((data % 1 == 0).all() and np.ptp(data) <= BINS):
        middles = np.array(scale.values) if scale else np.arange(data.min(), data.max() + 1)
        if scale and len(scale) <= BINS:
            ax.set_xticks(middles, [plain(name, 8, 2) for name in scale.names])
    else:
        middles = np.linspace(np.quantile(data, 0.002), np.quantile(data, 0.998), min(BINS, 4 + len(data) // 8))
    edges = np.r_[-np.inf, (middles[1:] + middles[:-1]) / 2, np.inf]
    shares = np.array([np.histogram(each[np.isfinite(each)], edges)[0] / len(data) for each in (data, *replicates)])
    ax.plot(
        middles,
        shares[1:].T,
        color=GREY,
        linewidth=0.5,
        alpha=0.4,
        label=["replicates", *["_"] * (len(replicates) - 1)],
    )
    ax.plot(middles, shares[0], "o-", color=BLUE, linewidth=2, markersize=3, label="data")
    ax.set(xlabel=plain(label, 30), ylabel="share", ylim=(0, None))
    if legend:
        ax.legend(frameon=False, fontsize=8)
