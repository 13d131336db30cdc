"""The text of a causal graph, in our own notation or dagitty's."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import product

from lark import Lark, Token, Tree

from mismeasure.notation.syntax import MAX_DEPTH, Text

GRAMMAR = r"""
start: _statement*
_statement: chain | setting | ","
chain: _part (EDGE _part)* marks?
_part: NAME | group
group: "{" _statement* "}"
marks: "[" (NAME | setting | ",")* "]"
setting: NAME "=" NAME
EDGE.2: "<->" | "<-@" | "@->" | "@-@" | "@--" | "--@" | "->" | "<-" | "--"
NAME: /-?[\w.]+|`[^`\n]+`|"(\\.|[^"\\\n])*"/
%ignore /[\s;]+|#[^\n]*/
"""
WRAPPED = re.compile(
    r'(?:\s|#[^\n]*\n)*(?:strict\s+)?(dag|digraph|graph|mag|pdag|pag)(?:\s+(?:[\w.]+|"[^"]*"))?\s*\{(.*)\}[\s;]*',
    re.DOTALL | re.IGNORECASE,
)
UNOBSERVED, SELECTED = {"latent", "l", "unobserved", "u"}, {"selected", "s"}


@dataclass(frozen=True, slots=True)
class Drawing:
    """A graph as written: where each name first stands, the arrows, and what dagitty marks."""

    text: Text
    names: dict[str, int]
    arrows: tuple[tuple[str, str], ...]
    links: tuple[tuple[str, str], ...]
    hidden: frozenset[str]
    selected: frozenset[str]


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr")


@lru_cache(maxsize=64)
def parse_graph(content: str) -> Drawing:
    """Read `A -> B; B <-> C; U -> {A, C}`.

    >>> parse_graph("A -> {B -> C}").arrows
    (('B', 'C'), ('A', 'B'), ('A', 'C'))
    """
    wrapped = WRAPPED.fullmatch(content)
    if wrapped and wrapped[1].lower() not in ("dag", "digraph"):
        raise Text("graph", content).error(
            wrapped.start(1), f"the edges of a {wrapped[1]} do not say what causes what. Draw it as a dag."
        )
    text = Text("graph", wrapped[2] if wrapped else content)
    reader = _Reader(text)
    reader.statements(text.parsed(_parser()), 0)
    if not reader.names:
        raise text.error(0, "it names no variable. Write the arrows, such as 'X -> Y; X <-> Y'.")
    arrows, links = tuple(dict.fromkeys(reader.arrows)), tuple(reader.links)
    return Drawing(text, reader.names, arrows, links, frozenset(reader.hidden), frozenset(reader.selected))


@dataclass(frozen=True, slots=True)
class _Reader:
    text: Text
    names: dict[str, int] = field(default_factory=dict)
    arrows: list[tuple[str, str]] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    hidden: set[str] = field(default_factory=set)
    selected: set[str] = field(default_factory=set)

    def statements(self, tree: Tree[Token], depth: int) -> list[str]:
        """Read the statements of the graph or of a pair of braces, and return the nodes among them."""
        if depth > MAX_DEPTH:
            raise self.text.error(0, f"its braces are nested more than {MAX_DEPTH} deep. Remove some.")
        chains = [child for child in tree.children if isinstance(child, Tree) and child.data == "chain"]
        return list(dict.fromkeys(name for chain in chains for name in self._chain(chain, depth)))

    def _chain(self, chain: Tree[Token], depth: int) -> list[str]:
        parts, marks = chain.children, list[Token]()
        if isinstance(last := parts[-1], Tree) and last.data == "marks":
            parts, marks = parts[:-1], [next(Tree("", [mark]).scan_values(bool)) for mark in last.children]
        if parts == ["graph"] and marks:
            return []
        groups = [
            self.statements(part, depth + 1) if isinstance(part, Tree) else [self._name(part)] for part in parts[::2]
        ]
        for left, edge, right in zip(groups, parts[1::2], groups[1:], strict=False):
            assert isinstance(edge, Token)
            self._join(left, edge, right)
        for mark in marks:
            self._mark(groups, mark)
        return [name for group in groups for name in group]

    def _join(self, left: list[str], edge: Token, right: list[str]) -> None:
        if edge not in ("->", "<-", "<->"):
            raise self.text.error(
                edge.start_pos or 0, f"{edge} does not say what causes what. Write ->, or <-> for a common cause."
            )
        (self.links if edge == "<->" else self.arrows).extend(
            product(right, left) if edge == "<-" else product(left, right)
        )

    def _mark(self, groups: list[list[str]], mark: Token) -> None:
        """dagitty's other marks, such as `exposure` and `pos`, say nothing about how the data arose."""
        word, at = _unquoted(mark).lower(), mark.start_pos or 0
        if word in UNOBSERVED | SELECTED and len(groups) > 1:
            raise self.text.error(at, f"after an arrow, [{word}] marks no node. Write the node alone: U [{word}].")
        if word in SELECTED:
            self.selected.update(groups[0])
        if word in UNOBSERVED:
            self.hidden.update(groups[0])

    def _name(self, token: Token) -> str:
        name = _unquoted(token)
        self.names.setdefault(name, token.start_pos or 0)
        return name


def _unquoted(token: Token) -> str:
    return token[1:-1].replace('\\"', '"') if token[0] in '`"' else str(token)
