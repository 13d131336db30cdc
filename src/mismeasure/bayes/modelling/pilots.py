"""A rough value of every variable in every row, which gives default priors their location and scale."""

from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.modelling.implied import measurements
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table


def moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the sd of the finite values. An sd of zero is replaced by a size in the same units."""
    values, weights = np.broadcast_arrays(values, weights)
    kept = np.isfinite(values)
    if not kept.any():
        return 0.0, 1.0
    mean = float(np.average(values[kept], weights=weights[kept]))
    sd = float(np.sqrt(np.average((values[kept] - mean) ** 2, weights=weights[kept])))
    return mean, sd if sd > 1e-14 * abs(mean) else abs(mean) or 1.0


def measured_value(line: Line, lines: Sequence[Line], table: Table, name: str) -> Floats | None:
    """What one would use for a variable if error were ignored: the mean of its readings, or the commonest class."""
    if line.kind == "noisy" and line.truth in table.values and name not in table.values:
        return table.values[line.args["truth"].word]
    found = [each for each in measurements(name, lines) if all(column in table.values for column in each.names)]
    if not found:
        return None
    _, owner = grouping(table, line.unit)

    def average(readings: list[Floats]) -> Floats:
        total, count = (
            sum(np.bincount(owner, part(r) * table.weights) for r in readings) for part in (np.nan_to_num, np.isfinite)
        )
        return np.asarray(
            np.divide(total, count, out=np.full(owner.max() + 1, np.nan), where=np.asarray(count) > 0)[owner]
        )

    columns = [table.values[column] for each in found for column in each.names]
    if found[0].kind == "misclassified":
        values = table.scales[name].values
        if "trials" in found[0].args:
            return np.where(np.isnan(average(columns)), np.nan, np.take(values, average(columns) > 0))
        votes = np.array([average([np.where(np.isnan(c), np.nan, c == value) for c in columns]) for value in values])
        if "specificity" in found[0].args and found[0].args["specificity"].word in ("1", "1.0"):
            votes[0] = np.floor(votes[0])
        return np.where(np.isnan(votes[0]), np.nan, np.take(values, np.nan_to_num(votes).argmax(axis=0)))
    mean = average(columns)
    if found[0].kind == "item_response":
        centre, sd = moments(mean, table.weights)
        return (mean - centre) / sd
    return mean


def pilots(lines: Sequence[Line], table: Table) -> dict[str, Floats]:
    """Empty where nothing suggests a value. A latent that nothing measures directly gets a standard spread."""
    found = dict(table.values)
    for line in lines:
        for name in line.names:
            own = table.values.get(name, np.full(len(table), np.nan))
            guess = measured_value(line, lines, table, name) if np.isnan(own).any() else None
            found[name] = own if guess is None else np.where(np.isnan(own), guess, own)
    for line in (*lines, *reversed(lines)):
        if line.truth and line.kind in ("noisy", "censored"):
            for name, other in ((line.names[0], line.truth), (line.truth, line.names[0])):
                if np.isnan(found[name]).all():
                    found[name] = found[other]
    for name, values in found.items():
        if np.isnan(values).all():
            found[name] = np.resize(table.scales[name].values if name in table.scales else [-1.0, 1.0], len(table))
    return found
