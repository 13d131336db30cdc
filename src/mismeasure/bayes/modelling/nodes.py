"""A node of the fitted graph: a family, and a sum of pieces for each of its arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bayes.maths.families import Family
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.parameters import ONE
from mismeasure.notation.terms import Term, reads

ITEM = "`item"
"""The key that says which of a line's stacked columns is meant."""


@dataclass(frozen=True, slots=True)
class Piece:
    """A parameter times some terms. `slots` has an axis for each of `keys`, the variables that choose the parameter.

    `scaled` holds further parameters' slots, each with its power.
    """

    slots: Ints = field(default_factory=lambda: np.array(ONE))
    keys: tuple[str, ...] = ()
    factors: tuple[Term, ...] = ()
    scaled: tuple[tuple[int, int], ...] = ()

    @property
    def names(self) -> set[str]:
        return {*self.keys, *(read.name for factor in self.factors for read in reads(factor))} - {ITEM}


Sum = tuple[Piece, ...]


def single(slot: int) -> Sum:
    return (Piece(np.array(slot)),)


def known(term: Term) -> Sum:
    return (Piece(factors=(term,)),)


def names_in(arguments: Mapping[str, Sum]) -> set[str]:
    return {name for pieces in arguments.values() for piece in pieces for name in piece.names}


@dataclass(frozen=True, slots=True)
class Node:
    """`item` is its place among its line's columns.

    A node with correlated residuals has `noise`, the slot of its weight on each node's standard score, and
    `conditional`, its arguments given the earlier of those nodes.
    """

    name: str
    line: Line
    item: int
    family: Family
    arguments: dict[str, Sum]
    noise: dict[str, int] = field(default_factory=dict)
    conditional: dict[str, Sum] | None = None

    @property
    def unit(self) -> str | None:
        return self.line.unit

    @property
    def parents(self) -> set[str]:
        return names_in(self.arguments)

    @property
    def fitted(self) -> dict[str, Sum]:
        """The arguments that its factor of the likelihood takes."""
        return self.conditional or self.arguments
