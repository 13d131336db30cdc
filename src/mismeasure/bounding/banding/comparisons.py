"""What a model's terms do with its continuous variables: the values that they name, and the variables they link."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from mismeasure.notation.terms import (
    Apply,
    Constant,
    Mean,
    Read,
    Term,
    apply,
    is_comparison,
    joined,
    parts,
    reads,
    summands,
)

TRUE_SIGNS = {"<": (-1,), "<=": (-1, 0), "=": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}
"""The signs of the left side less the right at which each comparison holds."""


@dataclass(frozen=True, slots=True)
class Affine:
    slopes: dict[Read, float]
    constant: float


@dataclass(frozen=True, slots=True)
class Link:
    """A comparison changes its truth where target = slope * source + shift."""

    source: str
    target: str
    slope: float
    shift: float
    strict: bool


@dataclass(frozen=True, slots=True)
class Uses:
    """`named` are the values that a variable is compared with, and `tied` the variables that are tested for equality
    with a number or with themselves. The values of those in `valued` enter a mean, and the `curved` do so non-linearly.
    `sizes` gives each the largest number that is added to it, or that its mean is held to.
    """

    named: dict[str, list[float]]
    links: list[Link]
    tied: frozenset[str]
    valued: frozenset[str]
    curved: frozenset[str]
    sizes: dict[str, float]


def affine(term: Term) -> Affine | None:
    slopes: dict[Read, float] = {}
    constant = 0.0
    for weight, part in summands(term):
        if isinstance(part, Read):
            slopes[part] = slopes.get(part, 0.0) + weight
        elif isinstance(part, Constant):
            constant += weight * part.value
        else:
            return None
    return Affine({read: slope for read, slope in slopes.items() if slope}, constant)


def continuous_inputs(term: Term, continuous: Collection[str]) -> set[str]:
    """The continuous variables whose values reach the term's own, and not only through a comparison or a mean."""
    if isinstance(term, Apply) and not is_comparison(term):
        return {name for arg in term.args for name in continuous_inputs(arg, continuous)}
    return {term.name} if isinstance(term, Read) and term.name in continuous else set()


def is_curved(term: Apply, continuous: Collection[str]) -> bool:
    """Whether the term's own operator bends the continuous values, even where every comparison is settled."""
    varying = [bool(continuous_inputs(arg, continuous)) for arg in term.args]
    if is_comparison(term) or term.operator in ("+", "-") or not any(varying):
        return False
    if term.operator == "abs":
        return affine(term.args[0]) is None
    return all(varying) if term.operator == "*" else varying[1] if term.operator == "/" else True


def without_abs(term: Term, continuous: Collection[str]) -> Term:
    """The same term, with each abs() of an affine function written by comparisons."""
    if isinstance(term, Mean):
        return Mean(without_abs(term.term, continuous), term.given and without_abs(term.given, continuous))
    if not isinstance(term, Apply):
        return term
    if is_comparison(term):
        return _comparison_without_abs(term, continuous)
    if term.operator == "abs" and continuous_inputs(term, continuous) and affine(term.args[0]):
        sign = apply("-", apply("*", Constant(2.0), apply(">=", term.args[0], Constant(0.0))), Constant(1.0))
        return joined("+", [apply("*", Constant(w), apply("*", part, sign)) for w, part in summands(term.args[0])])
    return replace(term, args=tuple(without_abs(arg, continuous) for arg in term.args))


def _comparison_without_abs(comparison: Apply, continuous: Collection[str]) -> Term:
    """|g| is the larger of g and -g, so it is below something if both are, and above it if either is."""
    terms = list(summands(apply("-", *comparison.args)))
    for i, (weight, part) in enumerate(terms if comparison.operator not in ("=", "!=") else ()):
        if isinstance(part, Apply) and part.operator == "abs" and continuous_inputs(part, continuous):
            rest: list[Term] = [apply("*", Constant(w), other) for w, other in (*terms[:i], *terms[i + 1 :])]
            sides = (joined("+", [*rest, apply("*", Constant(w), part.args[0])]) for w in (weight, -weight))
            both = (_comparison_without_abs(apply(comparison.operator, g, Constant(0.0)), continuous) for g in sides)
            return apply("and" if ("<" in comparison.operator) == (weight > 0) else "or", *both)
    return comparison


def uses_of(terms: Iterable[Term], continuous: Collection[str]) -> Uses:
    every = dict.fromkeys(part for term in terms for part in parts(without_abs(term, continuous)))
    named: dict[str, list[float]] = {name: [] for name in continuous}
    links: list[Link] = []
    tied: set[str] = set()
    for part in every:
        if not isinstance(part, Apply) or not is_comparison(part):
            continue
        names = {read.name for read in reads(part) if read.name in continuous}
        tied |= names if len(names) == 1 and part.operator in ("=", "!=") else set()
        if (form := affine(apply("-", *part.args))) and all(read.name in continuous for read in form.slopes):
            if len(form.slopes) == 1:
                ((read, slope),) = form.slopes.items()
                named[read.name].append(-form.constant / slope + 0.0)
            links += _links(form, strict=part.operator in ("<", ">"))
    valued = {name for part in every if isinstance(part, Mean) for name in continuous_inputs(part.term, continuous)}
    bent = [part for part in every if isinstance(part, Apply) and is_curved(part, continuous)]
    curved = {name for part in bent for name in continuous_inputs(part, continuous)}
    for form in (affine(arg) for part in bent for arg in part.args):
        links += _links(form, strict=False) if form and all(read.name in continuous for read in form.slopes) else []
    for _ in continuous:
        valued |= {link.target for link in links if link.source in valued}
    return Uses(
        named,
        list(dict.fromkeys(links)),
        frozenset(tied),
        frozenset(valued),
        frozenset(curved),
        _sizes(every, continuous),
    )


def _sizes(terms: Iterable[Term], continuous: Collection[str]) -> dict[str, float]:
    sizes = dict.fromkeys(continuous, 0.0)
    for term in terms:
        pieces = list(summands(apply("-", *term.args) if isinstance(term, Apply) and is_comparison(term) else term))
        number = abs(sum(weight * part.value for weight, part in pieces if isinstance(part, Constant)))
        for weight, part in pieces:
            for name in continuous_inputs(part.term if isinstance(part, Mean) else part, continuous) if weight else ():
                sizes[name] = max(sizes[name], number / abs(weight))
    return sizes


def _links(form: Affine, *, strict: bool) -> Iterator[Link]:
    if len(form.slopes) == 2:
        first, second = form.slopes.items()
        for (source, a), (target, b) in ((first, second), (second, first)):
            if a * b < 0:
                yield Link(source.name, target.name, -a / b, -form.constant / b + 0.0, strict)
