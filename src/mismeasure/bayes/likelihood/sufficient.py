"""A few weighted rows in place of many, where the likelihood needs only their means and covariances.

Under normal lines, a row's log likelihood is quadratic in the columns that enter those lines linearly. Among rows that
agree in all else, d such columns can therefore give way to d + 1 rows with the same first two moments. That is exact.
"""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.likelihood.evidence import Evidence
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.data.grouping import distinct
from mismeasure.notation.terms import Read, reads


def sufficient_rows(likelihood: Likelihood) -> Evidence | None:
    """None if some latent has no closed form, or if this would not halve the rows."""
    evidence, table = likelihood.evidence, likelihood.table
    closed = all(not stage.others and stage.combinations == 1 for stage in likelihood.density.stages)
    if not closed or likelihood.plan.sampled or table.survey or evidence.censoring or evidence.exact:
        return None
    fixed = {name for node in evidence.live for name in _not_quadratic(node)}
    used = {name for node in evidence.live for name in (node.name, *names_in(node.fitted))}
    names = sorted(name for name in used - fixed if not np.isnan(table.values[name]).all())
    if not names:
        return None
    columns = np.array([table.values[name] for name in names])
    gaps = [1 * own for own in np.isnan(columns) if own.any()]
    found = distinct([*(table.values[name] for name in sorted(fixed)), *gaps], len(table), most=len(table) // 2)
    if found is None:
        return None
    (examples, cell), size = found, len(names) + 1
    is_large = np.bincount(cell) > size
    kept, large = np.flatnonzero(~is_large[cell]), np.flatnonzero(is_large)
    if 2 * (len(kept) + size * len(large)) > len(table):
        return None
    points = _matching_points(columns, table.weights, cell, large).reshape(len(names), -1)
    weights = np.repeat(np.bincount(cell, table.weights)[large] / size, size)
    few = evidence.take(np.append(kept, np.repeat(examples[large], size)), np.append(table.weights[kept], weights))
    values = {name: np.append(table.values[name][kept], own) for name, own in zip(names, points, strict=True)}
    return replace(few, table=few.table.with_values(values))


def _not_quadratic(node: Node) -> set[str]:
    """The columns in which the node's factor is anything but the square of a linear function."""
    if node.family != Normal() or node.unit or node.fitted["eta"].loglinear:
        return {node.name, *names_in(node.fitted), *filter(None, [node.unit])}
    names = names_in({key: argument for key, argument in node.fitted.items() if key != "eta"})
    for piece in node.fitted["eta"].pieces:
        varying = [factor for factor in piece.factors if reads(factor)]
        names |= set(piece.keys) if len(varying) == 1 and isinstance(varying[0], Read) else piece.names
    return names


def _matching_points(columns: Floats, weights: Floats, cell: Ints, wanted: Ints) -> Floats:
    """The corners of a simplex with each wanted cell's mean and covariance, as [column, cell, corner]."""
    count, shares = len(columns), weights / np.bincount(cell, weights)[cell]
    means = np.array([np.bincount(cell, shares * column) for column in columns])
    centred = np.nan_to_num(columns - means[:, cell])
    units = np.sqrt((centred**2).mean(axis=1)).clip(1e-300)
    centred /= units[:, None]
    covariances = np.zeros((len(wanted), count, count))
    for i, j in zip(*np.tril_indices(count), strict=True):
        covariances[:, i, j] = np.bincount(cell, shares * centred[i] * centred[j])[wanted]
    variances, axes = np.linalg.eigh(covariances)
    corners = np.linalg.svd(np.ones((1, count + 1)))[2][1:] * np.sqrt(count + 1)
    moves = (axes * np.sqrt(variances.clip(0))[:, None]) @ corners
    return np.asarray(means[:, wanted, None] + units[:, None, None] * moves.transpose(1, 0, 2))
