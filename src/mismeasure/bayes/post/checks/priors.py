"""Whether the posterior contradicts a stated prior, or leans on the priors."""

from collections.abc import Mapping, Sequence

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.parameters import LIMITS, Parameter
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.post.checks.verdicts import Check
from mismeasure.bayes.thresholds import PRIOR_SENSITIVITY, PRIOR_TAIL
from mismeasure.errors import listing

PRIOR_DRAWS, SCREENING_DRAWS = 400_000, 2_000
FLAT = (Prior("beta", (1.0, 1.0)), Prior("beta", (2.0, 1.0)), Prior("logistic", (0.0, 1.0)))
"""On the scale of a probability these are flat, or lean by one observation."""


def prior_conflict(parameters: Sequence[Parameter], theta: Floats) -> str | None:
    """The words for each prior, given by name, in whose far tail the posterior's median lies."""
    stated = [
        p for p in parameters if p.source == "name" and not p.held and p.prior.law not in ("uniform", "dirichlet")
    ]
    medians = {p: float(np.median(theta[:, p.slot])) for p in stated if p.prior not in FLAT}
    clashes = [f"{p.name} is {median:.3g}, against {p.prior}" for p, median in medians.items() if _is_beyond(p, median)]
    if not clashes:
        return None
    return (
        f"The data contradict the stated priors: {listing(clashes, str)}. Check the priors and the model. For a bias "
        "analysis, in which they are kept whatever the data say, list these parameters under `bias`."
    )


def _is_beyond(parameter: Parameter, value: float) -> bool:
    """Being near a limit at which the prior is densest, as an sd near zero is, contradicts nothing."""
    for count, share in ((SCREENING_DRAWS, 0.01), (PRIOR_DRAWS, PRIOR_TAIL)):
        draws = parameter.prior.draws(np.random.default_rng(0), count)
        if min(np.mean(draws <= value), np.mean(draws >= value)) > share:
            return False
    with np.errstate(all="ignore"):
        own, typical = parameter.prior.log_kernel(np.array([value, np.median(draws)]))
    return bool(own < typical)


def piled_at_limits(parameters: Sequence[Parameter], theta: Floats) -> list[str]:
    """Those whose narrow posterior falls away from an end of a uniform prior, as an exponential would."""
    piled = []
    for parameter in (p for p in parameters if p.prior.law == "uniform" and not p.held):
        values, (low, high) = theta[:, parameter.slot], parameter.prior.arguments
        ends = [end for end in (low, high) if end not in LIMITS.get(parameter.role, ())]
        if values.std() < (high - low) / 10 and any(abs(values.mean() - end) < 1.15 * values.std() for end in ends):
            piled.append(parameter.name)
    return piled


def prior_check(
    draws: Mapping[str, Floats], log_prior: Floats, ess: float, conflict: str | None, piled: Sequence[str]
) -> Check:
    """Power-scaling: doubling the prior's weight moves a mean by about its covariance with the log prior."""
    if conflict:
        return Check("priors", False, conflict)
    if piled:
        return Check(
            "priors",
            False,
            f"The posterior is piled against a limit of the prior of {listing(piled, str)}. Check that limit.",
        )
    leaning = {}
    for name, values in draws.items():
        own = log_prior[:: -(-len(log_prior) // len(values))][: len(values)]
        if values.std() > 1e-12 * np.abs(values).max() and len(own) == len(values):
            scores, centred = (values - values.mean()) / values.std(), own - own.mean()
            noise = 3 * centred.std() / np.sqrt(max(min(ess, len(values)), 1))
            leaning[name] = max(abs(np.mean(scores * centred)), -np.mean(scores**2 * centred) / 1.4) - noise
    names = sorted((name for name in leaning if leaning[name] > PRIOR_SENSITIVITY), key=lambda name: -leaning[name])
    if not names:
        return Check("priors", True, "Doubling the weight of the priors would change little.")
    return Check("priors", False, f"These lean on the priors, so check that you believe them: {listing(names, str)}.")
