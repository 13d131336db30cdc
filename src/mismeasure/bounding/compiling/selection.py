"""A sample of the units with S = 1, where P(S = 1) is positive but may be as small as you like.

The equations P(v, S = 1) = q(v) P(S = 1), for the sample's distribution q, say nothing once P(S = 1) = 0, and a
solver cannot tell that from a small value. So the share is divided out. Given its Markov blanket t, S is independent
of the rest, and P(v) q(t) = q(v) P(t) however small the share is.
"""

from collections.abc import Sequence
from itertools import product

from mismeasure.bounding.compiling.expectation import Expectations
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.structure import Structure
from mismeasure.bounding.programs.polynomial import Poly, accumulate, combined, minus, symbol, times
from mismeasure.bounding.programs.program import DATA, DEFINITION, Draft, Row
from mismeasure.notation.terms import Constant, Read, Term, apply, reads

Joint = dict[tuple[float, ...], Poly]


def is_selected(node: str) -> Term:
    return apply("=", Read(node), Constant(1.0))


def markov_blanket(structure: Structure, node: str) -> set[str]:
    """That of a node without children: its district, and the parents of that."""
    district = next((each for each in structure.districts() if node in each), (node,))
    return {other for member in district for other in (member, *structure.parents[member])} - {node}


def limits_are_attained(problem: Problem) -> bool:
    """Whether any solution with P(S = 1) = 0 is the limit of populations in which it is positive."""
    selected = problem.sample.selected
    assert selected is not None
    blanket = markov_blanket(problem.structure, selected)
    return not problem.graph.confounded(selected) or blanket.issuperset(problem.sample.names)


def needs_share(problem: Problem) -> bool:
    """Whether P(S = 1) must stay in the program."""
    named = {read.name for term in problem.terms() for read in reads(term)}
    return problem.sample.selected in named or not limits_are_attained(problem)


def selected_joint(stratum: Expectations, draft: Draft, *, with_share: bool) -> tuple[Joint, list[Row]]:
    """The distribution of the columns among the selected, and the rows that tie it to the population."""
    structure, sample = stratum.structure, stratum.observed.sample
    assert sample.selected is not None
    blanket = markov_blanket(structure, sample.selected)
    names = [*sample.names, *(node for node in structure.parents if node in blanket and node not in sample.names)]
    cells = list(product(*(structure.values[name] for name in names)))
    population, known = stratum.joint(list(map(Read, names))), len(names) == len(sample.names) and not sample.gaps

    def setting(cell: tuple[float, ...], among: Sequence[str] | set[str]) -> dict[str, int]:
        return {n: structure.values[n].index(value) for n, value in zip(names, cell, strict=True) if n in among}

    def margin(joint: Joint, axes: Sequence[int]) -> Joint:
        sums: Joint = {}
        for cell, poly in joint.items():
            accumulate(sums.setdefault(tuple(cell[i] for i in axes), {}), poly)
        return sums

    chosen = {
        cell: stratum.observed.share(setting(cell, names), {}) or {} if known else symbol(draft.variables(1))
        for cell in cells
    }
    axes, rows = [i for i, name in enumerate(names) if name in blanket], []
    everybody, some = margin(population, axes), margin(chosen, axes)
    for cell in cells if len(axes) < len(names) else ():
        own, given = population.get(cell, {}), tuple(cell[i] for i in axes)
        if not known:
            rows.append(minus(times(own, some[given]), times(chosen[cell], everybody.get(given, {}))))
        elif share := stratum.observed.share(setting(cell, set(names) - blanket), setting(cell, blanket)):
            rows.append(minus(own, times(share, everybody.get(given, {}))))
    ties = [Row(poly, 0.0, 0.0, DATA) for poly in rows]
    if with_share:
        whole, joint = symbol(draft.variables(1)), stratum.joint([*map(Read, names), Read(sample.selected)])
        ties.append(Row(minus(whole, stratum.mean(is_selected(sample.selected))), 0.0, 0.0, DEFINITION))
        ties += [Row(minus(joint.get((*c, 1.0), {}), times(chosen[c], whole)), 0.0, 0.0, DATA) for c in cells]
    return margin(chosen, range(len(sample.names))), ties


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
