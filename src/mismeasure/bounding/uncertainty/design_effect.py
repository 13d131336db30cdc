"""How many independent units a weighted or clustered sample is worth."""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.posing.sample import Sample


def effective_units(sample: Sample, direction: Floats | None = None, level: float = 0.95) -> float:
    """The sample's worth for estimating direction . masses (Korn and Graubard), or at best if none is given."""
    design, units = sample.design, sample.units
    assert units is not None
    if design is None:
        return units
    best = min(units, 1 / float(design.squared_weights.sum()))
    if direction is None:
        return best
    scores = _scores(sample, direction)
    simple = float(sample.pattern_shares @ scores**2)
    # Where the data do not vary in this direction, they cannot show how alike a cluster's rows are.
    varies = simple > 1e-14 * float(np.abs(direction).max()) ** 2
    worth = min(best, simple / max(design.variance(scores), 1e-300) if varies else design.independent_units)
    if design.clusters is None:
        return worth
    from scipy.special import ndtri, stdtrit

    if varies:
        # Pairing within clusters can beat a simple sample. One more discordant pair keeps the gain finite.
        worth = max(worth, simple / (design.variance(scores) + np.ptp(scores) ** 2 / (best * units)))
    tail = (1 + level) / 2
    return worth * float(ndtri(tail) / stdtrit(max(design.independent_units - 1, 1.0), tail)) ** 2


def _scores(sample: Sample, direction: Floats) -> Floats:
    """Each pattern's influence on the estimate of direction . masses."""
    masses = sample.masses.ravel()
    centred = direction - direction @ masses
    if all(len(cells) == 1 for cells in sample.patterns):
        return np.asarray(centred[np.concatenate(sample.patterns)])
    support = np.flatnonzero(masses)
    member = np.array([np.isin(support, cells) / masses[cells].sum() for cells in sample.patterns])
    information = member.T @ (member * sample.pattern_shares[:, None])
    return np.asarray(member @ np.linalg.lstsq(information, centred[support])[0])
