"""The causal graph as the user stated it, with every confounder reduced to the set of nodes it touches."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from mismeasure.errors import InputError, TooLarge, suggestion
from mismeasure.notation.graphs import Drawing

MAX_NODES = 40


@dataclass(frozen=True, slots=True)
class Graph:
    """`parents` is in causal order. No confounder's set lies inside another's."""

    parents: dict[str, tuple[str, ...]]
    confounders: tuple[frozenset[str], ...]

    def confounded(self, *nodes: str) -> bool:
        return any(touched.issuperset(nodes) for touched in self.confounders)


def build_graph(drawing: Drawing, confounders: Collection[str], latent: Collection[str]) -> Graph:
    if len(drawing.names) > MAX_NODES:
        raise TooLarge(f"graph: it has more than {MAX_NODES} nodes. Leave out those that the query does not need.")
    for key, names in (("confounders", confounders), ("latent", latent)):
        for name in names:
            if name not in drawing.names:
                raise InputError(
                    f"{key}: {name!r} is not in the graph. {suggestion(name, drawing.names, kind='nodes')}"
                )
    if both := sorted(set(confounders) & set(latent)):
        raise InputError(f"{both[0]!r} is under both `latent` (levels known) and `confounders` (unknown). Keep one.")
    hidden = set(confounders) | (drawing.hidden - set(latent))
    drawn = {node: [parent for parent, child in drawing.arrows if child == node] for node in drawing.names}
    try:
        order = list(TopologicalSorter(drawn).static_order())
    except CycleError as error:
        cycle = error.args[1]
        message = f"it has a cycle, {' -> '.join(cycle)}. Remove an arrow; write <-> for a common cause."
        raise drawing.text.error(drawing.names[cycle[0]], message) from None

    # A confounder passes its own causes on to its children.
    reach = {node: {node} - hidden for node in order}
    for node in reversed(order):
        for parent in hidden.intersection(drawn[node]):
            reach[parent] |= reach[node]
    kept = [node for node in order if node not in hidden]
    effects = {
        parent: {n for cause, child in drawing.arrows if cause == parent for n in reach[child]} for parent in kept
    }
    parents = {node: tuple(parent for parent in kept if node in effects[parent]) for node in kept}
    touched = [reach[name] for name in sorted(hidden)]
    touched += [{node for name in clique for node in reach[name]} for clique in _cliques(drawing.links)]
    return Graph(parents, maximal(touched))


def maximal(sets: Iterable[Collection[str]]) -> tuple[frozenset[str], ...]:
    """The confounders that matter: those of two nodes or more, inside no other."""
    distinct = {frozenset(nodes) for nodes in sets if len(nodes) > 1}
    return tuple(sorted((a for a in distinct if not any(a < b for b in distinct)), key=sorted))


def ancestors(parents: Mapping[str, tuple[str, ...]], node: str, *, stop: Collection[str] = ()) -> set[str]:
    """The node and its ancestors, not looking past those in `stop`."""
    found, waiting = {node}, [node]
    while waiting:
        if (current := waiting.pop()) not in stop:
            waiting.extend(set(parents[current]) - found)
            found.update(parents[current])
    return found


def _cliques(links: Collection[tuple[str, str]]) -> Iterator[set[str]]:
    near: dict[str, set[str]] = {}
    for a, b in links:
        if a != b:
            near.setdefault(a, set()).add(b)
            near.setdefault(b, set()).add(a)

    def grow(clique: set[str], open_: set[str], closed: set[str]) -> Iterator[set[str]]:
        if not open_ and not closed:
            yield clique
            return
        pivot = max(open_ | closed, key=lambda node: len(near[node] & open_))
        for node in open_ - near[pivot]:
            yield from grow(clique | {node}, open_ & near[node], closed & near[node])
            open_, closed = open_ - {node}, closed | {node}

    return grow(set(), set(near), set())
