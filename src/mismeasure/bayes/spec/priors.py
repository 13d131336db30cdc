"""The text of a prior."""

import math
from collections.abc import Mapping

from mismeasure.bayes.maths.priors import DIRICHLET, LAWS, Prior, fixed
from mismeasure.errors import InputError, suggestion
from mismeasure.notation.expressions import parse
from mismeasure.notation.resolve import FUNCTIONS, Scope


def parse_prior(name: str, value: float | str, constants: Mapping[str, float]) -> Prior:
    if not isinstance(value, str):
        if not math.isfinite(value):
            raise InputError(f"priors, {name!r}: {value} is not a finite number. Correct it.")
        return fixed(value)
    node, scope = parse(value, f"priors, {name!r}").bare(), Scope({}, constants)
    if node.kind != "call" or node.is_builtin(*FUNCTIONS):
        return fixed(scope.number(node))
    if node.word not in (*LAWS, "dirichlet"):
        raise node.error(
            f"there is no prior {node.word!r}. {suggestion(node.word, [*LAWS, 'dirichlet'], kind='priors')}"
        )
    names, signed = (DIRICHLET, 0) if node.word == "dirichlet" else (LAWS[node.word].arguments, LAWS[node.word].signed)
    given = node.arguments(names)
    numbers = tuple(scope.number(given[key]) for key in names)
    for key, number in list(zip(names, numbers, strict=True))[signed:]:
        if number <= 0 and key != "m":
            raise given[key].error(f"{key} must be above zero. To fix a parameter, give a plain number.")
    if node.word == "uniform" and numbers[0] >= numbers[1]:
        raise node.error("the lower end must be below the upper. To fix a parameter, give a plain number.")
    if node.word in ("triangular", "trapezoidal") and (list(numbers) != sorted(numbers) or numbers[0] == numbers[-1]):
        raise node.error(f"these numbers must rise, as in {node.word}({', '.join(names)}). Put them in that order.")
    return Prior(node.word, numbers)
