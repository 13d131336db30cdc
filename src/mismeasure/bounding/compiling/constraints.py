"""The rows and forbidden events of one stratum: what its data and each assumption demand."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial, reduce
from itertools import product

import numpy as np

from mismeasure.arrays import Interval
from mismeasure.bounding.compiling.expectation import Case, Expectations
from mismeasure.bounding.compiling.selection import Selection
from mismeasure.bounding.posing.claims import (
    CellContrasts,
    Claim,
    Inequality,
    Monotone,
    Never,
    RisingMeans,
    as_inequalities,
)
from mismeasure.bounding.posing.graph import ancestors
from mismeasure.bounding.posing.structure import Structure
from mismeasure.bounding.programs.circuit import Circuit, Domain
from mismeasure.bounding.programs.polynomial import ONE, Poly, accumulate, combined, minus, symbol
from mismeasure.bounding.programs.program import DATA, Draft, Row
from mismeasure.bounding.programs.quantities import Algebra, MeanParts
from mismeasure.notation.terms import Mean, Read, Term, moved, reads, summands


def data_rows(stratum: Expectations, draft: Draft, selected: Selection | None) -> Iterator[Row]:
    """Each observed cell has its share, given the roots. A row with empty cells may lie in any cell that fits it."""
    structure, observed = stratum.structure, stratum.observed
    roots = list(structure.roots.values())
    names = [name for name in observed.sample.names if name not in roots]
    yield from selected.rows if selected else ()
    sizes = [len(structure.values[name]) for name in names]
    for setting in observed.settings(roots) if names else ():
        joint = selected.joint if selected else stratum.joint(list(map(Read, names)), within=setting)
        balances: dict[tuple[int, ...], Poly] = {}
        for cell in product(*map(range, sizes)):
            values = tuple(structure.values[name][i] for name, i in zip(names, cell, strict=True))
            balances[cell] = minus(
                joint.get(values, {}), observed.share(dict(zip(names, cell, strict=True)), setting) or {}
            )
        masses = observed.masses[tuple(setting.get(name, slice(None)) for name in observed.sample.names)]
        for cell in map(tuple, np.argwhere(masses > 0).tolist()) if observed.sample.gaps else ():
            if cell not in balances:
                placed = minus({}, observed.share(dict(zip(names, cell, strict=True)), setting) or {})
                for filled in product(
                    *(range(size) if i == size else [i] for i, size in zip(cell, sizes, strict=True))
                ):
                    part = symbol(draft.variables(1))
                    accumulate(placed, part)
                    accumulate(balances[filled], part, -1.0)
                yield Row(placed, 0.0, 0.0, DATA)
        yield from (Row(balance, 0.0, 0.0, DATA) for balance in balances.values() if balance)
    yield from _known_districts(stratum)


def _known_districts(stratum: Expectations) -> Iterator[Row]:
    """A district whose factor is read off the data must still be able to produce it."""
    structure = stratum.structure
    for district in stratum.tables:
        if district in stratum.unknown or len(district) == 1:
            continue
        outside = sorted({parent for node in district for parent in structure.parents[node]} - set(district))
        for positions in product(*(range(len(structure.values[node])) for node in outside)):
            inputs = dict(zip(outside, positions, strict=True))
            setting = {node: structure.values[node][i] for node, i in inputs.items()}
            wires = [stratum.responses[district].read(node, setting) for node in district]
            for values, poly in stratum.outcomes(Case(ONE, {}, district, {}), wires):
                event = {node: structure.values[node].index(v) for node, v in zip(district, values, strict=True)}
                if (factor := stratum.observed.factor(district, event, inputs)) is not None:
                    yield Row(minus(poly, factor), 0.0, 0.0, DATA)


def mean_ratio(stratum: Expectations, mean: Mean) -> tuple[Poly, Poly]:
    """A conditional mean's numerator and denominator."""
    denominator = ONE if mean.given is None else stratum.mean(mean.given)
    return stratum.mean(mean.term, mean.given), denominator


def term_values(term: Term, structure: Structure) -> Domain:
    """Every value that the term can take, and perhaps more, in rising order."""
    return _term_values(term, tuple(structure.values[read.name] for read in reads(term)))


@lru_cache(maxsize=64)
def _term_values(term: Term, domains: tuple[Domain, ...]) -> Domain:
    circuit = Circuit()
    choices = {read: circuit.choice(read, domain) for read, domain in zip(reads(term), domains, strict=True)}
    return circuit.gates[circuit.term(term, choices)].domain


def term_range(term: Term, structure: Structure) -> Interval:
    """A sum of continuous values has too many to list, so its parts' ranges are added."""
    parts = summands(term) if structure.banded else [(1.0, term)]
    ends = [
        (weight * values[0], weight * values[-1]) for weight, part in parts if (values := term_values(part, structure))
    ]
    return sum(map(min, ends)), sum(map(max, ends))


def mean_rows(
    claim: Inequality | RisingMeans, source: int, structure: Structure, draft: Draft, mean: MeanParts
) -> list[Row]:
    claims = as_inequalities(claim, structure.values)
    mean = cache(mean)
    return [row for c in claims for row in Algebra(draft, mean).inequality(c.smaller, c.larger, c.equal, source)]


class Claims:
    """Turns claims into rows. Some must wait for `finished`, when every touched response is known."""

    def __init__(self, stratum: Expectations, draft: Draft) -> None:
        self._stratum, self._draft = stratum, draft
        self._waiting: list[Callable[[], list[Row]]] = []
        self._axes: dict[str, str] = {}

    def rows(self, claim: Claim, source: int) -> list[Row]:
        stratum = self._stratum
        match claim:
            case Never(event):
                return self._at_most(stratum.cases(reads(event)), lambda case: [stratum.wire(case, event)], 0.0, source)
            case Inequality() | RisingMeans():
                return mean_rows(claim, source, stratum.structure, self._draft, self._mean_parts)
            case CellContrasts(truth, report, cells, lower, upper):
                joint = stratum.joint([truth, report])
                return [Row(minus(joint.get(a, {}), joint.get(b, {})), lower, upper, source) for a, b in cells]
            case Monotone():
                return self._monotone(claim, source)

    def finished(self) -> list[Row]:
        return [row for make in self._waiting for row in make()]

    def _mean_parts(self, mean: Mean) -> tuple[Poly, Poly, Interval]:
        return *mean_ratio(self._stratum, mean), term_range(mean.term, self._stratum.structure)

    def _monotone(self, claim: Monotone, source: int) -> list[Row]:
        stratum, world = self._stratum, dict(claim.world)
        parents, district = stratum.structure.parents, stratum.home.get(claim.effect)
        others = [parent for parent in parents[claim.effect] if parent != claim.cause]
        direct = (
            claim.cause in parents[claim.effect]
            and claim.effect not in world
            and not any(claim.cause in ancestors(parents, parent, stop=world) for parent in others)
        )
        # Partial responses extend along one cause, but not always along two at once.
        if (
            direct
            and district
            and district in stratum.unknown
            and self._axes.setdefault(claim.effect, claim.cause) == claim.cause
        ):
            targets = [moved(Read(parent), world) for parent in others]
            cases = list(stratum.cases(targets, kept=district))

            def reversals(case: Case) -> Iterator[int]:
                inputs = [case.wires[read] for read in targets]
                return stratum.responses[case.kept].reversals(claim.effect, claim.cause, inputs, claim.direction)

            self._waiting.append(partial(self._at_most, cases, reversals, claim.slack, source))
            return []
        plain = claim.spelled_out(stratum.structure.values[claim.cause])
        return [row for each in plain for row in self.rows(each, source)]

    def _at_most(
        self, cases: Iterable[Case], events: Callable[[Case], Iterable[int]], slack: float, source: int
    ) -> list[Row]:
        stratum = self._stratum
        if slack == 0:
            share = stratum.forbid(cases, events)
        else:
            parts = []
            for case in cases:
                circuit = stratum.circuit(case)
                wire = reduce(partial(circuit.apply, "or"), events(case), circuit.constant(0.0))
                parts.append((1.0, stratum.average(case, wire)))
            share = combined(parts)
        return [Row(share, -math.inf, slack, source)] if share else []
