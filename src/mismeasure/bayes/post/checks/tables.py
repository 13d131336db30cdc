"""G squared on every cell, where the data are a small and complete table of counts."""

import math
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.families.base import Support
from mismeasure.bayes.likelihood.evidence import gather_evidence
from mismeasure.bayes.likelihood.likelihood import Likelihood, bind
from mismeasure.bayes.post.checks.verdicts import FIT, Test
from mismeasure.data.grouping import all_distinct
from mismeasure.tails import chi_square_tail

MOST_CELLS, LEAST_PER_CELL = 512, 5
OUT_OF_REACH = 1e-4
FIX = "Check any stated rates, or add a link between two of them, or a further latent."
LOOSEN = "Check the stated error rates and priors."


def table_tests(likelihood: Likelihood, thetas: Floats, step: float) -> list[Test]:
    """`thetas` are the values at the mode, and after a step in each parameter.

    The priors keep the mode from the maximum of the likelihood, so what a Newton step would gain is taken off.
    """
    design, table = likelihood.design, likelihood.table
    names = [node.name for node in likelihood.evidence.live if node.name not in design.spec.latent]
    classed = not likelihood.evidence.censoring and all(
        design.nodes[name].family.support is Support.CLASSES for name in names
    )
    if (
        design.main_unit
        or table.survey
        or design.validation
        or not classed
        or any(np.isnan(table.values[name]).any() for name in names)
    ):
        return []
    covariates = sorted({name for node in design.nodes.values() for name in node.parents} - design.nodes.keys())
    examples, stratum = all_distinct([table.values[name] for name in covariates], len(table))
    sizes = [len(examples), *(len(table.scales[name]) for name in names)]
    if math.prod(sizes) > min(MOST_CELLS, table.weights.sum() / LEAST_PER_CELL):
        return []
    grid = np.indices(sizes).reshape(len(sizes), -1)
    cells = replace(table.take(examples[grid[0]]), weights=np.ones(grid.shape[1]))
    cells = cells.with_values(
        {name: np.take(table.scales[name].values, codes) for name, codes in zip(names, grid[1:], strict=True)}
    )
    logs = bind(design, gather_evidence(design.nodes, cells), likelihood.plan, merge=False).pointwise(thetas)
    observed = np.bincount(np.ravel_multi_index([stratum, *map(table.codes, names)], sizes), table.weights, len(cells))
    expected = np.exp(logs[0]) * np.bincount(stratum, table.weights)[grid[0]]
    possible = expected > 1e-30
    observed, expected, scores = observed[possible], expected[possible], (logs[1:] - logs[0])[:, possible] / step
    directions = (scores * np.sqrt(expected)).T
    axes, lengths, _ = np.linalg.svd(directions / np.linalg.norm(directions, axis=0).clip(1e-300), full_matrices=False)
    axes = axes[:, lengths > 1e-4]
    residuals, free = (
        np.sign(observed - expected) * np.sqrt(_deviance(observed, expected)),
        len(expected) - len(examples),
    )
    inflation, tests, table_words = _inflation(expected), [], f"the table of {', '.join(names)}"
    gain = float(np.sum((residuals @ axes) ** 2))
    if (df := free - axes.shape[1]) > 0:
        statistic = max(float(residuals @ residuals) - gain, 0.0)
        finding = f"{table_words} has a G squared of {statistic:.1f} on {df} degrees of freedom"
        tests.append(Test(FIT, chi_square_tail(statistic / inflation, df), finding, FIX))
    # Even a saturated model can miss, where only a share below zero or above one would fit.
    if axes.size and (p_value := chi_square_tail(gain / inflation, free)) < OUT_OF_REACH:
        tests.append(Test(FIT, p_value, f"no values that the model allows come near {table_words}", LOOSEN))
    return tests


def _deviance(observed: Floats, expected: Floats) -> Floats:
    return np.asarray(2 * (observed * np.log(np.maximum(observed, 1) / expected) - observed + expected)).clip(0)


def _inflation(expected: Floats) -> float:
    """A cell's mean deviance under Poisson counts, which is above 1 where few are expected."""
    counts, few = np.arange(60.0)[:, None], expected.clip(max=20)
    chances = np.exp(counts * np.log(few) - few - np.cumsum(np.log(counts.clip(1)), axis=0))
    return max(float((chances * _deviance(counts, few)).sum(axis=0).mean()), 1.0)
