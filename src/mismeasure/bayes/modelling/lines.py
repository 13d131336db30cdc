"""The lines of a model, sorted into their parts but not yet set against the data."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from mismeasure.errors import InputError, TooLarge, suggestion
from mismeasure.notation.expressions import parse
from mismeasure.notation.formulas import Formula, formula
from mismeasure.notation.resolve import FUNCTIONS
from mismeasure.notation.syntax import Node

MAX_LINES = 200
# For each kind of line, its required arguments and its optional ones.
SIGNATURES: dict[str, tuple[list[str], list[str]]] = {
    "normal": (["formula"], ["sd"]),
    "student": (["formula"], ["sd", "df"]),
    "lognormal": (["formula"], ["sd"]),
    "gamma": (["formula"], ["shape"]),
    "bernoulli": (["formula"], ["link"]),
    "binomial": (["formula", "trials"], ["link"]),
    "poisson": (["formula"], []),
    "negative_binomial": (["formula"], ["shape"]),
    "ordinal": (["formula"], ["link"]),
    "categorical": (["formula"], []),
    "hurdle": (["family"], ["crossing"]),
    "noisy": (["truth"], ["sd"]),
    "misclassified": (["truth"], ["sensitivity", "specificity", "by", "trials", "confusion"]),
    "censored": (["truth"], ["below", "above"]),
    "item_response": (["truth"], ["item", "family"]),
}
HURDLED = ("poisson", "negative_binomial", "lognormal", "gamma")
TRANSFORMS = (*FUNCTIONS, "I", "C", "offset")
COMMENT = re.compile(r"""((?:[^#'"`]|'[^']*'|"[^"]*"|`[^`]*`)*)#.*""")


@dataclass(frozen=True, slots=True)
class Line:
    """`names` share the line's parameters. A hurdle's `kind` is its positive part's, with `crossing` among `args`."""

    node: Node
    names: tuple[str, ...]
    unit: str | None
    kind: str
    args: dict[str, Node]
    hurdle: bool = False
    implied: bool = False

    @property
    def truth(self) -> str | None:
        """The variable that a measurement line measures."""
        return self.args["truth"].word if "truth" in self.args else None

    def formulas(self) -> dict[str, Formula]:
        """The main formula, and those inside logistic(...)."""
        inner = {key: arg.args[0] for key, arg in self.args.items() if arg.is_builtin("logistic") and arg.args}
        return {key: formula(node) for key, node in (self.args | inner).items() if key == "formula" or key in inner}

    def inputs(self, constants: Collection[str]) -> Iterator[Node]:
        """Every mention of a variable on the right."""
        for key, arg in self.args.items():
            if key not in ("link", "family"):
                yield from (part for part in arg.walk() if part.kind == "name" and part.word not in constants)

    def ids(self) -> set[str]:
        """The columns that only say which group, unit or item a row belongs to."""
        named = {self.args[key].as_name() for key in ("by", "item") if key in self.args}
        grouped = {name for found in self.formulas().values() for _, names in found.groups for name in names}
        return named | grouped | self.factors() | ({self.unit} if self.unit else set())

    def factors(self) -> set[str]:
        """The variables inside C()."""
        parts = (part for arg in self.args.values() for part in arg.walk())
        return {part.args[0].word for part in parts if part.is_builtin("C") and part.args}

    def option(self, key: str, choices: Collection[str], default: str) -> str:
        if key in self.args and self.args[key].word not in choices:
            raise self.args[key].error(f"this is no {key}. {suggestion(self.args[key].word, choices, kind='choices')}")
        return self.args[key].word if key in self.args else default


def parse_model(text: str) -> tuple[list[Line], list[Node]]:
    """The lines that give nodes, and those that join two nodes with `<->`."""
    lines, links = [], []
    if len(text.splitlines()) > 5 * MAX_LINES:
        raise TooLarge(f"model: it has more than {MAX_LINES} lines. Stack similar columns, as in {{a, b}} ~ ...")
    pending = ""
    for number, raw in enumerate(text.splitlines(), 1):
        pending += (found[1] if (found := COMMENT.fullmatch(raw)) else raw).strip()
        if pending.endswith(("+", ",", "(", "[", "~")) and number < len(text.splitlines()):
            pending += " "
        elif pending:
            node, pending = parse(pending, f"model, line {number}"), ""
            if node.kind == "<->":
                links.append(node)
            else:
                lines.append(line(node))
    if not lines:
        raise InputError("model: it has no line. Write one for each node, such as y ~ x.")
    if len(lines) > MAX_LINES:
        raise TooLarge(f"model: it has more than {MAX_LINES} lines. Stack similar columns, as in {{a, b}} ~ ...")
    seen: set[str] = set()
    for found_line in lines:
        for name in found_line.names:
            if name in seen:
                raise found_line.node.error(f"{name!r} already has a line. Give each node one.")
            seen.add(name)
    return lines, links


def line(node: Node, *, implied: bool = False) -> Line:
    if node.kind != "~":
        raise node.error("a line is written `node ~ formula`, or `a <-> b`.")
    left, right = node.args
    targets = left.args if left.kind == "set" else (left,)
    units = {
        target.args[0].as_name() if target.kind == "index" and len(target.args) == 1 else None for target in targets
    }
    names = tuple(target.word if target.kind == "index" else target.as_name() for target in targets)
    if len(units) > 1 or any(len(target.args) > 1 for target in targets):
        raise left.error("the columns of one line need one and the same unit, as in {a[site], b[site]}.")
    if right.kind == "call" and not right.is_builtin(*SIGNATURES, *TRANSFORMS):
        raise right.error(f"there is no family {right.word!r}. {suggestion(right.word, SIGNATURES, kind='families')}")
    if not right.is_builtin(*SIGNATURES):
        if right.kind == "|":
            raise right.error("a group term needs brackets, as in y ~ a + (1 | g).")
        return Line(node, names, units.pop(), "normal", {"formula": right}, implied=implied)
    kind, args = right.word, right.arguments(*SIGNATURES[right.word])
    if kind == "hurdle":
        inner = args.pop("family")
        if not inner.is_builtin(*HURDLED):
            raise inner.error(f"a hurdle's positive part is one of {', '.join(HURDLED)}, as in poisson(a).")
        kind, args = inner.word, inner.arguments(*SIGNATURES[inner.word]) | args
    if "truth" in args:
        args["truth"].as_name()
    for arg in args.values():
        if arg.is_builtin("logistic") and len(arg.args) != 1:
            raise arg.error("logistic takes one formula, as in logistic(a + b).")
    return Line(node, names, units.pop(), kind, args, right.word == "hurdle", implied)
