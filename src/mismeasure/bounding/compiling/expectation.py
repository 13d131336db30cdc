"""Means of terms as polynomials, with one factor for each district.

Values that cross from one district to another are enumerated. Everything else stays inside a circuit.
"""

import copy
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

from mismeasure.bounding.compiling.district import Responses
from mismeasure.bounding.compiling.observed import Observed
from mismeasure.bounding.posing.graph import ancestors
from mismeasure.bounding.posing.structure import District, Structure
from mismeasure.bounding.programs.circuit import Circuit, is_open
from mismeasure.bounding.programs.deadline import check_time
from mismeasure.bounding.programs.polynomial import ONE, Poly, accumulate, times
from mismeasure.bounding.programs.program import Draft
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Apply, Constant, Read, Term, reads, summands

MAX_CASES = 100_000
MAX_CELLS = 500_000
Pins = dict[tuple[District, object], int]
"""Positions taken, by district and response: a wire, or a node and its inputs where the data give the factor."""


class NotIdentified(Exception):
    """The data do not give what is asked of a district that was taken as known."""

    def __init__(self, district: District) -> None:
        self.district = district


@dataclass(frozen=True, slots=True)
class Case:
    """One setting of the enumerated values: its known weight, and the reads as wires of district `kept`."""

    weight: Poly
    pins: dict[District, dict[int, int]]
    kept: District
    wires: dict[Read, int]


class Expectations:
    """For one stratum. Districts outside `unknown` have their factors read off the data."""

    def __init__(
        self,
        structure: Structure,
        observed: Observed,
        draft: Draft,
        unknown: Collection[District],
        split: Collection[str],
    ) -> None:
        self.structure, self.observed, self.unknown = structure, observed, unknown
        districts = structure.districts()
        self.responses = {district: Responses(structure, district, split) for district in [*districts, ()]}
        self.tables: dict[District, dict[tuple[int, ...], int]] = {district: {} for district in districts}
        self.forbidden: dict[District, list[int]] = {district: [] for district in districts}
        self.home = {node: district for district in districts for node in district}
        self._draft = draft
        self._rank = {node: i for i, node in enumerate(structure.parents)}
        self._means: dict[Term, Poly] = {}

    def continued(self, draft: Draft) -> Expectations:
        """A copy that adds its new cells and shares to another draft. The circuits are shared."""
        twin = copy.copy(self)
        twin._draft, twin._means, twin.observed = draft, dict(self._means), self.observed.continued(draft)
        twin.tables = {district: dict(tables) for district, tables in self.tables.items()}
        return twin

    def mean(self, term: Term, given: Term | None = None) -> Poly:
        """E[term], or E[term times the indicator of `given`]."""
        total: Poly = {}
        for weight, part in summands(term):
            if given is not None:
                part = Apply("*", (part, given))
            if part not in self._means:
                self._means[part] = self._mean(part)
            accumulate(total, self._means[part], weight)
        return total

    def joint(self, targets: Sequence[Term], *, within: dict[str, int] | None = None) -> dict[tuple[float, ...], Poly]:
        """The probability of each combination of values; given the roots' setting `within`, for the data's rows."""
        found: dict[tuple[float, ...], Poly] = {}
        for case in self.cases([read for target in targets for read in reads(target)], within=within):
            for values, poly in self.outcomes(case, [self.wire(case, target) for target in targets]):
                accumulate(found.setdefault(values, {}), poly)
        return found

    def forbid(self, cases: Iterable[Case], events: Callable[[Case], Iterable[int]]) -> Poly:
        """Rule out every unit that shows an event. What spans districts comes back as a probability to keep at zero."""
        rest: Poly = {}
        for case in cases:
            if self.observed.vanishes(case.weight):
                continue
            circuit = self.circuit(case)
            for event in events(case):
                if case.kept and set(case.pins) <= {case.kept}:
                    for wire, position in case.pins.get(case.kept, {}).items():
                        pinned = circuit.apply("=", wire, circuit.constant(circuit.gates[wire].domain[position]))
                        event = circuit.apply("and", pinned, event)
                    self.forbidden[case.kept].append(event)
                else:
                    accumulate(rest, self.average(case, event))
        return rest

    def circuit(self, case: Case) -> Circuit:
        return self.responses[case.kept].circuit

    def wire(self, case: Case, term: Term) -> int:
        return self.circuit(case).term(term, case.wires)

    def average(self, case: Case, wire: int) -> Poly:
        """The case's part of the wire's mean."""
        circuit = self.circuit(case)
        if circuit.value(wire) == 0:
            return {}
        base, positions = circuit.base(wire)
        value = dict(zip(circuit.gates[base].domain, (circuit.gates[wire].domain[i] for i in positions), strict=True))
        total: Poly = {}
        for (level,), poly in self.outcomes(case, [base]):
            accumulate(total, poly, value[level])
        return total

    def outcomes(self, case: Case, wires: list[int]) -> Iterator[tuple[tuple[float, ...], Poly]]:
        """Each combination of the wires' values, and its probability together with the case."""
        gates = self.circuit(case).gates
        elsewhere = (self._cell(district, pins) for district, pins in case.pins.items() if district != case.kept)
        weight = reduce(times, elsewhere, case.weight)
        pins = case.pins.get(case.kept, {})
        free = sorted({wire for wire in wires if gates[wire].kind != "constant" and wire not in pins})
        for positions in product(*(range(len(gates[wire].domain)) for wire in free)):
            check_time()
            taken = pins | dict(zip(free, positions, strict=True))
            values = tuple(gates[wire].domain[taken.get(wire, 0)] for wire in wires)
            yield values, times(weight, self._cell(case.kept, taken))

    def cases(
        self, targets: Sequence[Read], *, kept: District | None = None, within: dict[str, int] | None = None
    ) -> Iterator[Case]:
        """Every setting of the values that the targets take from outside district `kept`."""
        structure = self.structure
        plain = {read: self._plain(read) for read in targets}
        varying = [read for read in plain.values() if read.name not in dict(read.world)]
        kept = self._busiest(varying) if kept is None else kept
        pinned, frontiers = self._crossing(varying, kept)
        roots = {read: structure.roots[read.name] for read in pinned if read.name in structure.roots}
        order = sorted(pinned - set(roots), key=lambda read: (self._rank[read.name], read.world))
        settings = [within] if within is not None else list(self.observed.settings(list(roots.values())))
        self._check_size(len(settings), order, roots.values())

        responses = self.responses[kept]
        for setting in settings:
            weight = ONE if within is not None else self.observed.share(setting, {}) or {}
            start = {read: structure.values[read.name][setting[column]] for read, column in roots.items()}
            for values, pins in self._enumerated(order, frontiers, start, {}):
                check_time()
                wires = {
                    target: responses.circuit.constant(values[read])
                    if read in values
                    else responses.read(read.name, _setting(frontiers.get(read, [read]), values))
                    for target, read in plain.items()
                }
                if case := self._weighed(Case(weight, {}, kept, wires), pins, lenient=within is not None):
                    yield case

    def _busiest(self, varying: Sequence[Read]) -> District:
        """The unknown district that holds most of the reads, or the last of those that tie.

        What bands leave open is a choice of their own district's units, so that district comes first.
        """
        if banded := next((read.name for read in varying if read.name in self.structure.banded), None):
            return self.home[banded]
        homes = [home for read in varying if (home := self.home.get(read.name, ())) in self.unknown]
        return max(sorted(homes, key=lambda d: -self._rank[d[-1]]), key=homes.count, default=())

    def _crossing(self, varying: Sequence[Read], kept: District) -> tuple[set[Read], dict[Read, list[Read]]]:
        """The reads whose values must be enumerated, and what each read takes from outside its district."""
        pinned = {read for read in varying if read.name not in kept}
        waiting, frontiers = list(varying), {}
        while waiting:
            if (read := waiting.pop()) not in frontiers:
                frontiers[read] = self._frontier(read)
                outside = [above for above in frontiers[read] if above.name not in dict(above.world)]
                pinned.update(outside)
                waiting.extend(outside)
        return pinned, frontiers

    def _check_size(self, settings: int, order: Sequence[Read], roots: Iterable[str]) -> None:
        free = [read.name for read in order if read.name not in self.structure.fixed]
        if settings * math.prod(len(self.structure.values[name]) for name in free) > MAX_CASES:
            names = ", ".join(sorted(map(repr, {*free, *roots})))
            raise TooLarge(f"A term runs over more than {MAX_CASES:,} settings of {names}. Merge their levels.")

    def _mean(self, term: Term) -> Poly:
        targets = reads(term)
        if all(not read.world and read.name in self.observed.sample.complete for read in targets) and not is_open(term):
            return {(): term.value} if isinstance(term, Constant) else self.observed.mean(term)
        total: Poly = {}
        for case in self.cases(targets):
            accumulate(total, self.average(case, self.wire(case, term)))
        return total

    def _plain(self, read: Read) -> Read:
        """The read without the settings that cannot reach it."""
        if not read.world:
            return read
        above = ancestors(self.structure.parents, read.name, stop=dict(read.world))
        return Read(read.name, tuple(item for item in read.world if item[0] in above))

    def _frontier(self, read: Read) -> list[Read]:
        """What the read takes from outside its district, or from the intervention."""
        inside = set(self.home.get(read.name, ())) if self.home.get(read.name) in self.unknown else set()
        inside = (inside | {read.name}) - dict(read.world).keys()
        above = ancestors(self.structure.parents, read.name, stop=self.structure.parents.keys() - inside)
        return [self._plain(Read(name, read.world)) for name in sorted(above - inside)]

    def _enumerated(
        self, order: list[Read], frontiers: dict[Read, list[Read]], values: dict[Read, float], pins: Pins
    ) -> Iterator[tuple[dict[Read, float], Pins]]:
        if not order:
            yield values, pins
            return
        read, structure = order[0], self.structure
        setting, domain = _setting(frontiers[read], values), structure.values[read.name]
        district = self.home.get(read.name, ())
        response: object
        if district in self.unknown:
            response = self.responses[district].read(read.name, setting)
        else:
            inputs = tuple(structure.values[p].index(setting[p]) for p in structure.parents[read.name])
            response = read.name, inputs
        if not district or len(domain) == 1:
            position = int(structure.fixed[read.name][inputs]) if not district else 0
            yield from self._enumerated(order[1:], frontiers, {**values, read: domain[position]}, pins)
            return
        key = district, response
        for position in [pins[key]] if key in pins else range(len(domain)):
            yield from self._enumerated(
                order[1:], frontiers, {**values, read: domain[position]}, {**pins, key: position}
            )

    def _weighed(self, case: Case, pins: Pins, *, lenient: bool) -> Case | None:
        """Sort the pins by district, and multiply in the factors that the data give."""
        events: dict[District, list[tuple[str, tuple[int, ...], int]]] = {}
        for (district, response), position in pins.items():
            if isinstance(response, int):
                case.pins.setdefault(district, {})[response] = position
            else:
                assert isinstance(response, tuple)
                events.setdefault(district, []).append((response[0], response[1], position))
        factors = {district: self._factor(district, event, lenient) for district, event in events.items()}
        weight = reduce(times, (factor for factor in factors.values() if factor is not None), case.weight)
        for district, factor in factors.items():
            if factor is None:
                if self.observed.vanishes(weight):
                    return None
                raise NotIdentified(district)
        return replace(case, weight=weight)

    def _factor(self, district: District, event: list[tuple[str, tuple[int, ...], int]], lenient: bool) -> Poly | None:
        """The data give an event only if it lies in one world, and sets nothing inside the district."""
        outcome = {node: position for node, _, position in event}
        setting = dict(outcome)
        for node, inputs, _ in event:
            for parent, position in zip(self.structure.parents[node], inputs, strict=True):
                if setting.setdefault(parent, position) != position or (parent in district and parent not in outcome):
                    return None
        return self.observed.factor(district, outcome, setting, lenient=lenient)

    def _cell(self, district: District, positions: dict[int, int]) -> Poly:
        if not positions:
            return ONE
        gates, wires = self.responses[district].circuit.gates, tuple(sorted(positions))
        if wires not in self.tables[district]:
            if (size := math.prod(len(gates[wire].domain) for wire in wires)) + len(self._draft.lower) > MAX_CELLS:
                names = ", ".join(map(repr, district))
                raise TooLarge(f"The tables of {names} need more than {MAX_CELLS:,} cells. Merge levels into bands.")
            self.tables[district][wires] = self._draft.variables(size)
        index = 0
        for wire in wires:
            index = index * len(gates[wire].domain) + positions[wire]
        return {(self.tables[district][wires] + index,): 1.0}


def _setting(frontier: list[Read], values: dict[Read, float]) -> dict[str, float]:
    return {read.name: values[read] if read in values else dict(read.world)[read.name] for read in frontier}
