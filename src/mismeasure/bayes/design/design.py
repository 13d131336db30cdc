"""From a spec and its table to a graph of nodes with their parameters."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.anchors import anchor_signs
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.correlation import with_correlations
from mismeasure.bayes.design.declarations import Declarations, Thresholds
from mismeasure.bayes.design.group_terms import Recentring
from mismeasure.bayes.design.items import learn_items
from mismeasure.bayes.design.labels import ErrorRates, keep_class_labels
from mismeasure.bayes.design.layout import lay_out
from mismeasure.bayes.design.measurements import learn_censored, learn_misclassified, learn_noisy
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.parameters import Parameter
from mismeasure.bayes.design.plug_ins import plug_in_table
from mismeasure.bayes.design.regressions import Learnt, learn_regression
from mismeasure.bayes.families.base import Predictors
from mismeasure.bayes.maths.transform import Transform
from mismeasure.bayes.spec.lines import Censored, ItemResponse, Line, Misclassified, Noisy, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.notation.resolve import Scope
from mismeasure.notation.scales import Scale


@dataclass(frozen=True, slots=True)
class Design:
    """`nodes` is in causal order, and `effects` maps each group effect to its slot.

    `anchors` names the loading that fixes the sign of some latents. The classes of those in `labelled_by_readings`
    are named so that their readings beat chance.
    """

    spec: ModelSpec
    nodes: dict[str, Node]
    scales: dict[str, Scale]
    scope: Scope
    transform: Transform
    parameters: list[Parameter]
    effects: dict[str, int]
    thresholds: tuple[Thresholds, ...]
    rate_pairs: Ints
    recentrings: tuple[Recentring, ...]
    anchors: dict[str, str]
    labelled_by_readings: tuple[str, ...]

    @property
    def estimated(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if not parameter.is_fixed]

    @property
    def main_unit(self) -> str | None:
        """The column whose units are independent of each other, given the parameters: the coarsest that has nodes."""
        units = {node.unit for node in self.nodes.values() if node.unit}
        return min(sorted(units), key=lambda unit: len(self.scales[unit]), default=None)

    def reported(self, theta: Floats) -> Floats:
        """Values as [..., slot], with each group term's intercept where the user's own columns are zero."""
        values = theta.copy() if self.recentrings else theta
        for recentring in self.recentrings:
            recentring.undo(values)
        return values


def learn(spec: ModelSpec, table: Table, *, strict: bool = True) -> Design:
    """For a spec and a table that `prepare` gave. Unless `strict`, priors for absent parameters are passed over."""
    for name in (line.name for line in spec.lines if line.implied and line.name in table.values):
        if not spec.readings(name) and np.isnan(table.values[name]).all():
            raise InputError(f"{table.origin}: every cell of the column {name!r} is empty. Check the file.")
    order = spec.causal_order()
    scope = Scope({name: table.scales.get(name) for name in (*spec.mentions(), *table.values)}, spec.constants)
    factors = {name for name, scale in table.scales.items() if scale.labelled} | {
        name
        for name, line in spec.nodes.items()
        if isinstance(line.law, Regression) and line.law.family.predictors is Predictors.BY_CLASS
    }
    declared = Declarations(spec.priors, spec.bias)
    context = Context(spec, declared, scope, table, plug_in_table(spec, table), factors)
    nodes, rates, recentrings = dict[str, Node](), list[ErrorRates](), list[Recentring]()
    for line in spec.lines:
        learnt, own_rates = _learn_line(context, line)
        rates += filter(None, [own_rates])
        recentrings += learnt.recentrings
        nodes |= {name: Node(name, line, i, learnt.family, learnt.arguments) for i, name in enumerate(line.names)}
    labelled = keep_class_labels(context, rates)
    nodes = with_correlations({name: nodes[name] for name in order}, spec.links, declared)
    anchors = anchor_signs(context, nodes)
    if strict:
        declared.check_names()
    pairs = [(slot, scalar.partner) for slot, scalar in declared.scalars.items() if scalar.partner is not None]
    return Design(
        spec,
        nodes,
        table.scales,
        scope,
        *lay_out(declared),
        declared.effect_names,
        tuple(declared.thresholds),
        np.array(pairs, int).reshape(-1, 2),
        tuple(recentrings),
        anchors,
        tuple(labelled),
    )


def _learn_line(context: Context, line: Line) -> tuple[Learnt, ErrorRates | None]:
    match line.law:
        case Misclassified():
            return learn_misclassified(context, line, line.law)
        case Noisy():
            return learn_noisy(context, line, line.law), None
        case Censored():
            return learn_censored(context, line, line.law), None
        case ItemResponse():
            return learn_items(context, line, line.law), None
    assert isinstance(line.law, Regression)
    return learn_regression(context, line, line.law), None
