"""A causal graph, from left to right."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from mismeasure.present.plots.canvas import GREY, RED, SKY, Picture, plain

KINDS: dict[str, dict[str, Any]] = {
    "observed": {
        "facecolor": "#E8E8E8",
        "edgecolor": "black",
        "linestyle": "-",
        "boxstyle": "square,pad=0.45",
    },
    "true, unobserved": {
        "facecolor": SKY,
        "edgecolor": "black",
        "linestyle": "-",
        "boxstyle": "round,pad=0.5,rounding_size=0.9",
    },
    "unmeasured common cause": {
        "facecolor": "white",
        "edgecolor": RED,
        "linestyle": "--",
        "boxstyle": "circle,pad=0.35",
    },
}


def graph_picture(
    parents: Mapping[str, Collection[str]], latent: Collection[str], confounders: Sequence[Collection[str]]
) -> Picture:
    """`parents` is in causal order."""
    depth: dict[str, int] = {}
    for node, causes in parents.items():
        depth[node] = 1 + max((depth[cause] for cause in causes), default=-1)
    for node in (node for node, causes in parents.items() if not causes):
        depth[node] = min((depth[child] for child, own in parents.items() if node in own), default=1) - 1
    places: dict[str, tuple[float, float]] = {}
    for column in range(max(depth.values()) + 1):
        nodes = [node for node in parents if depth[node] == column]
        nodes.sort(key=lambda node: -sum(places[cause][1] for cause in parents[node]) / max(len(parents[node]), 1))
        places |= {node: (float(column), (len(nodes) - 1) / 2 - i) for i, node in enumerate(nodes)}
    top = max(y for _, y in places.values()) + 1
    hidden = [
        (sum(places[node][0] for node in touched) / len(touched), top + 0.5 * (i % 2))
        for i, touched in enumerate(confounders)
    ]
    for i, touched in enumerate(confounders):
        if len({depth[node] for node in touched}) == 1:
            hidden[i] = hidden[i][0] - 0.5, sum(places[node][1] for node in touched) / len(touched)
    size = max(2.0 * (max(depth.values()) + 1), 6.0), 1.5 + 0.62 * (2 * top - 1 + bool(hidden))
    draw = partial(
        _draw,
        parents=parents,
        latent=latent,
        places=places,
        hidden=list(zip(hidden, confounders, strict=True)),
    )
    return Picture("The causal graph. An arrow that is absent is an assumption.", [draw], size)


def _draw(
    ax: Axes,
    parents: Mapping[str, Collection[str]],
    latent: Collection[str],
    places: Mapping[str, tuple[float, float]],
    hidden: Sequence[tuple[tuple[float, float], Collection[str]]],
) -> None:
    observed, true, confounding = KINDS
    kinds = {node: true if node in latent else observed for node in parents}
    boxes = {
        node: ax.text(*places[node], plain(node, 20), ha="center", va="center", bbox=KINDS[kinds[node]])
        for node in parents
    }
    arrows = [(boxes[cause], boxes[node], GREY, "-") for node, causes in parents.items() for cause in sorted(causes)]
    for place, touched in hidden:
        box = ax.text(*place, "U", ha="center", va="center", color=RED, bbox=KINDS[confounding])
        arrows += [(box, boxes[node], RED, "--") for node in sorted(touched)]
    for start, end, colour, line in arrows:
        (x, y), (other_x, other_y) = start.get_position(), end.get_position()
        bend = 0.35 if line == "-" and abs(other_x - x) > 1 and abs(other_y - y) < 1.1 else 0.0
        style = {
            "arrowstyle": "-|>",
            "color": colour,
            "linestyle": line,
            "connectionstyle": f"arc3,rad={bend}",
        }
        ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch(), "mutation_scale": 14}
        ax.annotate("", (other_x, other_y), (x, y), arrowprops=style | ends, zorder=4)
    xs, ys = zip(*places.values(), *(place for place, _ in hidden), strict=True)
    ax.set(xlim=(min(xs) - 0.5, max(xs) + 0.5), ylim=(min(ys) - 1.3, max(ys) + 0.5))
    shown = [kind for kind in KINDS if kind in kinds.values() or (hidden and kind == confounding)]
    keys = [
        Patch(
            facecolor=KINDS[k]["facecolor"],
            edgecolor=KINDS[k]["edgecolor"],
            linestyle=KINDS[k]["linestyle"],
            label=k,
        )
        for k in shown
    ]
    ax.legend(
        handles=keys,
        loc="lower center",
        ncols=3 if ax.figure.bbox.width > 5.5 * ax.figure.dpi else 1,
        frameon=False,
        fontsize=9,
    )
    ax.set_axis_off()
