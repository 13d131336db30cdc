"""The text of a causal graph, in our own notation or dagitty's."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

from lark import Lark, Token, Tree

from mismeasure.notation.syntax import NAME_PATTERN, Text

GRAMMAR = rf"""
start: (chain | setting | ";")*
chain: group (ARROW group)* attributes?
group: NAME | "{{" (NAME | ",")+ "}}"
attributes: "[" (NAME | setting | ",")* "]"
setting: NAME "=" (NAME | /-?[0-9.]+/)
ARROW: "<->" | "->" | "<-"
NAME: /{NAME_PATTERN}|`[^`\n]+`|"[^"\n]+"/
%ignore /\s+|#[^\n]*/
"""
DAGITTY = re.compile(r"\s*dag\s*\{(.*)\}\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Drawing:
    """A graph as written: where each name first stands, the arrows, and what dagitty marks as unobserved."""

    text: Text
    names: dict[str, int]
    arrows: tuple[tuple[str, str], ...]
    links: tuple[tuple[str, str], ...]
    hidden: frozenset[str]


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr")


@lru_cache(maxsize=64)
def parse_graph(content: str) -> Drawing:
    """Read `A -> B; B <-> C; U -> {A, C}`.

    >>> parse_graph("A -> {B, C}").arrows
    (('A', 'B'), ('A', 'C'))
    """
    wrapped = DAGITTY.fullmatch(content)
    text = Text("graph", wrapped[1] if wrapped else content)
    names: dict[str, int] = {}
    edges: dict[str, list[tuple[str, str]]] = {"->": [], "<-": [], "<->": []}
    hidden: set[str] = set()
    for chain in text.parsed(_parser()).find_data("chain"):
        groups = [_names(part, names) for part in chain.children if isinstance(part, Tree) and part.data == "group"]
        arrows = [part for part in chain.children if isinstance(part, Token)]
        for left, arrow, right in zip(groups, arrows, groups[1:], strict=False):
            edges[arrow].extend(product(left, right))
        if any(mark in ("latent", "unobserved") for marks in chain.find_data("attributes") for mark in marks.children):
            hidden.update(groups[0])
    if not names:
        raise text.error(0, "it names no variable. Write the arrows, such as 'X -> Y; X <-> Y'.")
    directed = [*edges["->"], *((parent, child) for child, parent in edges["<-"])]
    return Drawing(text, names, tuple(dict.fromkeys(directed)), tuple(edges["<->"]), frozenset(hidden))


def _names(group: Tree[Token], seen: dict[str, int]) -> list[str]:
    found = []
    for token in group.children:
        assert isinstance(token, Token)
        found.append(token[1:-1] if token[0] in '`"' else str(token))
        seen.setdefault(found[-1], token.start_pos or 0)
    return found
