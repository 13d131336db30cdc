"""A problem as one program, for linear and non-linear models alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mismeasure.arrays import Interval
from mismeasure.bounding.compiling.constraints import Claims, data_rows, mean_ratio, mean_rows, term_range
from mismeasure.bounding.compiling.district import TooManyInputs
from mismeasure.bounding.compiling.expectation import Expectations, NotIdentified
from mismeasure.bounding.compiling.observed import Observed
from mismeasure.bounding.compiling.selection import needs_share, population_weights, selection
from mismeasure.bounding.compiling.witness import Placed, WitnessReader
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.structure import District
from mismeasure.bounding.programs.deadline import limited_to
from mismeasure.bounding.programs.diagram import MAX_ARCS, Blueprint, diagram
from mismeasure.bounding.programs.network import Network
from mismeasure.bounding.programs.polynomial import ONE, Poly, combined, symbol, times
from mismeasure.bounding.programs.program import DATA, Draft, Program, Row, Share
from mismeasure.bounding.programs.quantities import Algebra
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Mean

MAX_SPREAD = 1e11


@dataclass(frozen=True, slots=True)
class Compiled:
    """`left_out` are the assumptions that a relaxation could not use. The data are read given the columns in `arms`."""

    program: Program
    viewer: WitnessReader
    left_out: tuple[int, ...]
    arms: frozenset[str]


def compile_problem(problem: Problem) -> Compiled:
    """Take as few districts as possible to be unknown, and read the others off the data."""
    structure, complete = problem.structure, problem.sample.complete
    districts = structure.districts()
    seen = {*complete, *structure.roots} - structure.banded
    hidden = {d for d in districts if not all(n in seen and seen.issuperset(structure.parents[n]) for n in d)}
    first_guess = {max(reversed(districts), key=len)} if districts else set()
    split: set[str] = set()
    with limited_to(problem.keys.time_limit):
        while True:
            try:
                return _compile_with(problem, hidden or first_guess, split)
            except NotIdentified as found:
                hidden.add(found.district)
            except TooManyInputs as found:
                split.add(found.node)


def _compile_with(problem: Problem, unknown: set[District], split: set[str]) -> Compiled:
    draft, sample, structure = Draft(), problem.sample, problem.structure
    strata = [
        Expectations(structure, Observed(sample, index, structure, draft), draft, unknown, split)
        for index in range(len(sample.masses))
    ]
    left_out: set[int] = set()

    def assume(rows: list[Row], source: int) -> None:
        _check_spread(rows, problem.assumptions[source].text)
        if problem.linear_only and not all(draft.is_linear(row.poly) for row in rows):
            left_out.add(source)
        else:
            draft.rows += rows

    stated = [(source, claim) for source, each in enumerate(problem.assumptions) for claim in each.claims]
    overall = {(source, claim): None for source, each in enumerate(problem.assumptions) for claim in each.pooled}
    claims = [Claims(stratum, draft) for stratum in strata]
    weighed, positive = needs_share(problem), list[Poly]()
    for stratum, own in zip(strata, claims, strict=True):
        selected = selection(stratum, draft, with_share=weighed) if sample.selected else None
        positive += selected.positive if selected else []
        draft.rows += data_rows(stratum, draft, selected)
        for source, claim in stated:
            if not overall or (source, claim) not in overall:
                assume(own.rows(claim, source), source)
    weights = _stratum_weights(problem, draft)
    if sample.selected:
        weights = population_weights(strata, weights, draft, with_share=weighed)

    @cache
    def pooled(mean: Mean) -> tuple[Poly, Poly, Interval]:
        tops, bottoms = zip(*(mean_ratio(stratum, mean) for stratum in strata), strict=True)
        numerator, denominator = (
            combined((1.0, times(*pair)) for pair in zip(weights, side, strict=True)) for side in (tops, bottoms)
        )
        return numerator, ONE if mean.given is None else denominator, term_range(mean.term, structure)

    for source, claim in overall:
        assume(mean_rows(claim, source, structure, draft, pooled), source)
    objectives = [Algebra(draft, pooled).objective(query.quantity.inner) for query in problem.queries]
    draft.rows += [row for own in claims for row in own.finished()]
    if positive and not all(draft.is_linear(row.poly) for row in draft.rows):
        # Only in a convex model is every point where one of these is zero a limit of real populations.
        objectives = [replace(objective, guards=(*objective.guards, *positive)) for objective in objectives]
    networks, placed = _networks(strata, draft)
    known = [node for district in structure.districts() if district not in unknown for node in district]
    arms = {
        *structure.roots.values(),
        *known,
        *(parent for node in known for parent in structure.parents[node]),
    }
    program = draft.finished(networks, objectives)
    viewer = WitnessReader(program, strata, weights, placed)
    return Compiled(program, viewer, tuple(sorted(left_out)), frozenset(arms))


def _check_spread(rows: Sequence[Row], text: str) -> None:
    for row in rows:
        sizes = [abs(c) for monomial, c in row.poly.items() if monomial and c]
        if sizes and max(sizes) > MAX_SPREAD * min(sizes) and row.source >= 0:
            raise TooLarge(
                f"assume: the coefficients of {text!r} are more than {MAX_SPREAD:g} times apart, so a solver would "
                "lose the small ones. Write the large and the small terms as separate assumptions."
            )


def _stratum_weights(problem: Problem, draft: Draft) -> list[Poly]:
    masses = problem.sample.masses
    if len(masses) == 1:
        return [ONE]
    cells = np.arange(masses.size).reshape(len(masses), -1)
    return [
        symbol(draft.share(Share(own, None, weighs=True), float(mass.sum())))
        for own, mass in zip(cells, masses, strict=True)
    ]


def _networks(strata: Sequence[Expectations], draft: Draft) -> tuple[list[Network], Placed]:
    """One network for each distinct diagram, with a copy for each stratum that has it."""
    users: dict[Blueprint, list[tuple[int, District]]] = {}
    for index, stratum in enumerate(strata):
        for district, tables in stratum.tables.items():
            responses = stratum.responses[district]
            events = [*stratum.forbidden[district], *responses.clashes()]
            forbidden = sorted({wire for wire in events if responses.circuit.value(wire) != 0})
            responses.closed = True
            if tables or forbidden:
                blueprint = Blueprint(tuple(responses.circuit.gates), tuple(tables), tuple(forbidden))
                users.setdefault(blueprint, []).append((index, district))
    networks: list[Network] = []
    placed: Placed = {}
    arcs = 0
    for blueprint, places in users.items():
        layers = diagram(blueprint)
        if layers is None:
            draft.rows.append(Row({}, 1.0, 1.0, DATA))
        if not layers:
            continue
        if (arcs := arcs + len(places) * sum(len(layer.source) for layer in layers)) > MAX_ARCS:
            raise TooLarge(f"The strata together need more than {MAX_ARCS:,} columns. Merge strata or levels.")
        sizes = [math.prod(len(blueprint.gates[wire].domain) for wire in table) for table in blueprint.tables]
        variables = [
            [
                v
                for first, size in zip(strata[i].tables[d].values(), sizes, strict=True)
                for v in range(first, first + size)
            ]
            for i, d in places
        ]
        placed |= {place: (len(networks), copy) for copy, place in enumerate(places)}
        networks.append(Network.tiled(layers, np.array(variables, dtype=np.int32), sizes))
    return networks, placed
