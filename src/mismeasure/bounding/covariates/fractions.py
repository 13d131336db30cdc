"""Quantities as ratios of sums of plain means, which are averages over the covariates."""

from mismeasure.errors import InputError
from mismeasure.notation.terms import Apply, Constant, Mean, Term, apply, joined, summands

ONE = Constant(1.0)


def fraction(term: Term, text: str) -> tuple[Term, Term]:
    if isinstance(term, Mean) and term.given is not None:
        parts = (apply("*", Constant(w), Mean(apply("*", part, term.given))) for w, part in summands(term.term))
        return joined("+", list(parts)), Mean(term.given)
    if not isinstance(term, Apply):
        return term, ONE
    (a, below_a), (b, below_b) = (fraction(arg, text) for arg in term.args)
    fixed = [isinstance(arg, Constant) for arg in term.args]
    if term.operator in ("+", "-"):
        if below_a == below_b:
            return apply(term.operator, a, b), below_a
        if fixed[0]:
            return apply(term.operator, apply("*", a, below_b), b), below_b
        if fixed[1]:
            return apply(term.operator, a, apply("*", b, below_a)), below_a
    elif fixed[1] or (fixed[0] and term.operator == "*"):
        return apply(term.operator, a, b), below_a if fixed[1] else below_b
    elif term.operator == "/" and below_a == below_b:
        return a, b
    elif term.operator == "/" and fixed[0]:
        return apply("*", a, below_b), b
    raise InputError(
        f"covariates: {text!r} is not a sum of means, or a ratio of two such sums, so it is no average over the "
        "covariates. Ask for its parts one by one, or use `adjust`."
    )
