"""One conditional mean under a fitted model, for many draws at once.

Discrete nodes are summed over, a node that enters linearly is replaced by its mean, and the remaining continuous
ones share a set of points, the same for every draw.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Classes, Continuous, Count
from mismeasure.bayes.families.clipped import Clipped
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.hurdle import Hurdle
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.student import Student
from mismeasure.bayes.likelihood.posterior import in_chunks
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.moments import weighted_quantiles
from mismeasure.bayes.maths.quadrature import averaging_points
from mismeasure.bayes.post.predict import BoundNode
from mismeasure.bayes.post.quantities import Quantile
from mismeasure.bayes.post.worlds import Instance, Source, Worlds, nearly_complete
from mismeasure.bayes.spec.lines import Censored, Interval
from mismeasure.data.grouping import all_distinct
from mismeasure.data.table import Table
from mismeasure.errors import InputError
from mismeasure.notation.terms import Apply, Constant, Read, Term, is_comparison, parts, reads, steps
from mismeasure.operators import evaluate

SMOOTH_POINTS, STEP_POINTS = 2_048, 8_192
MAX_COUNT = 4_096
CHUNK = 300_000


@dataclass(frozen=True, slots=True)
class _Points:
    """Each integrated node's chances, as [point, row], and the points' weights."""

    chances: Mapping[Read, Floats]
    weights: Floats


class Average:
    """E[term | given], over the table's rows or its `unit`s. Each level of `fineness` has four times the points."""

    def __init__(
        self, design: Design, table: Table, text: str, term: Term, given: Term | None, unit: str | None
    ) -> None:
        self._design, self._text, self._term, self._given = design, text, term, given
        self._parts = [*parts(term), *(parts(given) if given else ())]
        as_data = nearly_complete(design, table) - {read.name for read in reads(term)}
        self._worlds = worlds = Worlds(design, text, [term, *filter(None, [given])], as_data)
        self._linear: set[Read] = set()
        for each in reversed(worlds.instances.values()):
            if self._enters_linearly(each):
                self._linear.add(each.key)
        smooth = [
            each for each in worlds.instances.values() if not each.node.family.discrete and each.key not in self._linear
        ]
        self._cuts = {
            each.key: sorted({*self._comparisons(each), *self._steps(each)})
            for each in smooth
            if isinstance(each.node.family, Continuous) and not each.node.noise
        }
        drawn = [
            each
            for each in smooth[::-1]
            if not isinstance(each.node.family, Clipped) and not (each.key in self._cuts and self._only_compared(each))
        ]
        self._dimensions = list(
            dict.fromkeys(key for each in drawn for key in [*map(Read, each.node.noise)] or [each.key])
        )
        compared = (read for part in self._parts if is_comparison(part) for read in reads(part))
        self._stepped = any(worlds.sources[read] == each.key for read in compared for each in smooth)
        self._bind(table, unit, as_data)
        self._check_readable()

    @property
    def is_exact(self) -> bool:
        return not self._dimensions

    def size(self, fineness: int) -> float:
        """The elements of one draw's arrays."""
        discrete = (each.node.family for each in self._worlds.instances.values() if each.node.family.discrete)
        branches = [
            *(getattr(family, "classes", 8) for family in discrete),
            *(len(cuts) + 1 for cuts in self._cuts.values()),
        ]
        return float(self._count(fineness) * len(self._weights) * np.prod(branches))

    def of(self, theta: Floats, fineness: int) -> Floats:
        points = self._points(fineness)
        return in_chunks(lambda chunk: self._mean(chunk, points), theta, max(int(CHUNK / self.size(fineness)), 1))

    @np.errstate(all="ignore")
    def influence(self, theta: Floats, rows: int) -> Floats:
        """For one vector of values, each row's part in how the mean varies with the sample's covariates."""
        fineness = max((level for level in range(4) if self.size(level) <= 10 * CHUNK), default=0)
        top, bottom = (part[0] for part in self._by_row(theta[None], self._points(fineness)))
        own = (top - bottom * (top @ self._weights) / (bottom @ self._weights)) / (bottom @ self._weights)
        means = np.bincount(self._copies, own) / np.bincount(self._copies)
        return np.bincount(self._rows, self._shares * means[self._pattern], rows).astype(float)

    def _points(self, fineness: int) -> _Points:
        chances, weights = averaging_points(
            len(self._dimensions), self._count(fineness), len(self._weights), self._stepped
        )
        return _Points(dict(zip(self._dimensions, chances, strict=True)), weights)

    def _check_readable(self) -> None:
        for line in (line for line in self._design.spec.lines if line.follow_up):
            if events := [read.name for read in self._worlds.sources if read.name in line.law.companions()]:
                raise InputError(
                    f"query: {self._text!r} reads {events[0]!r}, which also depends on how long each row was followed. "
                    f"Ask for the risk by a time, as in P({line.name} <= 10)."
                )
        for each in self._worlds.instances.values():
            name, family = each.node.name, each.node.family
            if isinstance(law := each.node.line.law, Interval | Censored) and not law.arguments:
                raise InputError(f"query: {self._text!r} reads {name!r}, which holds limits. Ask about {law.truth!r}.")
            if isinstance(family, Cox):
                source = each.inputs.get(each.node.line.law.by or "", 0.0)
                first, last = family.span(self._columns.get(source) if isinstance(source, Read) else source)
                known = self._only_compared(each) or isinstance(self, QuantileOf)
                if not (known and all(first <= time <= last for time in self._comparisons(each))):
                    raise InputError(
                        f"query: a Cox model gives the risk by a time from the first event ({first:g}) to the end of "
                        f"follow-up{' in the shortest stratum' * (len(family.clocks) > 1)} ({last:g}), as in P({name} "
                        f"<= {last:g}). For {self._text!r}, use weibull."
                    )

    def _steps(self, instance: Instance) -> list[float]:
        """The values at which the lines that read it jump.

        A Cox model's time can be exactly one that it is compared with.
        """
        if isinstance(instance.node.family, Cox):
            return [math.nextafter(time, -math.inf) for time in self._comparisons(instance)]
        arguments = (each for child in self._worlds.children(instance.key) for each in child.node.arguments.values())
        return [at for each in arguments for factor in each.factors for at in steps(factor, Read(instance.node.name))]

    def _count(self, fineness: int) -> int:
        pairs = -(-(STEP_POINTS if self._stepped else SMOOTH_POINTS) // (2 * len(self._weights)))
        return 1 if self.is_exact else int(2 * pairs * 4**fineness)

    def _bind(self, table: Table, unit: str | None, as_data: set[str]) -> None:
        covariates, rows = sorted(self._worlds.covariates), grouping(table, unit)[0]
        entries = [
            watch.entry for each in self._worlds.instances.values() if (watch := each.node.watch) and watch.entry
        ]
        if entries and unit is None and (unit := self._design.main_unit):
            # Of a unit's start-stop rows, the earliest stands for it.
            order = np.argsort(evaluate(np, entries[0], lambda read: table.values[read.name]) + np.zeros(len(table)))
            rows = order[np.unique(table.values[unit][order], return_index=True)[1]]
        for name in covariates:
            filled = ~np.isnan(table.values[name])
            message = (
                f"the cell is empty, but the query {self._text!r} averages over every row. Fill it in, or remove the "
                "row."
            )
            table.require(name, filled | (name in as_data), message)
            rows = rows[filled[rows]]
        weights = (table.masses / table.weights if unit else table.masses)[rows]
        if self._given and all(read.name in covariates and read == Read(read.name) for read in reads(self._given)):
            kept = np.broadcast_to(evaluate(np, self._given, lambda read: table.values[read.name][rows]), len(rows)) > 0
            rows, weights = (rows[kept], weights[kept]) if kept.any() else (rows, weights)
        examples, self._pattern = all_distinct([table.values[name][rows] for name in covariates], len(rows))
        self._rows, self._shares = rows, weights / weights.sum()
        weights = np.bincount(self._pattern, weights).astype(float)
        # Each row has the same number of points, so one that stands for many is repeated.
        copies = np.ceil(weights / weights.mean() * (not self.is_exact) - 1e-9).astype(int).clip(1)
        self._copies = np.repeat(np.arange(len(examples)), copies)
        rows, weights = rows[examples][self._copies], (weights / copies)[self._copies]
        self._weights = weights / weights.sum()
        self._columns: dict[Source, Array] = {Read(name): table.values[name][rows] for name in covariates}
        self._bound = {
            key: BoundNode(
                each.node, table, rows, [p for p, source in each.inputs.items() if source not in self._columns]
            )
            for key, each in self._worlds.instances.items()
        }

    def _enters_linearly(self, instance: Instance) -> bool:
        node, instances = instance.node, self._worlds.instances
        asked = [read for read, source in self._worlds.sources.items() if source == instance.key]
        conditioned = self._given is not None and any(read in asked for read in reads(self._given))
        if isinstance(node.family, Classes | Clipped) or conditioned or (asked and asked != [self._term]):
            return False
        if node.noise and sum(bool(other.node.noise) for other in instances.values()) > 1:
            return False
        for child in self._worlds.children(instance.key):
            pieces = [
                piece for each in child.node.arguments.values() for piece in each.pieces if node.name in piece.names
            ]
            alone = all(
                Read(node.name) in piece.factors
                and sum(child.inputs[read.name] in instances for f in piece.factors for read in reads(f)) == 1
                and not any(child.inputs[key] in instances for key in piece.keys)
                for piece in pieces
            )
            if not (alone and child.key in self._linear and child.node.family in (Normal(), Student())):
                return False
        return True

    @np.errstate(all="ignore")
    def _mean(self, theta: Floats, points: _Points) -> Floats:
        top, bottom = self._by_row(theta, points)
        return np.asarray((top @ self._weights) / (bottom @ self._weights))

    def _by_row(self, theta: Floats, points: _Points) -> tuple[Floats, Floats]:
        """E[term and given] and P(given), up to a factor, as [draw, row]."""
        values, weight = self._cloud(theta, points)
        both = weight * values, weight
        top, bottom = (part.sum(axis=(*range(part.ndim - 3), -2)) for part in both)
        return top, bottom

    def _cloud(self, theta: Floats, points: _Points) -> tuple[Array, Array]:
        """The term's values and their weights given the event, as [..., draw, point, row]."""
        values, weight = self._forward(theta[:, None, :], points)

        def value_of(read: Read) -> Array:
            return values.get(source := self._worlds.sources[read], source)

        weight = weight * (1.0 if self._given is None else evaluate(np, self._given, value_of))
        value, weight, _ = np.broadcast_arrays(evaluate(np, self._term, value_of), weight, self._weights)
        return value, weight

    def _forward(self, theta: Floats, points: _Points) -> tuple[dict[Source, Array], Array]:
        """Each instance's values and their weights, as [..., draw, point, row], with an axis for each discrete one."""
        values, weight = dict(self._columns), np.ones((len(theta), 1, 1)) * points.weights
        for key, instance in self._worlds.instances.items():
            bound, family = self._bound[key], instance.node.family
            args = bound.arguments(
                theta, {name: values.get(source, source) for name, source in instance.inputs.items()}
            )
            if key in self._linear or isinstance(family, Clipped):
                values[key] = family.mean(args)
            elif instance.node.noise:
                scores = {other: special.ndtri(points.chances[Read(other)]) for other in instance.node.noise}
                values[key] = bound.correlated(args, theta, scores)
            elif isinstance(family, Continuous) and self._cuts[key]:
                values[key], chances = _between(family, args, self._cuts[key], points.chances.get(key), weight.ndim)
                weight = weight * chances
            elif isinstance(family, Continuous | Hurdle) and not family.discrete:
                values[key] = family.quantile(points.chances[key], args)
            else:
                top = family.classes - 1 if isinstance(family, Classes) else self._largest_count(instance, args)
                positions = np.arange(top + 1.0).reshape(-1, *[1] * weight.ndim)
                chances = np.exp(family.log_density(NUMPY, positions, args))
                chances[-1] = chances[-1] if isinstance(family, Classes) else 1 - chances[:-1].sum(axis=0)
                values[key], weight = bound.value(positions), weight * chances
        return values, weight

    def _comparisons(self, instance: Instance) -> list[float]:
        """The constants that it is compared with."""
        return [
            max(arg.value for arg in part.args if isinstance(arg, Constant))
            for part in self._parts
            if isinstance(part, Apply)
            and is_comparison(part)
            and all(any(isinstance(arg, kind) for arg in part.args) for kind in (Read, Constant))
            and self._worlds.sources[reads(part)[0]] == instance.key
        ]

    def _only_compared(self, instance: Instance) -> bool:
        mentions = sum(isinstance(part, Read) and self._worlds.sources[part] == instance.key for part in self._parts)
        return 0 < mentions == len(self._comparisons(instance)) and not self._worlds.children(instance.key)

    def _largest_count(self, instance: Instance, args: dict[str, Array]) -> int:
        """The count that may stand for itself and all above it."""
        family = instance.node.family
        assert isinstance(family, Count | Hurdle)
        if self._only_compared(instance) and (last := max(self._comparisons(instance))) < MAX_COUNT:
            return max(int(last), 0) + 1
        top = 8
        while np.max(family.survival(top, args)) > 1e-7:
            if (top := 2 * top) > MAX_COUNT:
                raise InputError(
                    f"query: {self._text!r} sums over counts of {instance.node.name!r} beyond {MAX_COUNT:,}. Ask for "
                    "its mean instead."
                )
        return top


class QuantileOf(Average):
    """A quantile of the term, from the same weighted points. No node can be replaced by its mean."""

    def __init__(self, design: Design, table: Table, text: str, quantile: Quantile, unit: str | None) -> None:
        super().__init__(design, table, text, quantile.term, quantile.given, unit)
        self._level = quantile.level

    def _enters_linearly(self, instance: Instance) -> bool:
        return False

    def _count(self, fineness: int) -> int:
        return 1 if self.is_exact else 2 * super()._count(fineness)

    @np.errstate(all="ignore")
    def _mean(self, theta: Floats, points: _Points) -> Floats:
        return self._quantiles(theta, points, self._level)

    def _by_row(self, theta: Floats, points: _Points) -> tuple[Floats, Floats]:
        """As if it were the mean of its influence function, (level - [term <= quantile]) / density."""
        step = min(self._level, 1 - self._level) / 4
        low, middle, high = (self._quantiles(theta, points, self._level + move)[0] for move in (-step, 0, step))
        values, weight = self._cloud(theta, points)
        both = weight * (self._level - (values <= middle)) * (high - low) / (2 * step), weight
        top, bottom = (part.sum(axis=(*range(part.ndim - 3), -2)) for part in both)
        return top, bottom

    def _quantiles(self, theta: Floats, points: _Points, level: float) -> Floats:
        values, weight = self._cloud(theta, points)
        values, weight = (np.moveaxis(each, -3, 0).reshape(len(theta), -1) for each in (values, weight * self._weights))
        return np.asarray(weighted_quantiles(values, weight, [level])[0])


def _between(
    family: Continuous, args: dict[str, Array], cuts: list[float], chance: Floats | None, axes: int
) -> tuple[Array, Array]:
    """A value in each interval between the cuts, and that interval's exact chance, however small."""
    inner = (np.exp(family.log_cdf(NUMPY, np.float64(cut), args)) for cut in cuts)
    below = np.stack(np.broadcast_arrays(np.zeros([1] * axes), *inner, 1.0))
    edges = np.reshape([-np.inf, *cuts, np.inf], (-1, *[1] * axes))
    low, high, chances = np.nextafter(edges[:-1], np.inf), np.nextafter(edges[1:], -np.inf), np.diff(below, axis=0)
    high = np.maximum(high, low)
    if chance is None:
        return np.clip(0.0, low, high), chances
    return np.clip(family.quantile((below[:-1] + chance * chances).clip(1e-300, 1 - 1e-16), args), low, high), chances
