"""What every estimator takes and gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.modes import Mode, find_modes
from mismeasure.bayes.estimators.starts import choose_starts
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.likelihood.posterior import LogPosterior
from mismeasure.bayes.maths.backend import Random, is_possible
from mismeasure.bayes.thresholds import MAX_QUICK_PARAMETERS
from mismeasure.errors import InputError
from mismeasure.parallel import Progress

if TYPE_CHECKING:
    from mismeasure.bayes.estimators.groups.approximation import GroupMode


@dataclass(frozen=True, slots=True)
class Estimate:
    """`draws` are free vectors of `likelihood`, as [chain, draw, value]. `mode` is the heaviest, where it is known.
    Its `root` has a column for each value that was fitted, not held.

    `problems` are what the estimator itself found wrong with its draws.
    """

    draws: Floats
    likelihood: Likelihood
    method: str
    mode: Mode | None = None
    problems: tuple[str, ...] = ()

    def thin(self, count: int) -> Floats:
        flat = self.draws.reshape(-1, self.draws.shape[-1])
        return np.asarray(flat[np.linspace(0, len(flat) - 1, min(count, len(flat))).astype(int)])


@dataclass(frozen=True, slots=True)
class Declined:
    """`reason` completes the sentence "It declined because ..."."""

    reason: str


class Target:
    """A posterior to draw from, to an effective sample size of `ess`. Its modes are found when first asked for.

    `earlier` are the modes under a coarser quadrature. If it had just one, a finer one only moves it.
    """

    def __init__(self, likelihood: Likelihood, ess: int, random: Random, earlier: list[Mode] | None = None) -> None:
        self.likelihood, self.ess, self.random, self._earlier = likelihood, ess, random, earlier or []

    @property
    def may_have_several_modes(self) -> bool:
        evidence = self.likelihood.evidence
        return bool(evidence.hidden) or any(node.family.heavy_tailed for node in evidence.live)

    @property
    def has_local_values(self) -> bool:
        """Whether there are group effects or sampled latents."""
        return self.likelihood.density.size > self.likelihood.density.transform.shared

    @property
    def is_small(self) -> bool:
        return self.likelihood.density.transform.shared <= MAX_QUICK_PARAMETERS

    @cached_property
    def modes(self) -> list[Mode]:
        """The heaviest first. There are none with local values, whose joint mode says nothing of where the mass is."""
        if self.has_local_values:
            return []
        posterior = LogPosterior(self.likelihood, 0) if len(self._earlier) == 1 else LogPosterior(self.likelihood)
        near = (self._earlier[0].point, self._earlier[0].root) if self._earlier else None
        several = self.may_have_several_modes and len(self._earlier) != 1
        modes = find_modes(posterior, choose_starts(posterior) if several else np.empty((0, posterior.size)), near)
        check_possible(modes[0].log_density)
        return modes

    @cached_property
    def group_mode(self) -> GroupMode | None:
        if not (self.has_local_values and self.is_small):
            return None
        from mismeasure.bayes.estimators.groups.approximation import find_group_mode

        try:
            return find_group_mode(self.likelihood, self.random, several=self.may_have_several_modes)
        except np.linalg.LinAlgError:
            return None

    def on(self, likelihood: Likelihood) -> Target:
        """With a coarser quadrature that gives the same density, so that what was located still holds."""
        target = Target(likelihood, self.ess, self.random)
        target.modes, target.group_mode = self.modes, self.group_mode and self.group_mode.on(likelihood)
        return target


class Estimator(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, target: Target, progress: Progress) -> Estimate | Declined: ...


def check_possible(log_density: float) -> None:
    if not is_possible(log_density):
        raise InputError(
            "The model gives these data no chance at all: an error rate of zero, a fixed parameter or a "
            "transform rules out some row. Loosen it, or correct the data."
        )
