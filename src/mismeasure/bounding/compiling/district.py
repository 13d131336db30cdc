"""The responses of one district that the data, the assumptions and the query touch."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, pairwise

from mismeasure.bounding.posing.graph import ancestors
from mismeasure.bounding.posing.structure import District, Structure
from mismeasure.bounding.programs.circuit import Circuit
from mismeasure.errors import TooLarge

MAX_PAIRS = 50_000


class TooManyInputs(Exception):
    """A node feeds a child more distinct values than it has levels, so reading by its level is cheaper."""

    def __init__(self, node: str) -> None:
        self.node = node


class Untouched(Exception):
    """A response was asked for after the diagram was laid out without it."""


class Responses:
    """Builds the circuit of a district's potential outcomes.

    A response to an uncertain input, such as Y(X(A=1)), is one choice, kept equal to the node's other
    responses whenever their inputs agree. Below a node in `split`, it is instead looked up by that node's level.
    """

    def __init__(self, structure: Structure, district: District, split: Collection[str]) -> None:
        self.circuit = Circuit()
        self.closed = False
        self._structure = structure
        self._split = [node for node in district if node in split]
        self._reads: dict[str, dict[tuple[int, ...], int]] = {node: {} for node in district}
        self._inputs: dict[tuple[str, str], set[int]] = {}
        self._memo: dict[tuple[str, frozenset[tuple[str, float]]], int] = {}

    def read(self, node: str, setting: Mapping[str, float]) -> int:
        """The node's wire, where `setting` gives the interventions and the parents outside the district."""
        if node in setting:
            return self.circuit.constant(setting[node])
        above = ancestors(self._structure.parents, node, stop=setting)
        key = node, frozenset(item for item in setting.items() if item[0] in above)
        if key not in self._memo:
            cause = next((n for n in self._split if n in above and n != node and n not in setting), None)
            if cause is None:
                self._memo[key] = self._response(node, setting)
            else:
                selector = self.read(cause, setting)
                branches = [self.read(node, {**setting, cause: value}) for value in self._structure.values[cause]]
                self._memo[key] = self.circuit.select(selector, branches)
        return self._memo[key]

    def clashes(self) -> Iterator[int]:
        """Events in which a node gives two answers to the same inputs."""
        apply = self.circuit.apply
        for node, reads in self._reads.items():
            if all(self.circuit.value(wire) is not None for inputs in reads for wire in inputs):
                continue
            for (first, a), (second, b) in self._pairs(node, list(reads.items())):
                if self.circuit.value(same := self._equal(first, second)) != 0:
                    yield apply("and", same, apply("!=", a, b))

    def reversals(self, node: str, cause: str, others: list[int], direction: float) -> Iterator[int]:
        """Events in which two touched responses fall as `cause` rises, the other parents being at `others`.

        Touched responses that never do so extend to a whole monotone function, so no more need touching.
        """
        circuit, axis = self.circuit, self._structure.parents[node].index(cause)
        found = [
            (inputs[axis], wire, here)
            for inputs, wire in self._reads[node].items()
            if circuit.value(here := self._equal(inputs[:axis] + inputs[axis + 1 :], others)) != 0
        ]
        if all(circuit.value(x) is not None and circuit.value(here) == 1 for x, _, here in found):
            pairs = list(pairwise(sorted(found, key=lambda read: circuit.value(read[0]) or 0.0)))
        else:
            pairs = list(self._pairs(node, found))
        for (x, y, here), (other_x, other_y, there) in pairs:
            rise = circuit.apply("*", circuit.apply("rank", x, other_x), circuit.constant(direction))
            falls = circuit.apply(
                "<", circuit.apply("*", rise, circuit.apply("rank", y, other_y)), circuit.constant(0.0)
            )
            yield circuit.apply("and", circuit.apply("and", here, there), falls)

    def _response(self, node: str, setting: Mapping[str, float]) -> int:
        parents = self._structure.parents[node]
        inputs = tuple(self.read(parent, setting) for parent in parents)
        if inputs not in self._reads[node]:
            if self.closed:
                raise Untouched
            for parent, wire in zip(parents, inputs, strict=True):
                seen = self._inputs.setdefault((node, parent), set())
                seen.add(wire)
                if len(seen) > len(self._structure.values[parent]):
                    raise TooManyInputs(parent)
            self._reads[node][inputs] = self.circuit.choice((node, inputs), self._structure.values[node])
        return self._reads[node][inputs]

    def _equal(self, first: Collection[int], second: Collection[int]) -> int:
        same = self.circuit.constant(1.0)
        for a, b in zip(first, second, strict=True):
            if a != b:
                same = self.circuit.apply("and", same, self.circuit.apply("=", a, b))
        return same

    @staticmethod
    def _pairs[T](node: str, reads: list[T]) -> Iterator[tuple[T, T]]:
        if len(reads) ** 2 > 2 * MAX_PAIRS:
            raise TooLarge(f"{node!r} is read at {len(reads):,} settings of its causes. Coarsen those causes.")
        return combinations(reads, 2)
