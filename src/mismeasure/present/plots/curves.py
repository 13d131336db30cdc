"""Pictures of what a fit says along one variable: a dose-response curve, survival, and a truth's density."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.design.binding import bind_arguments
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.plug_ins import measured_values
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Continuous, Predictors
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.weibull import Weibull
from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.moments import tails
from mismeasure.bayes.post.predict import BoundNode, expanded, predict
from mismeasure.bayes.spec.lines import Regression
from mismeasure.data.table import scale_of
from mismeasure.notation.terms import reads
from mismeasure.present.parts import Pictures
from mismeasure.present.plots.canvas import BLUE, COLOURS, GREY, ORANGE, Picture, plain

DRAWS, ROWS, POINTS, MOST_PANELS, MOST_LEVELS = 300, 300, 50, 6, 5


def curve_pictures(fit: Fit, naive: Callable[[], Fit | None]) -> Pictures:
    nodes = [node for node in fit.model.design.nodes.values() if isinstance(node.line.law, Regression)]
    pictures: Pictures = {}
    if curved := [(node, name) for node in nodes for name in _curved_in(fit, node)]:
        pictures["curve"] = partial(_dose_responses, fit, naive, curved[:MOST_PANELS])
    if timed := [node for node in nodes if node.watch]:
        caption = "The share still free of the event, if nothing were censored, with the other variables as they are."
        pictures["survival"] = lambda: Picture(caption, [partial(_survival, fit=fit, node=node) for node in timed])
    if mixed := [node for node in nodes if isinstance(law := node.line.law, Regression) and law.components]:
        words = "The estimated density of the true values, with its band, over the readings."
        pictures["density"] = lambda: Picture(words, [partial(_density, fit=fit, node=node) for node in mixed])
    return pictures


@dataclass(frozen=True)
class _Population:
    """Some rows, and for some posterior draws the nodes that a line reads there.

    A node that is known keeps its values.
    """

    node: Node
    theta: Floats
    values: dict[str, Array]
    bound: BoundNode
    shares: Floats

    @staticmethod
    def of(fit: Fit, node: Node) -> _Population:
        (design, theta), random = fit.forward, np.random.default_rng(0)
        node = design.nodes[node.name]
        table = expanded(fit.model.table, design.main_unit, ROWS, random)
        theta = theta[np.linspace(0, len(theta) - 1, DRAWS).astype(int)]
        drawn = predict(design, theta, table, random)
        values = {name: drawn[name] if name in fit.model.latents else table.values[name] for name in node.parents}
        usable = np.all(
            [np.isfinite(np.atleast_2d(each)).all(axis=0) for each in (table.weights, *values.values())], axis=0
        )
        rows = np.flatnonzero(usable)
        values = {name: np.asarray(each)[..., rows] for name, each in values.items()}
        return _Population(
            node, theta, values, BoundNode(node, table, rows, values), table.masses[rows] / table.masses[rows].sum()
        )

    def mean(self, function: Callable[[dict[str, Array]], Array], setting: dict[str, float]) -> Floats:
        """For each draw, the mean over the rows of a function of the node's arguments."""
        with np.errstate(all="ignore"):
            values = function(self.bound.arguments(self.theta, self.values | setting))
        return np.asarray(np.broadcast_to(values, (len(self.theta), len(self.shares))) @ self.shares)


def _curved_in(fit: Fit, node: Node) -> list[str]:
    """The continuous variables of its curves, and the latents that enter otherwise than as themselves."""
    design, law = fit.model.design, node.line.law
    assert isinstance(law, Regression)
    if node.line.implied or node.family.predictors is Predictors.BY_CLASS:
        return []
    factors = [each for each in law.formula.factors() if len(each.variables) == 1 and not each.name]
    names = (each.variables[0] for each in factors if each.curve or each.variables[0] in fit.model.latents)
    return [name for name in dict.fromkeys(names) if name not in design.scales]


def _exp_of(log: Callable[..., Array], at: float, args: dict[str, Array]) -> Array:
    return np.exp(log(NUMPY, at, args))


def _band(ax: Axes, fit: Fit, x: Floats, draws: Floats, colour: str, label: str, style: str = "-") -> None:
    """For draws as [place, draw]."""
    low, high, middle = np.quantile(draws, [*tails(fit.sampling.level), 0.5], axis=1)
    ax.plot(x, middle, color=colour, linestyle=style, label=f" {plain(label, 30, 1)}")
    ax.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)


def _dose_responses(fit: Fit, naive: Callable[[], Fit | None], curved: list[tuple[Node, str]]) -> Picture:
    other = naive() if any(name in fit.model.latents for _, name in curved) else None
    panels = [partial(_dose_response, fit=fit, naive=other, node=node, name=name) for node, name in curved]
    caption = "The response to each value, with its band, and with the other variables as they are."
    return Picture(caption, panels, (6.5, 4.0) if len(panels) == 1 else (4.4, 3.4), 2)


def _dose_response(ax: Axes, fit: Fit, naive: Fit | None, node: Node, name: str) -> None:
    population = _Population.of(fit, node)
    low, middle, high = np.quantile(population.values[name], [0.01, 0.5, 0.99]).tolist()
    grid, is_hazard = np.linspace(low, high, 2 * POINTS), isinstance(node.family, Cox | Weibull)
    curves = [(population, BLUE, "corrected" if naive else "fitted", "-")]
    if naive and node.name in naive.model.design.nodes:
        curves.append((_Population.of(naive, naive.model.design.nodes[node.name]), ORANGE, "naive", "--"))
    for each, *look in curves:
        response = partial(each.mean, (lambda args: args["eta"]) if is_hazard else each.node.family.mean)
        draws = np.array([response({name: value}) for value in grid.tolist()])
        _band(ax, fit, grid, np.exp(draws - response({name: middle})) if is_hazard else draws, *look)
    if is_hazard:
        ax.axhline(1, color=GREY, linewidth=0.6)
        ax.set_yscale("log")
        for formatter in (ax.yaxis.set_major_formatter, ax.yaxis.set_minor_formatter):
            formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "1235" else "")
    label = f"hazard ratio against {middle:.3g}" if is_hazard else f"mean of {node.name}"
    ax.set(xlabel=plain(name), ylabel=plain(label, 40))
    ax.legend(frameon=False, fontsize=9)


def _survival(ax: Axes, fit: Fit, node: Node) -> None:
    """At each level of the first predictor, or at its 10th and 90th centiles. One that is mismeasured comes first."""
    population, table = _Population.of(fit, node), fit.model.table
    family = population.node.family
    assert isinstance(family, Continuous)
    names = [read.name for factor in node.arguments["eta"].factors for read in reads(factor)]
    names += [key for piece in node.arguments["eta"].pieces for key in piece.keys if key not in node.line.ids()]
    settings: dict[str, dict[str, float]] = {"all": {}}
    if name := min(names, key=lambda each: each not in fit.model.latents, default=node.line.law.by):
        scale = table.scales.get(name) or scale_of(np.ravel(population.values[name]))
        levels = dict(zip(scale.names, scale.values, strict=True)) if len(scale) <= MOST_LEVELS else {}
        ends = np.quantile(population.values[name], [0.1, 0.9], method="nearest").tolist()
        settings = {
            f"{name} = {label}": {name: value}
            for label, value in (levels or {f"{end:.3g}": end for end in ends}).items()
        }
    last = float(np.nanquantile(table.values[node.name], 0.99))
    for colour, (label, setting) in zip(COLOURS, settings.items(), strict=False):
        strata = (population.values | setting).get(node.line.law.by or "")
        times = np.linspace(0, min(last, family.span(strata)[1]) if isinstance(family, Cox) else last, POINTS)
        shares = [population.mean(partial(_exp_of, family.log_survival, time), setting) for time in times]
        _band(ax, fit, times, np.array(shares), colour, label)
    ax.set(xlabel=plain(node.name), ylabel="free of the event", ylim=(None, 1.005))
    ax.legend(frameon=False, fontsize=9)


def _density(ax: Axes, fit: Fit, node: Node) -> None:
    design, table, law = fit.model.design, fit.model.table, node.line.law
    assert isinstance(law, Regression) and law.components is not None
    population, classes = _Population.of(fit, node), design.nodes[law.components.node]
    readings = (
        measured_values(design.spec, table, node.name) if node.name in fit.model.latents else table.values[node.name]
    )
    drawn = predict(
        design,
        population.theta[:20],
        expanded(table, design.main_unit, ROWS, random := np.random.default_rng(0)),
        random,
    )
    low, high = np.nanquantile(drawn[node.name], [0.001, 0.999])
    grid = np.linspace(low, high, 2 * POINTS)
    if readings is not None:
        rows = grouping(table, node.unit)[0]
        rows = rows[np.isfinite(readings[rows])]
        ax.hist(readings[rows], 40, weights=table.masses[rows], density=True, color=GREY, alpha=0.25, label=" readings")
    chances = np.exp(
        [
            each.value(NUMPY, population.theta, {})[:, 0]
            for each in bind_arguments(classes.arguments, table, np.arange(1)).values()
        ]
    )
    heights = [
        sum(
            chance * population.mean(partial(_exp_of, node.family.log_density, x), {classes.name: k})
            for k, chance in enumerate(chances, 1)
        )
        for x in grid
    ]
    _band(ax, fit, grid, np.array(heights), BLUE, "true values")
    ax.set(xlabel=plain(node.name), ylabel="density")
    ax.legend(frameon=False, fontsize=9)
