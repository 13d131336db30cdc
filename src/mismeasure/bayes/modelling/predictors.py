"""Formulas to pieces, with default priors that follow the data's location and scale."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.modelling.basis import Basis, Column
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.nodes import Piece, Sum
from mismeasure.bayes.modelling.parameters import POSITIVE, ZERO, Declarations
from mismeasure.bayes.modelling.pilots import moments
from mismeasure.data.columns import Table
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation import syntax
from mismeasure.notation.formulas import Formula, Product, identity, label
from mismeasure.notation.resolve import Scope
from mismeasure.notation.terms import Read, Term, reads
from mismeasure.operators import evaluate

WIDTH = 2.5
"""Default priors are this many times as wide as the data."""
MAX_COMBINATIONS = 20_000_000


@dataclass(frozen=True, slots=True)
class Response:
    """Where a linear predictor lies and how far it ranges. Log odds have no scale of their own."""

    location: float = 0.0
    scale: float = 1.0
    odds: bool = True
    shift: float = 0.0

    def intercept(self) -> Prior:
        """The default prior, for a predictor whose offsets have the mean `shift`."""
        if self.odds:
            return Prior("student", (4.0, 0.0 - self.shift, WIDTH))
        return Prior(
            "normal", (self.scale * round((self.location - self.shift) / self.scale, 9) + 0.0, WIDTH * self.scale)
        )


@dataclass(frozen=True, slots=True)
class Predictor:
    """`means` is the mean of what each slope multiplies, and `intercept` its slot if there is one."""

    pieces: Sum
    means: dict[int, float]
    intercept: int | None


@dataclass(frozen=True, slots=True)
class Context:
    """What building a line needs. `rough` has a value of each variable in each row; `factors` are the categorical ones.

    The predictors of the nodes in `pinned` have a mean of zero.
    """

    declared: Declarations
    lines: Sequence[Line]
    scope: Scope
    table: Table
    rough: Table
    factors: Collection[str]
    pinned: Collection[str]
    confusions: dict[str, list[Ints]] = field(default_factory=dict)

    def values(self, term: Term) -> Floats:
        with np.errstate(all="ignore"):
            return np.broadcast_to(evaluate(np, term, lambda read: self.rough.values[read.name]), len(self.table))

    def moments(self, values: Floats) -> tuple[float, float]:
        return moments(values, self.table.weights)

    def term(self, node: syntax.Node) -> Term:
        """A numeric term, which must be finite wherever the data give all of it."""
        term = self.scope.term(node.args[0] if node.is_builtin("I") else node)
        if any(read.world for read in reads(term)):
            raise node.error("a potential outcome belongs in a query, not in a line.")
        names = [read.name for read in reads(term)]
        if names and not isinstance(term, Read) and all(name in self.table.values for name in names):
            empty = np.any([np.isnan(self.table.values[name]) for name in names], axis=0)
            self.table.require(
                names[0],
                empty | np.isfinite(self.values(term)),
                f"{node.written} has no finite value at {{}}. Correct the cell, or the term.",
            )
        return term

    def spread(self, name: str, scale: float, *, start: float = 0.7) -> int:
        return self.declared.scalar(
            name, "sds", Prior("exponential", (1 / scale,)), POSITIVE, start=start * scale, step=scale
        )

    def predictor(
        self, prefix: str, formula: Formula, response: Response, *, intercept: bool = True, suffix: str = ""
    ) -> Predictor:
        """Without `intercept`, the caller supplies thresholds in its place.

        `suffix` is a class's part of each index.
        """
        offsets = [self.term(node) for node in formula.offsets]
        shift = sum(self.moments(self.values(term))[0] for term in offsets)
        pieces = [Piece(factors=(term,)) for term in offsets]
        present = {identity(term) for term in formula.terms} | (set() if intercept else {frozenset[str]()})
        means: dict[int, float] = {}
        first = None
        basis = Basis(self.declared, self.table.weights, intercept=frozenset() in present)
        for term in sorted(
            formula.terms, key=lambda term: (len(term), not basis.intercept and bool(self._parts(term)[1]))
        ):
            if term:
                pieces.append(self._slopes(prefix, term, present, replace(response, shift=shift), suffix, means, basis))
            elif prefix in self.pinned:
                first = self.declared.constant(0.0)
                pieces.append(Piece(np.array(first)))
            elif intercept:
                name = f"{prefix}.Intercept" + (f"[{suffix}]" if suffix else "")
                first = self.declared.scalar(
                    name,
                    "intercepts",
                    replace(response, shift=shift).intercept(),
                    start=response.location - shift,
                    step=response.scale,
                )
                pieces.append(Piece(np.array(first)))
        basis.finish()
        if first is not None:
            self.declared.centre(first, means)
        for terms, names in formula.groups:
            pieces += self._group(prefix, terms, names, response, suffix)
        return Predictor(tuple(pieces), means, first)

    def _parts(self, term: Product) -> tuple[tuple[str, ...], tuple[Term, ...], Floats]:
        """A term's categorical variables, its numeric factors, and the rough product of those."""
        keyed = [
            factor
            for factor in term
            if factor.is_builtin("C") or (factor.kind == "name" and factor.word in self.factors)
        ]
        for factor in keyed:
            if label(factor) not in self.table.scales:
                raise factor.error(f"{label(factor)!r} has no classes. List them under `levels`, or remove C().")
        numeric = tuple(self.term(factor) for factor in term if factor not in keyed)
        return (
            tuple(map(label, keyed)),
            numeric,
            math.prod((self.values(factor) for factor in numeric), start=np.ones(len(self.table))),
        )

    def _levels(self, term: Product, keys: tuple[str, ...], present: set[frozenset[str]]) -> list[tuple[int, ...]]:
        """Treatment coding: a factor's first level is left out if the term without that factor is in the model."""
        starts = [int(identity(term) - {key} in present) for key in keys]
        sizes = [len(self.table.scales[key]) - start for key, start in zip(keys, starts, strict=True)]
        if math.prod(sizes) > 100_000:
            raise TooLarge(
                f"model: {':'.join(keys)} has {math.prod(sizes):,} levels. Write it as a group term, (1 | g)."
            )
        return [tuple(i + start for i, start in zip(cell, starts, strict=True)) for cell in np.ndindex(*sizes)]

    def _index(self, keys: Sequence[str], cell: Sequence[int]) -> list[str]:
        return [self.table.scales[key].names[i] for key, i in zip(keys, cell, strict=True)]

    def _slopes(
        self,
        prefix: str,
        term: Product,
        present: set[frozenset[str]],
        response: Response,
        suffix: str,
        means: dict[int, float],
        basis: Basis,
    ) -> Piece:
        keys, numeric, values = self._parts(term)
        cells = self._levels(term, keys, present)
        if not numeric and frozenset() in present and cells[:1] == [(0,) * len(keys)]:
            cells = cells[1:]
        if not cells:
            raise term[0].error(f"{':'.join(keys)} has a single level, so it has no effect to estimate. Remove it.")
        mean, sd = self.moments(values)
        slots = np.full([len(self.table.scales[key]) for key in keys], ZERO)
        place = (
            np.ravel_multi_index([self.rough.codes(key) for key in keys], slots.shape)
            if keys
            else np.zeros(len(values), int)
        )
        totals = np.bincount(
            place, np.nan_to_num(values, nan=mean, posinf=mean, neginf=mean) * self.table.weights, slots.size
        )
        averages = (totals / self.table.weights.sum()).reshape(slots.shape)
        if frozenset() in present or response.odds:
            step = response.scale / sd
        else:
            step = math.hypot(response.location - response.shift, response.scale) / math.hypot(mean, sd)
        # Without an intercept, a factor's levels take its place.
        in_place = not numeric and frozenset() not in present
        sample, places = (
            np.where(np.isfinite(values[basis.rows]), values[basis.rows], mean),
            place[basis.rows],
        )
        variables = {read.name for factor in numeric for read in reads(factor)}
        for cell in cells:
            index = ", ".join([*self._index(keys, cell), *filter(None, [suffix])])
            name = f"{prefix}.{':'.join(map(label, term))}" + (f"[{index}]" if index else "")
            traits = frozenset([] if in_place else [*variables, *zip(keys, cell, strict=True)])
            column = partial(_cell_column, sample, places, int(np.ravel_multi_index(cell, slots.shape)) if keys else 0)
            own, loads = step, {}
            if numeric and (reduced := basis.reduced(traits, column())):
                column, own, loads = partial(np.asarray, reduced[0]), response.scale / reduced[1], reduced[2]
            default = response.intercept() if in_place else Prior("normal", (0.0, WIDTH * own))
            slot = self.declared.scalar(
                name, "slopes", default, start=in_place * (response.location - response.shift), step=own
            )
            basis.add(Column(slot, traits, column), loads)
            slots[cell], means[slot] = slot, float(averages[cell])
        if in_place:
            present.add(frozenset())
        return Piece(slots, keys, numeric)

    def _group(
        self, prefix: str, terms: Sequence[Product], names: tuple[str, ...], response: Response, suffix: str
    ) -> list[Piece]:
        for name in names:
            if name not in self.table.values:
                raise InputError(f"model: {name!r} names groups, so it must be a column, not a latent.")
        shape, group = [len(self.table.scales[name]) for name in names], ":".join(names)
        if math.prod(shape) > MAX_COMBINATIONS:
            raise TooLarge(f"model: {group} has too many combinations. Give the inner groups names of their own.")
        seen = np.unravel_index(
            np.unique(np.ravel_multi_index([self.table.codes(name) for name in names], shape)), shape
        )
        spellings = [self.table.scales[name].names for name in names]
        labels = [":".join(s[i] for s, i in zip(spellings, cell, strict=True)) for cell in zip(*seen, strict=True)]
        present, tail = {identity(term) for term in terms}, f", {suffix}" if suffix else ""
        columns: list[tuple[str, tuple[Term, ...], float]] = []
        reach = 1.0
        for term in terms:
            keys, numeric, values = self._parts(term)
            mean, sd = self.moments(values)
            for cell in self._levels(term, keys, present):
                picks = tuple(self.scope.is_level(key, i) for key, i in zip(keys, cell, strict=True))
                title = ":".join(map(label, term)) + "".join(f"={level}" for level in self._index(keys, cell))
                columns.append((title or "Intercept", numeric + picks, response.scale / sd))
                reach += (mean / sd) ** 2 * bool(numeric)
        # Random slopes spread the intercepts of a predictor whose zero lies far from its data.
        columns = [(title, factors, unit if factors else unit * math.sqrt(reach)) for title, factors, unit in columns]
        sds = [
            self.spread(f"{prefix}.sd[{'' if title == 'Intercept' else title + '|'}{group}{tail}]", unit, start=0.5)
            for title, _, unit in columns
        ]
        pairs = {
            (i, j): f"{prefix}.corr[{columns[j][0]}, {columns[i][0]}|{group}{tail}]"
            for i in range(len(columns))
            for j in range(i)
        }
        factor = self.declared.correlations(len(columns), pairs)[1] if pairs else None
        titles = {
            f"{prefix}.{title}{tail}": [f"{prefix}.({title}|{group})[{level}{tail}]" for level in labels]
            for title, _, _ in columns
        }
        effects = self.declared.group_effects(titles, sds, np.array([unit for _, _, unit in columns]), factor)
        pieces = []
        for (_, factors, _), slots in zip(columns, effects, strict=True):
            pieces.append(Piece(np.full(shape, ZERO, np.int32), names, factors))
            pieces[-1].slots[seen] = slots
        return pieces


def _cell_column(values: Floats, places: Ints, place: int) -> Floats:
    return np.where(places == place, values, 0.0)
