"""A sample of the units with S = 1, where P(S = 1) is positive but may be as small as you like.

The equations P(v, S = 1) = q(v) P(S = 1), for the sample's distribution q, say nothing once P(S = 1) = 0, and a
solver cannot tell that from a small value. So the share is divided out. Given some nodes t, S is independent of the
rest, and then P(v) q(t) = q(v) P(t) however small the share is. So is any factor of P that t alone decides.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

from mismeasure.bounding.compiling.expectation import Expectations
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.structure import Structure
from mismeasure.bounding.programs.polynomial import Poly, accumulate, combined, degree, minus, symbol, times
from mismeasure.bounding.programs.program import DATA, DEFINITION, Draft, Row
from mismeasure.notation.terms import Constant, Read, Term, apply, reads

Joint = dict[tuple[float, ...], Poly]


@dataclass(frozen=True, slots=True)
class Selection:
    """The distribution of the columns among the selected, and the rows that tie it to everybody's.

    In any real population, each of `positive` is above zero.
    """

    joint: Joint
    rows: list[Row]
    positive: list[Poly]


def is_selected(node: str) -> Term:
    return apply("=", Read(node), Constant(1.0))


def needs_share(problem: Problem) -> bool:
    """Whether P(S = 1) must stay in the program: if the model names S, or a confounder ties it to other nodes."""
    selected, named = problem.sample.selected, {read.name for term in problem.terms() for read in reads(term)}
    if selected is None or selected in named:
        return selected is not None
    return problem.graph.confounded(selected) and not _families(problem.structure, [selected]).issuperset(
        problem.sample.names
    )


def selection(stratum: Expectations, draft: Draft, *, with_share: bool) -> Selection:
    structure, sample = stratum.structure, stratum.observed.sample
    assert sample.selected is not None
    blanket = above = _families(structure, [sample.selected]) - {sample.selected}
    while (wider := _families(structure, above) - {sample.selected}) != above:
        above = wider
    names = [*sample.names, *(node for node in structure.parents if node in above and node not in sample.names)]
    chosen = _Chosen(stratum, draft, names)
    rows, positive = chosen.ties(names, above)
    more, more_positive = chosen.ties([name for name in names if name in above], blanket)
    found = Selection(_margin(chosen.joint, range(len(sample.names))), rows + more, positive + more_positive)
    if with_share:
        whole, joint = symbol(draft.variables(1)), stratum.joint([*map(Read, names), Read(sample.selected)])
        found.rows.append(Row(minus(whole, stratum.mean(is_selected(sample.selected))), 0.0, 0.0, DEFINITION))
        for cell, share in chosen.joint.items():
            found.rows.append(Row(minus(joint.get((*cell, 1.0), {}), times(share, whole)), 0.0, 0.0, DATA))
        if len(_families(structure, [sample.selected])) > len(structure.parents[sample.selected]) + 1:
            found.positive.append(whole)
    return found


def _families(structure: Structure, nodes: Collection[str]) -> set[str]:
    """The nodes, their districts, and the parents of those."""
    members = {*nodes, *(node for district in structure.districts() if {*district} & {*nodes} for node in district)}
    return members.union(*(structure.parents[node] for node in members))


def _margin(joint: Joint, axes: Sequence[int]) -> Joint:
    sums: Joint = {}
    for cell, poly in joint.items():
        accumulate(sums.setdefault(tuple(cell[i] for i in axes), {}), poly)
    return sums


class _Chosen:
    """The distribution of some nodes among the selected: the data's, or new variables if the data lack some."""

    def __init__(self, stratum: Expectations, draft: Draft, names: list[str]) -> None:
        self._stratum, self._names, sample = stratum, names, stratum.observed.sample
        self._known = len(names) == len(sample.names) and not sample.gaps
        self.joint = {
            cell: stratum.observed.share(self._setting(names, cell), {}) or {}
            if self._known
            else symbol(draft.variables(1))
            for cell in product(*(stratum.structure.values[name] for name in names))
        }

    def ties(self, names: list[str], given: set[str]) -> tuple[list[Row], list[Poly]]:
        """That the nodes have the same distribution among the selected as among everybody, given some of them."""
        stratum, observed = self._stratum, self._stratum.observed
        if given.issuperset(names):
            return [], []
        within = given | {observed.sample.selected}
        settled = [name for name in names if within.issuperset(_families(stratum.structure, [name]))]
        axes, everybody = [i for i, name in enumerate(names) if name in given], Joint()
        for values in product(*(stratum.structure.values[name] for name in settled)):
            world = tuple(sorted(zip(settled, values, strict=True)))
            everybody |= stratum.joint([Read(name, world) for name in names])
        chosen = _margin(self.joint, [self._names.index(name) for name in names])
        all_given, chosen_given = _margin(everybody, axes), _margin(chosen, axes)
        rows, positive = [], {}
        for cell, among_chosen in chosen.items():
            own, key, setting = everybody.get(cell, {}), tuple(cell[i] for i in axes), self._setting(names, cell)
            condition = {name: setting.pop(name) for name in names if name in given}
            if not self._known:
                rows.append(minus(times(own, chosen_given[key]), times(among_chosen, all_given.get(key, {}))))
            elif share := observed.share(setting, condition):
                rows.append(minus(own, times(share, all_given.get(key, {}))))
            if len(settled) < len(given) and (not self._known or observed.share(setting, condition)):
                positive[key] = all_given.get(key, {})
        return [Row(poly, 0.0, 0.0, DATA) for poly in rows], list(filter(degree, positive.values()))

    def _setting(self, names: Sequence[str], cell: tuple[float, ...]) -> dict[str, int]:
        return {name: self._stratum.structure.values[name].index(v) for name, v in zip(names, cell, strict=True)}


def population_weights(
    strata: Sequence[Expectations], shares: list[Poly], draft: Draft, *, with_share: bool
) -> list[Poly]:
    """Each stratum may be selected at its own rate, so its share of the sample is not its share of everybody."""
    if len(strata) == 1:
        return shares
    weights, selected = [symbol(draft.variables(1)) for _ in strata], strata[0].observed.sample.selected
    draft.rows.append(Row(combined((1.0, weight) for weight in weights), 1.0, 1.0, DEFINITION))
    if with_share and selected:
        whole = symbol(draft.variables(1))
        for stratum, weight, share in zip(strata, weights, shares, strict=True):
            balance = minus(times(weight, stratum.mean(is_selected(selected))), times(share, whole))
            draft.rows.append(Row(balance, 0.0, 0.0, DATA))
    return weights
