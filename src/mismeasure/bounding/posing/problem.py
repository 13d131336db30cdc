"""A model's keys and its data, checked against each other and resolved."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import msgspec

from mismeasure.arrays import Interval
from mismeasure.bounding.keys import BoundsKeys, Scales, declared_scales
from mismeasure.bounding.posing.assumptions import assumption
from mismeasure.bounding.posing.claims import Assumption, claim_terms
from mismeasure.bounding.posing.display import shown_counts, shown_cuts, shown_scale
from mismeasure.bounding.posing.graph import Graph, build_graph
from mismeasure.bounding.posing.queries import Query, query
from mismeasure.bounding.posing.reading import read_data, uniform_counts
from mismeasure.bounding.posing.sample import Sample, tabulate_sample
from mismeasure.bounding.posing.structure import Structure, build_structure, gear_confounders, merge_confounders
from mismeasure.bounding.programs.circuit import Lookup
from mismeasure.data.counts import Counts
from mismeasure.data.source import origin
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing, suggestion
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parsed_entries
from mismeasure.notation.graphs import Drawing, parse_graph
from mismeasure.notation.resolve import FUNCTIONS, QUANTITIES, Scope
from mismeasure.notation.scales import Scale
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Term


@dataclass(frozen=True, slots=True)
class Problem:
    """A `regular` problem is known to have no local extremes, and so no holes. The common jobs are.

    The variables in `ranges` are continuous. Their values are in `counts`, while `scales` and `sample` hold the bands
    in which they are shown. Once they are banded for a program, `views` gives the band that shows each level.
    `table` holds the covariates, with a row for each entry of `counts`.
    """

    keys: BoundsKeys
    graph: Graph
    scales: dict[str, Scale]
    structure: Structure
    sample: Sample
    origin: str
    assumptions: tuple[Assumption, ...] = ()
    queries: tuple[Query, ...] = ()
    regular: bool = False
    ranges: Mapping[str, Interval] = field(default_factory=dict)
    counts: Counts | None = None
    table: Table | None = None
    views: Mapping[str, Lookup] = field(default_factory=dict)

    @property
    def linear_only(self) -> bool:
        return self.keys.method == "relaxed"

    def terms(self) -> list[Term]:
        """Those of every assumption and query."""
        stated = [term for each in self.assumptions for claim in each.claims for term in claim_terms(claim)]
        return stated + [term for each in self.queries for term in each.terms()]

    def with_constants(self, constants: Mapping[str, float]) -> Problem:
        """The problem with its texts resolved, some constants having new values."""
        keys = msgspec.structs.replace(self.keys, constants={**self.keys.constants, **constants})
        scope = Scope({**self.scales, **dict.fromkeys(self.ranges)}, keys.constants)
        assumed, asked = parsed_entries(keys.assume, "assume"), parsed_entries(keys.query, "query")
        _check_settings([*assumed, *asked], self.ranges)
        assumptions = tuple(assumption(node, scope, self.graph) for node in assumed)
        return replace(self, keys=keys, assumptions=assumptions, queries=tuple(query(node, scope) for node in asked))

    def with_keys(self, **keys: Any) -> Problem:
        """For keys that only steer the search."""
        return replace(self, keys=msgspec.structs.replace(self.keys, **keys))

    def asking(self, queries: list[str]) -> Problem:
        return self.with_keys(query=queries).with_constants({})

    def assuming(self, positions: Sequence[int]) -> Problem:
        texts, kept = as_list(self.keys.assume), tuple(self.assumptions[i] for i in positions)
        return replace(self.with_keys(assume=[texts[i] for i in positions]), assumptions=kept)


def read_problem(data: Any, keys: BoundsKeys, *, seen: bool = True) -> Problem:
    """Read and count the data, and check the model against them. Unless they are `seen`, every cell has one unit."""
    drawing = parse_graph(keys.graph)
    keys = msgspec.structs.replace(keys, selected=_selected_node(keys, drawing))
    latent: Scales = keys.latent | ({keys.selected: [0.0, 1.0]} if keys.selected else {})
    graph = build_graph(drawing, as_list(keys.confounders), latent)
    if not parsed_entries(keys.query, "query"):
        raise InputError("The model has no 'query'. Add the quantity to bound, such as query = \"E[X]\".")
    observed = [node for node in graph.parents if node not in latent]
    _check_names(keys, graph, observed)
    _check_covariates(keys)
    counts, table = read_data(data, keys, drawing, graph, observed) if seen else (uniform_counts(keys, observed), None)
    cuts = {name: shown_cuts(counts, keys.ranges, name) for name in keys.ranges}
    shown = shown_counts(counts, cuts) if cuts else counts
    scales = declared_scales(latent, "latent") | {name: shown_scale(each) for name, each in cuts.items()}
    scales |= {name: shown.scales[name] for name in observed}
    for truth, report in _compared(parsed_entries(keys.assume, "assume")):
        if truth in keys.latent and truth not in cuts and report in observed and report not in keys.levels:
            scales[report] = _widened(scales[report], scales[truth])
    sample = tabulate_sample(shown, {name: scales[name] for name in observed}, keys)
    structure = build_structure(graph, {node: scales[node].values for node in graph.parents}, sample.complete, observed)
    structure = merge_confounders(structure) if keys.method == "relaxed" else gear_confounders(structure)
    problem = Problem(keys, graph, scales, structure, sample, origin(data), ranges=keys.ranges, table=table)
    return replace(problem, counts=counts if cuts or table else None).with_constants({})


def _selected_node(keys: BoundsKeys, drawing: Drawing) -> str | None:
    marked = sorted({*drawing.selected, *filter(None, [keys.selected])})
    if len(marked) > 1:
        raise InputError(f"selected: {listing(marked)} are all marked so. Point them at one new node, and mark that.")
    for name in marked:
        if name not in drawing.names:
            raise InputError(f"selected: {name!r} is not in the graph. Add it with its causes, as in Y -> {name}.")
        if children := [child for parent, child in drawing.arrows if parent == name]:
            raise InputError(f"selected: being in the sample causes nothing. Remove the arrow {name} -> {children[0]}.")
        if name in (*keys.levels, *as_list(keys.confounders)) or keys.latent.get(name, [0, 1]) != [0, 1]:
            raise InputError(f"selected: {name!r} has no column, and its levels are 0 and 1. Declare it nowhere else.")
    return next(iter(marked), None)


def _check_names(keys: BoundsKeys, graph: Graph, observed: list[str]) -> None:
    if not observed:
        raise InputError("graph: every node is latent, so the data say nothing. Add the reported variable.")
    if keys.probability and (keys.count or keys.weight or keys.cluster or keys.strata):
        raise InputError(
            "`probability` describes a population, so it excludes `count`, `weight`, `cluster` and `strata`. Keep one."
        )
    columns = [*observed, *as_list(keys.adjust), *as_list(keys.covariates)]
    for name in keys.levels:
        if name in keys.latent:
            raise InputError(f"levels: {name!r} is latent, and has its levels there. Remove it from `levels`.")
        if name not in columns:
            raise InputError(f"levels: {name!r} is not in the model. {suggestion(name, columns, kind='columns')}")
        if name in keys.ranges and name not in observed:
            raise InputError(f"levels: only a node of the graph has a range. Name {name!r} under `covariates` alone.")
    for key in ("constants", "adjust", "covariates"):
        names = keys.constants if key == "constants" else as_list(getattr(keys, key))
        if clash := [name for name in names if name in graph.parents]:
            raise InputError(f"{key}: {clash[0]!r} is also a node of the graph. Remove it from one of the two.")


def _check_covariates(keys: BoundsKeys) -> None:
    if keys.propensity and not keys.covariates:
        raise InputError(
            "propensity: it needs `covariates`. Name those on which the chances depend, or the column itself."
        )
    excluded = {
        "`probability` gives no rows to learn from. Use `adjust`": keys.probability,
        "a selected sample does not show how common they are. Use `adjust`": keys.selected,
        "missing = 'random' is not available with them. Remove that key, or use 'drop'": keys.missing == "random",
        "their interval holds in large samples only. Remove interval = 'finite'": keys.interval == "finite",
    }
    if keys.covariates and (reason := next((text for text, applies in excluded.items() if applies), None)):
        raise InputError(f"covariates: {reason}.")


def _check_settings(nodes: Sequence[Node], ranges: Collection[str]) -> None:
    for part in (part for node in nodes for part in node.walk() if part.kind == "call"):
        for cause, _ in filter(None, map(Node.as_setting, part.args)):
            if cause.word in ranges and not part.is_builtin(*QUANTITIES, *FUNCTIONS, "quantile"):
                raise cause.error(
                    f"{cause.word!r} is continuous, and data say nothing of the outcome at any one of its values. "
                    "Set a variable that has levels."
                )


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
