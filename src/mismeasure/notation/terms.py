"""Terms, events and quantities once every name and label is resolved. Both engines evaluate these."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

World = tuple[tuple[str, float], ...]


@dataclass(frozen=True, slots=True)
class Constant:
    value: float


@dataclass(frozen=True, slots=True)
class Read:
    """A variable's value in the world where some variables are set."""

    name: str
    world: World = ()


@dataclass(frozen=True, slots=True)
class Apply:
    """An operator or function of terms or of quantities. Events count as 0 and 1."""

    operator: str
    args: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Piecewise(Apply):
    """A polynomial of its one argument up to each of `knots`, and another beyond the last.

    Each has its `coefficients`, from the constant up, for the distance from its place in `origins`.
    """

    knots: tuple[float, ...]
    origins: tuple[float, ...]
    coefficients: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, slots=True)
class Mean:
    """E[term | given]. A probability is the mean of an event."""

    term: Term
    given: Term | None = None


Term = Constant | Read | Apply | Mean
MOST_PARTS = 30_000


def apply(operator: str, *args: Term) -> Apply:
    return Apply(operator, args)


def joined(operator: str, terms: list[Term]) -> Term:
    """Terms joined by `and`, `or` or `+`, as a balanced tree so that long lists stay shallow."""
    if len(terms) <= 1:
        return terms[0] if terms else Constant(float(operator == "and"))
    half = len(terms) // 2
    return apply(operator, joined(operator, terms[:half]), joined(operator, terms[half:]))


def parts(term: Term) -> Iterator[Term]:
    """The term and everything inside it."""
    yield term
    if isinstance(term, Apply):
        for arg in term.args:
            yield from parts(arg)
    elif isinstance(term, Mean):
        yield from parts(term.term)
        if term.given is not None:
            yield from parts(term.given)


def is_oversized(term: Term) -> bool:
    """Writing out a definition can double a term at each step."""
    return next(islice(parts(term), MOST_PARTS, None), None) is not None


def reads(term: Term) -> list[Read]:
    return list(dict.fromkeys(part for part in parts(term) if isinstance(part, Read)))


def moved(read: Read, world: Mapping[str, float]) -> Read:
    """The same read under a further intervention. Its own settings win."""
    return Read(read.name, tuple(sorted({**world, **dict(read.world)}.items())))


def under(term: Term, world: Mapping[str, float]) -> Term:
    """The term with every read moved to `world`."""
    match term:
        case Read():
            return moved(term, world)
        case Apply(_, args):
            return replace(term, args=tuple(under(arg, world) for arg in args))
        case Mean(inner, given):
            return Mean(under(inner, world), None if given is None else under(given, world))
    return term


def substituted(term: Term, definitions: Mapping[str, Term]) -> Term:
    """The term with some variables written out."""
    if isinstance(term, Apply):
        return replace(term, args=tuple(substituted(arg, definitions) for arg in term.args))
    return definitions.get(term.name, term) if isinstance(term, Read) else term


def steps(term: Term, variable: Term) -> Iterator[float]:
    """The values of a variable at which the term jumps."""
    for part in parts(term):
        if isinstance(part, Piecewise) and part.args == (variable,) and len(part.coefficients[0]) == 1:
            yield from part.knots
        elif isinstance(part, Apply) and part.operator in ("<", "<=", ">", ">=") and variable in part.args:
            yield from (arg.value for arg in part.args if isinstance(arg, Constant))


def summands(term: Term, weight: float = 1.0) -> Iterator[tuple[float, Term]]:
    """The term as a weighted sum. A mean of a sum needs no joint distribution of its parts."""
    match term:
        case Apply("+" | "-" as sign, (left, right)):
            yield from summands(left, weight)
            yield from summands(right, weight if sign == "+" else -weight)
        case Apply("*", (Constant(factor), inner)) | Apply("*", (inner, Constant(factor))):
            yield from summands(inner, weight * factor)
        case Apply("/", (inner, Constant(divisor))):
            yield from summands(inner, weight / divisor)
        case _:
            yield weight, term


def is_comparison(term: Term) -> bool:
    return isinstance(term, Apply) and term.operator in ("<", "<=", "=", "!=", ">=", ">")
