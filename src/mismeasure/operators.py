"""What each operator of the notation does to arrays, for NumPy and JAX alike."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from mismeasure.notation.terms import Apply, Constant, Term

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


def operate(library: ModuleType, operator: str, *args: Any) -> Any:
    """Apply an operator or a function. Events come back as 0.0 and 1.0, and `rank` as -1, 0 or 1."""
    if operator == "rank":
        return library.sign(args[0] - args[1])
    return getattr(library, FUNCTIONS.get(operator, operator))(*args) * 1.0


def evaluate(library: ModuleType, term: Term, value_of: Callable[[Any], Any]) -> Any:
    """A term's values, where `value_of` gives those of each read or mean in it."""
    if isinstance(term, Constant):
        return term.value
    if isinstance(term, Apply):
        return operate(library, term.operator, *(evaluate(library, arg, value_of) for arg in term.args))
    return value_of(term)
