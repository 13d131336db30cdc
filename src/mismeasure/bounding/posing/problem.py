"""A model's keys and its data, checked against each other and resolved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import msgspec

from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.assumptions import Assumption, assumption
from mismeasure.bounding.posing.graph import Graph, build_graph
from mismeasure.bounding.posing.sample import Sample, sampled
from mismeasure.bounding.posing.structure import Structure, geared, relaxed, structured
from mismeasure.bounding.programs.quantities import Transformed, without_logs
from mismeasure.data.counts import Counts, Roles, tally
from mismeasure.data.source import opened, origin
from mismeasure.errors import InputError, suggestion
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parsed_entries
from mismeasure.notation.graphs import Drawing, parse_graph
from mismeasure.notation.resolve import Scope
from mismeasure.notation.scales import Scale
from mismeasure.notation.syntax import Node


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    quantity: Transformed


@dataclass(frozen=True, slots=True)
class Problem:
    """A `regular` problem is known to have no local extremes, and so no holes. The common jobs are."""

    keys: BoundsKeys
    graph: Graph
    scales: dict[str, Scale]
    structure: Structure
    sample: Sample
    origin: str
    assumptions: tuple[Assumption, ...] = ()
    queries: tuple[Query, ...] = ()
    regular: bool = False

    @property
    def linear_only(self) -> bool:
        return self.keys.method == "relaxed"

    def with_constants(self, constants: Mapping[str, float]) -> "Problem":
        """The problem with its texts resolved, some constants having new values."""
        keys = msgspec.structs.replace(self.keys, constants={**self.keys.constants, **constants})
        scope = Scope(self.scales, keys.constants)
        assumptions = tuple(assumption(node, scope, self.graph) for node in parsed_entries(keys.assume, "assume"))
        asked = parsed_entries(keys.query, "query")
        queries = tuple(Query(node.text.content, without_logs(scope.query(node), node)) for node in asked)
        return replace(self, keys=keys, assumptions=assumptions, queries=queries)

    def asking(self, queries: list[str]) -> "Problem":
        return replace(self, keys=msgspec.structs.replace(self.keys, query=queries)).with_constants({})

    def assuming(self, positions: Sequence[int]) -> "Problem":
        texts = as_list(self.keys.assume)
        keys = msgspec.structs.replace(self.keys, assume=[texts[i] for i in positions])
        return replace(self, keys=keys, assumptions=tuple(self.assumptions[i] for i in positions))


def posed(data: Any, keys: BoundsKeys) -> Problem:
    """Read and count the data, and check the model against them."""
    drawing = parse_graph(keys.graph)
    graph = build_graph(drawing, as_list(keys.confounders), keys.latent)
    assumed, adjust = parsed_entries(keys.assume, "assume"), list(dict.fromkeys(as_list(keys.adjust)))
    if not parsed_entries(keys.query, "query"):
        raise InputError("The model has no 'query'. Add the quantity to bound, such as query = \"E[X]\".")
    observed = [node for node in graph.parents if node not in keys.latent]
    _check_names(keys, graph, observed, adjust)
    counts = _counted(data, keys, drawing, graph, observed, adjust)
    scales = {name: Scale.declared(levels, f"latent.{name}") for name, levels in keys.latent.items()}
    scales |= {name: counts.scales[name] for name in observed}
    for truth, report in _compared(assumed):
        if truth in keys.latent and report in observed and report not in keys.levels:
            scales[report] = _widened(scales[report], scales[truth])
    sample = sampled(
        counts,
        {name: scales[name] for name in observed},
        adjust,
        missing=keys.missing,
        population=keys.probability is not None,
        weighted=keys.weight is not None,
    )
    structure = structured(graph, {node: scales[node].values for node in graph.parents}, sample.complete, observed)
    structure = relaxed(structure) if keys.method == "relaxed" else geared(structure)
    return Problem(keys, graph, scales, structure, sample, origin(data)).with_constants({})


def _check_names(keys: BoundsKeys, graph: Graph, observed: list[str], adjust: list[str]) -> None:
    if not observed:
        raise InputError("graph: every node is latent, so the data say nothing. Add the reported variable.")
    if keys.probability and (keys.count or keys.weight or keys.cluster or keys.strata):
        raise InputError(
            "`probability` describes a population, so it excludes `count`, `weight`, `cluster` and `strata`. Keep one."
        )
    for name in keys.levels:
        if name in keys.latent:
            raise InputError(f"levels: {name!r} is latent, and has its levels there. Remove it from `levels`.")
        if name not in (*observed, *adjust):
            raise InputError(
                f"levels: {name!r} is not in the model. {suggestion(name, [*observed, *adjust], kind='columns')}"
            )
    for key, names in (("constants", keys.constants), ("adjust", adjust)):
        if clash := [name for name in names if name in graph.parents]:
            raise InputError(f"{key}: {clash[0]!r} is also a node of the graph. Remove it from one of the two.")


def _counted(
    data: Any, keys: BoundsKeys, drawing: Drawing, graph: Graph, observed: list[str], adjust: list[str]
) -> Counts:
    causes = {parent for parents in graph.parents.values() for parent in parents}
    arms = [node for node in observed if node in causes and not graph.parents[node]]
    roles = Roles(keys.count, keys.probability, keys.weight, keys.cluster, keys.strata, adjust, arms)
    with opened(
        data, keys, [*observed, *adjust, keys.count, keys.probability, keys.weight, keys.cluster, keys.strata]
    ) as source:
        columns = {}
        for name in observed:
            if (column := source.find(name)) is None:
                advice = "If it was never measured, declare it under `latent` or `confounders`."
                raise drawing.text.error(drawing.names[name], f"{source.absent(name)} {advice}")
            columns[name] = column
        columns |= {name: source.column(name, "adjust") for name in adjust}
        return tally(source, columns, keys.scales(), roles)


def _compared(assumed: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """The pairs of variables that an assumption sets against each other, both ways round."""
    for part in (part for node in assumed for part in node.walk()):
        if part.kind in ("compare", "-") or part.is_builtin("symmetric", "decaying"):
            for a, b in pairwise(arg.bare() for arg in part.args):
                if {a.kind, b.kind} <= {"name", "call"}:
                    yield from ((a.word, b.word), (b.word, a.word))


def _widened(report: Scale, truth: Scale) -> Scale:
    """A report on the truth's own scale could have taken any of its levels, even those that nobody gave."""
    return Scale(truth.levels, report.ordered) if set(report.levels) < set(truth.levels) else report
