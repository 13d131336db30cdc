"""Choose the integration and the sampler, and check both against the draws that they give."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ParamSpec, TypeVar

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.integration.density import Density, log_density
from mismeasure.bayes.integration.forks import require_jax
from mismeasure.bayes.integration.planning import MAX_SAMPLED, Planned, first_plan, workable
from mismeasure.bayes.maths.backend import is_possible
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.maths.quadrature import ORDERS
from mismeasure.bayes.modelling.evidence import Evidence
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.sampling.groups.approximation import Bulk, bulk_of
from mismeasure.bayes.sampling.groups.audit import uncovered_effect
from mismeasure.bayes.sampling.groups.sweeps import swept_draws
from mismeasure.bayes.sampling.laplace import Mode, modes
from mismeasure.bayes.sampling.metropolis import independent_draws
from mismeasure.errors import InputError
from mismeasure.parallel import Progress

STEADY = 0.04
"""How far a finer quadrature may move the log density of one likely point against another."""
MAX_NODES, SMALL_GRID = 200, 400_000
STARTS = 3
MAX_QUICK = 150
"""With more structural values than this, only NUTS is tried."""
P = ParamSpec("P")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, slots=True)
class Posterior:
    """`draws` are free vectors, as [chain, draw, value]. `uncovered` is the slot of an effect that they fail."""

    draws: Floats
    planned: Planned
    method: str
    uncovered: int | None
    divergent: float = 0.0

    def thinned(self, count: int) -> Floats:
        flat = self.draws.reshape(-1, self.draws.shape[-1])
        return np.asarray(flat[np.linspace(0, len(flat) - 1, min(count, len(flat))).astype(int)])


@np.errstate(all="ignore")
def sampled(model: Model, found: Evidence, random: Random, progress: Progress) -> Posterior:
    current, peaks = _first(model, found, random), list[Mode]()
    plain = not (found.hidden or any(line.kind == "student" for line in model.lines))
    starts, shared = 1 if plain else STARTS, model.transform.shared
    quick = model.keys.sampler == "auto" and shared <= MAX_QUICK
    while True:
        progress("Finding the mode", None)
        peaks = _peaks(current, random, starts, peaks) if current.likelihood.size == shared else []
        bulk = _attempt(bulk_of, current, random, starts=starts) if quick and not peaks else None
        if likely := peaks[0] if peaks else bulk:
            coarse, current = current.plan, _settled(model, found, current, likely.draws(random, 8), ORDERS[0])
            if current.plan.order > coarse.order or current.plan.sampled != coarse.sampled:
                continue
        samplers = _Samplers(current, random, model.keys.ess, progress, audited=not plain)
        posterior = samplers.blocked(bulk) if bulk else samplers.independent(peaks) if quick and peaks else None
        posterior = posterior or samplers.nuts(peaks)
        better = _settled(model, found, posterior.planned, posterior.thinned(12), current.plan.order, 2 * STEADY)
        if better.plan == current.plan:
            return posterior
        current = better
        model = replace(model, transform=better.likelihood.transform)


@dataclass(frozen=True, slots=True)
class _Samplers:
    """Those that compile nothing give None when they doubt their draws. If `audited`, so are the group effects."""

    current: Planned
    random: Random
    ess: int
    progress: Progress
    audited: bool

    def independent(self, peaks: list[Mode]) -> Posterior | None:
        draws = independent_draws(Density(self.current), peaks, self.random, self.ess, self.progress)
        return None if draws is None else self._posterior("independence Metropolis", draws, self.current)

    def blocked(self, bulk: Bulk, *, hopping: bool = False) -> Posterior | None:
        draws = _attempt(swept_draws, bulk.on(self.current), self.random, self.ess, self.progress, hopping=hopping)
        if draws is None:
            return None
        found = self._posterior("blocked Metropolis", draws, self.current)
        return found if found.uncovered is None or hopping else self.blocked(bulk, hopping=True) or found

    def nuts(self, peaks: list[Mode]) -> Posterior:
        require_jax()
        self.progress("Compiling", None)
        from mismeasure.bayes.sampling.hamiltonian import hamiltonian_draws

        run = hamiltonian_draws(self.current, peaks, self.random, self.ess, self.progress)
        _check_possible(log_density(run.planned, run.draws[:, -1]).max())
        return replace(self._posterior("NUTS", run.draws, run.planned), divergent=run.divergent)

    def _posterior(self, method: str, draws: Floats, planned: Planned) -> Posterior:
        uncovered = uncovered_effect(planned, draws, self.ess, self.random) if self.audited else None
        return Posterior(draws, planned, method + _integration(planned), uncovered)


def _peaks(current: Planned, random: Random, starts: int, earlier: list[Mode]) -> list[Mode]:
    """`earlier` are those under a coarser quadrature. If it had just one, a finer one only moves it."""
    near = (earlier[0].point, earlier[0].root) if earlier else None
    peaks = modes(Density(current), random, starts=1 if len(earlier) == 1 else starts, near=near)
    _check_possible(peaks[0].height)
    return peaks


def _check_possible(height: float) -> None:
    if not is_possible(height):
        raise InputError(
            "The model gives these data no chance at all: an error rate of zero, a fixed parameter or a "
            "transform rules out some row. Loosen it, or correct the data."
        )


def _attempt(step: Callable[P, Outcome | None], *args: P.args, **kwargs: P.kwargs) -> Outcome | None:
    """A step that rests on an approximation, which may break down. NUTS needs none."""
    try:
        return step(*args, **kwargs)
    except np.linalg.LinAlgError:
        return None


def _integration(current: Planned) -> str:
    stages = [stage for stage in (current.likelihood.rows, current.likelihood.units) if stage]
    how = "in closed form" if current.nodes == 1 else f"by quadrature on {current.nodes} nodes"
    parts = [
        (", ".join(name for stage in stages for name in stage.classes), "summed out"),
        (", ".join(x.name for stage in stages for x in stage.normals), f"integrated out {how}"),
        (", ".join(sorted(current.plan.sampled)), "sampled"),
    ]
    return "".join(f"; {names} {way}" for names, way in parts if names)


def _first(model: Model, found: Evidence, random: Random) -> Planned:
    """A guess at the order of quadrature, from points about the start."""
    plan = first_plan(found, ORDERS[1])
    if model.keys.sampler == "plain":
        plan = replace(plan, sampled=frozenset(node.name for node in found.hidden if not node.family.discrete))
    current = workable(model, found, plan)
    if current.nodes == 1:
        return current
    points = random.normal(0, 0.35, (3, current.likelihood.size))
    heights = log_density(current, points)
    for order in ORDERS[2:7]:
        finer = workable(model, found, replace(current.plan, order=order))
        if finer.plan.sampled != current.plan.sampled or not _affordable(finer):
            break
        finer_heights = log_density(finer, points)
        if np.median(
            np.abs(np.nan_to_num(finer_heights, neginf=0) - np.nan_to_num(heights, neginf=0))
        ) < 0.01 * np.sqrt(current.table.weights.sum()):
            break
        current, heights = finer, finer_heights
    return current


def _affordable(current: Planned) -> bool:
    rows = len(current.table)
    return current.nodes <= MAX_NODES or current.nodes * rows <= SMALL_GRID or current.table.weights.sum() > MAX_SAMPLED


def _settled(
    model: Model, found: Evidence, current: Planned, points: Floats, lowest: int, steady: float = STEADY
) -> Planned:
    """The plan with the fewest nodes, from `lowest` up, that a finer one agrees with; failing that, one that
    samples more.
    """
    if current.nodes == 1:
        return current
    model = replace(model, transform=current.likelihood.transform)
    tried: list[tuple[Planned, Floats]] = []
    for order in ORDERS[ORDERS.index(lowest) :]:
        finer = workable(model, found, replace(current.plan, order=order))
        if finer.plan.sampled != current.plan.sampled or (tried and not _affordable(tried[-1][0])):
            break
        heights = log_density(finer, points)
        if order > current.plan.order:
            usable = np.isfinite(heights)
            for coarser, own in tried:
                if usable.any() and np.ptp((heights - own)[usable]) < steady:
                    return current if coarser.plan == current.plan else coarser
        tried.append((finer, heights))
    stage = next(s for s in (current.likelihood.units, current.likelihood.rows) if s and s.log_weights.size > 1)
    more = current.plan.sampled | {x.name for x in stage.normals}
    return workable(model, found, replace(current.plan, order=ORDERS[2], sampled=more))
