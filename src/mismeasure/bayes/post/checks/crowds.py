"""What a crowd's answer says against its model, and against its raters."""

import math
from collections.abc import Mapping

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.crowds import Crowd
from mismeasure.bayes.post.checks.verdicts import FIT, INDEPENDENCE, Check
from mismeasure.bayes.thresholds import FALSE_ALARMS

AT_CHANCE, BETTER_SWAPPED = 0.15, 0.3
"""On a scale of skill where guessing is 0 and no error is 1."""
MOST_SORTING = 3.5
"""The score is skewed, so its limit is far out."""
HARD_ITEMS = "Some items are hard for everyone, so the items' probabilities are too sure."


def sorting_check(score: float) -> Check:
    if score > MOST_SORTING:
        return Check(
            FIT,
            False,
            f"Some raters were given other classes than the rest (z = {score:.1f}), so one set of shares does not fit "
            "all items. If the items come in batches, run each batch apart.",
        )
    return Check(FIT, True, "One set of shares fits the items of every rater.")


def agreement_check(score: float) -> Check:
    if math.erfc(score / math.sqrt(2)) / 2 < FALSE_ALARMS:
        return Check(
            INDEPENDENCE, False, f"An item's raters are right or wrong together (z = {score:.1f}). {HARD_ITEMS}"
        )
    return Check(INDEPENDENCE, True, "Given its class, an item's ratings look independent.")


def gold_check(crowd: Crowd, shares: Floats, confusion: Floats) -> Check:
    """Label each gold item from its ratings alone, and count the errors against those that the model expects."""
    known = crowd.gold >= 0
    chances = crowd.chances(shares, confusion, blind=True)[0][:, known].astype(float)
    wrong, doubts = int((chances.argmax(axis=0) != crowd.gold[known]).sum()), 1 - chances.max(axis=0)
    fewer = np.eye(1, max(wrong, 1))[0] * bool(wrong)
    for doubt in doubts.tolist():
        fewer[1:], fewer[0] = fewer[1:] * (1 - doubt) + fewer[:-1] * doubt, fewer[0] * (1 - doubt)
    words = f"From the ratings alone, the model expects to miss {doubts.sum():.1f} of the {known.sum():,} gold items"
    if 1 - fewer.sum() < FALSE_ALARMS:
        return Check("gold", False, f"{words}, but it misses {wrong:,}. It is too sure of its labels.")
    return Check("gold", True, f"{words}, and it misses {wrong:,}.")


def _verdict_on(matrix: Floats) -> str | None:
    """Whether a rater, by the posterior mean of their matrix, is at `chance` or has labels `swapped`."""
    size = len(matrix)
    own = best = (np.trace(matrix) - 1) / (size - 1)
    if (matrix.max(axis=1).sum() - 1) / (size - 1) >= max(own, 0) + BETTER_SWAPPED:
        from scipy.optimize import linear_sum_assignment

        best = (matrix[linear_sum_assignment(matrix, maximize=True)].sum() - 1) / (size - 1)
    return "swapped" if best >= max(own, 0) + BETTER_SWAPPED else "chance" if own < AT_CHANCE else None


def suspects(confusion: Mapping[str, Floats]) -> dict[str, list[str]]:
    verdicts = {name: _verdict_on(matrix) for name, matrix in confusion.items()}
    return {kind: [name for name, own in verdicts.items() if own == kind] for kind in ("chance", "swapped")}
