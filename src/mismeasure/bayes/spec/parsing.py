"""From a model's keys to its `ModelSpec`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.laws import on_log_scale, parse_law, variable_or_log
from mismeasure.bayes.spec.lines import (
    Component,
    Derived,
    ItemResponse,
    Line,
    Regression,
)
from mismeasure.bayes.spec.model import Link, ModelSpec
from mismeasure.bayes.spec.priors import parse_prior
from mismeasure.errors import InputError, TooLarge, suggestion
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parse, parsed_entries
from mismeasure.notation.scales import Scale
from mismeasure.notation.syntax import Node

MAX_LINES = 200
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
    lines = tuple(_line(node, keys.constants) for node in statements if not _is_link(node))
    derived = [line.name for line in lines if isinstance(line.law, Derived)]
    spec = ModelSpec(
        lines,
        tuple(_link(node, keys.constants) for node in statements if _is_link(node)),
        tuple(dict.fromkeys([*as_list(keys.latent), *derived])),
        {name: parse_prior(name, value, keys.constants) for name, value in keys.priors.items()},
        keys.scales(),
        parse_queries(keys.query, keys.constants),
        keys.constants,
        tuple(as_list(keys.bias)),
        measurements=tuple(as_list(keys.measurements)),
    )
    spec = _with_components(spec)
    _check_names(spec, keys.groups)
    _check_times(spec)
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
    for name in (name for name in spec.measurements if name not in seen):
        raise InputError(f"measurements: {name!r} has no line. {suggestion(name, seen, kind='nodes')}")
    if clash := [name for name in spec.constants if name in variables]:
        raise InputError(f"constants: {clash[0]!r} is also a node of the model. Rename one of the two.")


def _check_times(spec: ModelSpec) -> None:
    for line in (line for line in spec.lines if line.follow_up):
        users = [other for other in spec.lines if line.name in other.inputs() and other is not line]
        if users or line.name in spec.latent:
            raise (users[0] if users else line).error(
                f"{line.name!r} is a survival time, which is unknown where it is censored. It must be a column, and "
                "no other line can use it."
            )


def _with_components(spec: ModelSpec) -> ModelSpec:
    """Each mixture gains a latent class."""
    for line in spec.lines:
        if isinstance(line.law, Regression) and (mixture := line.law.components):
            spec = replace(
                spec,
                lines=(*spec.lines, Line((mixture.node,), Component(), line.unit, implied=True)),
                latent=(*spec.latent, mixture.node),
                levels={**spec.levels, mixture.node: Scale(tuple(map(float, range(1, mixture.count + 1))))},
            )
    return spec


def _is_link(node: Node) -> bool:
    return node.kind == "<->" or (node.word == "=" and node.kind == "compare" and node.args[0].is_builtin("corr"))


def _link(node: Node, constants: Collection[str]) -> Link:
    if node.kind == "<->":
        return Link(variable_or_log(node.args[0]), variable_or_log(node.args[1]))
    first, second = map(variable_or_log, node.args[0].arguments(["first", "second"]).values())
    return Link(first, second, Expression.of(node.args[1], constants))


def _line(node: Node, constants: Collection[str]) -> Line:
    is_derived = node.kind == "compare" and node.word.split()[0] == "="
    if node.kind != "~" and not is_derived:
        raise node.error("a line is written `node ~ formula`, `node = arithmetic`, or `a <-> b`.")
    if len(node.args) > 2:
        raise node.args[1].error("put a comparison in brackets, as in high = (x > 140).")
    left, right = node.args
    targets = left.args if left.kind == "set" else (left,)
    logged = all(each.kind == "call" and each.is_builtin("log") and len(each.args) == 1 for each in targets)
    targets = tuple(each.args[0] for each in targets) if logged else targets
    if odd := [each for each in targets if each.kind == "call"]:
        raise odd[0].error("a left side is some columns, or the log of each. Add any other transform as a column.")
    units = {each.args[0].as_name() if each.kind == "index" and len(each.args) == 1 else None for each in targets}
    names = tuple(each.word if each.kind == "index" else each.as_name() for each in targets)
    if len(units) > 1 or any(len(each.args) > 1 for each in targets):
        raise left.error("the columns of one line need one and the same unit, as in {a[site], b[site]}.")
    law = Derived(Expression.of(right, constants)) if is_derived else parse_law(right, names[0], constants)
    if len(names) > 1 and isinstance(law, ItemResponse) and law.item:
        raise right.error("stacked columns are the items already. Remove item=.")
    single = isinstance(law, Regression) and (law.follow_up or law.components)
    if len(names) > 1 and (single or is_derived or law.companions()):
        raise left.error("this kind of line takes one column. Give each its own.")
    return Line(names, on_log_scale(law, left) if logged else law, units.pop(), source=Expression.of(node, constants))
