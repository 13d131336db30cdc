"""Formulas as in R: `a*b + log(c) + offset(d) + (1 + a | g)`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from mismeasure.bayes.spec.expressions import CURVES, Expression
from mismeasure.errors import TooLarge
from mismeasure.notation.expressions import quoted
from mismeasure.notation.syntax import Node

MAX_TERMS = 500
Product = tuple[Expression, ...]
"""The factors of one term. The intercept has none."""


@dataclass(frozen=True, slots=True)
class GroupTerm:
    """`terms` vary between the combinations of `columns`."""

    terms: tuple[Product, ...]
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Formula:
    terms: tuple[Product, ...] = ((),)
    offsets: tuple[Expression, ...] = ()
    groups: tuple[GroupTerm, ...] = ()

    @property
    def text(self) -> str:
        parts = [":".join(factor.text for factor in term) for term in self.terms if term]
        parts += [f"offset({offset.text})" for offset in self.offsets]
        parts += [f"({_with_intercept(group.terms)} | {':'.join(map(quoted, group.columns))})" for group in self.groups]
        return " + ".join(parts or ["1"] if () in self.terms else ["0", *parts])

    def factors(self) -> Iterator[Expression]:
        """Those of the ordinary terms."""
        return (factor for term in self.terms for factor in term)

    def expressions(self) -> Iterator[Expression]:
        yield from self.factors()
        yield from self.offsets
        for group in self.groups:
            yield from (factor for term in group.terms for factor in term)
            yield from map(Expression.variable, group.columns)

    def within(self, names: Collection[str]) -> Formula:
        """With an intercept, and only the ordinary terms and offsets whose variables are among `names`."""
        terms = (term for term in self.terms if term and all(set(each.variables) <= set(names) for each in term))
        return Formula(((), *terms), tuple(each for each in self.offsets if set(each.variables) <= set(names)))

    def plus(self, *terms: Product) -> Formula:
        return replace(self, terms=(*self.terms, *terms))


def term_label(term: Product) -> str:
    return ":".join(factor.label for factor in term)


def identity(term: Product) -> frozenset[str]:
    return frozenset(factor.label for factor in term)


def parse_formula(node: Node, constants: Collection[str]) -> Formula:
    """Expand a formula.

    >>> from mismeasure.notation.expressions import parse
    >>> parse_formula(parse("a*b - 1", "model"), ()).text
    '0 + a + b + a:b'
    """
    terms: dict[frozenset[str], Product] = {frozenset(): ()}
    offsets: list[Expression] = []
    groups: list[GroupTerm] = []
    for added, part in _signed_parts(node, True):
        products: list[Product]
        if part.kind == "number" and float(part.word) == 0:
            added, products = not added, [()]
        elif part.is_builtin("offset") and added and len(part.args) == 1:
            offsets.append(Expression.of(part.args[0], constants))
            continue
        elif part.kind == "|" and added:
            groups += _group_terms(part, constants)
            continue
        else:
            products = [()] if part.kind == "number" and float(part.word) == 1 else _products(part, constants)
        for term in products:
            if added:
                terms.setdefault(identity(term), term)
            else:
                terms.pop(identity(term), None)
    return Formula(tuple(sorted(terms.values(), key=len)), tuple(offsets), tuple(groups))


def _with_intercept(terms: tuple[Product, ...]) -> str:
    text = Formula(terms).text
    return f"1 + {text}" if () in terms and len(terms) > 1 else text


def _group_terms(node: Node, constants: Collection[str]) -> Iterator[GroupTerm]:
    inner = parse_formula(node.args[0], constants)
    if inner.offsets or inner.groups or not inner.terms:
        raise node.error("a group term holds an intercept and slopes, as in (1 + a | g).")
    for columns in _products(node.args[1], ()):
        if odd := [column for column in columns if column.name is None or column.categorical]:
            raise odd[0].error(f"a variable's name belongs here, not {odd[0].text!r}.")
        yield GroupTerm(inner.terms, tuple(column.label for column in columns))


def _signed_parts(node: Node, added: bool) -> list[tuple[bool, Node]]:
    if node.kind == "|" and node.args[0].bare().kind not in ("number", "name", "+", "-", "*", ":", "call"):
        raise node.error("a group term is written (1 | g).")
    node = node.bare()
    if node.kind in ("+", "-"):
        return _signed_parts(node.args[0], added) + _signed_parts(node.args[1], added == (node.kind == "+"))
    return _signed_parts(node.args[0], not added) if node.kind == "negate" else [(added, node)]


def _products(node: Node, constants: Collection[str]) -> list[Product]:
    node = node.bare()
    if node.kind == "name" or (node.kind == "call" and not node.is_builtin("offset")):
        if node.is_builtin("C", "I") and (len(node.args) != 1 or (node.word == "C" and node.args[0].kind != "name")):
            raise node.error("C() takes one column, and I() one expression.")
        return [((Expression.of_curve if node.is_builtin(*CURVES) else Expression.of)(node, constants),)]
    if node.kind not in ("+", ":", "*", "/"):
        raise node.error(
            f"{node.written!r} is not a term of a formula. Put arithmetic inside I(), a known amount inside "
            "offset(), and a group term in brackets of its own."
        )
    left, right = (_products(arg, constants) for arg in node.args)
    if len(left) * len(right) > MAX_TERMS:
        raise TooLarge(f"model: a formula expands to more than {MAX_TERMS} terms. Leave out some interactions.")
    outer = [tuple(factor for term in left for factor in term)] if node.kind == "/" else left
    crossed = [tuple({factor.label: factor for factor in (*a, *b)}.values()) for a in outer for b in right]
    return {"+": left + right, ":": crossed, "*": left + right + crossed, "/": left + crossed}[node.kind]
