"""When sampling may stop, when it gives way to another estimator, and when its draws cannot be trusted."""

CHAINS = 4
"""Enough for R-hat to see one chain that went astray (Vehtari et al., 2021)."""
MANY_PARAMETERS = 30
"""Among more than this, the largest R-hat is high by chance alone."""


def r_hat_goal(parameters: int) -> float:
    """A run stops below this."""
    return 1.01 if parameters <= MANY_PARAMETERS else 1.028


def r_hat_limit(parameters: int) -> float:
    """A fit is unreliable above this. It is looser than the goal, so that a run that just missed that is kept."""
    return 1.03 if parameters <= MANY_PARAMETERS else 1.05


def least_ess(wanted: int) -> float:
    """A fit is unreliable below this. At 400, a mean's Monte Carlo error is a twentieth of its sd."""
    return 0.4 * min(wanted, 1_000)


def least_effect_ess(wanted: int) -> float:
    """The same for a group effect. They are many and seldom reported, so a tenth of an sd is enough."""
    return 0.1 * min(wanted, 1_000)


DIVERGENT_GOAL = 0.002
"""With a larger share of divergent transitions, NUTS starts again with smaller steps."""
DIVERGENT_LIMIT = 0.005
"""With a larger share even then, a region of that mass may have been missed, which can move an interval's end."""

QUADRATURE_TOLERANCE = 0.04
"""How far a finer quadrature may move the log density of one likely point against another: 4% of their odds."""
ROUNDING_TOLERANCE = 1e-3
"""How far rounding may move the log density that a sampler sees."""

NORMAL_TOLERANCE, NORMAL_TAIL_TOLERANCE = 0.03, 0.2
"""A normal stands for the posterior if their log ratio has a smaller sd, and is as near as the second in the tails.

No mean can then be off by more than 0.03 sds, which is the Monte Carlo error of 1,000 draws.
"""

MAX_QUICK_PARAMETERS = 150
"""Beyond this an independent proposal is accepted too seldom, so only NUTS is tried."""
NEGLIGIBLE_MODE = 7.0
"""A mode with this much less log mass than the best holds under a thousandth of the posterior, and is left out."""

VISITS = 60
"""An independence chain stays in one place for about the largest importance weight. A run is this many times that."""
STAYS = 6
"""A blocked walker runs this many times as long as any has stayed in one place, so that no stay dominates it."""
MOST_SWEEPS = 25
"""With more sweeps than this for each effective draw, NUTS is both faster and safer than blocked Metropolis."""
MOST_SKEWNESS = 0.85
"""A coefficient or rate more skewed than this marks a ridge, on which the group effects may be far from normal."""
EFFECT_ESS_SHARE = 0.2
"""Blocked Metropolis runs until the slowest effects have this share of the ESS, which is twice their limit."""
MOST_STUCK = 0.05
"""Under `bias`, the share of conditional chains that may fail to move. More could shift an end of the interval."""

QUERY_ERROR_GOAL, QUERY_ERROR_LIMIT = 0.03, 0.25
"""A query's error of integration, in posterior sds: the goal is the draws' own error, and the limit would show."""
PRIOR_TAIL = 1e-4
"""A posterior beyond this tail of a stated prior contradicts it. Under the model that is a 1 in 5,000 event."""
PRIOR_SENSITIVITY = 0.3
"""A quantity leans on the priors if doubling their weight would move its mean by this many sds."""
FALSE_ALARMS = 0.03
"""The chance that any check of a right model fails. The tests are asymptotic, so this leaves room below 5%."""
SURROGATE_TOLERANCE = 0.01
"""The most by which a polynomial that stands in for the log density may miss any exact value."""
