"""What an assumption claims, in the few forms that the compiler knows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Constant, Mean, Read, Term, World, apply, joined, moved

MOST_ORDERED = 60

Pair = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Never:
    """No unit shows the event."""

    event: Term


@dataclass(frozen=True, slots=True)
class Inequality:
    """One quantity is at most the other, or equal to it."""

    smaller: Term
    larger: Term
    equal: bool


@dataclass(frozen=True, slots=True)
class CellContrasts:
    """For each pair of cells of the table of truth and report, the first's share less the second's is in a range."""

    truth: Read
    report: Read
    cells: tuple[tuple[Pair, Pair], ...]
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class Monotone:
    cause: str
    effect: str
    world: World
    direction: float
    slack: float

    def spelled_out(self, causes: Sequence[float]) -> list[Never | Inequality]:
        outcomes = [moved(Read(self.effect, ((self.cause, value),)), dict(self.world)) for value in causes]
        falls: list[Term] = [apply(">" if self.direction > 0 else "<", a, b) for a, b in pairwise(outcomes)]
        if self.slack:
            return [Inequality(Mean(joined("or", falls)), Constant(self.slack), False)]
        return [Never(event) for event in falls]


@dataclass(frozen=True, slots=True)
class RisingMeans:
    """The mean of each outcome, given the level of `by`, never moves against `direction` as that level rises."""

    outcomes: tuple[Term, ...]
    by: Read
    direction: float

    def inequalities(self, levels: Sequence[float]) -> Iterator[Inequality]:
        """Every pair of levels, since one that nobody has would break a chain of neighbours."""
        if len(levels) > MOST_ORDERED:
            raise TooLarge(f"assume: means can be ordered over at most {MOST_ORDERED} levels of {self.by.name!r}.")
        for outcome, pair in product(self.outcomes, combinations(levels, 2)):
            low, high = (Mean(outcome, apply("=", self.by, Constant(level))) for level in pair)
            yield Inequality(low, high, False) if self.direction > 0 else Inequality(high, low, False)


Claim = Never | Inequality | CellContrasts | Monotone | RisingMeans


@dataclass(frozen=True, slots=True)
class Assumption:
    """One that holds `overall` is about everybody, and not about each stratum. Its claims are then on means."""

    text: str
    claims: tuple[Claim, ...]
    overall: bool = False

    @property
    def pooled(self) -> list[Inequality | RisingMeans]:
        """The claims that tie the strata together."""
        return [claim for claim in self.claims if self.overall and isinstance(claim, Inequality | RisingMeans)]


def as_inequalities(claim: Inequality | RisingMeans, values: Mapping[str, Sequence[float]]) -> list[Inequality]:
    return [claim] if isinstance(claim, Inequality) else list(claim.inequalities(values[claim.by.name]))


def claim_terms(claim: Claim) -> tuple[Term, ...]:
    match claim:
        case Never(event):
            return (event,)
        case Inequality(smaller, larger):
            return (apply("-", larger, smaller),)
        case CellContrasts(truth, report):
            return truth, report
        case Monotone(cause, effect):
            return Read(cause), Read(effect)
        case RisingMeans(outcomes, by):
            return (*outcomes, by)
