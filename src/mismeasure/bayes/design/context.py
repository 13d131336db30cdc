"""What every part of a design is learnt from."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.curves import BasisColumn, Values, basis_columns
from mismeasure.bayes.design.declarations import Declarations
from mismeasure.bayes.families.base import Outcome
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Product, identity
from mismeasure.bayes.spec.lines import Line
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table
from mismeasure.errors import TooLarge
from mismeasure.notation.resolve import Scope
from mismeasure.notation.terms import Read, Term, reads
from mismeasure.operators import evaluate

MAX_CELLS, MOST_COLUMNS = 100_000, 300


@dataclass(frozen=True, slots=True)
class SplitTerm:
    """A formula's term as its categorical variables, its numeric factors, and the plug-in product of those.

    With a curve, it is the column `index` of that, and a penalised one has its `freedom`.
    """

    keys: tuple[str, ...]
    numeric: tuple[Term, ...]
    values: Floats
    index: tuple[str, ...] = ()
    freedom: float | None = None


@dataclass(frozen=True, slots=True)
class Context:
    """`plug_ins` has a value of each variable in each row, and `factors` are the categorical variables."""

    spec: ModelSpec
    declared: Declarations
    scope: Scope
    table: Table
    plug_ins: Table
    factors: Collection[str]

    def values(self, term: Term) -> Floats:
        with np.errstate(all="ignore"):
            return np.broadcast_to(evaluate(np, term, lambda read: self.plug_ins.values[read.name]), len(self.table))

    def moments(self, values: Floats) -> tuple[float, float]:
        return moments(values, self.table.weights)

    def outcome(self, line: Line) -> Outcome:
        stated = {key: each for key, each in line.law.arguments.items() if isinstance(each, Expression)}
        means = {key: self.moments(self.values(self.term(each)))[0] for key, each in stated.items()}
        return Outcome(np.array([self.plug_ins.values[name] for name in line.names]), self.table.weights, means)

    def class_shares(self, line: Line) -> Floats:
        """Each class's plug-in share, kept off zero."""
        values, weights = self.outcome(line).values, self.table.weights
        counts = np.array([((values == value) * weights).sum() + 0.5 for value in self.table.scales[line.name].values])
        return np.asarray(counts / counts.sum())

    def term(self, expression: Expression) -> Term:
        """A numeric term, which must be finite wherever the data give all of it."""
        term = expression.term(self.scope)
        if any(read.world for read in reads(term)):
            raise expression.error("a potential outcome belongs in a query, not in a line.")
        names = [read.name for read in reads(term)]
        if names and not isinstance(term, Read) and all(name in self.table.values for name in names):
            empty = np.any([np.isnan(self.table.values[name]) for name in names], axis=0)
            message = f"{expression.text} has no finite value at {{}}. Correct the cell, or the term."
            self.table.require(names[0], empty | np.isfinite(self.values(term)), message)
        return term

    def split(self, term: Product, present: Collection[frozenset[str]]) -> list[SplitTerm]:
        """One for each column of its curves. `present` holds the identities of its formula's terms."""
        keyed = [factor for factor in term if factor.categorical or (factor.label == factor.name in self.factors)]
        for factor in keyed:
            if factor.label not in self.table.scales:
                raise factor.error(f"{factor.label!r} has no classes. List them under `levels`, or remove C().")
        bases = [
            self._basis(factor, identity(term) - {factor.label} in present) for factor in term if factor not in keyed
        ]
        if (count := math.prod(map(len, bases))) > MOST_COLUMNS:
            raise term[0].error(
                f"these curves multiply to {count:,} columns, and a term has at most {MOST_COLUMNS}. Lower their df."
            )
        splits = []
        for columns in product(*bases):
            numeric, freedoms = tuple(each.term for each in columns), [each.freedom for each in columns if each.freedom]
            values = math.prod(map(self.values, numeric), start=np.ones(len(self.table)))
            index = tuple(part for each in columns for part in each.index)
            keys = tuple(factor.label for factor in keyed)
            splits.append(SplitTerm(keys, numeric, values, index, math.prod(freedoms) if freedoms else None))
        return splits

    def _basis(self, factor: Expression, has_reference: bool) -> list[BasisColumn]:
        """As for any factor, the first band of a cut() may be the reference."""
        term = self.term(factor)
        if factor.curve is None:
            return [BasisColumn((), term)]
        values = self.values(term)
        rows = np.argsort(values)
        rows = rows[np.isfinite(values[rows])]
        settings = {
            key: [each.value(self.spec.constants) for each in numbers] for key, numbers in factor.curve.settings
        }
        seen = Values(
            factor,
            term,
            values[rows],
            self.table.weights[rows],
            self.table.masses[rows],
            settings,
            self.spec.tuned.get(factor.label),
        )
        return basis_columns(seen)[int(factor.curve.kind == "cut" and has_reference) :]

    def cells(self, term: Product, keys: Sequence[str], present: Collection[frozenset[str]]) -> list[tuple[int, ...]]:
        """Treatment coding: a factor's first level is left out if the term without that factor is in the model."""
        starts = [int(identity(term) - {key} in present) for key in keys]
        sizes = [len(self.table.scales[key]) - start for key, start in zip(keys, starts, strict=True)]
        if math.prod(sizes) > MAX_CELLS:
            raise TooLarge(
                f"model: {':'.join(keys)} has {math.prod(sizes):,} levels. Write it as a group term, (1 | g)."
            )
        return [tuple(i + start for i, start in zip(cell, starts, strict=True)) for cell in np.ndindex(*sizes)]

    def level_names(self, keys: Sequence[str], cell: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.table.scales[key].names[i] for key, i in zip(keys, cell, strict=True))

    def levels_of(self, line: Line, column: str | None) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        """For a column that gives rows parameters of their own, a piece's keys and each parameter's index."""
        if column is None:
            return (), [()]
        if column not in self.table.values:
            raise line.error(f"{column!r} splits the rows, so it must be a column, not a latent.")
        return (column,), [(level,) for level in self.table.scales[column].names]
