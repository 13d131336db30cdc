"""The right side of a line, as a law."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from mismeasure.bayes.families.base import Count, Family, Linked, Positive, Predictors
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.links import LINKS
from mismeasure.bayes.families.lognormal import LogNormal
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.registry import named_families
from mismeasure.bayes.spec.expressions import CURVES, Expression
from mismeasure.bayes.spec.formulas import Formula, parse_formula
from mismeasure.bayes.spec.lines import (
    RATES,
    Argument,
    Censored,
    Components,
    FollowUp,
    Interval,
    ItemResponse,
    Law,
    Misclassified,
    Noisy,
    Regression,
    Rounded,
)
from mismeasure.errors import suggestion
from mismeasure.notation.resolve import FUNCTIONS
from mismeasure.notation.syntax import Node

MEASUREMENTS = {
    "noisy": ["sd", "by"],
    "misclassified": [*RATES, "by", "trials", "confusion"],
    "censored": ["below", "above"],
    "rounded": ["to"],
    "interval": ["upper", "breaks"],
    "item_response": ["item", "family", "guessing"],
}
"""The arguments that may follow the truth."""
ITEM_FAMILIES = ("normal", "bernoulli", "ordinal")
TRANSFORMS = (*FUNCTIONS, *CURVES, "I", "C", "offset")
FOLLOW_UP = ("event", "entry", "until")
MAX_COMPONENTS = 5


def parse_law(node: Node, name: str, constants: Collection[str]) -> Law:
    """`name` is the line's first node."""
    kinds = [*named_families(), "hurdle", "mixture", *MEASUREMENTS]
    if node.kind == "call" and not node.is_builtin(*kinds, *TRANSFORMS):
        raise node.error(f"there is no family {node.word!r}. {suggestion(node.word, kinds, kind='families')}")
    if node.kind == "|":
        raise node.error("a group term needs brackets, as in y ~ a + (1 | g).")
    if not node.is_builtin(*kinds):
        return Regression(Normal(), parse_formula(node, constants))
    if node.word in MEASUREMENTS:
        return _measurement(node, constants)
    if node.word == "mixture":
        return _mixture(node, name, constants)
    return _hurdle(node, constants) if node.word == "hurdle" else _regression(node, constants)


def on_log_scale(law: Law, left: Node) -> Law:
    """The law of a node whose log has the given one."""
    if isinstance(law, Noisy):
        return replace(law, logged=True)
    if isinstance(law, Regression) and law.family == Normal():
        return replace(law, family=LogNormal())
    raise left.error("a logged left side needs a formula, normal, mixture or noisy. Otherwise add the log as a column.")


def variable_or_log(node: Node) -> Expression:
    (node.args[0] if node.is_builtin("log") and len(node.args) == 1 else node).as_name()
    return Expression.of(node, ())


def _mixture(node: Node, name: str, constants: Collection[str]) -> Regression:
    given = node.arguments(["formula"], ["components"])
    counts = [str(count) for count in range(2, MAX_COMPONENTS + 1)]
    if "components" in given and given["components"].written not in counts:
        raise given["components"].error(f"a mixture has from 2 to {MAX_COMPONENTS} components.")
    components = Components(f"{name}.component", int(given["components"].word) if "components" in given else 2)
    return Regression(Normal(), parse_formula(given["formula"], constants), components=components)


def _regression(node: Node, constants: Collection[str]) -> Regression:
    kind = named_families()[node.word]
    required = [key for key, parameter in kind.parameters.items() if parameter.known]
    estimated = [key for key in kind.parameters if key not in required]
    has_link = issubclass(kind, Linked) and kind.predictors is not Predictors.BY_CLASS
    optional = [*estimated, *["link"] * has_link, *["by"] * bool(estimated), *FOLLOW_UP * issubclass(kind, Positive)]
    given = node.arguments(["formula", *required], [*optional, *["by"] * (kind is Cox)])
    family: Family = kind()
    if "link" in given and isinstance(family, Linked):
        family = replace(family, link=_choice(given["link"], "link", LINKS))
    arguments = _arguments(given, kind.parameters, constants, "loglinear", estimated)
    watched = {key: Expression.of(given[key], constants) for key in FOLLOW_UP if key in given}
    follow_up = FollowUp(**watched) if watched or kind is Cox else None
    formula = parse_formula(given["formula"], constants)
    return Regression(family, formula, follow_up=follow_up, arguments=arguments, by=_name(given, "by"))


def _hurdle(node: Node, constants: Collection[str]) -> Regression:
    given = node.arguments(["family"], ["crossing"])
    allowed = [
        name
        for name, kind in named_families().items()
        if issubclass(kind, Count | Positive) and not issubclass(kind, Linked | Cox)
    ]
    if not given["family"].is_builtin(*allowed):
        raise given["family"].error(f"a hurdle's positive part is one of {', '.join(allowed)}, as in poisson(a).")
    crossing = _arguments(given, ["crossing"], constants, "logistic", ["crossing"]).get("crossing", Formula())
    if not isinstance(crossing, Formula):
        raise crossing.error("the crossing is a formula inside logistic(), as in logistic(a + b).")
    if (positive := _regression(given["family"], constants)).follow_up:
        raise given["family"].error("a hurdle cannot be a survival time. Remove the event and the entry.")
    return replace(positive, crossing=crossing)


def _measurement(node: Node, constants: Collection[str]) -> Law:
    given = node.arguments(["truth"], MEASUREMENTS[node.word])
    truth, by = (variable_or_log if node.word == "noisy" else _variable)(given["truth"]), _name(given, "by")
    if truth.variables[0] in constants:
        raise truth.error("this is a constant, and a measurement needs a variable. Name one.")
    if node.word == "noisy":
        return Noisy(truth, arguments=_arguments(given, ["sd"], constants, "loglinear", ["sd"]), by=by)
    if node.word == "censored":
        return Censored(truth, arguments=_arguments(given, ["below", "above"], constants, "", ()))
    if node.word == "rounded":
        if "to" not in given:
            raise node.error("rounded needs its step, as in rounded(x, to=5).")
        return Rounded(truth, arguments=_arguments(given, ["to"], constants, "", ()))
    if node.word == "interval":
        if "upper" not in given:
            raise node.error("interval needs the column of upper ends, as in lo ~ interval(x, upper=hi).")
        breaks = tuple(Expression.of(each, constants) for each in given["breaks"].args) if "breaks" in given else ()
        return Interval(truth, given["upper"].as_name(), breaks)
    if node.word == "item_response":
        family = named_families()[_choice(given["family"], "family", ITEM_FAMILIES)]() if "family" in given else None
        return ItemResponse(
            truth, _name(given, "item"), family, arguments=_arguments(given, ["guessing"], constants, "", ())
        )
    arguments = _arguments(given, [*RATES, "trials"], constants, "logistic", RATES)
    if "confusion" not in given:
        return Misclassified(truth, arguments=arguments, by=by)
    if arguments:
        raise node.error(f"a confusion matrix leaves no room for {next(iter(arguments))}. Remove one of the two.")
    rows = (tuple(Expression.of(cell, constants) for cell in row.args) for row in given["confusion"].args)
    return Misclassified(truth, tuple(rows), by=by)


def _arguments(
    given: Mapping[str, Node], keys: Collection[str], constants: Collection[str], link: str, modelled: Collection[str]
) -> dict[str, Argument]:
    """The arguments in `modelled` may be a formula inside `link`."""
    arguments: dict[str, Argument] = {}
    for key, node in ((key, node) for key, node in given.items() if key in keys):
        if not node.is_builtin("logistic", "loglinear"):
            arguments[key] = Expression.of(node, constants)
        elif key not in modelled or node.word != link:
            raise node.error(f"{key} takes a number or a column{f', or {link}(formula)' * (key in modelled)}.")
        elif len(node.args) != 1:
            raise node.error(f"{link} takes one formula, as in {link}(a + b).")
        else:
            arguments[key] = parse_formula(node.args[0], constants)
    return arguments


def _variable(node: Node) -> Expression:
    node.as_name()
    return Expression.of(node, ())


def _name(given: Mapping[str, Node], key: str) -> str | None:
    return given[key].as_name() if key in given else None


def _choice(node: Node, key: str, choices: Collection[str]) -> str:
    if node.word not in choices:
        raise node.error(f"this is no {key}. {suggestion(node.word, choices, kind='choices')}")
    return node.word
