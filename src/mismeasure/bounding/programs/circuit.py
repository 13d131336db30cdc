"""Functions of a unit's responses, as a circuit of small look-up tables.

A *choice* is one response, such as X(A=1). Every other wire is a function of earlier ones. Equal
functions share a wire, and constants fold away, so that the diagram has little to remember.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.terms import Apply, Constant, Read, Term, parts
from mismeasure.operators import operate

MAX_TABLE = 4_000_000
MAX_WIRES = 200_000
Domain = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Gate:
    """A wire's definition. Wires carry positions in `domain`.

    A look-up indexes `table` by its operands. A select takes the branch that its first operand names, and
    `table[branch]` maps that branch's positions to its own.
    """

    kind: Literal["constant", "choice", "lookup", "select"]
    domain: Domain
    operands: tuple[int, ...] = ()
    table: bytes = b""
    name: Hashable = None


@dataclass(frozen=True, slots=True, eq=False)
class Lookup:
    """An operator that is given by a table of its values, with an axis of rising values for each operand."""

    axes: tuple[Floats, ...]
    values: Floats

    def __call__(self, *operands: Array) -> Floats:
        return np.asarray(self.values[tuple(map(np.searchsorted, self.axes, operands, strict=True))], float)


Operator = str | Lookup


@dataclass(frozen=True, slots=True)
class Tabulated(Apply):
    """A function of some reads. With two tables, each unit may take its value from either."""

    tables: tuple[Lookup, ...]


def is_open(term: Term) -> bool:
    """Whether the term leaves units a choice."""
    return any(isinstance(part, Tabulated) and len(part.tables) > 1 for part in parts(term))


class Circuit:
    def __init__(self) -> None:
        self.gates: list[Gate] = []
        self._wires: dict[Gate, int] = {}
        self._applied: dict[tuple[Operator, tuple[int, ...]], int] = {}

    def constant(self, value: float) -> int:
        return self._wire(Gate("constant", (value,)))

    def choice(self, name: Hashable, domain: Domain) -> int:
        return self.constant(domain[0]) if len(domain) == 1 else self._wire(Gate("choice", domain, name=name))

    def value(self, wire: int) -> float | None:
        """The wire's value, if it is the same for every unit."""
        gate = self.gates[wire]
        return gate.domain[0] if gate.kind == "constant" else None

    def apply(self, operator: Operator, *operands: int) -> int:
        if (key := (operator, operands)) not in self._applied:
            self._applied[key] = self._apply(operator, operands)
        return self._applied[key]

    def term(self, term: Term, wires: Mapping[Read, int]) -> int:
        """The wire of a term whose reads are at `wires`."""
        if isinstance(term, Tabulated):
            operands = tuple(self.term(arg, wires) for arg in term.args)
            branches = [self.apply(table, *operands) for table in term.tables]
            if len(set(branches)) == 1:
                return branches[0]
            return self.select(self.choice((term.operator, term.tables, operands), (0.0, 1.0)), branches)
        if isinstance(term, Apply):
            return self.apply(term.operator, *(self.term(arg, wires) for arg in term.args))
        if isinstance(term, Constant):
            return self.constant(term.value)
        assert isinstance(term, Read)
        return wires[term]

    def select(self, selector: int, branches: Sequence[int]) -> int:
        if len(set(branches)) == 1:
            return branches[0]
        domains = [self.gates[branch].domain for branch in branches]
        domain = tuple(sorted({value for values in domains for value in values}))
        table = np.zeros((len(branches), max(map(len, domains))), np.int32)
        for row, values in zip(table, domains, strict=True):
            row[: len(values)] = np.searchsorted(domain, values)
        if table.shape[1] == 1:
            return self._lookup((selector,), domain, table[:, 0])
        return self._wire(Gate("select", domain, (selector, *branches), table.tobytes()))

    def base(self, wire: int) -> tuple[int, Ints]:
        """The one wire that this is a function of (or itself), and its position for each of that one's."""
        gate = self.gates[wire]
        if gate.kind == "lookup" and len(gate.operands) == 1:
            return gate.operands[0], np.frombuffer(gate.table, np.int32)
        return wire, np.arange(len(gate.domain))

    def _apply(self, operator: Operator, operands: tuple[int, ...]) -> int:
        varying = [wire for wire in operands if self.value(wire) is None]
        selectors = [self.gates[wire].operands[0] for wire in varying if self.gates[wire].kind == "select"]
        if selectors:
            # Acting inside each branch lets the diagram forget the operands sooner.
            branches = [self._branches(wire, selectors[0]) for wire in operands]
            if all(branches):
                return self.select(selectors[0], [self.apply(operator, *args) for args in zip(*branches, strict=True)])
        tabulate = _tabulated if isinstance(operator, str) else _looked_up
        domain, table = tabulate(operator, tuple(self.gates[wire].domain for wire in operands))
        if len({self.base(wire)[0] for wire in varying}) == 1:
            return self._lookup((self.base(varying[0])[0],), domain, table[tuple(self.base(w)[1] for w in operands)])
        return self._lookup(operands, domain, table)

    def _branches(self, wire: int, selector: int) -> list[int]:
        """The wire's value for each value of the selector, or nothing if that takes more than a glance."""
        gate = self.gates[wire]
        if gate.kind == "constant":
            return [wire] * len(self.gates[selector].domain)
        if gate.kind == "select" and gate.operands[0] == selector:
            return list(gate.operands[1:])
        base, positions = self.base(wire)
        return [self.constant(gate.domain[i]) for i in positions] if base == selector else []

    def _lookup(self, operands: tuple[int, ...], domain: Domain, table: Ints) -> int:
        used = np.bincount(table.ravel(), minlength=len(domain)) > 0
        if not used.all():
            domain, table = tuple(np.array(domain)[used].tolist()), (np.cumsum(used) - 1)[table]
        if len(domain) == 1:
            return self.constant(domain[0])
        if len(operands) == 1 and domain == self.gates[operands[0]].domain and (table == np.arange(len(table))).all():
            return operands[0]
        return self._wire(Gate("lookup", domain, operands, table.astype(np.int32).tobytes()))

    def _wire(self, gate: Gate) -> int:
        if gate not in self._wires:
            if len(self.gates) >= MAX_WIRES:
                raise TooLarge("The model compares too many potential outcomes. Merge levels of their causes.")
            self._wires[gate] = len(self.gates)
            self.gates.append(gate)
        return self._wires[gate]


def _table_of(operator: Operator, domains: tuple[Domain, ...]) -> tuple[Domain, Ints]:
    if np.prod([len(domain) for domain in domains], dtype=float) > MAX_TABLE:
        raise TooLarge(f"A term's {operator!r} joins more than {MAX_TABLE:,} pairs of values. Merge levels into bands.")
    values = on_levels(operator, *np.ix_(*map(np.array, domains)))
    domain, table = np.unique(values, return_inverse=True)
    return tuple(domain.tolist()), table.reshape(values.shape)


_tabulated, _looked_up = lru_cache(maxsize=64)(_table_of), lru_cache(maxsize=8)(_table_of)


def on_levels(operator: Operator, *operands: Array) -> Floats:
    """An operator's values, rounded so that 0.1 + 0.2 is the level 0.3."""
    if isinstance(operator, Lookup):
        return operator(*operands)
    with np.errstate(all="ignore"):
        values = operate(np, operator, *operands)
    if not np.isfinite(values).all():
        raise InputError(f"A term's {operator!r} has no finite value at some levels, as in 1/0. Rewrite the term.")
    digits = 13 - int(np.ceil(np.log10(max(np.abs(values).max(), 1e-100))))
    rounded: Floats = np.where(
        (values == np.floor(values)) | (np.abs(values) < 10.0 ** (8 - digits)), values, np.round(values, digits)
    )
    return rounded


def needed(gates: Sequence[Gate], wires: Iterable[int]) -> list[int]:
    """The wires and all that they are computed from, in order."""
    found, waiting = set[int](), list(wires)
    while waiting:
        if (wire := waiting.pop()) not in found:
            found.add(wire)
            waiting.extend(gates[wire].operands)
    return sorted(found)


def output(gates: Sequence[Gate], wire: int, positions: Mapping[int, Ints]) -> Ints:
    """A gate's positions, for many units at once, from those of its operands."""
    gate = gates[wire]
    table = np.frombuffer(gate.table, np.int32)
    if gate.kind == "lookup":
        return table[cell(gates, gate.operands, positions)]
    selector, *branches = gate.operands
    chosen = positions[selector]
    inner = np.zeros_like(chosen)
    for i, branch in enumerate(branches):
        if gates[branch].kind != "constant":
            np.copyto(inner, positions[branch], where=chosen == i)
    return np.asarray(table[chosen * (len(table) // len(branches)) + inner])


def cell(gates: Sequence[Gate], wires: Sequence[int], positions: Mapping[int, Ints]) -> Ints:
    """Each unit's cell in the table of the wires, the last varying fastest."""
    first, *rest = (wire for wire in wires if gates[wire].kind != "constant")
    index = positions[first]
    for wire in rest:
        index = index * len(gates[wire].domain) + positions[wire]
    return index
