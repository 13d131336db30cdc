"""A fitted misclassification line as confusion matrices."""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Bernoulli, Classes
from mismeasure.bayes.modelling.forward import bound_arguments
from mismeasure.notation.terms import Read

DRAWS, ROWS = 500, 200


def confusion_matrices(fit: Fit, name: str) -> dict[str, Floats]:
    """For each level of the line's `by`, the posterior mean of P(reported | true), averaged over rows, as [true,
    reported].
    """
    model, table = fit.model, fit.model.table
    node, truth = model.nodes[name], model.nodes[name].line.args["truth"].word
    by = node.line.args["by"].word if "by" in node.line.args else None
    family = node.family if isinstance(node.family, Classes) else Bernoulli()
    flat = fit.values.reshape(-1, fit.values.shape[-1])
    params, classes = flat[:: max(len(flat) // DRAWS, 1)].copy(), np.reshape(table.scales[truth].values, (-1, 1, 1))
    others = {other: model.rough.values[other] for other in node.parents if other not in table.values}
    rough, found = table.with_values(others), {}
    codes = table.codes(by) if by else np.zeros(len(table))
    for position, level in enumerate(table.scales[by].names if by else [name]):
        rows = np.flatnonzero(codes == position)
        if len(rows):
            arguments = bound_arguments(node, rough, rows[:: max(len(rows) // ROWS, 1)], {truth})
            args = {
                key: argument.value(NUMPY, params, {Read(truth): classes}) + 0 * classes
                for key, argument in arguments.items()
            }
            found[level] = np.column_stack([chance.mean(axis=(1, 2)) for chance in family.chances(args)])
    return found
