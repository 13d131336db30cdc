"""A model's lines and its data, as a graph of nodes with their parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.maths.priors import stated
from mismeasure.bayes.maths.transform import Transform
from mismeasure.bayes.modelling.anchors import anchored
from mismeasure.bayes.modelling.correlation import correlated
from mismeasure.bayes.modelling.dataset import mentions, prepared
from mismeasure.bayes.modelling.implied import implied_lines, is_trait
from mismeasure.bayes.modelling.layout import laid_out
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.measurements import MEASUREMENTS, keep_class_labels
from mismeasure.bayes.modelling.nodes import Node
from mismeasure.bayes.modelling.parameters import Declarations, Parameter
from mismeasure.bayes.modelling.pilots import pilots
from mismeasure.bayes.modelling.predictors import Context
from mismeasure.bayes.modelling.regressions import REGRESSIONS, hurdled
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.keys import as_list
from mismeasure.notation import syntax
from mismeasure.notation.resolve import Scope


@dataclass(frozen=True, slots=True)
class Model:
    """`nodes` is in causal order. `anchors` names the coefficient that fixes the sign of some latents."""

    keys: FitKeys
    lines: list[Line]
    links: list[syntax.Node]
    nodes: dict[str, Node]
    table: Table
    rough: Table
    scope: Scope
    transform: Transform
    parameters: list[Parameter]
    effects: dict[str, int]
    anchors: dict[str, str]


def built(
    table: Table, keys: FitKeys, lines: list[Line], links: Sequence[syntax.Node], *, strict: bool = True
) -> Model:
    """Unless `strict`, priors for parameters that the model lacks are passed over."""
    priors = {name: stated(name, value, keys.constants) for name, value in keys.priors.items()}
    for name, levels in keys.levels.items():
        if not any(isinstance(level, str) for level in levels) and levels != sorted(levels):
            raise InputError(
                f"levels.{name}: numbers count as themselves, so they must rise. For another order, put each in quotes."
            )
    table = prepared(table, keys, lines)
    fixed = [name for name, prior in priors.items() if prior.law == "fixed"]
    lines = [*lines, *implied_lines(lines, as_list(keys.latent), table, keys.constants, fixed)]
    names = [*(name for line in lines for name in line.names), *mentions(lines, keys), *table.values]
    scope = Scope({name: table.scales.get(name) for name in names}, keys.constants)
    categorical = {name for line in lines if line.kind == "categorical" for name in line.names}
    factors = categorical | {name for name, scale in table.scales.items() if scale.labelled}
    pinned = [line.names[0] for line in lines if line.implied and is_trait(line.names[0], lines, table)]
    order = _causal_order(lines, keys)
    context = Context(
        Declarations(priors),
        lines,
        scope,
        table,
        replace(table, values=pilots(lines, table)),
        factors,
        pinned,
    )

    nodes: dict[str, Node] = {}
    for line in lines:
        found = (REGRESSIONS | MEASUREMENTS)[line.kind](line, context)
        family, arguments = hurdled(line, context, found) if line.hurdle else found
        nodes |= {name: Node(name, line, item, family, arguments) for item, name in enumerate(line.names)}
    keep_class_labels(context)
    nodes = correlated({name: nodes[name] for name in order if name in nodes}, links, context.declared)
    anchors = anchored(nodes, context)
    if strict:
        context.declared.check_priors()
    transform, parameters = laid_out(context.declared)
    return Model(
        keys,
        lines,
        list(links),
        nodes,
        table,
        context.rough,
        scope,
        transform,
        parameters,
        context.declared.effect_names,
        anchors,
    )


def _causal_order(lines: Sequence[Line], keys: FitKeys) -> list[str]:
    graph = {name: [part.word for part in line.inputs(keys.constants)] for line in lines for name in line.names}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise InputError(
            f"model: the lines form a cycle, {' -> '.join(error.args[1])}. Remove one of these dependencies."
        ) from None
