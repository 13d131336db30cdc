"""Syntax trees, and the errors that point into the text they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from mismeasure.errors import InputError, TooLarge, suggestion

MAX_LENGTH = 20_000
MAX_DEPTH = 200
NAME_PATTERN = r"[^\W\d][\w.]*"
CLOSERS = {"RPAR": ")", "RSQB": "]", "RBRACE": "}"}
CONTEXT = 70


@dataclass(frozen=True, slots=True)
class Text:
    """What the user wrote, and under which key."""

    place: str
    content: str

    def error(self, at: int, message: str) -> InputError:
        first = max(self.content.rfind("\n", 0, at) + 1, at - CONTEXT)
        line = self.content[first : at + CONTEXT].split("\n")[0].replace("\t", " ")
        error = InputError(f"{self.place}: {message}\n  {line}\n  {' ' * (at - first)}^")
        error.spot = line, at - first
        return error

    def parsed(self, parser: Lark) -> Tree[Token]:
        if len(self.content) > MAX_LENGTH:
            raise TooLarge(f"{self.place}: the text is longer than {MAX_LENGTH:,} characters. Shorten it.")
        try:
            return parser.parse(self.content)
        except UnexpectedCharacters as found:
            raise self.error(found.pos_in_stream or 0, _stray(found.char)) from None
        except UnexpectedToken as found:
            if found.token.type != "$END":
                message = f"{found.token.value!r} cannot stand here. Check the operators and brackets around it."
                raise self.error(found.token.start_pos or 0, message) from None
            closers = [CLOSERS[name] for name in found.accepts if name in CLOSERS]
            message = (
                f"a bracket is never closed. Add {closers[0]!r}." if closers else "the text ends too soon. Complete it."
            )
            raise self.error(len(self.content.rstrip()), message) from None


def _stray(character: str) -> str:
    if character in "'\"`":
        return f"this {character} is never closed. Add the closing one."
    return f"{character!r} is not part of the notation. Remove it, or put a name that holds it in `backticks`."


@dataclass(frozen=True, slots=True)
class Node:
    """One node of a parsed expression.

    `kind` is an operator, or one of number, label, name, call, index, compare, brackets, list, set, negate,
    under and overall. `word` holds a leaf's value, or the name of what is called or indexed.
    """

    kind: str
    word: str
    args: tuple[Node, ...]
    text: Text
    start: int
    end: int

    @property
    def written(self) -> str:
        return self.text.content[self.start : self.end]

    def error(self, message: str) -> InputError:
        return self.text.error(self.start, message)

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def bare(self) -> Node:
        """The node without any round brackets around it."""
        return self.args[0].bare() if self.kind == "brackets" else self

    def is_builtin(self, *names: str) -> bool:
        """Whether this calls or indexes one of the names. In backticks, a name is always a variable."""
        return self.kind in ("call", "index") and self.word in names and not self.written.startswith("`")

    def as_name(self) -> str:
        if self.kind != "name":
            raise self.error(f"a variable's name belongs here, not {self.written!r}.")
        return self.word

    def as_setting(self) -> tuple[Node, Node] | None:
        """The two sides of `name=value`."""
        if self.kind == "compare" and self.word == "=" and self.args[0].kind == "name":
            return self.args[0], self.args[1]
        return None

    def arguments(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Node]:
        """A call's arguments by name, whether they were given by position or by keyword."""
        names = [*required, *optional]
        found: dict[str, Node] = {}
        for position, arg in enumerate(self.args):
            if setting := arg.as_setting():
                name, value = setting[0].word, setting[1]
                if name not in names:
                    raise arg.error(f"{self.word} has no {name!r}. {suggestion(name, names, kind='arguments')}")
            elif position < len(names):
                name, value = names[position], arg
            else:
                raise arg.error(f"{self.word} takes only {', '.join(names)}. Remove this argument.")
            if name in found:
                raise arg.error(f"{name!r} is given twice. Remove one.")
            found[name] = value
        if absent := [name for name in required if name not in found]:
            raise self.error(f"{self.word} lacks its {absent[0]}. Write {self.word}({', '.join(required)}).")
        return found
