"""What the data say directly about one stratum, as the program's known variables."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.posing.sample import Sample
from mismeasure.bounding.posing.structure import District, Structure
from mismeasure.bounding.programs.circuit import Tabulated, on_levels
from mismeasure.bounding.programs.polynomial import ONE, Poly, accumulate, symbol, times
from mismeasure.bounding.programs.program import Draft, Share
from mismeasure.notation.terms import Apply, Constant, Term, reads

Setting = Mapping[str, int]
"""Positions on the scales of some columns."""


class Observed:
    def __init__(self, sample: Sample, stratum: int, structure: Structure, draft: Draft) -> None:
        self.sample = sample
        self.masses: Floats = sample.masses[stratum]
        self._structure, self._draft = structure, draft
        self._cells = np.arange(self.masses.size).reshape(self.masses.shape) + stratum * self.masses.size
        self._whole = None if len(sample.masses) == 1 else self._cells.ravel()
        self._made: dict[object, Poly | None] = {}

    def continued(self, draft: Draft) -> Observed:
        """A copy that adds its new shares to another draft."""
        twin = copy.copy(self)
        twin._draft, twin._made = draft, dict(self._made)
        return twin

    def share(self, event: Setting, given: Setting) -> Poly | None:
        """P(event | given), or None if nobody meets the condition."""
        key = frozenset(event.items()), frozenset(given.items())
        if key not in self._made:
            inner, outer = self._index({**given, **event}), self._index(given)
            if not (total := float(self.masses[outer].sum())):
                self._made[key] = None
            elif not event:
                self._made[key] = ONE
            else:
                share = Share(
                    self._cells[inner].ravel(),
                    self._cells[outer].ravel() if given else self._whole,
                    self._only_roots(event),
                )
                self._made[key] = symbol(self._draft.share(share, float(self.masses[inner].sum()) / total))
        return self._made[key]

    def settings(self, columns: list[str]) -> Iterator[dict[str, int]]:
        """The settings of the columns that somebody has."""
        kept = [name for name in self.sample.names if name in columns]
        others = tuple(axis for axis, name in enumerate(self.sample.names) if name not in columns)
        for positions in np.argwhere(self.masses.sum(axis=others) > 0).tolist():
            yield dict(zip(kept, positions, strict=True))

    def mean(self, term: Term) -> Poly:
        """The mean of a term of complete columns."""
        columns: dict[Term, Floats] = {}
        for read in reads(term):
            shape = [-1 if name == read.name else 1 for name in self.sample.names]
            columns[read] = np.reshape(self._structure.values[read.name], shape)
        values = np.broadcast_to(_on_grid(term, columns), self.masses.shape)
        total: Poly = {}
        for value in sorted(set(values.ravel().tolist()) - {0.0}):
            cells = self._cells[values == value]
            if (key := cells.tobytes()) not in self._made:
                part = float(self.masses[values == value].sum() / self.masses.sum())
                self._made[key] = symbol(
                    self._draft.share(
                        Share(cells, self._whole, self._only_roots([read.name for read in reads(term)])), part
                    )
                )
            accumulate(total, self._made[key] or {}, value)
        return total

    def factor(self, district: District, event: Setting, inputs: Setting, *, lenient: bool = False) -> Poly | None:
        """The chance of an event in an observed district when its outside parents are set (Tian's formula).

        None if that needs a condition that nobody meets, as when an instrument is set against its natural value.
        A `lenient` factor takes any value where a condition merely has no data.
        """
        structure = self._structure
        columns: dict[str, int] = {}
        for node, position in inputs.items():
            if columns.setdefault(structure.roots.get(node, node), position) != position:
                return None
        nodes = district[: max(map(district.index, event)) + 1]
        summed = [node for node in nodes if node not in event]
        total: Poly = {}
        for positions in product(*(range(len(structure.values[node])) for node in summed)):
            setting = {**columns, **event, **dict(zip(summed, positions, strict=True))}
            given: dict[str, int] = {}
            term = ONE
            for node in nodes:
                causes = (structure.roots.get(parent, parent) for parent in structure.parents[node])
                given |= {column: setting.get(column, 0) for column in causes}
                part = self.share({node: setting[node]}, given)
                if part is None and not lenient:
                    if not self.vanishes(term):
                        return None
                    break
                term = times(term, part or {(): 1 / len(structure.values[node])})
                given[node] = setting[node]
            accumulate(total, term)
        return total

    def vanishes(self, poly: Poly) -> bool:
        return all(any(self._draft.upper[variable] == 0 for variable in monomial) for monomial in poly)

    def _only_roots(self, names: Iterable[str]) -> bool:
        return set(names) <= set(self._structure.roots.values())

    def _index(self, setting: Setting) -> tuple[int | slice, ...]:
        return tuple(setting.get(name, slice(None)) for name in self.sample.names)


def _on_grid(term: Term, columns: Mapping[Term, Floats]) -> Floats:
    if isinstance(term, Apply):
        operator = term.tables[0] if isinstance(term, Tabulated) else term.operator
        return on_levels(operator, *(_on_grid(arg, columns) for arg in term.args))
    return np.array(term.value) if isinstance(term, Constant) else columns[term]
