"""Pictures of a fit: posteriors, shrinkage, item curves and confusion matrices."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from mismeasure.arrays import Floats
from mismeasure.bayes.confusion import confusion_matrices
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.modelling.forward import bound_arguments
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.nodes import Node
from mismeasure.bayes.modelling.pilots import measured_value
from mismeasure.bayes.modelling.units import grouping
from mismeasure.notation.terms import Read
from mismeasure.present.plots.canvas import BLUE, COLOURS, GREY, ORANGE, Picture, density, heat_map, plain
from mismeasure.present.plots.graph import graph_picture
from mismeasure.present.result import Pictures

if TYPE_CHECKING:
    from mismeasure.present.fit import FitResult

MAX_PANELS, MAX_POINTS, MAX_CURVES = 12, 200, 21


def fit_pictures(result: FitResult) -> Pictures:
    model = result.fit.model
    pictures: Pictures = {"posterior": partial(_posteriors, result)}
    noisy = {
        name: values
        for name in result.latents
        if not model.nodes[name].family.discrete
        and not any(line.truth == name and line.kind == "item_response" for line in model.lines)
        and (values := measured_value(model.nodes[name].line, model.lines, model.table, name)) is not None
    }
    if noisy:
        pictures["shrinkage"] = partial(_shrinkage, result, noisy)
    pairs = [
        (a, b)
        for b in noisy
        for a in noisy
        if a in model.nodes[b].parents and model.nodes[a].unit == model.nodes[b].unit
    ]
    if pairs:
        pictures["shrinkage2d"] = partial(_joint_shrinkage, result, noisy, pairs[0])
    if items := [node for node in model.nodes.values() if node.line.kind == "item_response"]:
        pictures["items"] = lambda: Picture(
            "The expected response to each item, by the trait.",
            [partial(_items, result=result, nodes=items)],
            (7, 4.2),
        )
    if tests := [node for node in model.nodes.values() if node.line.kind == "misclassified" and node.item == 0]:
        pictures["confusion"] = partial(_confusions, result, tests)
    return pictures | {"graph": partial(model_graph, model)}


def model_graph(model: Model) -> Picture:
    """Stacked columns are one box, and columns that only give a standard error or a limit are left out."""
    title = {name: ", ".join(node.line.names) for name, node in model.nodes.items()}
    causes = {
        title[name]: {
            title.get(cause, cause)
            for key, pieces in node.arguments.items()
            if key.startswith(("eta", "crossing"))
            for piece in pieces
            for cause in piece.names
        }
        for name, node in model.nodes.items()
    }
    covariates: dict[str, set[str]] = {
        cause: set() for found in causes.values() for cause in sorted(found) if cause not in causes
    }
    latent = [title[name] for name in model.nodes if name not in model.table.values]
    return graph_picture(covariates | causes, latent, [[side.word for side in link.args] for link in model.links])


def _posteriors(result: FitResult) -> Picture:
    naive = result.naive() if result.with_naive else None
    names = [
        *result.queries,
        *sorted(result.parameters, key=lambda name: "Intercept" in name or ".sd" in name),
    ][:MAX_PANELS]

    def panel(ax: Axes, name: str) -> None:
        density(ax, result.draws(name), BLUE, "corrected")
        if naive and name in naive.parameters | naive.queries:
            density(ax, naive.draws(name), ORANGE, "naive", dashed=True)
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


def _estimates(result: FitResult, name: str, reported: Floats) -> tuple[Floats, Floats]:
    """Each unit's reported value and its posterior mean."""
    model = result.fit.model
    return reported[grouping(model.table, model.nodes[name].unit)[0]], result.truths(name).columns["mean"]


def _shrinkage(result: FitResult, noisy: dict[str, Floats]) -> Picture:
    model, panels = result.fit.model, []
    for name, values in list(noisy.items())[:4]:
        node, (reported, true) = model.nodes[name], _estimates(result, name, values)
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


def _joint_shrinkage(result: FitResult, noisy: dict[str, Floats], pair: tuple[str, str]) -> Picture:
    before, after = zip(*(_estimates(result, name, noisy[name]) for name in pair), strict=True)
    panel = partial(_moves, before=before, after=after, labels=pair, trend=True)
    return Picture(f"Each unit (up to {MAX_POINTS}) moves in both variables at once.", [panel], (6.5, 4.8))


def _moves(
    ax: Axes, before: tuple[Floats, ...], after: tuple[Floats, ...], labels: tuple[str, str], trend: bool
) -> None:
    rows = np.flatnonzero(np.isfinite([*before, *after]).all(axis=0))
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


def _items(ax: Axes, result: FitResult, nodes: list[Node]) -> None:
    model, trait = result.fit.model, nodes[0].line.args["truth"].word
    means = result.truths(trait).columns["mean"] if trait in result.latents else model.table.values[trait]
    grid, params = (
        np.nanmean(means) + np.nanstd(means) * np.linspace(-3.5, 3.5, 80),
        result.fit.values[0, :200],
    )
    curves = []
    for node in (node for node in nodes if node.line.truth == trait):
        key = node.line.args["item"].word if "item" in node.line.args else None
        for row in np.unique(model.table.values[key], return_index=True)[1] if key else [0]:
            curves.append((model.table.scales[key].names[model.table.codes(key)[row]] if key else node.name, node, row))
    for i, (name, node, row) in enumerate(curves[:MAX_CURVES]):
        args = {
            key: found.value(NUMPY, params, {Read(trait): grid})
            for key, found in bound_arguments(node, model.table, np.array([row]), {trait}).items()
        }
        ax.plot(
            grid,
            node.family.mean(args).mean(axis=0),
            color=COLOURS[i % 7],
            linestyle=("-", "--", ":")[i // 7],
            label=f" {plain(name, 20, 1)}",
        )
    ax.set(xlabel=plain(trait), ylabel="expected response")
    ax.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))


def _confusions(result: FitResult, nodes: list[Node]) -> Picture:
    def panel(ax: Axes, title: str, matrix: Floats, classes: tuple[str, ...]) -> None:
        heat_map(ax, matrix, classes, classes, top=1.0)
        ax.set_title(plain(title, 26, 2), fontsize=10)
        ax.set(xlabel="reported", ylabel="true")

    panels = [
        partial(
            panel,
            title=f"{node.line.args['by'].word} {level}" if "by" in node.line.args else level,
            matrix=matrix,
            classes=result.fit.model.table.scales[node.line.args["truth"].word].names,
        )
        for node in nodes
        for level, matrix in confusion_matrices(result.fit, node.name).items()
    ]
    caption = "The chance of each report, given the true class" + (
        f" (the first {MAX_PANELS})." if len(panels) > MAX_PANELS else "."
    )
    return Picture(caption, panels[:MAX_PANELS], (3.0, 2.9), 3)
