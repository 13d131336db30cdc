"""A plug-in value of every variable in every row: what one would use if error were ignored.

They give default priors their location and scale, and the naive fit its data.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Positive, Support
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import RATES, Coarse, Derived, ItemResponse, Line, Misclassified, Noisy, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table
from mismeasure.notation.resolve import Scope
from mismeasure.notation.terms import Constant, Read, apply, summands
from mismeasure.operators import evaluate


def measured_values(spec: ModelSpec, table: Table, name: str, *, rescaled: bool = False) -> Floats | None:
    """The mean of a node's readings, or their commonest class. None if no column measures it.

    If `rescaled`, a known slope and shift in a reading's offset are undone.
    """
    line = spec.nodes.get(name)
    unit = line.unit if line else None
    if line and isinstance(line.law, Noisy) and line.law.truth in table.values and name not in table.values:
        return _converted(table.values[line.law.truth], *_logs(line, line.law.truth)[::-1])
    readings = (not rescaled and spec.calibrated(name)) or spec.readings(name)
    readings = [each for each in readings if all(column in table.values for column in each.names)]
    if not readings:
        return None
    columns = [table.values[column] for each in readings for column in each.names]
    match readings[0].law:
        case Misclassified():
            return _voted_class(spec, table, name, readings)
        case ItemResponse():
            scores = _average(table, unit, columns)
            centre, sd = moments(scores, table.weights)
            return (scores - centre) / sd
        case Regression() if readings[0].counted == name:
            owner, highest = grouping(table, unit)[1], np.full(len(table), np.nan)
            np.fmax.at(highest, owner, np.fmax.reduce(columns))
            return np.asarray(highest[owner])
        case Regression() if readings[0] not in spec.calibrated(name):
            return _from_offsets(spec, table, name, readings, rescaled)
    # Readings of the truth's log are averaged as logs.
    logs = [_logs(each, name) for each in readings for _ in each.names]
    as_logs = any(of_truth for _, of_truth in logs)
    values = [_converted(_converted(column, *own), as_logs, False) for column, own in zip(columns, logs, strict=True)]
    return _converted(_average(table, unit, values), False, as_logs)


def _logs(reading: Line, truth: str) -> tuple[bool, bool]:
    """Whether a line is for the log of its reading, and whether it takes the log of its truth."""
    logged = isinstance(reading.law, Noisy | Regression) and isinstance(reading.law.family, Positive)
    return logged, any(truth in each.logged for each in reading.law.expressions())


def plug_in_table(spec: ModelSpec, table: Table, guesses: Mapping[str, Floats] | None = None) -> Table:
    """Empty where nothing suggests a value. A latent that nothing measures gets values of its stated spread.

    `guesses` stand for some nodes in place of their readings.
    """
    values, nodes = dict(table.values), spec.nodes
    for name in nodes:
        own = table.values.get(name, np.full(len(table), np.nan))
        guess = (guesses or {}).get(name)
        guess = measured_values(spec, table, name, rescaled=True) if guess is None and np.isnan(own).any() else guess
        guess = _from_marker(spec, table, name) if guess is None and name not in table.values else guess
        values[name] = own if guess is None else np.where(np.isnan(own), guess, own)
    for line in (*spec.lines, *reversed(spec.lines)):
        if isinstance(law := line.law, Noisy | Coarse):
            logs = _logs(line, law.truth)
            for name, other, (to, of) in ((line.name, law.truth, logs), (law.truth, line.name, logs[::-1])):
                values[name] = _converted(values[other], of, to) if np.isnan(values[name]).all() else values[name]
    scope = Scope({name: table.scales.get(name) for name in values}, spec.constants)
    for name in (name for name in (*spec.causal_order(), *values) if np.isnan(values[name]).all()):
        if name in nodes and isinstance(derived := nodes[name].law, Derived):
            with np.errstate(all="ignore"):
                values[name] = evaluate(np, derived.value.term(scope), lambda read: values[read.name]) + np.zeros(
                    len(table)
                )
        else:
            typical = table.scales[name].values if name in table.scales else _typical_pair(spec, nodes.get(name))
            values[name] = np.resize(typical, len(table))
    return table.with_values(values)


@np.errstate(all="ignore")
def _converted(values: Floats, log: bool, exp: bool) -> Floats:
    return values if log == exp else np.log(np.where(values > 0, values, np.nan)) if log else np.exp(values)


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
    """An indicator whose loading is fixed gives a factor its own units. So does a hurdle whose offset it is."""
    for line in spec.lines:
        hurdle = isinstance(law := line.law, Regression) and law.crossing and not law.family.discrete
        if hurdle and line.name in table.values and any(each.name == name for each in law.formulas()[0].offsets):
            return _from_offsets(spec, table, name, [line], True)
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
    if line.law.family.support is Support.COUNT:
        return np.array([1.0, 3.0])
    pair = np.array([-1.0, 1.0]) * (sd or spec.fixed_value(f"{line.name}.sd") or 1.0)
    return np.asarray(np.exp(pair) if isinstance(line.law.family, Positive) else pair)
