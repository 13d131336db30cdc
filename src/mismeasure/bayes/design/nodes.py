"""A node of the fitted graph: a family, and a sum of pieces for each of its arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bayes.design.parameters import ONE
from mismeasure.bayes.families.base import Family
from mismeasure.bayes.spec.lines import Line
from mismeasure.notation.terms import Term, reads


@dataclass(frozen=True, slots=True)
class Piece:
    """A parameter times some terms. `slots` has an axis for each of `keys`, the variables that choose the parameter.

    If `by_column`, a first axis chooses among the line's stacked columns. `scaled` holds further parameters' slots,
    each with its power.
    """

    slots: Ints = field(default_factory=lambda: np.array(ONE))
    keys: tuple[str, ...] = ()
    factors: tuple[Term, ...] = ()
    scaled: tuple[tuple[int, int], ...] = ()
    by_column: bool = False

    @property
    def names(self) -> set[str]:
        return {*self.keys, *(read.name for factor in self.factors for read in reads(factor))}


@dataclass(frozen=True, slots=True)
class Sum:
    """An argument: the sum of its pieces, or the exp of that if it is `loglinear`."""

    pieces: tuple[Piece, ...] = ()
    loglinear: bool = False

    @staticmethod
    def of_slot(slot: int) -> Sum:
        return Sum((Piece(np.array(slot)),))

    @staticmethod
    def of_term(term: Term) -> Sum:
        return Sum((Piece(factors=(term,)),))

    @property
    def factors(self) -> list[Term]:
        return [factor for piece in self.pieces for factor in piece.factors]

    @property
    def names(self) -> set[str]:
        return {name for piece in self.pieces for name in piece.names}

    @property
    def stated(self) -> Term | None:
        """Its term, if the line gives it as a number or a column."""
        if len(self.pieces) != 1 or self.loglinear or len((piece := self.pieces[0]).factors) != 1:
            return None
        return piece.factors[0] if piece.slots.shape == () and piece.slots == ONE else None


def names_in(arguments: Mapping[str, Sum]) -> set[str]:
    return {name for argument in arguments.values() for name in argument.names}


@dataclass(frozen=True, slots=True)
class Watch:
    """How a survival time was watched. `event` names a 0/1 column, and `quartiles` are those of the event times."""

    event: str
    entry: Term | None
    until: Term | None
    quartiles: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Node:
    """`column` is its place among its line's columns.

    A node with correlated residuals has `noise`, its weight on each node's standard score. `conditional` has its
    arguments given the earlier of those nodes, and with derived nodes written out.
    """

    name: str
    line: Line
    column: int
    family: Family
    arguments: dict[str, Sum]
    noise: dict[str, Sum] = field(default_factory=dict)
    conditional: dict[str, Sum] | None = None
    watch: Watch | None = None

    @property
    def unit(self) -> str | None:
        return self.line.unit

    @property
    def parents(self) -> set[str]:
        return names_in(self.arguments) | names_in(self.noise)

    @property
    def predictor_keys(self) -> list[str]:
        """The arguments that are linear predictors."""
        return [
            key for key, argument in self.arguments.items() if key.split()[0] in ("eta", "crossing") and argument.pieces
        ]

    @property
    def predictors(self) -> set[str]:
        """The parents that are more than a standard error, a limit or a number of trials."""
        return {name for key in self.predictor_keys for name in self.arguments[key].names}

    @property
    def fitted(self) -> dict[str, Sum]:
        """The arguments that its factor of the likelihood takes."""
        return self.conditional or self.arguments
