"""Formulas as in R: `a*b + log(c) + offset(d) + (1 + a | g)`."""

from dataclasses import dataclass

from mismeasure.errors import TooLarge
from mismeasure.notation.syntax import Node

MAX_TERMS = 500
Product = tuple[Node, ...]
"""The factors of one term. The intercept has none."""


@dataclass(frozen=True, slots=True)
class Formula:
    """Each group term pairs its products with the columns whose combinations are the groups."""

    terms: tuple[Product, ...]
    offsets: tuple[Node, ...]
    groups: tuple[tuple[tuple[Product, ...], tuple[str, ...]], ...]


def label(factor: Node) -> str:
    """A factor's part of a parameter's name. `C(g)` is named as `g` is."""
    if factor.is_builtin("C"):
        return factor.args[0].word
    return factor.word if factor.kind == "name" else "".join(factor.written.split())


def identity(term: Product) -> frozenset[str]:
    return frozenset(map(label, term))


def formula(node: Node) -> Formula:
    """Expand a formula.

    >>> from mismeasure.notation.expressions import parse
    >>> [":".join(map(label, term)) for term in formula(parse("a*b - 1", "model")).terms]
    ['a', 'b', 'a:b']
    """
    terms: dict[frozenset[str], Product] = {frozenset(): ()}
    offsets: list[Node] = []
    groups: list[tuple[tuple[Product, ...], tuple[str, ...]]] = []
    for added, part in _signed(node, True):
        products: list[Product]
        if part.kind == "number" and float(part.word) == 0:
            added, products = not added, [()]
        elif part.is_builtin("offset") and added and len(part.args) == 1:
            offsets.append(part.args[0])
            continue
        elif part.kind == "|" and added:
            inner = formula(part.args[0])
            if inner.offsets or inner.groups or not inner.terms:
                raise part.error("a group term holds an intercept and slopes, as in (1 + a | g).")
            groups += [(inner.terms, tuple(name.as_name() for name in names)) for names in _products(part.args[1])]
            continue
        else:
            products = [()] if part.kind == "number" and float(part.word) == 1 else _products(part)
        for term in products:
            if added:
                terms.setdefault(identity(term), term)
            else:
                terms.pop(identity(term), None)
    return Formula(tuple(sorted(terms.values(), key=len)), tuple(offsets), tuple(groups))


def _signed(node: Node, added: bool) -> list[tuple[bool, Node]]:
    if node.kind == "|" and node.args[0].bare().kind not in ("number", "name", "+", "-", "*", ":", "call"):
        raise node.error("a group term is written (1 | g).")
    node = node.bare()
    if node.kind in ("+", "-"):
        return _signed(node.args[0], added) + _signed(node.args[1], added == (node.kind == "+"))
    return _signed(node.args[0], not added) if node.kind == "negate" else [(added, node)]


def _products(node: Node) -> list[Product]:
    node = node.bare()
    if node.kind == "name" or (node.kind == "call" and not node.is_builtin("offset")):
        if node.is_builtin("C", "I") and (len(node.args) != 1 or (node.word == "C" and node.args[0].kind != "name")):
            raise node.error("C() takes one column, and I() one expression.")
        return [(node,)]
    if node.kind not in ("+", ":", "*", "/"):
        raise node.error(
            f"{node.written!r} is not a term of a formula. Put arithmetic inside I(), a known amount inside "
            "offset(), and a group term in brackets of its own."
        )
    left, right = (_products(arg) for arg in node.args)
    if len(left) * len(right) > MAX_TERMS:
        raise TooLarge(f"model: a formula expands to more than {MAX_TERMS} terms. Leave out some interactions.")
    outer = [tuple(factor for term in left for factor in term)] if node.kind == "/" else left
    crossed = [tuple({label(factor): factor for factor in (*a, *b)}.values()) for a in outer for b in right]
    return {"+": left + right, ":": crossed, "*": left + right + crossed, "/": left + crossed}[node.kind]
