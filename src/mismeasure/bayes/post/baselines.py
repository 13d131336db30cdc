"""A Cox model's baseline hazard in finer steps, so that a risk by any time has its whole uncertainty.

The fit has a rate for each of a few steps. Given that, the shares of a step's hazard that fall in its parts are
Dirichlet, with the parts' events as counts, whatever the other parameters are. So they can be drawn after the fit.
"""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, Piece, Sum
from mismeasure.bayes.families.cox import Cox
from mismeasure.data.table import Table

GROWTH = 1.3
"""Of the cumulative hazard's variance, across one part. Inside a part its sd is then at most 3% too small."""
MOST_PARTS = 2_000


def with_fine_baselines(design: Design, table: Table, theta: Floats) -> tuple[Design, Floats]:
    """The draws get a further slot for each part. It is for going forward from a fit, and not for its likelihood."""
    nodes, random = dict(design.nodes), np.random.default_rng(0)
    for node in design.nodes.values():
        if not isinstance(node.family, Cox):
            continue
        ends, masses, events = _parts(node, node.family, table)
        steps, (piece,) = node.family.step(ends), node.arguments["baseline"].pieces
        factors = (random.standard_gamma(events, (len(theta), len(ends))) / events).clip(1e-12)
        firsts = np.searchsorted(steps, np.arange(len(piece.slots)))
        means = np.add.reduceat(factors * masses, firsts, axis=1) / np.add.reduceat(masses, firsts)
        baseline = Sum((Piece(theta.shape[1] + np.arange(len(ends))),))
        theta = np.hstack([theta, theta[:, piece.slots[steps]] + np.log(factors / means[:, steps])])
        family = replace(node.family, edges=np.append(0.0, ends))
        nodes[node.name] = replace(node, family=family, arguments={**node.arguments, "baseline": baseline})
    return replace(design, nodes=nodes), theta


def _parts(node: Node, family: Cox, table: Table) -> tuple[Floats, Floats, Floats]:
    """The clock's reading at the end of each part, the weight of its events, and their effective number."""
    assert node.watch is not None
    happened = table.values[node.watch.event] > 0
    times, strata = table.values[node.name], table.values.get(node.line.law.by or "", np.zeros(len(table)))
    growth = np.log(GROWTH) * max(20 * len(family.clocks) / MOST_PARTS, 1)
    parts = []
    for clock in (each for each in family.clocks if len(each.times)):
        rows = np.flatnonzero(happened & (strata == clock.level) & ~np.isnan(times))
        places, own = np.searchsorted(clock.times, times[rows]), table.masses[rows]
        masses, squares = (np.bincount(places, each) for each in (own, own**2 / table.weights[rows]))
        readings, jumps = clock.readings[1:], np.diff(clock.readings)
        variances = jumps**2 * squares / masses**2
        bands = np.floor(np.log(np.cumsum(variances) / variances[0]) / growth)
        ends = np.flatnonzero((np.diff(bands, append=np.inf) > 0) | np.isin(readings, family.edges))
        masses, jumps, variances = (np.add.reduceat(each, [0, *ends[:-1] + 1]) for each in (masses, jumps, variances))
        parts.append([readings[ends], masses, jumps**2 / variances])
    ends, masses, events = np.hstack(parts)
    return ends, masses, events
