"""The graph that holds among the bands.

A band does not screen off what the exact value does. So the children of a continuous variable take its causes for
their own, and share its noise.
"""

from collections.abc import Mapping
from dataclasses import replace

from mismeasure.bounding.banding.bands import Banding
from mismeasure.bounding.posing.claims import RisingMeans
from mismeasure.bounding.posing.graph import Graph, maximal
from mismeasure.bounding.posing.structure import Structure, build_structure, gear_confounders, merge_confounders
from mismeasure.notation.scales import Scale


def banded_structure(banding: Banding, scales: Mapping[str, Scale]) -> Structure:
    problem, banded = banding.problem, frozenset(banding.bands) - banding.arms
    claims = (claim for each in problem.assumptions for claim in each.claims if isinstance(claim, RisingMeans))
    graph, exact = problem.graph, not banding.arms and not any(claim.by.name in banded for claim in claims)
    for node in (node for node in problem.graph.parents if node in banding.bands):
        wider = _beside_arm(graph, node, problem.sample.names) if node in banding.arms else _bypassed(graph, node)
        exact, graph = exact and _loses_nothing(banding, graph, wider, node), wider
    values = {node: scales[node].values for node in graph.parents}
    structure = build_structure(graph, values, problem.sample.complete - banded, problem.sample.names)
    joined = {node for district in structure.districts() if banded.intersection(district) for node in district}
    confounders = maximal([*structure.confounders, joined])
    exact = exact and confounders == structure.confounders
    structure = replace(structure, confounders=confounders, exact=exact, banded=banded)
    return merge_confounders(structure) if problem.linear_only else gear_confounders(structure)


def _children(graph: Graph, node: str) -> list[str]:
    return [child for child, parents in graph.parents.items() if node in parents]


def _with_parents(graph: Graph, children: list[str], added: set[str], removed: set[str]) -> dict[str, tuple[str, ...]]:
    return {
        child: tuple(n for n in graph.parents if n in ({*parents} | added) - removed) if child in children else parents
        for child, parents in graph.parents.items()
    }


def _bypassed(graph: Graph, node: str) -> Graph:
    children = _children(graph, node)
    confounders = [touched.union(children) if node in touched else touched for touched in graph.confounders]
    parents = _with_parents(graph, children, set(graph.parents[node]), {node})
    return Graph(parents, maximal([*confounders, {node, *children}]))


def _beside_arm(graph: Graph, node: str, observed: tuple[str, ...]) -> Graph:
    """An arm's band is still as good as randomised.

    Its place in the band is a common cause, and may follow other arms.
    """
    children = _children(graph, node)
    arms = {name: () for name in observed if not graph.parents[name] and not graph.confounded(name)}
    parents = _with_parents(graph, children, set(arms), set())
    return Graph({**arms, **parents}, maximal([*graph.confounders, children]))


def _loses_nothing(banding: Banding, graph: Graph, wider: Graph, node: str) -> bool:
    children = _children(graph, node)
    same_parents = all(set(wider.parents[child]) <= set(graph.parents[child]) for child in children)
    if same_parents and wider.confounders == graph.confounders:
        return True
    if len(children) != 1:
        return False
    if not graph.parents[node] and not graph.confounded(node):
        return True
    # The last digits of a value that is free to move can tell its child everything about its causes.
    return node not in banding.columns and node not in banding.uses.tied and children[0] in banding.bands
