"""A plug-in value of every variable in every row: what one would use if error were ignored.

They give default priors their location and scale, and the naive fit its data.
"""

from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Positive
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import RATES, Censored, ItemResponse, Line, Misclassified, Noisy, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.columns import Table
from mismeasure.notation.resolve import Scope
from mismeasure.notation.terms import Constant, Read, apply, summands


def measured_values(spec: ModelSpec, table: Table, name: str, *, rescaled: bool = False) -> Floats | None:
    """The mean of a node's readings, or their commonest class. None if no column measures it.

    If `rescaled`, a known slope and shift in a reading's offset are undone.
    """
    line = spec.nodes[name]
    if isinstance(line.law, Noisy) and line.law.truth in table.values and name not in table.values:
        return table.values[line.law.truth]
    readings = [each for each in spec.readings(name) if all(column in table.values for column in each.names)]
    if not readings:
        return None
    columns = [table.values[column] for each in readings for column in each.names]
    match readings[0].law:
        case Misclassified():
            return _voted_class(spec, table, name, readings)
        case ItemResponse():
            scores = _average(table, line.unit, columns)
            centre, sd = moments(scores, table.weights)
            return (scores - centre) / sd
        case Regression():
            return _from_offsets(spec, table, name, readings, rescaled)
    return _average(table, line.unit, columns)


def plug_in_table(spec: ModelSpec, table: Table) -> Table:
    """Empty where nothing suggests a value. A latent that nothing measures gets values of its stated spread."""
    values, nodes = dict(table.values), spec.nodes
    for name in nodes:
        own = table.values.get(name, np.full(len(table), np.nan))
        guess = measured_values(spec, table, name, rescaled=True) if np.isnan(own).any() else None
        guess = _from_marker(spec, table, name) if guess is None and name not in table.values else guess
        values[name] = own if guess is None else np.where(np.isnan(own), guess, own)
    for line in (*spec.lines, *reversed(spec.lines)):
        if isinstance(line.law, Noisy | Censored):
            for name, other in ((line.name, line.law.truth), (line.law.truth, line.name)):
                values[name] = values[other] if np.isnan(values[name]).all() else values[name]
    for name in (name for name, column in values.items() if np.isnan(column).all()):
        typical = table.scales[name].values if name in table.scales else _typical_pair(spec, nodes.get(name))
        values[name] = np.resize(typical, len(table))
    return table.with_values(values)


def _average(table: Table, unit: str | None, columns: Sequence[Floats]) -> Floats:
    """For each row, the mean of the columns' filled cells over its unit."""
    owner = grouping(table, unit)[1]
    total, count = (
        sum(np.bincount(owner, part(column) * table.weights) for column in columns)
        for part in (np.nan_to_num, np.isfinite)
    )
    return np.asarray(np.divide(total, count, out=np.full(owner.max() + 1, np.nan), where=np.asarray(count) > 0)[owner])


def _voted_class(spec: ModelSpec, table: Table, name: str, readings: list[Line]) -> Floats:
    """Where a specificity is 1, any positive settles it; where a sensitivity is 1, any negative."""
    unit, classes, first = spec.nodes[name].unit, table.scales[name].values, readings[0]
    columns = [table.values[column] for each in readings for column in each.names]
    if "trials" in first.law.arguments:
        counts = _average(table, unit, columns)
        return np.where(np.isnan(counts), np.nan, np.take(classes, counts > 0))
    votes = np.array(
        [
            _average(table, unit, [np.where(np.isnan(each), np.nan, each == value) for each in columns])
            for value in classes
        ]
    )
    sensitivity, specificity = (_stated_rate(spec, first, rate) == 1 for rate in RATES)
    if specificity or sensitivity:
        votes[int(not specificity)] = np.floor(votes[int(not specificity)])
    return np.where(np.isnan(votes[0]), np.nan, np.take(classes, np.nan_to_num(votes).argmax(axis=0)))


def _stated_rate(spec: ModelSpec, line: Line, rate: str) -> float | None:
    stated = line.law.arguments.get(rate)
    return stated.value(spec.constants) if isinstance(stated, Expression) else spec.fixed_value(f"{line.name}.{rate}")


def _from_offsets(spec: ModelSpec, table: Table, name: str, readings: list[Line], rescaled: bool) -> Floats:
    """Solve link(reading) = offset for the truth, where the offset is linear in it or in its log."""
    scope, plain = Scope(dict.fromkeys([*table.values, *spec.nodes]), spec.constants), Read(name)
    estimates: dict[bool, list[Floats]] = {}
    for line in readings:
        assert isinstance(line.law, Regression)
        offset = next(offset for offset in line.law.formula.offsets if name in offset.variables)
        parts = list(summands(offset.term(scope)))
        shift = sum(weight * part.value for weight, part in parts if isinstance(part, Constant))
        slope, logged = next(
            ((w, part != plain) for w, part in parts if part in (plain, apply("log", plain))), (1, False)
        )
        for column in line.names:
            if (linked := line.law.family.linked(table.values[column])) is not None:
                estimates.setdefault(logged, []).append((linked - shift) / (slope or 1.0) if rescaled else linked)
    unit = spec.nodes[name].unit
    means = [(np.exp if logged else np.asarray)(_average(table, unit, each)) for logged, each in estimates.items()]
    return _average(table, None, means)


def _from_marker(spec: ModelSpec, table: Table, name: str) -> Floats | None:
    """An indicator whose loading is fixed gives a factor its own units."""
    for line in spec.lines:
        loading = spec.fixed_value(f"{line.name}.{name}")
        if not (
            loading and isinstance(line.law, Regression) and line.name in table.values and name not in table.scales
        ):
            continue
        if (linked := line.law.family.linked(table.values[line.name])) is not None:
            own = spec.nodes[name].law
            has_intercept = () in line.law.formula.terms and spec.fixed_value(f"{line.name}.Intercept") is None
            origin = moments(linked, table.weights)[0] if has_intercept and isinstance(own, Regression) else 0.0
            return _average(table, spec.nodes[name].unit, [(linked - origin) / loading])
    return None


def _typical_pair(spec: ModelSpec, line: Line | None) -> Floats:
    if line is None or not isinstance(line.law, Regression):
        return np.array([-1.0, 1.0])
    stated = line.law.arguments.get("sd")
    sd = stated.value(spec.constants) if isinstance(stated, Expression) and not stated.variables else None
    pair = np.array([-1.0, 1.0]) * (sd or spec.fixed_value(f"{line.name}.sd") or 1.0)
    return np.asarray(np.exp(pair) if isinstance(line.law.family, Positive) else pair)
