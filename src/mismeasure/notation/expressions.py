"""One grammar for queries, assumptions, model lines and priors."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache

from lark import Lark, Token, Tree

from mismeasure.errors import TooLarge
from mismeasure.notation.syntax import MAX_DEPTH, NAME_PATTERN, Node, Text

GRAMMAR = rf"""
start: statement
?statement: claim
    | given ("~" | "<->") given -> binary
    | claim "overall" -> overall
?claim: given | given "under" "each" name ("," name)* -> under
?given: either | either "|" either -> binary
?either: both | either "or" both -> binary
?both: negation | both "and" negation -> binary
?negation: compare | "not" negation -> unary
?compare: sum (COMPARISON sum)*
?sum: product | sum ("+" | "-") product -> binary
?product: signed | product ("*" | "/" | ":") signed -> binary
?signed: power | ("+" | "-") signed -> unary
?power: atom | atom POWER signed -> binary
?atom: name | NUMBER -> number | LABEL -> label
    | NAME "(" _items? ")" -> call | NAME "[" _items "]" -> index
    | "(" given ")" -> brackets | "[" _items "]" -> list | "{{" _items "}}" -> set
name: NAME
_items: given ("," given)*
COMPARISON: /[<>=!]=|=|>|<(?!->)|[≤≥≠]/
POWER.2: "**" | "^"
NAME: /{NAME_PATTERN}|`[^`\n]+`/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
LABEL: /'[^'\n]*'|"[^"\n]*"/
%ignore /\s+/
"""
SPELLINGS = {"==": "=", "^": "**", "≤": "<=", "≥": ">=", "≠": "!="}
RESERVED = ("and", "or", "not", "under", "each")


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", keep_all_tokens=True)


@lru_cache(maxsize=1024)
def parse(content: str, place: str) -> Node:
    """The syntax tree of `content`. Errors name `place`.

    >>> [arg.written for arg in parse("P(Y != X) <= 0.1", "assume").args]
    ['P(Y != X)', '0.1']
    """
    text = Text(place, content)
    (statement,) = text.parsed(_parser()).children
    assert isinstance(statement, Tree)
    return _node(statement, text, 0)


def parsed_entries(texts: str | Sequence[str], key: str) -> list[Node]:
    """The syntax tree of each of a key's entries. Where there are several, errors give the entry's number.

    >>> [node.text.place for node in parsed_entries(["E[X]", "E[Y]"], "query")]
    ['query, entry 1', 'query, entry 2']
    """
    entries = [texts] if isinstance(texts, str) else texts
    return [parse(text, key if len(entries) == 1 else f"{key}, entry {i}") for i, text in enumerate(entries, 1)]


def quoted(name: str) -> str:
    """A column's name as the notation spells it."""
    return name if re.fullmatch(NAME_PATTERN, name) and name not in RESERVED else f"`{name}`"


def _node(tree: Tree[Token], text: Text, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise TooLarge(f"{text.place}: the expression nests more than {MAX_DEPTH} deep. Simplify it.")
    parts = [_node(child, text, depth + 1) if isinstance(child, Tree) else child for child in tree.children]
    args = tuple(part for part in parts if isinstance(part, Node))
    words = [SPELLINGS.get(part, str(part)) for part in parts if isinstance(part, Token)]
    start = parts[0].start if isinstance(parts[0], Node) else parts[0].start_pos or 0
    end = parts[-1].end if isinstance(parts[-1], Node) else parts[-1].end_pos or 0
    kind, word = str(tree.data), words[0]
    if kind == "binary":
        kind = word
    elif kind == "unary":
        kind = {"-": "negate", "+": "brackets", "not": "not"}[word]
    elif kind == "compare":
        word = " ".join(words)
    elif kind == "label" or word.startswith("`"):
        word = word[1:-1]
    elif kind == "number" and not math.isfinite(float(word)):
        raise text.error(start, "this number is too large. Use a smaller one.")
    return Node(kind, word, args, text, start, end)
