"""From a spec and its table to a graph of nodes with their parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.anchors import anchor_signs
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.correlation import with_correlations
from mismeasure.bayes.design.declarations import Declarations, Thresholds
from mismeasure.bayes.design.derived import definitions, written_out
from mismeasure.bayes.design.group_terms import Recentring
from mismeasure.bayes.design.items import learn_items
from mismeasure.bayes.design.labels import ErrorRates, keep_class_labels
from mismeasure.bayes.design.layout import lay_out
from mismeasure.bayes.design.measurements import learn_coarse, learn_misclassified, learn_noisy
from mismeasure.bayes.design.mixtures import learn_mixture
from mismeasure.bayes.design.nodes import Node, Sum
from mismeasure.bayes.design.parameters import Parameter
from mismeasure.bayes.design.plug_ins import measured_values, plug_in_table
from mismeasure.bayes.design.regressions import Learnt, learn_regression
from mismeasure.bayes.design.studies import Validation
from mismeasure.bayes.design.survival import learn_survival
from mismeasure.bayes.design.units import main_unit
from mismeasure.bayes.families.base import Predictors
from mismeasure.bayes.families.clipped import Clipped
from mismeasure.bayes.maths.transform import Transform
from mismeasure.bayes.spec.lines import Coarse, Component, Derived, ItemResponse, Line, Misclassified, Noisy, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table, stacked
from mismeasure.notation.resolve import Scope
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Term

VALIDATION = "validation."
"""It goes before the names of a validation study's own parameters."""


@dataclass(frozen=True, slots=True)
class Design:
    """`nodes` is in causal order, and `effects` maps each group effect to its slot.

    `anchors` names the loading that fixes the sign of some latents. The classes of those in `labelled_by_readings`
    are named so that their readings beat chance. `smooths` has the slots of each s()'s wiggles, with their prior sds at
    the width 1. The design of a `validation` study has other nodes, and the same parameters.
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
    smooths: dict[str, dict[int, float]]
    validation: Design | None = None

    @property
    def estimated(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if not parameter.is_fixed]

    @property
    def main_unit(self) -> str | None:
        return main_unit(self.spec, self.scales)

    @property
    def slots(self) -> dict[str, int]:
        """Of each parameter and group effect, by name."""
        aliases = {each.key.alias: each.slot for each in self.parameters if each.key.alias}
        return {each.name: each.slot for each in self.parameters} | self.effects | aliases

    @property
    def definitions(self) -> dict[str, Term]:
        """Those of the derived nodes."""
        return definitions(self.nodes)

    def reported(self, theta: Floats) -> Floats:
        """Values as [..., slot], with each group term's intercept where the user's own columns are zero."""
        values = theta.copy() if self.recentrings else theta
        for recentring in self.recentrings:
            recentring.undo(values)
        return values


def learn(
    spec: ModelSpec,
    table: Table,
    validation: Validation | None = None,
    *,
    strict: bool = True,
    guesses: Mapping[str, Floats] | None = None,
) -> Design:
    """For a spec and a table that `prepare` gave. Unless `strict`, priors for absent parameters are passed over.

    `guesses` are plug-in values for some nodes.
    """
    for name in (line.name for line in spec.lines if line.implied and line.name in table.values):
        if not spec.readings(name):
            table.require_some(name)
    spec.causal_order()
    lines, declared = _Lines(), Declarations(spec.priors, spec.bias)
    other = validation and _context(replace(validation.spec, tuned=spec.tuned), declared, validation.table, None)
    context = labelling = _context(spec, declared, table, _calibrated_guesses(spec, table, other) if other else guesses)
    learnt = lines.learn(context, [line for line in spec.lines if not (validation and spec.is_measurement(line))])
    if validation and other:
        labelling = _both(validation.shared, context, other)
        learnt |= (shared := lines.learn(labelling, labelling.spec.lines))
    labelled = keep_class_labels(labelling, lines.rates)
    nodes = _nodes(context, learnt, "")
    if other:
        declared.prefix = VALIDATION
        own = _Lines().learn(other, [line for line in other.spec.lines if not spec.is_measurement(line)])
        declared.prefix = ""
        other_nodes = _nodes(other, shared | own, VALIDATION)
    signed = [
        name for name in nodes if other and (name in other.table.values or _has_unbiased_reading(other.spec, name))
    ]
    anchors = anchor_signs(context, nodes, signed)
    if strict:
        declared.check_names()
    pairs = [(slot, scalar.partner) for slot, scalar in declared.scalars.items() if scalar.partner is not None]
    design = Design(
        spec,
        written_out(nodes),
        table.scales,
        context.scope,
        *lay_out(declared),
        declared.effect_names,
        tuple(declared.thresholds),
        np.array(pairs, int).reshape(-1, 2),
        tuple(lines.recentrings),
        anchors,
        tuple(labelled),
        declared.smooths,
    )
    if not other:
        return design
    study = replace(
        design, spec=other.spec, nodes=written_out(other_nodes), scales=other.table.scales, scope=other.scope
    )
    return replace(design, validation=study)


def _context(spec: ModelSpec, declared: Declarations, table: Table, guesses: Mapping[str, Floats] | None) -> Context:
    scope = Scope({name: table.scales.get(name) for name in (*spec.mentions(), *table.values)}, spec.constants)
    factors = {name for name, scale in table.scales.items() if scale.labelled} | {
        name
        for name, line in spec.nodes.items()
        if isinstance(line.law, Regression) and line.law.family.predictors is Predictors.BY_CLASS
    }
    return Context(spec, declared, scope, table, plug_in_table(spec, table, guesses), factors)


def _both(shared: ModelSpec, main: Context, other: Context) -> Context:
    """For the measurement lines, which are learnt from the rows of both studies. There each row is its own unit."""
    units = {line.unit for line in shared.lines}
    names = [name for name in shared.mentions() if name not in units]
    table = stacked(
        [main.table, other.table], [name for name in names if name in (*main.table.values, *other.table.values)]
    )
    plug_ins = stacked([main.plug_ins, other.plug_ins], names)
    lines = tuple(replace(line, unit=None) for line in shared.lines)
    spec = replace(shared, lines=lines, tuned=main.spec.tuned)
    scope = Scope({**other.scope.variables, **main.scope.variables}, spec.constants)
    return Context(
        spec, main.declared, scope, replace(table, scales=plug_ins.scales), plug_ins, {*main.factors, *other.factors}
    )


def _calibrated_guesses(spec: ModelSpec, table: Table, other: Context) -> dict[str, Floats]:
    """A truth that is read only on another scale, moved to its own by the means and sds of the validation study."""
    guesses = {}
    for name in (name for name in spec.nodes if spec.calibrated(name) and name in other.plug_ins.values):
        own, theirs = (measured_values(*study, name) for study in ((spec, table), (other.spec, other.table)))
        if own is not None and theirs is not None and name not in table.scales:
            (mean, sd), (true_mean, true_sd) = map(other.moments, (theirs, other.plug_ins.values[name]))
            guesses[name] = true_mean + (own - mean) / sd * true_sd
    return guesses


def _has_unbiased_reading(spec: ModelSpec, name: str) -> bool:
    return any(
        not isinstance(line.law, ItemResponse) and line not in spec.calibrated(name) for line in spec.readings(name)
    )


def _nodes(context: Context, learnt: Mapping[str, tuple[int, Learnt]], prefix: str) -> dict[str, Node]:
    lines, nodes = context.spec.nodes, {}
    for name in context.spec.causal_order():
        column, own = learnt[name]
        nodes[name] = Node(name, lines[name], column, own.family, own.arguments, watch=own.watch)
    return with_correlations(context, nodes, prefix)


class _Lines:
    """Learns lines, and keeps what concerns them all."""

    def __init__(self) -> None:
        self.rates: list[ErrorRates] = []
        self.recentrings: list[Recentring] = []

    def learn(self, context: Context, lines: Sequence[Line]) -> dict[str, tuple[int, Learnt]]:
        """Each node's place among its line's columns, and what those share."""
        nodes = {}
        for line in (line for line in lines if not isinstance(line.law, Component)):
            if isinstance(line.law, Regression) and (components := line.law.components):
                learnt, classes = learn_mixture(context, line, line.law, components)
                nodes[components.node] = 0, classes
            else:
                learnt = self._learn_line(context, line)
            self.recentrings += learnt.recentrings
            nodes |= {name: (column, learnt) for column, name in enumerate(line.names)}
        return nodes

    def _learn_line(self, context: Context, line: Line) -> Learnt:
        match line.law:
            case Misclassified():
                learnt, rates = learn_misclassified(context, line, line.law)
                self.rates.append(rates)
                return learnt
            case Noisy():
                return learn_noisy(context, line, line.law)
            case Coarse():
                return learn_coarse(context, line, line.law)
            case ItemResponse():
                return learn_items(context, line, line.law)
            case Derived(value):
                return Learnt(Clipped(), {"eta": Sum.of_term(context.term(value))})
            case Regression(follow_up=follow_up) if follow_up:
                return learn_survival(context, line, line.law, follow_up)
        assert isinstance(line.law, Regression)
        return learn_regression(context, line, line.law)
