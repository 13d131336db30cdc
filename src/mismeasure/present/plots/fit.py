"""Pictures of a fit: posteriors, shrinkage, item curves and confusion matrices."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.parameters import Role
from mismeasure.bayes.design.plug_ins import measured_values
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.post.factors import item_rows
from mismeasure.bayes.post.predict import BoundNode
from mismeasure.bayes.spec.lines import ItemResponse, Misclassified
from mismeasure.present.parts import Pictures
from mismeasure.present.plots.canvas import BLUE, COLOURS, GREY, ORANGE, Picture, density, heat_map, plain
from mismeasure.present.plots.curves import curve_pictures
from mismeasure.present.plots.graph import graph_picture
from mismeasure.present.plots.replicates import replicates_picture

MAX_PANELS, MAX_POINTS, MAX_CURVES = 12, 200, 21


def fit_pictures(fit: Fit, naive: Fit | None, fit_naively: Callable[[], Fit | None]) -> Pictures:
    """`naive` is the naive fit if that was asked for. A curve is shown beside the naive one in any case."""
    design, nodes = fit.model.design, fit.model.design.nodes
    pictures: Pictures = {"posterior": partial(_posteriors, fit, naive), **curve_pictures(fit, fit_naively)}
    items = [node for node in nodes.values() if isinstance(node.line.law, ItemResponse)]
    noisy = {
        name: values
        for name in fit.model.latents
        if not nodes[name].family.discrete
        and not any(node.line.truth == name for node in items)
        and (values := measured_values(design.spec, fit.model.table, name)) is not None
    }
    if noisy:
        pictures["shrinkage"] = partial(_shrinkage, fit, noisy)
    if pairs := [(a, b) for b in noisy for a in noisy if a in nodes[b].parents and nodes[a].unit == nodes[b].unit]:
        pictures["shrinkage2d"] = partial(_joint_shrinkage, fit, noisy, pairs[0])
    if items:
        caption = "The expected response to each item, by the trait."
        pictures["items"] = lambda: Picture(caption, [partial(_items, fit=fit, nodes=items)], (7, 4.2))
    if tests := [node for node in nodes.values() if isinstance(node.line.law, Misclassified) and node.column == 0]:
        pictures["confusion"] = partial(_confusions, fit, tests)
    return pictures | {"replicates": partial(replicates_picture, fit), "graph": partial(model_graph, design)}


def model_graph(design: Design) -> Picture:
    """Stacked columns are one box, and columns that only give a standard error or a limit are left out."""
    title = {name: ", ".join(node.line.names) for name, node in design.nodes.items()}
    causes = {
        title[name]: {title.get(cause, cause) for cause in node.predictors} for name, node in design.nodes.items()
    }
    covariates: dict[str, set[str]] = {
        cause: set() for own in causes.values() for cause in sorted(own) if cause not in causes
    }
    return graph_picture(
        covariates | causes, [title[name] for name in design.spec.latent], [link.names for link in design.spec.links]
    )


def _posteriors(fit: Fit, naive: Fit | None) -> Picture:
    parameters = sorted(
        (each for each in fit.model.design.estimated if each.is_reported),
        key=lambda each: each.role in (Role.INTERCEPT, Role.SD, Role.GROUP_SD),
    )
    names = [*fit.queries, *(parameter.name for parameter in parameters)][:MAX_PANELS]

    def panel(ax: Axes, name: str) -> None:
        density(ax, fit.flat_draws(name), BLUE, "corrected")
        if naive and name in (*naive.parameters, *naive.queries):
            density(ax, naive.flat_draws(name), ORANGE, "naive", dashed=True)
        ax.set_xlabel(plain(name, 30), fontsize=9)
        ax.locator_params(axis="x", nbins=4)
        ax.set_ylim(0, 1.45 if naive else 1.05)
        if naive and name == names[0]:
            ax.legend(frameon=False, fontsize=8, ncols=2, loc="upper center")

    caption = "Posteriors" + (", corrected for error and naive." if naive else ".")
    return Picture(
        caption,
        [partial(panel, name=name) for name in names],
        (2.9, 1.9) if len(names) > 2 else (4.2, 2.8),
        3,
    )


def _estimates(fit: Fit, name: str, reported: Floats) -> tuple[Floats, Floats]:
    """Each unit's reported value and its posterior mean."""
    model = fit.model
    return reported[grouping(model.table, model.design.nodes[name].unit)[0]], fit.truths(name).columns["mean"]


def _shrinkage(fit: Fit, noisy: dict[str, Floats]) -> Picture:
    model, panels = fit.model, []
    for name, values in list(noisy.items())[:4]:
        node, (reported, true) = model.design.nodes[name], _estimates(fit, name, values)
        axis = next(
            (
                p
                for p in model.table.values
                if p in node.parents and p not in model.table.scales and len(np.unique(model.table.values[p])) > 2
            ),
            None,
        )
        x: Floats = (
            model.table.values[axis][grouping(model.table, node.unit)[0]]
            if axis
            else reported.argsort().argsort().astype(float) + 1
        )
        panels.append(
            partial(
                _moves,
                before=(x, reported),
                after=(x, true),
                labels=(axis or "rank of the reported value", name),
                trend=bool(axis),
            )
        )
    return Picture(
        f"Each unit (up to {MAX_POINTS}) moves from its reported value to its estimated true value.",
        panels,
        (5.0 if len(panels) > 1 else 6.5, 4.2),
        2,
    )


def _joint_shrinkage(fit: Fit, noisy: dict[str, Floats], pair: tuple[str, str]) -> Picture:
    before, after = zip(*(_estimates(fit, name, noisy[name]) for name in pair), strict=True)
    panel = partial(_moves, before=before, after=after, labels=pair, trend=True)
    return Picture(f"Each unit (up to {MAX_POINTS}) moves in both variables at once.", [panel], (6.5, 4.8))


def _moves(
    ax: Axes, before: tuple[Floats, ...], after: tuple[Floats, ...], labels: tuple[str, str], trend: bool
) -> None:
    rows = np.flatnonzero(np.isfinite(np.array([*before, *after])).all(axis=0))
    shown = rows[:: -(-len(rows) // MAX_POINTS) or 1]
    ax.plot(
        [before[0][shown], after[0][shown]],
        [before[1][shown], after[1][shown]],
        color=GREY,
        linewidth=0.6,
        alpha=0.6,
    )
    for (x, y), colour, face, line, words in (
        (before, ORANGE, "white", "--", "reported"),
        (after, BLUE, BLUE, "-", "estimated true value"),
    ):
        ax.plot(x[shown], y[shown], "o", color=colour, markerfacecolor=face, markersize=4.5, label=words)
        if trend and len(rows) > 2 and np.ptp(x[rows]) > 0:
            ends = np.array([x[shown].min(), x[shown].max()])
            ax.plot(
                ends,
                np.polynomial.Polynomial.fit(x[rows], y[rows], 1)(ends),
                line,
                color=colour,
                label="its trend",
            )
    ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1], 40))
    ax.legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _items(ax: Axes, fit: Fit, nodes: list[Node]) -> None:
    model, trait = fit.model, str(nodes[0].line.truth)
    means = fit.truths(trait).columns["mean"] if trait in model.latents else model.table.values[trait]
    grid, params = (
        np.nanmean(means) + np.nanstd(means) * np.linspace(-3.5, 3.5, 80),
        fit.theta[:200],
    )
    curves = list(item_rows([node for node in nodes if node.line.truth == trait], model.table))
    for i, (name, node, row) in enumerate(curves[:MAX_CURVES]):
        args = BoundNode(node, model.table, np.array([row]), {trait}).arguments(params, {trait: grid})
        ax.plot(
            grid,
            node.family.mean(args).mean(axis=0),
            color=COLOURS[i % 7],
            linestyle=("-", "--", ":")[i // 7],
            label=f" {plain(name, 20, 1)}",
        )
    ax.set(xlabel=plain(trait), ylabel="expected response")
    ax.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))


def _confusions(fit: Fit, nodes: list[Node]) -> Picture:
    return confusion_picture(
        [
            (
                f"{node.line.law.by} {level}" if node.line.law.by else level,
                matrix,
                fit.model.table.scales[str(node.line.truth)].names,
            )
            for node in nodes
            for level, matrix in fit.confusion(node.name).items()
        ]
    )


def confusion_picture(matrices: list[tuple[str, Floats, tuple[str, ...]]]) -> Picture:
    """Each matrix comes with its title and its classes."""

    def panel(title: str, matrix: Floats, classes: tuple[str, ...], ax: Axes) -> None:
        heat_map(ax, matrix, classes, classes, top=1.0)
        ax.set_title(plain(title, 26, 2), fontsize=10)
        ax.set(xlabel="reported", ylabel="true")

    caption = "The chance of each report, given the true class" + (
        f" (the first {MAX_PANELS})." if len(matrices) > MAX_PANELS else "."
    )
    return Picture(caption, [partial(panel, *each) for each in matrices[:MAX_PANELS]], (3.0, 2.9), 3)
