"""NUTS, the estimator of last resort. It declines nothing, and says instead what is wrong with its draws."""

from dataclasses import dataclass

from mismeasure.bayes.estimators.groups.audit import audit_effects
from mismeasure.bayes.estimators.interface import Estimate, Target, check_possible
from mismeasure.bayes.likelihood.forks import require_jax
from mismeasure.bayes.likelihood.posterior import log_density
from mismeasure.bayes.thresholds import DIVERGENT_LIMIT
from mismeasure.parallel import Progress


@dataclass(frozen=True, slots=True)
class Nuts:
    name: str = "NUTS"

    def run(self, target: Target, progress: Progress) -> Estimate:
        require_jax()
        modes = target.modes
        progress("Compiling", None)
        from mismeasure.bayes.estimators.warm_up import run_chains

        run = run_chains(target.likelihood, modes, target.random, target.ess, progress)
        check_possible(log_density(run.likelihood, run.draws[:, -1]).max())
        problems = audit_effects(target, run.likelihood, run.draws)
        if run.divergent > DIVERGENT_LIMIT:
            divergences = (
                f"{run.divergent:.1%} of transitions diverged, so part of the posterior was missed. An sd near zero is "
                "the usual cause; give it a prior that keeps it away."
            )
            problems = (divergences, *problems)
        return Estimate(run.draws, run.likelihood, self.name, modes[0] if modes else None, problems)
