"""The latents' distribution given the data and the parameters, as weighted points."""

from collections.abc import Callable, Mapping

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.likelihood.joint import JointDensity, Stage, Values, take_rows
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.notation.terms import Read

Rule = tuple[Mapping[str, Floats], Floats]
"""Standard scores for each normal latent of a stage, and their log weights. Each is [draw, point, owner]."""


def with_rule(density: JointDensity, rule: Callable[[Stage], Rule]) -> JointDensity:
    """The density of an explicit plan, with a value for every normal latent at each point."""

    def changed(stage: Stage | None) -> Stage | None:
        if stage is None or not stage.normals:
            return stage

        def shaped(values: Floats) -> Floats:
            draws, points, owners = values.shape
            return values.reshape(draws, *[1] * (stage.axis + 5), points, *[1] * (-stage.axis - 2), owners)

        scores, log_weights = rule(stage)
        return stage._replace(
            scores={name: shaped(each) for name, each in scores.items()}, log_weights=shaped(log_weights)
        )

    return density._replace(rows=changed(density.rows), units=changed(density.units))


def support_of_units(density: JointDensity, theta: Array, values: Values) -> tuple[Values, Array]:
    """The units' latents and their log weights, with the units along the last axis."""
    if density.units is None:
        return values, np.zeros((len(theta), 1, 1, 1, 1, 1))
    joint, values = density.unit_joint(NUMPY, theta, values)
    return values, joint - density.units.marginal(NUMPY, joint)


def support_of_rows(
    likelihood: Likelihood, density: JointDensity, theta: Array, values: Values
) -> tuple[dict[str, Array], Array, Array]:
    """Every hidden node in each row, with the log weights of its unit's points and of its own given those."""
    table, (values, of_units) = likelihood.table, support_of_units(density, theta, values)
    of_rows: Array = np.zeros(())
    if density.rows:
        joint, values = density.rows.joint(NUMPY, theta, values)
        of_rows = joint - density.rows.marginal(NUMPY, joint)
    owners = {node.unit: grouping(table, node.unit)[1] for node in likelihood.evidence.hidden if node.unit}
    hidden = {
        node.name: take_rows(NUMPY, values[Read(node.name)], owners.get(node.unit or ""))
        for node in likelihood.evidence.hidden
    }
    return hidden, take_rows(NUMPY, of_units, owners.get(likelihood.unit or "")), of_rows
