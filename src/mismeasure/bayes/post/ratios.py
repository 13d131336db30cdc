"""Which slopes are the logs of ratios, and of what kind."""

from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Piece, Sum
from mismeasure.bayes.design.parameters import ZERO, Role
from mismeasure.bayes.families.base import Count, Family, Linked, Positive
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.guessing import Guessing
from mismeasure.bayes.families.hurdle import Hurdle
from mismeasure.bayes.families.weibull import Weibull
from mismeasure.notation.terms import Piecewise

ODDS, HAZARD, RATE, PLAIN = "odds ratio", "hazard ratio", "rate ratio", "ratio"


def ratio_kinds(design: Design) -> dict[str, str]:
    """By the parameter's name. A spline's coefficient is no ratio of anything, and nor is a level with no reference."""
    kinds = {
        int(slot): kind
        for node in design.nodes.values()
        for key, argument in node.arguments.items()
        if (kind := _kind(node.family, key, argument))
        for piece in argument.pieces
        if _is_contrast(piece)
        for slot in piece.slots.flat
    }
    return {each.name: kinds[each.slot] for each in design.estimated if each.role is Role.SLOPE and each.slot in kinds}


def _kind(family: Family, key: str, argument: Sum) -> str | None:
    if argument.loglinear or key == "crossing":
        return PLAIN if argument.loglinear else ODDS
    if isinstance(family, Hurdle):
        return _kind(family.inner, key, argument)
    if isinstance(family, Linked):
        return None if isinstance(family, Guessing) else {"logit": ODDS, "cloglog": HAZARD}.get(family.link)
    if isinstance(family, Cox | Weibull):
        return HAZARD
    return RATE if isinstance(family, Count) else PLAIN if isinstance(family, Positive) else None


def _is_contrast(piece: Piece) -> bool:
    if any(isinstance(factor, Piecewise) and len(factor.coefficients[0]) > 1 for factor in piece.factors):
        return False
    return bool(piece.factors) or bool((piece.slots == ZERO).any())
