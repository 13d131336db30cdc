"""A node in new rows, given each row's own readings.

For each posterior draw, the row's latents are weighted points. The ends of an interval are quantiles over the draws
and the points. For many rows they are found from three moments over fewer of both instead, if a trial on some of the
rows shows that to give the same ends.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mismeasure.arrays import Array, Bools, Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Classes, Continuous, Count, Positive, Support
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.links import logit
from mismeasure.bayes.likelihood.evidence import check_inputs, gather_evidence
from mismeasure.bayes.likelihood.joint import Stage, spaced
from mismeasure.bayes.likelihood.likelihood import Likelihood, bind, first_plan
from mismeasure.bayes.likelihood.posterior import threads
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.maths.moments import tails
from mismeasure.bayes.maths.quadrature import product_rule
from mismeasure.bayes.post.interval_ends import (
    cornish_fisher_ends,
    count_ends,
    quantile_ends,
    three_moments,
    weighted_total,
)
from mismeasure.bayes.post.latents import check_rows_possible, node_count, shifted_rule
from mismeasure.bayes.post.predict import BoundNode
from mismeasure.bayes.post.support import Rule, support_of_rows, with_rule
from mismeasure.bisection import bisect
from mismeasure.data.grouping import distinct
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing
from mismeasure.notation.terms import Read, reads
from mismeasure.operators import evaluate
from mismeasure.parallel import Progress

COLUMNS = ("mean", "lower", "upper", "predicted_lower", "predicted_upper")
ORDER, PICKS, FEWEST_DRAWS, FULL_WORK = 45, 8_000, 500, 1e8
MANY_ROWS, TRIAL_ROWS, QUICK_DRAWS, QUICK_ORDER = 1_000, 100, 24, 3
AGREEMENT = 0.05
"""Of an interval's width, which is about twice the Monte Carlo error of its ends."""
HALVINGS, FEWEST_WEIGHTED = 10, 30
CHUNK, MOST_ROWS = 1_000_000, 20_000


@dataclass(frozen=True, slots=True)
class Target:
    """A node. For a survival time, `by` asks for the risk by then in place of the mean."""

    design: Design
    name: str
    by: float | None
    level: float
    window: int

    @property
    def node(self) -> Node:
        return self.design.nodes[self.name]


def predict_rows(target: Target, theta: Floats, table: Table, is_new: Bools, progress: Progress) -> dict[str, Floats]:
    """A value for each row.

    The node's own cells are passed over. Rows that are in a new group are marked by `is_new`.
    """
    design = target.design
    table = table.with_values({target.name: np.full(len(table), np.nan), "in a new group": 1.0 * is_new})
    places: Ints = np.arange(len(table))
    if not design.main_unit and (merged := distinct(list(table.values.values()), len(table), most=len(table) // 2)):
        table, places = table.take(merged[0]), merged[1]
    owner = grouping(table, design.main_unit)[1]
    order = np.argsort(owner, kind="stable")
    trial = _Rows(target, table.take(owner % max((int(owner.max()) + 1) // TRIAL_ROWS, 1) == 0))
    points = trial.likelihood.density
    grid = math.prod(stage.combinations * node_count(stage, ORDER) for stage in points.stages)
    many = _spread_out(theta, int(np.clip(FULL_WORK / grid / len(table), FEWEST_DRAWS, PICKS)))
    summarise: Callable[[_Rows], dict[str, Floats]] = partial(_Rows.by_quantiles, theta=many)
    size = CHUNK / (len(many) * grid)
    if len(table) > MANY_ROWS and not is_new.any():
        few = _matched(theta)
        if _agree(trial.by_moments(few), trial.by_quantiles(_spread_out(theta, PICKS)), target.node.family.discrete):
            summarise, size = partial(_Rows.by_moments, theta=few), CHUNK / (4 * len(few) * trial.quick_points)
    cuts = np.unique(np.searchsorted(owner[order], owner[order][:: int(np.clip(size, 1, MOST_ROWS))]))[1:]
    parts: list[dict[str, Floats]] = []
    for part in threads().map(lambda rows: summarise(_Rows(target, table.take(rows))), chunks := np.split(order, cuts)):
        progress("Predicting", len(parts) / len(chunks))
        parts.append(part)
    back = np.argsort(order)[places]
    return {key: np.concatenate([part[key] for part in parts])[back] for key in parts[0]}


def _spread_out(theta: Floats, count: int) -> Floats:
    return theta.take(np.linspace(0, len(theta) - 1, min(count, len(theta))).astype(int), axis=0)


def _matched(theta: Floats) -> Floats:
    """A few draws, moved so that they have the mean of all and, as far as they can, the covariance."""
    mean, sd = theta.mean(axis=0), theta.std(axis=0)
    varying = sd > 1e-9 * np.abs(mean)
    _, sizes, axes = np.linalg.svd((_spread_out(theta, 4_000) - mean)[:, varying] / sd[varying], full_matrices=False)
    half = max(QUICK_DRAWS // 2, min(int((sizes > 1e-3 * sizes[0]).sum()), 4 * QUICK_DRAWS))
    scores = np.linalg.qr(np.random.default_rng(0).standard_normal((half, min(half, len(sizes)))))[0]
    moves = (
        scores
        * np.sqrt(half / min(len(theta), 4_000))
        * sizes[: scores.shape[1]]
        @ axes[: scores.shape[1]]
        * sd[varying]
    )
    matched = np.tile(mean, (2 * half, 1))
    matched[:, varying] += np.vstack([moves, -moves])
    return matched


def _agree(quick: Mapping[str, Floats], full: Mapping[str, Floats], discrete: bool) -> bool:
    """A `discrete` new value's end may fall on either side of a close call."""

    def agrees(key: str) -> bool:
        ends = COLUMNS[3:] if key in COLUMNS[3:] else COLUMNS[1:3]
        room = (
            AGREEMENT * (full[ends[1]] - full[ends[0]]) + 1e-4 * np.abs(full[key]).mean() if ends[0] in full else 0.003
        )
        room = 1.0 if discrete and key in COLUMNS[3:] else room
        return bool(np.mean((np.abs(quick[key] - full[key]) <= room) | (quick[key] == full[key])) >= 0.95)

    with np.errstate(invalid="ignore"):
        return quick.keys() == full.keys() and all(map(agrees, full))


class _Rows:
    """Some whole units. A node that is latent, or that their other cells speak of, is `hidden`: it is its own truth."""

    def __init__(self, target: Target, table: Table) -> None:
        self._target, self._table, design, node = target, table, target.design, target.node
        self._term = design.definitions.get(node.name)
        inputs = [read.name for read in reads(self._term)] if self._term else sorted(names_in(node.fitted))
        is_truth = node.name in design.spec.latent or bool(design.spec.readings(node.name))
        evidence = gather_evidence(design.nodes, table, keep=[*inputs, *[node.name] * (is_truth and not self._term)])
        self._hidden = evidence.is_hidden(node.name) or bool(self._term)
        self._is_outcome = not is_truth and [each.name for each in evidence.hidden] == [node.name]
        check_inputs(node, design.nodes, evidence.table, np.ones(len(table), bool))
        plan = replace(first_plan(evidence, 3, target.window), explicit=True)
        self.likelihood: Likelihood = bind(design, evidence, plan, merge=False)
        if sampled := sorted(self.likelihood.plan.sampled):
            raise InputError(
                f"predict: {listing(sampled)} cannot be integrated out in new rows. Give it a normal or lognormal "
                "line, or fit the new rows together with the old."
            )

    @property
    def quick_points(self) -> int:
        return int(
            np.prod([stage.combinations * _quick_rule(stage)[1].size for stage in self.likelihood.density.stages])
        )

    @np.errstate(all="ignore")
    def by_quantiles(self, theta: Floats) -> dict[str, Floats]:
        random, target = np.random.default_rng(0), self._target
        check_rows_possible(self.likelihood, self._table, theta[:1])
        names = [x.name for stage in self.likelihood.density.stages for x in stage.normals]
        shifts = {name: (random.permutation(len(theta)) + 0.5) / len(theta) for name in names}
        cloud = self._cloud(theta, partial(shifted_rule, order=ORDER, shifts=shifts, random=random))
        shares = self._draw_weights(theta)
        columns = {key: weighted_total(values * cloud.weights * shares[:, None]) for key, values in cloud.means.items()}
        picks = min(PICKS // len(theta), 8) or 1
        if cloud.chances and self._hidden:
            expected = (cloud.means["mean"] * cloud.weights).sum(axis=1) if "mean" in cloud.means else None
            ends = None if expected is None else quantile_ends(expected[:, None], shares[:, None], target.level)
            return _with_classes(columns, ends, self._classes, target.level)
        weights = cloud.weights * shares[:, None]
        ends = quantile_ends(cloud.means["mean"], weights, target.level) if "mean" in cloud.means else None
        if cloud.chances:
            return _with_classes(columns, ends, self._classes, target.level)
        assert ends is not None
        new = ends if self._hidden else quantile_ends(*self._new_values(cloud, weights, picks, random), target.level)
        if self._is_outcome:
            ends = quantile_ends(
                (cloud.means["mean"] * cloud.weights).sum(axis=1)[:, None], shares[:, None], target.level
            )
        return columns | dict(zip(COLUMNS[1:], (*ends, *new), strict=True))

    @np.errstate(all="ignore")
    def by_moments(self, theta: Floats) -> dict[str, Floats]:
        target, family = self._target, self._target.node.family
        cloud = self._cloud(theta, _quick_rule)
        weights = cloud.weights / len(theta)
        columns = {key: weighted_total(values * weights) for key, values in cloud.means.items()}
        if "mean" not in columns:
            return _with_classes(columns, None, self._classes, target.level)
        expected, spread = cloud.means["mean"], weights
        if cloud.chances and self._hidden:
            expected, spread = (expected * cloud.weights).sum(axis=1, keepdims=True), np.full((1, 1, 1), 1 / len(theta))
        if cloud.chances or target.by is not None:
            low, high = self._classes[[0, -1]] if cloud.chances else (0.0, 1.0)
            shares = logit(((expected - low) / (high - low)).clip(1e-12, 1 - 1e-12))
            ends = low + (high - low) / (1 + np.exp(-self._ends(shares, spread)))
        else:
            logged = not self._term and family.support is not Support.REAL
            ends = self._ends(np.log(expected) if logged else expected, spread)
            ends = np.exp(ends) if logged else ends
        if cloud.chances:
            return _with_classes(columns, ends, self._classes, target.level)
        new = ends if self._hidden else self._new_by_moments(cloud, weights)
        return columns | dict(zip(COLUMNS[1:], (*ends, *new), strict=True))

    def _new_by_moments(self, cloud: _Cloud, weights: Floats) -> Floats:
        """Exact for a normal or lognormal. Any other family has its other arguments at their means."""
        family, level = self._target.node.family, self._target.level
        if form := family.as_gaussian():
            ends = self._ends(cloud.args["eta"], weights, weighted_total(cloud.args["sd"] ** 2 * weights))
            return np.exp(ends) if form.logged else ends
        if not isinstance(family, Continuous | Count) or isinstance(family, Cox):
            return np.full((2, len(self._table)), np.nan)
        args = {key: weighted_total(value * weights) for key, value in cloud.args.items()}
        scores, log_weights = product_rule({"eta": 5} if isinstance(family, Count) else {"eta": 5, "own": 5})
        args["eta"] = args["eta"] + np.sqrt(three_moments(cloud.args["eta"], weights)[1]) * scores["eta"][:, None]
        if isinstance(family, Count):
            return count_ends(family, args, np.exp(log_weights), level)
        values, logged = family.quantile(special.ndtr(scores["own"])[:, None], args)[None], isinstance(family, Positive)
        ends = cornish_fisher_ends(
            three_moments(np.log(values) if logged else values, np.exp(log_weights)[None, :, None]), level
        )
        return np.exp(ends) if logged else ends

    def _ends(self, values: Floats, weights: Floats, noise: Array = 0.0) -> Floats:
        """Of the values plus a normal error with the variance `noise`.

        Latent classes alone make a mixture of normals.
        """
        if values.shape[1] == 1 or any(stage.normals for stage in self.likelihood.density.stages):
            mean, variance, third = three_moments(values, weights)
            return cornish_fisher_ends((mean, variance + noise, third), self._target.level)
        shares, means = weights.sum(axis=0), values.mean(axis=0)
        sds = np.sqrt(values.var(axis=0) + noise).clip(1e-300)
        chances = np.reshape(tails(self._target.level), (2, 1))
        own = means + special.ndtri(chances)[:, None] * sds

        def is_short(ends: Floats) -> Array:
            return (special.ndtr((ends[:, None] - means) / sds) * shares).sum(axis=1) < chances

        low, high = bisect(is_short, own.min(axis=1), own.max(axis=1), HALVINGS)
        return np.asarray((low + high) / 2)

    @cached_property
    def _classes(self) -> Floats:
        return np.array(self._table.scales[self._target.name].values)

    def _draw_weights(self, theta: Floats) -> Floats:
        """As [draw, row]. In a new group, the row's readings say which draws of its effect are likely."""
        is_new, owner = self._table.values["in a new group"] > 0, grouping(self._table, self.likelihood.unit)[1]
        if not is_new.any():
            return np.full((len(theta), 1), 1 / len(theta))
        finer = bind(
            self.likelihood.design, self.likelihood.evidence, replace(self.likelihood.plan, order=17), merge=False
        )
        logs = finer.pointwise(theta)[:, owner] * is_new
        weights = np.exp(logs - NUMPY.log_sum_exp(logs, 0))
        if (thin := (weights**2).sum(axis=0) > 1 / FEWEST_WEIGHTED).any():
            raise InputError(
                f"{self._table.origin}, row {self._table.rows[thin.argmax()]:,}: its group is new, and its readings "
                "say too much about that group for the fit's draws to follow. Fit such rows together with the old."
            )
        return np.asarray(weights)

    def _cloud(self, theta: Floats, rule: Callable[[Stage], Rule]) -> _Cloud:
        target, likelihood, node = self._target, self.likelihood, self._target.node
        hidden, of_units, of_rows = support_of_rows(likelihood, with_rule(likelihood.density, rule), spaced(theta), {})
        shape = np.broadcast_shapes(
            np.shape(of_units), np.shape(of_rows), (len(self._table),), *map(np.shape, hidden.values())
        )

        def flat(values: Array) -> Floats:
            return np.broadcast_to(values, shape).reshape(len(theta), -1, shape[-1])

        args: dict[str, Array] = {}
        if self._hidden:
            value = flat(
                evaluate(np, self._term or Read(node.name), lambda read: (likelihood.table.values | hidden)[read.name])
            )
            chances = [1.0 * (value == each) for each in self._classes] if isinstance(node.family, Classes) else []
        else:
            bound = BoundNode(node, likelihood.table, np.arange(shape[-1]), hidden, conditional=True)
            args = {
                k: each[:, 0, 0, 0] if k == "baseline" else flat(each)
                for k, each in bound.arguments(spaced(theta), hidden).items()
            }
            chances = node.family.chances(args) if isinstance(node.family, Classes) else []
            if chances:
                value = np.tensordot(self._classes, chances, 1)
            elif target.by is not None and isinstance(node.family, Continuous):
                value = np.exp(node.family.log_cdf(NUMPY, target.by, args))
            else:
                value = node.family.mean(args)
        scale = self._table.scales.get(node.name)
        means = (
            {"mean": value}
            if not chances or (scale and scale.ordered and not isinstance(node.family, Categorical))
            else {}
        )
        means |= {f"P({name})": chance for name, chance in zip(scale.names if scale else (), chances, strict=False)}
        weights = flat(np.exp(of_units + of_rows))
        return _Cloud(weights / weights.sum(axis=1, keepdims=True), means, bool(chances), args)

    def _new_values(self, cloud: _Cloud, weights: Floats, picks: int, random: Random) -> tuple[Floats, Floats]:
        """Values of the node at each point, as [draw, point, row], and their weights."""
        family, (draws, points, rows) = self._target.node.family, weights.shape
        picks = max(picks // points, 1)
        args = {key: each if key == "baseline" else np.tile(each, (1, picks, 1)) for key, each in cloud.args.items()}
        if isinstance(family, Continuous):
            chances = (random.permutation(draws)[:, None] + random.random((draws, points * picks))) / draws
            chances = (chances + np.arange(points * picks) * 0.6180339887) % 1
            return family.quantile(chances[..., None].clip(1e-12, 1 - 1e-12), args), np.tile(
                weights, (1, picks, 1)
            ) / picks
        return family.sample(random, args, (draws, points * picks, rows)), np.tile(weights, (1, picks, 1)) / picks


@dataclass(frozen=True, slots=True)
class _Cloud:
    """Arrays as [draw, point, row]. `means` has the node's expected value and, if it has `chances`, each class's."""

    weights: Floats
    means: dict[str, Floats]
    chances: bool
    args: dict[str, Array]


def _quick_rule(stage: Stage) -> Rule:
    orders = {x.name: 7 if x.name in stage.scores else QUICK_ORDER for x in stage.normals}
    scores, log_weights = product_rule(orders if len(orders) <= 3 else dict.fromkeys(orders, 2))
    return {name: each[None, :, None] for name, each in scores.items()}, log_weights[None, :, None]


def _with_classes(columns: dict[str, Floats], ends: Floats | None, classes: Floats, level: float) -> dict[str, Floats]:
    """Classes with no order have only their chances."""
    chances = {key: values for key, values in columns.items() if key != "mean"}
    if ends is None:
        return chances
    passed = np.cumsum(list(chances.values()), axis=0)[:-1]
    new = (classes[(passed < chance).sum(axis=0)] for chance in tails(level))
    return dict(zip(COLUMNS, (columns["mean"], *ends, *new), strict=True)) | (chances if len(classes) > 2 else {})
