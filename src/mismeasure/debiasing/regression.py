"""The one line of a `debias` model, as columns. Its formula and its names are those of `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.bayes.design.binding import linear_columns
from mismeasure.bayes.design.dataset import prepare
from mismeasure.bayes.design.design import Design, learn
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.parameters import ONE, Parameter, Role
from mismeasure.bayes.design.records import with_events
from mismeasure.bayes.design.risk_sets import risk_sets
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.poisson import Poisson
from mismeasure.bayes.spec.lines import Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table
from mismeasure.debiasing.sample import TwoPhase
from mismeasure.debiasing.scores import Outcomes, Rows, Times
from mismeasure.errors import InputError, TooLarge, listing, suggestion
from mismeasure.notation.terms import Constant
from mismeasure.operators import evaluate

MOST_COEFFICIENTS, MOST_CELLS = 300, 60_000_000
OUTCOME_LIMITS = {"bernoulli": (0.0, 1.0), "poisson": (0.0, np.inf)}


@dataclass(frozen=True, slots=True)
class Line:
    """`basis` takes the formula's columns, less their `centre`, to ones that are orthonormal in the validated rows.

    `scale` is that of the linear predictor.
    """

    design: Design
    coefficients: list[Parameter]
    centre: Floats
    basis: Floats
    scale: float

    @property
    def node(self) -> Node:
        return next(iter(self.design.nodes.values()))

    def theta(self, slopes: Floats) -> Floats:
        """Every slot's value as [..., slot], for slopes on the basis."""
        theta = np.zeros((*slopes.shape[:-1], _size(self.design)))
        theta[..., [ONE, *(each.slot for each in self.design.parameters)]] = 1.0
        theta[..., [each.slot for each in self.coefficients]] = slopes @ self.basis
        return theta

    def limits(self, sample: TwoPhase) -> dict[str, Interval]:
        """Those that a guess at a true value must keep."""
        node, positive = self.node, {name for each in self.node.line.law.expressions() for name in each.logged}
        limits = {
            name: (float(np.nanmin(sample.table.values[name])), np.inf)
            for name in {*positive, *[node.name] * bool(node.watch)}
        }
        return limits | ({node.name: ends} if (ends := OUTCOME_LIMITS.get(node.family.name)) else {})

    def rows(self, tables: Sequence[Table], masses: Floats) -> Rows:
        """Those of some tables of one length, one after another."""
        node, count = self.node, len(tables[0])
        if len(masses) * len(self.coefficients) > MOST_CELLS:
            raise TooLarge(
                f"model: {len(self.coefficients)} coefficients are too many for {count:,} rows. Count identical rows, "
                "merge some levels, or leave out some rows that have no true value, at random."
            )
        columns, offset = np.empty((len(self.coefficients), len(masses))), np.empty(len(masses))
        for i, table in enumerate(tables):
            part = slice(i * count, (i + 1) * count)
            offset[part], own = _columns(self.design, self.coefficients, table)
            own -= self.centre[:, None]
            columns[:, part] = self.basis @ own
        for each in (offset, columns):
            each[~np.isfinite(each)] = 0.0
        outcomes = np.concatenate([table.values[node.name] for table in tables])
        if not node.watch:
            return Outcomes(columns, offset, node.family, outcomes, self.scale)
        tables, entry = [with_events(self.design.spec, table) for table in tables], node.watch.entry or Constant(-1.0)
        values = {name: np.concatenate([table.values[name] for table in tables]) for name in tables[0].values}
        entries = np.broadcast_to(evaluate(np, entry, lambda read: values[read.name]), len(masses))
        strata = values[by] if (by := node.line.law.by) else np.zeros(len(masses))
        counts, happened = np.concatenate([table.weights for table in tables]), values[node.watch.event] > 0
        sets = list(risk_sets(outcomes, happened, entries, strata, counts))
        return Times(columns, offset, sets, masses.clip(1e-12 * masses.max()))


def check_line(spec: ModelSpec, proxies: Mapping[str, Sequence[str]]) -> None:
    line, law = spec.lines[-1], spec.lines[-1].law
    if len(spec.lines) > 1 or spec.links or len(line.names) > 1 or line.unit:
        raise line.error("`debias` takes one regression of one column, and no line for the error. Remove the rest.")
    plain = isinstance(law, Regression) and not (law.arguments or law.crossing or law.components)
    if not (plain and isinstance(law, Regression) and _is_taken(law)):
        raise line.error(
            "`debias` takes y ~ ..., bernoulli(...), poisson(...) or cox(...), with the usual link and no sd. Its "
            "intervals hold whatever the outcome's distribution is."
        )
    if law.formula.groups:
        raise line.error("`debias` takes no group term. Name the column under `cluster`, or write it as a factor.")
    if not proxies:
        raise InputError("proxies: it is empty. Name each column that has empty cells, as in { truth = ['guess'] }.")
    for name, own in proxies.items():
        if name not in (variables := spec.mentions()):
            raise InputError(f"proxies: {name!r} is not in the model. {suggestion(name, variables, kind='variables')}")
        if gaps := [each for each in own if each in proxies]:
            raise InputError(f"proxies: {gaps[0]!r} is a true value, so it cannot stand in for one. Remove it.")
    for each in (each for each in law.expressions() if each.curve):
        if each.curve and (each.curve.kind == "s" or (each.curve.kind == "scale" and proxies.keys() & each.variables)):
            raise each.error("`debias` cannot learn this term. Use ns() for a curve, or scale by a number in I().")
    entry = law.follow_up.entry if law.follow_up else None
    if late := sorted(proxies.keys() & {*law.splits(), *([line.name, *entry.variables] if entry else [])}):
        raise line.error(f"{late[0]!r} must be known in every row here. Use `fit`, or remove entry= and by=.")


def _is_taken(law: Regression) -> bool:
    return isinstance(law.family, Cox) or (law.family in (Normal(), Bernoulli(), Poisson()) and not law.by)


def learn_line(spec: ModelSpec, sample: TwoPhase) -> tuple[Line, TwoPhase]:
    """The sample comes back with the line's scales, and with a binary outcome as 0 and 1."""
    table, validated, name = sample.table, sample.validated, spec.lines[0].name
    # A bad cell is found in its own row before copies of it fill the gaps.
    learn(*prepare(spec, replace(table.take(validated), survey=None)))
    spec, filled = prepare(spec, table.with_values({each: _filled(sample, each) for each in sample.proxies}))
    design = learn(spec, filled)
    node, values = design.nodes[name], {each: filled.values[each] for each in table.values}
    if node.family == Bernoulli():
        values[name] = filled.codes(name).astype(float)
    elif name in filled.scales and filled.scales[name].labelled:
        raise node.line.error(f"{name!r} holds labels. Use bernoulli(...) for two, or write them as numbers.")
    elif node.family == Poisson():
        table.require(name, ~validated | (values[name] >= 0), "a count cannot be negative, and this one is {}.")
    values |= {each: np.where(validated, values[each], np.nan) for each in sample.proxies}
    scales = {each: scale for each, scale in filled.scales.items() if each != name}
    sample = replace(sample, table=replace(table, values=values, scales=scales))
    coefficients = [each for each in design.parameters if each.role in (Role.INTERCEPT, Role.SLOPE)]
    if not 0 < len(coefficients) <= MOST_COEFFICIENTS:
        raise node.line.error(
            f"it has {len(coefficients):,} coefficients, and `debias` takes 1 to {MOST_COEFFICIENTS}."
        )
    known = sample.table.take(validated)
    columns, shares = _columns(design, coefficients, known)[1], (table.masses * sample.weights)[validated]
    shares, outcomes = shares / shares.sum(), known.values[name]
    centre = columns @ shares if node.watch else np.zeros(len(columns))
    basis = _orthonormal(
        (columns - centre[:, None]) * np.sqrt(shares), np.abs(columns).max(axis=1), coefficients, table
    )
    scale = float(outcomes.std() + 1e-3 * np.abs(outcomes).max()) if node.family == Normal() else 1.0
    return Line(design, coefficients, centre, basis, scale or 1.0), sample


def _filled(sample: TwoPhase, name: str) -> Floats:
    """A column whose gaps hold the validated values in their proportions, from which to place a curve's knots."""
    values, gaps, masses = sample.table.values[name].copy(), ~sample.validated, sample.table.masses
    order = np.flatnonzero(sample.validated)[np.argsort(values[sample.validated])]
    passed, wanted = np.cumsum((masses * (sample.weights - 1))[order]), np.cumsum(masses[gaps]) - masses[gaps] / 2
    values[gaps] = values[order[np.searchsorted(passed[:-1], wanted / (masses[gaps].sum() or 1) * passed[-1])]]
    return values


def _size(design: Design) -> int:
    return max(each.slot for each in design.parameters) + 1


def _columns(design: Design, coefficients: list[Parameter], table: Table) -> tuple[Floats, Floats]:
    (node,) = design.nodes.values()
    return linear_columns(node.arguments["eta"], table, [each.slot for each in coefficients], _size(design))


def _orthonormal(columns: Floats, sizes: Floats, coefficients: list[Parameter], table: Table) -> Floats:
    sizes = np.where(sizes > 0, sizes, 1.0)
    padded = np.vstack([columns.T / sizes, np.zeros([len(columns)] * 2)])
    _, lengths, axes = np.linalg.svd(np.linalg.qr(padded, mode="r"))
    if lengths[-1] < 1e-11:
        tied = [each.name for each, load in zip(coefficients, axes[-1], strict=True) if abs(load) > 1e-4]
        raise InputError(
            f"{table.origin}: the validated rows cannot tell {listing(tied, str)} "
            f"{'apart' if len(tied) > 1 else 'at all'}. Validate rows at every level, or remove a term."
        )
    return np.asarray(axes / lengths[:, None] / sizes)
