"""What each operator of the notation does to arrays, for NumPy and JAX alike."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

from mismeasure.notation.terms import Apply, Constant, Piecewise, Term

FUNCTIONS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "**": "power",
    "=": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "and": "logical_and",
    "or": "logical_or",
    "not": "logical_not",
}
OPERATORS = (*FUNCTIONS, "abs", "log", "exp", "sqrt", "expit", "rank")


def operate(library: ModuleType, operator: str, *args: Any) -> Any:
    """Apply an operator or a function. Events come back as 0.0 and 1.0, and `rank` as -1, 0 or 1."""
    if operator == "rank":
        return library.sign(args[0] - args[1])
    if operator == "expit":
        return (1 + library.tanh(args[0] / 2)) / 2
    return getattr(library, FUNCTIONS.get(operator, operator))(*args) * 1.0


def piecewise(library: ModuleType, shape: Piecewise, x: Any, coefficients: Any) -> Any:
    """The polynomials with other `coefficients`, as [..., interval, power]. Their leading axes broadcast with x."""
    *leading, intervals, powers = coefficients.shape
    interval = library.zeros(x.shape, "int8")
    for knot in shape.knots:
        interval = interval + (x > knot)
    interval = interval.astype(int)
    distance = x - library.take(library.asarray(shape.origins), interval, mode="clip")
    place = interval + intervals * library.arange(math.prod(leading)).reshape(leading) if leading else interval
    value = library.take(coefficients[..., -1].ravel(), place, mode="clip")
    for power in reversed(range(powers - 1)):
        value = value * distance + library.take(coefficients[..., power].ravel(), place, mode="clip")
    return value


def evaluate(library: ModuleType, term: Term, value_of: Callable[[Any], Any]) -> Any:
    """A term's values, where `value_of` gives those of each read or mean in it."""
    if isinstance(term, Constant):
        return term.value
    if isinstance(term, Piecewise):
        x = library.asarray(evaluate(library, term.args[0], value_of))
        return piecewise(library, term, x, library.asarray(term.coefficients)) + 0 * x
    if isinstance(term, Apply):
        return operate(library, term.operator, *(evaluate(library, arg, value_of) for arg in term.args))
    return value_of(term)
