"""The order in which the diagram makes its choices. It decides the diagram's size, never the answer."""

import heapq
import math
from collections.abc import Sequence
from itertools import combinations

from mismeasure.bounding.programs.circuit import Gate

SMALL_ENOUGH = 5_000
SEARCHED_CHOICES = 24
BEAM = 24


class Memory:
    """What must be remembered once some choices are made. Sets of choices are bit masks."""

    def __init__(self, gates: Sequence[Gate], wires: Sequence[int], tables: Sequence[tuple[int, ...]]) -> None:
        self.sizes = {wire: len(gates[wire].domain) for wire in wires}
        self.choices = [wire for wire in wires if gates[wire].kind == "choice"]
        self.needs = {wire: 1 << i for i, wire in enumerate(self.choices)}
        for wire in wires:
            self.needs.setdefault(wire, self.union(gates[wire].operands))
        self.awaits = dict.fromkeys(wires, 0)
        for group in [*(gates[wire].operands for wire in wires), *tables]:
            together = self.union(group)
            for wire in group:
                self.awaits[wire] |= together
        self._waiting = [wire for wire in wires if self.needs[wire] and self.awaits[wire] & ~self.needs[wire]]

    def union(self, wires: Sequence[int]) -> int:
        mask = 0
        for wire in wires:
            mask |= self.needs[wire]
        return mask

    def live(self, made: int) -> list[int]:
        """The wires that are known, and that something not yet known depends on."""
        return [wire for wire in self._waiting if not self.needs[wire] & ~made and self.awaits[wire] & ~made]

    def states(self, made: int) -> int:
        """An upper estimate of the number of distinct things to remember."""
        live = self.live(made)
        behind = self.union(live)
        return min(
            math.prod(self.sizes[wire] for wire in live),
            math.prod(self.sizes[wire] for wire in self.choices if self.needs[wire] & behind),
        )


def ordered(memory: Memory, gates: Sequence[Gate], tables: Sequence[tuple[int, ...]]) -> list[int]:
    """The cheapest of: the order of first mention, an elimination order, and a beam search."""
    best = memory.choices
    if _cost(memory, best) > SMALL_ENOUGH:
        candidates = [best, _by_elimination(memory, gates, tables)]
        if len(best) <= SEARCHED_CHOICES:
            candidates.append(_by_search(memory))
        best = min(candidates, key=lambda order: _cost(memory, order))
    return best


def _cost(memory: Memory, order: list[int]) -> int:
    made, total = 0, 0
    for wire in order:
        total += memory.states(made) * memory.sizes[wire]
        made |= memory.needs[wire]
        if total > 1e18:
            break
    return total


def _by_search(memory: Memory) -> list[int]:
    beam: list[tuple[int, int, int, list[int]]] = [(0, 1, 0, [])]
    for _ in memory.choices:
        reached: dict[int, tuple[int, list[int]]] = {}
        for cost, states, made, order in beam:
            for wire in memory.choices:
                after, total = made | memory.needs[wire], cost + states * memory.sizes[wire]
                if after != made and (after not in reached or total < reached[after][0]):
                    reached[after] = total, [*order, wire]
        steps = ((cost, memory.states(made), made, order) for made, (cost, order) in reached.items())
        beam = heapq.nsmallest(BEAM, steps, key=lambda step: step[0] + 2 * step[1])
    return beam[0][3]


def _by_elimination(memory: Memory, gates: Sequence[Gate], tables: Sequence[tuple[int, ...]]) -> list[int]:
    """Walk a junction tree from its root, so that shared choices come first and each branch is finished in turn."""
    near: dict[int, set[int]] = {wire: set() for wire, mask in memory.needs.items() if mask}
    for group in [*((wire, *gates[wire].operands) for wire in near), *tables]:
        for a, b in combinations({wire for wire in group if wire in near}, 2):
            near[a].add(b)
            near[b].add(a)

    logs = {wire: math.log(memory.sizes[wire]) for wire in near}
    weights = {wire: sum(logs[other] for other in near[wire]) for wire in near}
    # A wire is queued again whenever its weight changes, and its stale entries are passed over.
    queue = sorted((round(weight, 6), -wire) for wire, weight in weights.items())
    removed: dict[int, int] = {}
    while queue:
        weight, negated = heapq.heappop(queue)
        if (wire := -negated) in removed or weight != round(weights[wire], 6):
            continue
        if len(near[wire]) > 64:
            return memory.choices
        removed[wire] = len(removed)
        for other in near[wire]:
            joined = near[wire] - near[other] - {other}
            near[other] |= joined
            near[other].discard(wire)
            weights[other] += sum(logs[new] for new in joined) - logs[wire]
            heapq.heappush(queue, (round(weights[other], 6), -other))
    below: dict[int, list[int]] = {wire: [] for wire in [-1, *near]}
    for wire in removed:
        below[min(near[wire], key=removed.__getitem__, default=-1)].append(wire)
    order, waiting = [], [-1]
    while waiting:
        order.append(waiting.pop())
        waiting.extend(sorted(below[order[-1]], key=lambda wire: (-len(below[wire]), -wire)))
    return [wire for wire in order[1:] if gates[wire].kind == "choice"]
