"""Pictures of bounds: ladders, the observed distributions, and witnesses."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mismeasure.bounding.answer import Answer, QueryAnswer, Table
from mismeasure.bounding.posing.problem import Problem
from mismeasure.present.document import number
from mismeasure.present.parts import Pictures
from mismeasure.present.plots.canvas import BLUE, COLOURS, GREY, RED, Panel, Picture, heat_map, plain, visible
from mismeasure.present.plots.graph import graph_picture

MAX_ARMS = 4


def bounds_pictures(problem: Problem, labels: Sequence[str], answers: Sequence[Answer]) -> Pictures:
    graph = problem.graph
    pictures: Pictures = {"bounds" if len(answers) == 1 else "ladder": partial(_ladder, problem, labels, answers)}
    if len(answers) == 1 and any(
        bound.witness for query in answers[0].queries[:1] for bound in (query.lower, query.upper)
    ):
        pictures["witness"] = partial(_witness, answers[0].queries[0])
    return pictures | {
        "graph": partial(
            graph_picture, graph.parents, graph.parents.keys() - set(problem.sample.names), graph.confounders
        )
    }


def _ladder(problem: Problem, labels: Sequence[str], answers: Sequence[Answer]) -> Picture:
    panels: list[Panel] = []
    for i, query in enumerate(problem.queries):
        steps = [answer.queries[i] if answer.queries else None for answer in answers]
        panels += [
            partial(_intervals, title=query.text, labels=labels, steps=steps),
            partial(_observed, problem=problem) if i == 0 else Axes.set_axis_off,
        ]
    caption = "The bounds (thick) and any confidence interval (thin), beside the distribution that was observed."
    return Picture(caption, panels, (5.0, max(3.0, 1.4 + 0.5 * len(labels))), 2, (1.25, 1))


def _intervals(ax: Axes, title: str, labels: Sequence[str], steps: Sequence[QueryAnswer | None]) -> None:
    found = [step for step in steps if step]
    ends = [bound.value for step in found for bound in (step.lower, step.upper)]
    low, high = visible(
        ends + [end for step in found if step.confidence for end in (step.confidence.lower, step.confidence.upper)]
    )
    for row, step in enumerate(steps):
        if step is None:
            ax.text((low + high) / 2, row, "refuted by the data", color=RED, ha="center", va="center")
            continue
        if step.confidence:
            ax.plot(
                np.clip([step.confidence.lower, step.confidence.upper], low, high),
                [row, row],
                color=GREY,
                linewidth=1.2,
                marker="|",
            )
        for part in step.intervals:
            ax.plot(
                np.clip(part, low, high),
                [row, row],
                color=BLUE,
                linewidth=7,
                solid_capstyle="butt",
                marker="|",
                markersize=12,
                alpha=1 if step.sharp else 0.55,
            )
        for edge, value, marker in ((low, step.lower.value, "<"), (high, step.upper.value, ">")):
            if np.isinf(value):
                ax.plot(edge, row, marker, color=BLUE, markersize=12, clip_on=False)
        text = f"{number(step.lower.value, 3)} to {number(step.upper.value, 3)}{'' if step.sharp else ' (outer)'}"
        ax.annotate(
            text,
            (np.clip([step.lower.value, step.upper.value], low, high).mean(), row),
            (0, 8),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    ax.locator_params(axis="x", nbins=5)
    if low < 0 < high:
        ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    ax.set_yticks(range(len(labels)), [plain(label, 30) for label in labels], fontsize=9)
    ax.set(xlim=(low, high), ylim=(len(labels) - 0.5, -0.7), xlabel=plain(title))


def _observed(ax: Axes, problem: Problem) -> None:
    """The last observed variable's distribution, in each arm of the first root."""
    sample = problem.sample
    name, arm = (
        sample.names[-1],
        next((root for root in problem.structure.roots.values() if root != sample.names[-1]), None),
    )
    arm = arm if arm and len(problem.scales[arm]) <= MAX_ARMS else None
    masses = np.atleast_2d(
        sample.masses.sum(axis=(0, *(i for i, other in enumerate(sample.names, 1) if other not in (arm, name))))
    )
    levels = [*problem.scales[name].names, "empty"][: masses.shape[1]]
    for i, shares in enumerate(masses):
        if shares.any():
            label = plain(f"{arm} = {problem.scales[arm].names[i]}", 28, 2) if arm else None
            places = np.arange(len(levels)) + 0.8 * (i + 0.5) / len(masses) - 0.4
            ax.bar(
                places,
                shares / shares.sum(),
                0.8 / len(masses),
                color=COLOURS[i],
                label=label and f" {label}",
            )
    ticks = range(0, len(levels), -(-len(levels) // 11))
    ax.set_xticks(ticks, [plain(levels[i], max(40 // len(ticks), 4)) for i in ticks], fontsize=9)
    ax.set(xlabel=plain(f"{name}, as observed"), ylabel="share")
    if arm:
        ax.margins(y=0.12 + 0.1 * len(masses))
        ax.legend(frameon=False, fontsize=9)


def _witness(query: QueryAnswer) -> Picture:
    ends = [(side, bound) for side, bound in (("lower", query.lower), ("upper", query.upper)) if bound.witness]
    top = max(float(bound.witness[0].shares.max()) for _, bound in ends)
    panels = [
        partial(_table, table=bound.witness[0], title=f"At the {side} end, {number(bound.attained)}", top=top)
        for side, bound in ends
    ]
    return Picture(
        f"Populations that fit the data and the assumptions, at each end of {query.query}.",
        panels,
        (4.4, 3.9),
        2,
    )


def _table(ax: Axes, table: Table, title: str, top: float) -> None:
    heat_map(ax, table.shares, table.row_levels, table.column_levels, top=top)
    ax.set(title=title, ylabel=plain(table.rows, 34), xlabel=plain(table.columns, 34))
