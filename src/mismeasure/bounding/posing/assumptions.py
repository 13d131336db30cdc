"""What each kind of assumption means. A named one is a function here, listed in NAMED."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product

from mismeasure.bounding.posing.claims import Assumption, CellContrasts, Claim, Inequality, Monotone, Never, RisingMeans
from mismeasure.bounding.posing.graph import Graph, ancestors
from mismeasure.bounding.programs.quantities import without_logs
from mismeasure.errors import TooLarge, suggestion
from mismeasure.notation.resolve import FUNCTIONS, QUANTITIES, Scope, mentions_quantity
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Apply, Constant, Mean, Read, apply, moved, under

MOST_RANKED = 300


def assumption(node: Node, scope: Scope, graph: Graph) -> Assumption:
    overall, whole = node.kind == "overall", node
    node = node.args[0] if overall else node
    body, causes = (node.args[0], node.args[1:]) if node.kind == "under" else (node, ())
    settings = [[(scope.variable(cause), value) for value in _values(scope, cause)] for cause in causes]
    claims = [claim for world in product(*settings) for claim in _claims(body.bare(), scope, dict(world))]
    for claim in claims:
        if isinstance(claim, Monotone) and claim.cause not in ancestors(graph.parents, claim.effect) - {claim.effect}:
            raise node.error(
                f"no arrows lead from {claim.cause!r} to {claim.effect!r}, so monotone({claim.cause}, {claim.effect}) "
                "says nothing. Name the cause first, or add the arrow to the graph."
            )
    plain = (each for claim in claims for each in _spelled_out(claim, scope, overall=overall))
    return Assumption(whole.text.content, tuple(plain), overall)


def _spelled_out(claim: Claim, scope: Scope, *, overall: bool) -> Iterator[Claim]:
    """A named claim as events and means, where its own compact form does not serve."""
    if isinstance(claim, Monotone) and (scope.variables[claim.effect] is None or (overall and claim.slack)):
        scale = scope.variables[claim.cause]
        assert scale is not None
        yield from claim.spelled_out(scale.values)
    elif isinstance(claim, CellContrasts) and overall:
        for cells in claim.cells:
            first, second = (
                Mean(apply("and", apply("=", claim.truth, Constant(x)), apply("=", claim.report, Constant(y))))
                for x, y in cells
            )
            yield Inequality(Constant(claim.lower), apply("-", first, second), False)
            if claim.upper < math.inf:
                yield Inequality(apply("-", first, second), Constant(claim.upper), False)
    else:
        yield claim


def _claims(node: Node, scope: Scope, world: dict[str, float]) -> Iterator[Claim]:
    if "quantile" not in scope.variables and any(part.is_builtin("quantile") for part in node.walk()):
        raise node.error("a quantile can only be a query. Write P(X <= 30) >= 0.5 for a median of at most 30.")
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
    return CellContrasts(*_table(args, scope, world), tuple(cells), -slack, slack)


def _decaying(node: Node, scope: Scope, world: dict[str, float]) -> Claim:
    args = node.arguments(["truth", "report"])
    cells = [
        ((x, y), (x, further))
        for x, rings in _rings(args, scope)
        for near, far in pairwise(rings)
        for y, further in product(near, far)
    ]
    return CellContrasts(*_table(args, scope, world), tuple(cells), 0.0, math.inf)


def _monotone(node: Node, scope: Scope, world: dict[str, float]) -> Claim:
    args = node.arguments(["cause", "effect"], ["slack", "direction"])
    cause, effect = _ordered(args, scope, "cause", "effect")
    _values(scope, args["cause"])
    return Monotone(cause, effect, tuple(sorted(world.items())), _direction(args), _slack(args, scope))


def _rising_means(node: Node, scope: Scope, world: dict[str, float]) -> Claim:
    """Manski and Pepper's monotone treatment selection, and their monotone instrument."""
    roles = ["instrument"] * (node.word == "monotone_instrument") + ["cause", "effect"]
    args = node.arguments(roles, ["direction"])
    by, effect = _ordered(args, scope, roles[0], "effect")
    cause = args["cause"].as_name()
    if len({args[role].word for role in roles}) < len(roles):
        raise node.error(f"{node.word} takes {len(roles)} different variables: {', '.join(roles)}.")
    outcomes = (moved(Read(effect, ((cause, value),)), world) for value in _values(scope, args["cause"]))
    return RisingMeans(tuple(outcomes), moved(Read(by), world), _direction(args))


NAMED: dict[str, Callable[[Node, Scope, dict[str, float]], Claim]] = {
    "symmetric": _symmetric,
    "decaying": _decaying,
    "monotone": _monotone,
    "monotone_selection": _rising_means,
    "monotone_instrument": _rising_means,
}


def _ordered(args: dict[str, Node], scope: Scope, *roles: str) -> list[str]:
    for role in roles:
        args[role].as_name()
        scope.ordered(args[role])
    return [args[role].word for role in roles]


def _direction(args: dict[str, Node]) -> float:
    direction = args["direction"].word if "direction" in args else "up"
    if direction not in ("up", "down"):
        raise args["direction"].error("the direction is 'up' or 'down'.")
    return 1.0 if direction == "up" else -1.0


def _values(scope: Scope, node: Node) -> tuple[float, ...]:
    if (scale := scope.variables[scope.variable(node)]) is None:
        raise node.error(
            f"{node.word!r} is continuous, and this needs a variable with levels. Compare its values instead, as in "
            "abs(Y - X) <= 5 or Y(A=1) >= Y(A=0)."
        )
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
