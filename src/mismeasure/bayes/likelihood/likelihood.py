"""Bind a design to its evidence, deciding which latents are integrated out, where, and by what means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.plug_ins import plug_in_table
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Classes, Continuous, Count, Support
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.lognormal import LogNormal
from mismeasure.bayes.families.normal import HALF_LOG_TAU
from mismeasure.bayes.likelihood.evidence import Evidence
from mismeasure.bayes.likelihood.factors import Part, bind_factor, observe
from mismeasure.bayes.likelihood.joint import JointDensity, Pool, Sampled, spaced
from mismeasure.bayes.likelihood.stages import (
    NeedsSampling,
    Plan,
    is_plain_reading,
    lay_out_stage,
    least_count,
    sample_latent,
)
from mismeasure.bayes.likelihood.work import estimate_work
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.data.grouping import distinct
from mismeasure.data.table import Table
from mismeasure.errors import InputError, TooLarge, listing

MAX_SAMPLED = 50_000
FEW_REPLICATES = 4
SMALLEST_WINDOW = 16


@dataclass(frozen=True, slots=True)
class Likelihood:
    """`evidence` holds the rows that it sees, and `pattern` the place there of each row of the data.

    `nodes` is the size of the quadrature grid, and `work` roughly the operations of one evaluation. Both
    allow for any `validation` study.
    """

    design: Design
    plan: Plan
    density: JointDensity
    evidence: Evidence
    pattern: Ints
    direct: tuple[Part, ...]
    nodes: int
    work: float
    validation: Likelihood | None = None

    @property
    def table(self) -> Table:
        return self.evidence.table

    @property
    def unit(self) -> str | None:
        """The column of the independent units, if they are not the rows."""
        return next((node.unit for node in self._integrated() if node.unit), self.design.main_unit)

    @property
    def unit_weights(self) -> Floats:
        """How many units each of `pointwise`'s stands for."""
        return np.ones(len(grouping(self.table, self.unit)[0])) if self.unit else self.table.weights

    def pointwise(self, theta: Floats) -> Floats:
        """log p(a unit's data | theta) less its `constants`, as [draw, independent unit], for values as [draw, slot].

        The group effects are among the values. No latent may be sampled.
        """
        assert not self.plan.sampled
        first, owner = grouping(self.table, self.unit)
        counts = self.table.weights if self.unit else np.ones(len(owner))
        with np.errstate(all="ignore"):
            terms = self.density.terms(NUMPY, spaced(theta), {})
        total = np.zeros((len(theta), len(first)))
        for part, term in zip(self.direct, terms, strict=False):
            own = np.take(term, part.places, axis=1) * (
                1.0 if self.design.nodes[part.factor.name].unit else counts[part.rows]
            )
            total += (
                NUMPY.add_by(own, owner[part.rows], len(first))
                if self.unit or len(part.rows) != len(first) or (part.rows != owner).any()
                else own
            )
        if self.density.rows and not self.density.into_units:
            total += (
                NUMPY.add_by(terms[len(self.direct)] * counts, owner, len(first))
                if self.unit
                else terms[len(self.direct)]
            )
        return total + terms[-1] if self.density.units else total

    def constants(self) -> Floats:
        """What `pointwise` leaves out of each unit's log density, since no parameter changes it.

        That is the Jacobian of a log that is taken as normal, a stand-in's density where a latent is known, and the
        size of the jump in a Cox model's first baseline.
        """
        table, nodes, by_row = self.table, self.design.nodes, np.zeros(len(self.table))
        first, owner = grouping(table, self.unit)
        parts = [
            (x.name, np.where(np.isnan(table.values[x.name]), np.nan, -HALF_LOG_TAU))
            for stage in self.density.stages
            for x in stage.normals
        ]
        logged = {f.name for stage in self.density.stages for f in stage.linear if isinstance(f.family, LogNormal)}
        for stack in (stack for stack in _stacks(self.evidence) if stack[0].name in logged):
            parts += [
                (node.name, np.where(self.evidence.has_factor(node), -np.log(table.values[node.name]), 0.0))
                for node in stack
            ]
        for node in self.evidence.live:
            if isinstance(node.family, Cox):
                times, stratum = table.values[node.name], table.values.get(node.line.law.by or "", 0.0)
                jumps = node.family.read(times, stratum, True) - node.family.read(np.nextafter(times, -np.inf), stratum)
                parts.append((node.name, np.log(np.where(np.isnan(times), 1.0, jumps))))
        for name, values in parts:
            rows = grouping(table, nodes[name].unit)[0]
            by_row[rows] += np.nan_to_num(values[rows]) * (
                table.weights[rows] if self.unit and not nodes[name].unit else 1.0
            )
        return np.bincount(owner, by_row, len(first)).astype(float)

    def _integrated(self) -> list[Node]:
        return [node for node in self.evidence.hidden if node.name not in self.plan.sampled]


def first_plan(evidence: Evidence, order: int, window: int = 0) -> Plan:
    """Integrate every normal and discrete latent of the rows, and of one kind of unit.

    With no `window` for the latent counts, it is a guess.
    """
    for node in evidence.hidden:
        if not isinstance(node.family, Continuous | Classes | Count):
            raise InputError(
                f"model: {node.name!r} has a hurdle, and its empty or latent values cannot be summed "
                "over. Fill them in, or set missing = 'drop'."
            )
    discrete = {node.unit for node in evidence.hidden if node.unit and node.family.discrete}
    if len(discrete) > 1:
        raise InputError(
            f"model: discrete latents of different units ({listing(sorted(discrete))}) cannot be summed out "
            "together. Keep one."
        )
    units = discrete or {node.unit for node in evidence.hidden if node.unit and node.family.as_gaussian()}
    main = max(sorted(units), key=lambda unit: len(evidence.table.scales[unit]), default=None)
    continuous = (node for node in evidence.hidden if not node.family.discrete)
    sampled = frozenset(n.name for n in continuous if not _has_normal_part(n, evidence) or n.unit not in (None, main))
    return Plan(order, sampled, window=window or _first_window(evidence))


def _has_normal_part(node: Node, evidence: Evidence) -> bool:
    """Whether a latent is normal or, wherever it is unknown, has a reading with a normal error to condition on."""
    if node.family.as_gaussian() or node.family.support is not Support.REAL:
        return bool(node.family.as_gaussian())
    owner, covered = grouping(evidence.table, node.unit)[1], ~np.isnan(evidence.table.values[node.name])
    for reading in (each for each in evidence.live if is_plain_reading(each, node.name, evidence)):
        covered |= np.bincount(owner, evidence.has_factor(reading))[owner] > 0
    return bool(covered.all())


def _first_window(evidence: Evidence) -> int:
    """Twice the largest count that is in sight, or zero where no count is latent."""
    largest = [
        np.fmax(least_count(node, evidence), evidence.table.values[node.name]).max()
        for node in evidence.hidden
        if isinstance(node.family, Count)
    ]
    own = int(max(2 * max(largest), SMALLEST_WINDOW)) if largest else 0
    return max(own, _first_window(evidence.validation)) if evidence.validation else own


def bind(design: Design, evidence: Evidence, plan: Plan, *, merge: bool = True) -> Likelihood:
    """Whatever the plan cannot integrate is left to the sampler. With `merge`, rows that are alike count as one."""
    _check_units(evidence)
    while True:
        try:
            return _with_validation(_bind(design, evidence, plan, merge), evidence.validation)
        except NeedsSampling as stuck:
            plan = replace(plan, sampled=plan.sampled | stuck.names)


def _with_validation(main: Likelihood, evidence: Evidence | None) -> Likelihood:
    if evidence is None or (design := main.design.validation) is None:
        return main
    study = bind(design, evidence, replace(main.plan, sampled=first_plan(evidence, 0).sampled, explicit=False))
    if study.plan.sampled:
        raise InputError(
            f"validation: {listing(sorted(study.plan.sampled))} cannot be integrated out in {evidence.table.origin}. "
            "Give it a normal or lognormal line, or keep only the rows that have its value."
        )
    density = main.density._replace(validation=study.density)
    return replace(
        main, density=density, nodes=max(main.nodes, study.nodes), work=main.work + study.work, validation=study
    )


def _check_units(evidence: Evidence) -> None:
    by_row = {node.name for node in evidence.hidden if node.unit is None}
    for node in evidence.live:
        if node.unit and (loose := sorted(names_in(node.fitted) & by_row)):
            raise node.line.error(
                f"{node.name!r} has one value for each {node.unit}, but {loose[0]!r} has one for each row. "
                "Give both the same unit."
            )


def _bind(design: Design, whole: Evidence, plan: Plan, merge: bool) -> Likelihood:
    individually = any(node.name in plan.sampled and node.unit is None for node in whole.hidden)
    rows, weights, pattern = _distinct_rows(whole, individually, merge)
    evidence = whole if rows is None else whole.take(rows, weights)
    if survey := evidence.table.survey:
        if plan.sampled:
            raise InputError(
                f"model: with a survey design every latent must be integrated out, and {listing(sorted(plan.sampled))} "
                "cannot be. Give it a normal or lognormal line, keep to one kind of unit, and leave `sampler` at auto."
            )
        survey = replace(survey, weights=np.bincount(pattern, whole.table.masses) / weights)
        evidence = replace(evidence, table=replace(evidence.table, survey=survey))
    table, integrated = evidence.table, [node for node in whole.hidden if node.name not in plan.sampled]
    by_row, by_unit = ([node for node in integrated if (node.unit is None) == side] for side in (True, False))
    row_names, unit_names = {node.name for node in by_row}, {node.name for node in by_unit}
    everything = [seen for nodes in _stacks(evidence) if len((seen := observe(nodes, evidence)).rows)]
    at_rows = [seen for seen in everything if seen.unknown & row_names]
    at_units = [seen for seen in everything if seen.unknown & unit_names and not seen.unknown & row_names]
    direct = tuple(
        bind_factor(seen, evidence, None, counted=True, alike=not seen.unknown, shapeless=False)
        for seen in everything
        if not seen.unknown - plan.sampled
    )
    linked = frozenset[str]().union(*(seen.unknown for seen in at_rows)) & unit_names
    row_stage = lay_out_stage(by_row, at_rows, frozenset(), evidence, plan) if by_row else None
    unit_stage = lay_out_stage(by_unit, at_units, linked, evidence, plan) if by_unit else None
    term_weights, into_units = (
        [part.weights for part in direct] + [table.masses] * bool(row_stage and not linked),
        None,
    )
    if unit_stage:
        first, owner = grouping(table, by_unit[0].unit)
        term_weights.append(table.survey.weights[first] if table.survey else np.ones(len(first)))
        into_units = Pool(len(first), owner, table.weights) if linked else None
    sampled, size = _sampled_latents(design, evidence, plan)
    factors = tuple(part.factor for part in direct)
    density = JointDensity(
        design.transform, size, sampled, factors, row_stage, unit_stage, into_units, tuple(term_weights)
    )
    nodes = math.prod(stage.log_weights.size for stage in density.stages)
    return Likelihood(design, plan, density, evidence, pattern, direct, nodes, estimate_work(density, len(table)))


def _sampled_latents(design: Design, evidence: Evidence, plan: Plan) -> tuple[tuple[Sampled, ...], int]:
    """Their layout, and the size of the free vector with them."""
    start = size = design.transform.shared + design.transform.local
    if not plan.sampled:
        return (), size
    columns = {name: values for name, values in evidence.table.values.items() if not np.isnan(values).all()}
    plug_ins, sampled = plug_in_table(design.spec, replace(evidence.table, values=columns)), []
    for name in sorted(plan.sampled):
        sampled.append(sample_latent(design.nodes[name], evidence, plug_ins.values[name], size))
        size += int(np.count_nonzero(sampled[-1].step))
    if size - start > MAX_SAMPLED:
        raise _too_many(listing(sorted(plan.sampled)))
    return tuple(sampled), size


def _too_many(what: str) -> TooLarge:
    return TooLarge(
        f"model: {what} would need more than {MAX_SAMPLED:,} sampled values. Use fewer rows, or normal latents."
    )


def _distinct_rows(evidence: Evidence, individually: bool, merge: bool) -> tuple[Ints | None, Floats, Ints]:
    """The rows to keep (None for all), their counts, and each row's place among them.

    Identical rows count once, unless each unit needs a sampled value of its own.
    """
    table, rows = evidence.table, np.arange(len(evidence.table))
    if individually:
        if table.weights.sum() > MAX_SAMPLED:
            raise _too_many("its latents")
        counts = table.weights.astype(int)
        return np.repeat(rows, counts), np.ones(counts.sum()), np.cumsum(counts) - counts
    if not merge or (merged := distinct(evidence.columns(), len(table), most=int(0.8 * len(table)))) is None:
        return None, table.weights, rows
    return merged[0], np.bincount(merged[1], table.weights).astype(float), merged[1]


def _stacks(evidence: Evidence) -> list[Sequence[Node]]:
    """The columns of one line make one factor, apart from latents, censored nodes and a few replicates."""
    stacks: dict[tuple[str, ...], list[Node]] = {}
    for node in evidence.live:
        few = node.family.as_gaussian() and len(node.line.names) <= FEW_REPLICATES
        apart = few or evidence.is_hidden(node.name) or node.name in evidence.censoring
        stacks.setdefault((node.name,) if apart else node.line.names, []).append(node)
    return list(stacks.values())
