"""What each kind of assumption means. A named one is a function here, listed in NAMED."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from mismeasure.bounding.posing.graph import Graph, ancestors
from mismeasure.bounding.programs.quantities import without_logs
from mismeasure.errors import TooLarge, suggestion
from mismeasure.notation.resolve import FUNCTIONS, QUANTITIES, Scope, mentions_quantity
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Apply, Constant, Read, Term, World, apply, moved, under

MOST_RANKED = 300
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
class Gaps:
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


Claim = Never | Inequality | Gaps | Monotone


@dataclass(frozen=True, slots=True)
class Assumption:
    text: str
    claims: tuple[Claim, ...]


def assumption(node: Node, scope: Scope, graph: Graph) -> Assumption:
    body, causes = (node.args[0], node.args[1:]) if node.kind == "under" else (node, ())
    settings = [[(scope.variable(cause), value) for value in _values(scope, cause)] for cause in causes]
    claims = [claim for world in product(*settings) for claim in _claims(body.bare(), scope, dict(world))]
    for claim in claims:
        if isinstance(claim, Monotone) and claim.cause not in ancestors(graph.parents, claim.effect) - {claim.effect}:
            raise node.error(
                f"no arrows lead from {claim.cause!r} to {claim.effect!r}, so monotone({claim.cause}, {claim.effect}) "
                "says nothing. Name the cause first, or add the arrow to the graph."
            )
    return Assumption(node.text.content, tuple(claims))


def _claims(node: Node, scope: Scope, world: dict[str, float]) -> Iterator[Claim]:
    if node.is_builtin(*NAMED):
        yield NAMED[node.word](node, scope, world)
    elif node.kind == "and":
        for arg in node.args:
            yield from _claims(arg.bare(), scope, world)
    elif mentions_quantity(node):
        scope.check_builtins(node)
        yield from _inequalities(node, scope, world)
    elif node.kind == "call" and node.word not in (*scope.variables, *FUNCTIONS, *QUANTITIES):
        raise node.error(f"there is no assumption {node.word!r}. {suggestion(node.word, NAMED, kind='named ones')}")
    else:
        event = under(scope.event(node), world)
        parts = event.args if isinstance(event, Apply) and event.operator == "and" else (event,)
        yield from (Never(apply("not", part)) for part in parts)


def _inequalities(node: Node, scope: Scope, world: dict[str, float]) -> Iterator[Inequality]:
    if node.kind != "compare" or "!=" in node.word:
        raise node.error("an assumption about quantities compares them with =, <= or >=, as in P(Y != X) <= 0.1.")
    sides = [under(scope.quantity(arg), world) for arg in node.args]
    for sign, (left, right) in zip(node.word.split(), pairwise(sides), strict=True):
        smaller, larger = (right, left) if ">" in sign else (left, right)
        difference = without_logs(apply("-", smaller, larger), node)
        if difference.logged:
            limit = Constant(difference.inverse(0.0))
            smaller, larger = (difference.inner, limit) if difference.scale > 0 else (limit, difference.inner)
        yield Inequality(smaller, larger, sign == "=")


def _symmetric(node: Node, scope: Scope, world: dict[str, float]) -> Claim:
    args = node.arguments(["truth", "report"], ["slack"])
    cells = [((x, ring[0]), (x, ring[1])) for x, rings in _rings(args, scope) for ring in rings if len(ring) == 2]
    slack = _slack(args, scope)
    return Gaps(*_table(args, scope, world), tuple(cells), -slack, slack)


def _decaying(node: Node, scope: Scope, world: dict[str, float]) -> Claim:
    args = node.arguments(["truth", "report"])
    cells = [
        ((x, y), (x, further))
        for x, rings in _rings(args, scope)
        for near, far in pairwise(rings)
        for y, further in product(near, far)
    ]
    return Gaps(*_table(args, scope, world), tuple(cells), 0.0, float("inf"))


def _monotone(node: Node, scope: Scope, world: dict[str, float]) -> Claim:
    args = node.arguments(["cause", "effect"], ["slack", "direction"])
    for name in ("cause", "effect"):
        args[name].as_name()
        scope.ordered(args[name])
    direction = args["direction"].word if "direction" in args else "up"
    if direction not in ("up", "down"):
        raise args["direction"].error("the direction is 'up' or 'down'.")
    cause, effect = args["cause"].word, args["effect"].word
    return Monotone(
        cause, effect, tuple(sorted(world.items())), 1.0 if direction == "up" else -1.0, _slack(args, scope)
    )


NAMED: dict[str, Callable[[Node, Scope, dict[str, float]], Claim]] = {
    "symmetric": _symmetric,
    "decaying": _decaying,
    "monotone": _monotone,
}


def _values(scope: Scope, node: Node) -> tuple[float, ...]:
    scale = scope.variables[scope.variable(node)]
    assert scale is not None
    return scale.values


def _table(args: dict[str, Node], scope: Scope, world: dict[str, float]) -> tuple[Read, Read]:
    return moved(scope.read(args["truth"]), world), moved(scope.read(args["report"]), world)


def _rings(args: dict[str, Node], scope: Scope) -> Iterator[tuple[float, list[list[float]]]]:
    """For each true value, the levels of both variables, grouped by rising distance from it."""
    truth, report = args["truth"], args["report"]
    scope.ordered(truth)
    scope.ordered(report)
    scope.same_order(truth, report)
    levels = sorted({*_values(scope, truth), *_values(scope, report)})
    if len(levels) > MOST_RANKED:
        raise TooLarge(
            f"assume: errors can be ranked over at most {MOST_RANKED} levels. Merge those of {truth.word!r} into bands."
        )
    for x in _values(scope, truth):
        rings: dict[float, list[float]] = {}
        for y in levels:
            rings.setdefault(float(f"{abs(y - x):.10g}"), []).append(y)
        yield x, [rings[distance] for distance in sorted(rings)]


def _slack(args: dict[str, Node], scope: Scope) -> float:
    slack = scope.number(args["slack"]) if "slack" in args else 0.0
    if not 0 <= slack <= 1:
        raise args["slack"].error(f"a slack is a share between 0 and 1, not {slack:g}.")
    return slack
