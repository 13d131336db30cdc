"""A fitted misclassification line as confusion matrices."""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.plug_ins import plug_in_table
from mismeasure.bayes.families.base import Classes
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.post.predict import BoundNode
from mismeasure.data.table import Table

DRAWS, ROWS = 500, 200


def confusion_matrices(design: Design, table: Table, theta: Floats, name: str) -> dict[str, Floats]:
    """For each level of `by`, the posterior mean of P(reported | true) over the rows, as [true, reported]."""
    node = design.nodes[name]
    truth, by = str(node.line.truth), node.line.law.by
    family = node.family if isinstance(node.family, Classes) else Bernoulli()
    theta, classes = theta[:: max(len(theta) // DRAWS, 1)].copy(), np.reshape(table.scales[truth].values, (-1, 1, 1))
    table = table if node.parents - {truth} <= table.values.keys() else plug_in_table(design.spec, table)
    codes, matrices = table.codes(by) if by else np.zeros(len(table)), {}
    for position, level in enumerate(table.scales[by].names if by else [name]):
        if len(rows := np.flatnonzero(codes == position)):
            bound = BoundNode(node, table, rows[:: max(len(rows) // ROWS, 1)], {truth})
            args = {key: value + 0 * classes for key, value in bound.arguments(theta, {truth: classes}).items()}
            matrices[level] = np.column_stack([chance.mean(axis=(1, 2)) for chance in family.chances(args)])
    return matrices
