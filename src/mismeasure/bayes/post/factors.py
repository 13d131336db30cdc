"""What psychometricians report of factor and item models: standardised loadings, reliability, chi-square and RMSEA."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.estimators.interface import Estimate
from mismeasure.bayes.estimators.modes import maximise
from mismeasure.bayes.families.base import Classes
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.likelihood.batched import BatchedDensity, defined
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.quadrature import line_rule
from mismeasure.bayes.post.predict import BoundNode, expanded
from mismeasure.bayes.spec.lines import ItemResponse, Regression
from mismeasure.data.table import Table
from mismeasure.notation.terms import Read, reads
from mismeasure.tails import chi_square_tail

DRAWS, ROWS, ORDER = 400, 1_000, 25
LOGISTIC_VARIANCE = math.pi**2 / 3
MOST_POLISHED = 5_000
"""With more rows the priors do not move the mode enough to change the chi-square."""


@dataclass(frozen=True, slots=True)
class Factor:
    """Draws of its standardised loadings, and of the reliability of its indicators' sum, with reversed ones turned."""

    loadings: dict[str, Floats]
    reliability: Floats


@dataclass(frozen=True, slots=True)
class _System:
    """The normal nodes that are linear in each other, for some draws and rows.

    `slopes` and `covariance` are [draw, node, node], and `means` [draw, node, row].
    """

    names: list[str]
    slopes: Floats
    means: Floats
    covariance: Floats

    @staticmethod
    def of(design: Design, table: Table, theta: Floats) -> _System:
        nodes: dict[str, Node] = {}
        for name, node in design.nodes.items():
            if _is_linear(node, design) and names_in(node.fitted) & design.nodes.keys() <= nodes.keys():
                nodes[name] = node
        size, rows, zeros = len(nodes), np.arange(len(table)), dict.fromkeys(nodes, 0.0)
        direct, slopes = np.zeros((2, len(theta), size, size))
        constants, variances = np.zeros((len(theta), size, len(table))), np.zeros((len(theta), size))
        for i, node in enumerate(nodes.values()):
            given, own = (BoundNode(node, table, rows, nodes, conditional=side) for side in (True, False))
            args = given.arguments(theta, zeros)
            constants[:, i], variances[:, i] = args["eta"], np.mean(np.atleast_1d(args["sd"]) ** 2, axis=-1)
            for j, name in ((j, name) for j, name in enumerate(nodes) if name in names_in(node.fitted)):
                for matrix, bound in ((slopes, given), (direct, own)):
                    before, after = (bound.arguments(theta, zeros | {name: value})["eta"] for value in (0.0, 1.0))
                    matrix[:, i, j] = np.mean(np.atleast_1d(after - before), axis=-1)
        total = np.linalg.inv(np.eye(size) - slopes)
        means = total @ constants
        centred = means - np.average(means, axis=2, weights=table.masses)[..., None]
        between = (centred * table.masses) @ centred.swapaxes(1, 2) / table.masses.sum()
        return _System(list(nodes), direct, means, between + (total * variances[:, None]) @ total.swapaxes(1, 2))


def _is_linear(node: Node, design: Design) -> bool:
    pieces = [(key, piece) for key, argument in node.fitted.items() for piece in argument.pieces]
    inside = [
        [each for each in piece.factors if design.nodes.keys() & {read.name for read in reads(each)}]
        for _, piece in pieces
    ]
    alone = all(
        not own or (key == "eta" and len(own) == 1 and isinstance(own[0], Read))
        for (key, _), own in zip(pieces, inside, strict=True)
    )
    return node.family == Normal() and not isinstance(node.line.law, ItemResponse) and alone


def _indicators(design: Design) -> dict[str, list[Node]]:
    """Of each latent that nothing reads on its own scale."""
    indicators = {}
    for name in (name for name in design.spec.latent if design.nodes[name].family == Normal()):
        children = [
            node for node in design.nodes.values() if name in node.predictors and node.name not in design.spec.latent
        ]
        items = [node for node in children if isinstance(node.line.law, ItemResponse)]
        lines = [node for node in children if isinstance(node.line.law, Regression) and _is_linear(node, design)]
        if items or (len(lines) > 1 and not design.spec.readings(name)):
            indicators[name] = items or lines
    return indicators


@np.errstate(all="ignore")
def factor_summaries(design: Design, table: Table, theta: Floats) -> dict[str, Factor]:
    if not (indicators := _indicators(design)):
        return {}
    theta, factors = theta[:: max(len(theta) // DRAWS, 1)].copy(), {}
    system = _System.of(design, expanded(table, design.main_unit, ROWS, np.random.default_rng(0)), theta)
    variances = np.diagonal(system.covariance, axis1=1, axis2=2)
    for name, nodes in ((name, nodes) for name, nodes in indicators.items() if name in system.names):
        sd = np.sqrt(variances[:, j := system.names.index(name)])
        if isinstance(nodes[0].line.law, ItemResponse):
            factors[name] = _of_items(nodes, table, theta, system.means[:, j].mean(axis=1), sd)
        elif places := [system.names.index(node.name) for node in nodes if node.name in system.names]:
            loadings = system.slopes[:, places, j] * sd[:, None]
            signs = np.sign(loadings.mean(axis=0))
            whole = signs @ system.covariance[:, places][:, :, places] @ signs
            standard = (loadings / np.sqrt(variances[:, places])).T
            factors[name] = Factor(
                dict(zip((system.names[i] for i in places), standard, strict=True)), (loadings @ signs) ** 2 / whole
            )
    return factors


def item_rows(nodes: list[Node], table: Table) -> Iterator[tuple[str, Node, int]]:
    """Each item's name, its node, and a row that has it."""
    for node in nodes:
        key = next(iter(node.line.law.splits()), None)
        for row in np.unique(table.values[key], return_index=True)[1].tolist() if key else [0]:
            yield table.scales[key].names[table.codes(key)[row]] if key else node.name, node, row


def _of_items(nodes: list[Node], table: Table, theta: Floats, mean: Floats, sd: Floats) -> Factor:
    """A loading is that of the response behind an answer. The reliability is Var(E[sum | trait]) / Var(sum)."""
    scores, weights = line_rule(ORDER)
    trait, weights, name = mean[:, None] + sd[:, None] * scores, np.exp(weights), str(nodes[0].line.truth)
    loadings, expected, error = {}, 0 * trait, 0 * trait
    for label, node, row in item_rows(nodes, table):
        args = BoundNode(node, table, np.array([row]), {name}).arguments(theta, {name: trait})
        slope, own = args["eta"] @ (scores * weights), node.family.mean(args)
        loadings[label] = slope / np.sqrt(slope**2 + (args["sd"][:, 0] ** 2 if "sd" in args else LOGISTIC_VARIANCE))
        expected = expected + np.sign(slope.mean()) * own
        if isinstance(node.family, Classes):
            error = error + sum(chance * (k - own) ** 2 for k, chance in enumerate(node.family.chances(args)))
        else:
            error = error + args["sd"] ** 2
    true = expected**2 @ weights - (expected @ weights) ** 2
    return Factor(loadings, true / (true + error @ weights))


class _LogLikelihood(BatchedDensity):
    def __init__(self, likelihood: Likelihood) -> None:
        self._density, self.size, self.work = likelihood.density, likelihood.density.size, likelihood.work

    def values(self, batch: Floats) -> Floats:
        return defined(self._density.log_likelihood(NUMPY, *self._density.unpack(NUMPY, batch)[:2]))


@np.errstate(all="ignore")
def covariance_fit(estimate: Estimate, table: Table) -> dict[str, float] | None:
    """The likelihood ratio against free means and covariances given the covariates, at the maximum of the likelihood.

    It is for complete rows of normal nodes, in a simple sample.
    """
    likelihood, mode = estimate.likelihood, estimate.mode
    design, units = likelihood.design, table.weights.sum()
    observed = [name for name in design.nodes if name not in design.spec.latent]
    plain = not (table.survey or design.validation or design.main_unit or likelihood.evidence.censoring)
    if mode is None or not plain or not _indicators(design) or mode.root.shape[1] < len(mode.point):
        return None
    values = np.array([table.values[name] for name in observed])
    system = _System.of(design, table, likelihood.density.transform.forward(NUMPY, estimate.thin(4))[0])
    if (
        system.names != list(design.nodes)
        or np.isnan(values).any()
        or any(n.fitted["sd"].names for n in design.nodes.values())
    ):
        return None
    roots = np.sqrt(table.weights)
    columns = np.vstack([system.means.reshape(-1, len(table)), np.ones(len(table))]) * roots
    axes, lengths, _ = np.linalg.svd(
        (columns / np.linalg.norm(columns, axis=1, keepdims=True).clip(1e-300)).T, full_matrices=False
    )
    axes, values = axes[:, lengths > 1e-9], values * roots
    residuals = values - values @ axes @ axes.T
    saturated = (
        -units
        / 2
        * (np.linalg.slogdet(residuals @ residuals.T / units)[1] + len(observed) * math.log(math.tau * math.e))
    )
    density = _LogLikelihood(likelihood)
    best = maximise(density, mode.point, mode.root) if len(table) <= MOST_POLISHED else mode.point
    statistic = max(2 * float(saturated - density.values(best[None])[0]), 0.0)
    df = len(observed) * axes.shape[1] + math.comb(len(observed) + 1, 2) - density.size
    if df <= 0 or not math.isfinite(statistic):
        return None
    rmsea = math.sqrt(max(statistic - df, 0.0) / df / units)
    return {"chi_square": statistic, "df": df, "p_value": chi_square_tail(statistic, df), "rmsea": rmsea}
