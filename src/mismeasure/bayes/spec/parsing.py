"""From a model's keys to its `ModelSpec`."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from mismeasure.bayes.families.base import Count, Family, Linked, Positive, Predictors
from mismeasure.bayes.families.links import LINKS
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.registry import named_families
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula, parse_formula
from mismeasure.bayes.spec.lines import (
    RATES,
    Argument,
    Censored,
    ItemResponse,
    Law,
    Line,
    Misclassified,
    Noisy,
    Regression,
)
from mismeasure.bayes.spec.model import Link, ModelSpec
from mismeasure.bayes.spec.priors import parse_prior
from mismeasure.errors import InputError, TooLarge, suggestion
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parse, parsed_entries
from mismeasure.notation.resolve import FUNCTIONS
from mismeasure.notation.syntax import Node

MAX_LINES = 200
MEASUREMENTS = {
    "noisy": ["sd", "by"],
    "misclassified": [*RATES, "by", "trials", "confusion"],
    "censored": ["below", "above"],
    "item_response": ["item", "family"],
}
"""The arguments that may follow the truth."""
ITEM_FAMILIES = ("normal", "bernoulli", "ordinal")
TRANSFORMS = (*FUNCTIONS, "I", "C", "offset")
COMMENT = re.compile(r"""((?:[^#'"`]|'[^']*'|"[^"]*"|`[^`]*`)*)#.*""")


def parse_spec(keys: FitKeys) -> ModelSpec:
    """
    >>> parse_spec(FitKeys(model="y ~ bernoulli(x)\\nw ~ noisy(x, sd=0.5)", latent="x")).lines[1].truth
    'x'
    """
    for name, levels in keys.levels.items():
        if not any(isinstance(level, str) for level in levels) and levels != sorted(levels):
            raise InputError(
                f"levels.{name}: numbers count as themselves, so they must rise. For another order, put each in quotes."
            )
    statements = list(_statements(keys.model))
    spec = ModelSpec(
        tuple(_line(node, keys.constants) for node in statements if node.kind != "<->"),
        tuple(Link(*map(_variable, node.args)) for node in statements if node.kind == "<->"),
        tuple(dict.fromkeys(as_list(keys.latent))),
        {name: parse_prior(name, value, keys.constants) for name, value in keys.priors.items()},
        keys.scales(),
        parse_queries(keys.query, keys.constants),
        keys.constants,
        tuple(as_list(keys.bias)),
    )
    _check_names(spec, keys.groups)
    return spec


def parse_queries(texts: str | list[str], constants: Collection[str] = ()) -> tuple[Expression, ...]:
    nodes = parsed_entries(texts, "query")
    return tuple(replace(Expression.of(node, constants), text=node.text.content) for node in nodes)


def _statements(text: str) -> Iterator[Node]:
    rows, pending = text.splitlines(), ""
    if len(rows) > 5 * MAX_LINES:
        raise _too_many_lines()
    for number, row in enumerate(rows, 1):
        pending += (commented[1] if (commented := COMMENT.fullmatch(row)) else row).strip()
        if pending.endswith(("+", ",", "(", "[", "~")) and number < len(rows):
            pending += " "
        elif pending:
            yield parse(pending, f"model, line {number}")
            pending = ""


def _too_many_lines() -> TooLarge:
    return TooLarge(f"model: it has more than {MAX_LINES} lines. Stack similar columns, as in {{a, b}} ~ ...")


def _check_names(spec: ModelSpec, groups: Collection[str]) -> None:
    if not spec.lines:
        raise InputError("model: it has no line. Write one for each node, such as y ~ x.")
    if len(spec.lines) > MAX_LINES:
        raise _too_many_lines()
    seen: set[str] = set()
    for line in spec.lines:
        for name in line.names:
            if name in seen:
                raise line.error(f"{name!r} already has a line. Give each node one.")
            seen.add(name)
    variables = spec.mentions()
    for key, names in (("latent", spec.latent), ("levels", spec.levels), ("groups", groups)):
        for name in (name for name in names if name not in variables):
            raise InputError(f"{key}: {name!r} is not in the model. {suggestion(name, variables, kind='variables')}")
    if clash := [name for name in spec.constants if name in variables]:
        raise InputError(f"constants: {clash[0]!r} is also a node of the model. Rename one of the two.")


def _line(node: Node, constants: Collection[str]) -> Line:
    if node.kind != "~":
        raise node.error("a line is written `node ~ formula`, or `a <-> b`.")
    left, right = node.args
    targets = left.args if left.kind == "set" else (left,)
    units = {each.args[0].as_name() if each.kind == "index" and len(each.args) == 1 else None for each in targets}
    names = tuple(each.word if each.kind == "index" else each.as_name() for each in targets)
    if len(units) > 1 or any(len(each.args) > 1 for each in targets):
        raise left.error("the columns of one line need one and the same unit, as in {a[site], b[site]}.")
    law = _law(right, constants)
    if isinstance(law, ItemResponse) and law.item and len(names) > 1:
        raise right.error("stacked columns are the items already. Remove item=.")
    return Line(names, law, units.pop(), source=Expression.of(node, constants))


def _law(node: Node, constants: Collection[str]) -> Law:
    kinds = [*named_families(), "hurdle", *MEASUREMENTS]
    if node.kind == "call" and not node.is_builtin(*kinds, *TRANSFORMS):
        raise node.error(f"there is no family {node.word!r}. {suggestion(node.word, kinds, kind='families')}")
    if node.kind == "|":
        raise node.error("a group term needs brackets, as in y ~ a + (1 | g).")
    if not node.is_builtin(*kinds):
        return Regression(Normal(), parse_formula(node, constants))
    if node.word in MEASUREMENTS:
        return _measurement(node, constants)
    return _hurdle(node, constants) if node.word == "hurdle" else _regression(node, constants)


def _regression(node: Node, constants: Collection[str]) -> Regression:
    kind = named_families()[node.word]
    required = [key for key, parameter in kind.parameters.items() if parameter.known]
    estimated = [key for key in kind.parameters if key not in required]
    has_link = issubclass(kind, Linked) and kind.predictors is not Predictors.BY_CLASS
    given = node.arguments(["formula", *required], [*estimated, *["link"] * has_link, *["by"] * bool(estimated)])
    family: Family = kind()
    if "link" in given and isinstance(family, Linked):
        family = replace(family, link=_choice(given["link"], "link", LINKS))
    arguments = _arguments(given, kind.parameters, constants, "loglinear", estimated)
    return Regression(family, parse_formula(given["formula"], constants), arguments=arguments, by=_name(given, "by"))


def _hurdle(node: Node, constants: Collection[str]) -> Regression:
    given = node.arguments(["family"], ["crossing"])
    allowed = [
        name
        for name, kind in named_families().items()
        if issubclass(kind, Count | Positive) and not issubclass(kind, Linked)
    ]
    if not given["family"].is_builtin(*allowed):
        raise given["family"].error(f"a hurdle's positive part is one of {', '.join(allowed)}, as in poisson(a).")
    crossing = _arguments(given, ["crossing"], constants, "logistic", ["crossing"]).get("crossing", Formula())
    if not isinstance(crossing, Formula):
        raise crossing.error("the crossing is a formula inside logistic(), as in logistic(a + b).")
    return replace(_regression(given["family"], constants), crossing=crossing)


def _measurement(node: Node, constants: Collection[str]) -> Law:
    given = node.arguments(["truth"], MEASUREMENTS[node.word])
    truth, by = _variable(given["truth"]), _name(given, "by")
    if truth.label in constants:
        raise truth.error("this is a constant, and a measurement needs a variable. Name one.")
    if node.word == "noisy":
        return Noisy(truth, arguments=_arguments(given, ["sd"], constants, "loglinear", ["sd"]), by=by)
    if node.word == "censored":
        if len(given) == 1:
            raise node.error("censored needs a limit, as in censored(x, below=0.5).")
        return Censored(truth, arguments=_arguments(given, ["below", "above"], constants, "", ()))
    if node.word == "item_response":
        family = named_families()[_choice(given["family"], "family", ITEM_FAMILIES)]() if "family" in given else None
        return ItemResponse(truth, _name(given, "item"), family)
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
