"""`a <-> b`: normal nodes whose residuals correlate."""

from collections.abc import Sequence
from dataclasses import replace

from mismeasure.bayes.design.declarations import Declarations
from mismeasure.bayes.design.nodes import Node, Piece, Sum
from mismeasure.bayes.design.parameters import Name, Role
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.spec.model import Link
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Constant, Read, apply

MAX_CORRELATED = 12


def can_correlate(node: Node) -> bool:
    """Whether it has a normal line of its own, with one sd."""
    if node.family != Normal() or len(node.line.names) > 1:
        return False
    return not (node.arguments["sd"].loglinear or node.arguments["sd"].pieces[0].slots.shape)


def with_correlations(nodes: dict[str, Node], links: Sequence[Link], declared: Declarations) -> dict[str, Node]:
    """The nodes, each linked one given its law conditional on the earlier ones."""
    names: dict[frozenset[str], Name] = {}
    groups: list[set[str]] = []
    for link in links:
        for side in (link.first, link.second):
            if side.label not in nodes or not can_correlate(nodes[side.label]):
                raise side.error(
                    f"<-> joins nodes that each have a normal line of their own with one sd, and {side.label!r} has "
                    "none."
                )
        a, b = link.names
        if a == b or nodes[a].unit != nodes[b].unit:
            raise link.first.error("<-> joins two different nodes of the same unit.")
        names[frozenset((a, b))] = Name(a, f"corr({a}, {b})", alias=f"corr({b}, {a})")
        groups = [g for g in groups if not g & {a, b}] + [{a, b}.union(*(g for g in groups if g & {a, b}))]
    changed = dict(nodes)
    for group in groups:
        if len(group) > MAX_CORRELATED:
            raise TooLarge(f"model: <-> joins more than {MAX_CORRELATED} nodes. Give them a common latent instead.")
        members = [node for name, node in nodes.items() if name in group]
        pairs = {(i, j): frozenset((a.name, b.name)) for i, a in enumerate(members) for j, b in enumerate(members[:i])}
        named = {place: names[pair] for place, pair in pairs.items() if pair in names}
        _, cholesky, regression = declared.correlations(len(members), named, Role.CORRELATION).tolist()
        for i, node in enumerate(members):
            noise = {member.name: cholesky[i][j] for j, member in enumerate(members[: i + 1])}
            conditional = _conditional(node, members[:i], regression[i], cholesky[i][i])
            changed[node.name] = replace(node, noise=noise, conditional=conditional)
    return changed


def _conditional(node: Node, earlier: Sequence[Node], regression: Sequence[int], residual: int) -> dict[str, Sum]:
    """eta gains b[j] * sd / sd[j] * (y[j] - eta[j]) for each earlier node j, and the sd shrinks by `residual`."""
    (own,), pieces = node.arguments["sd"].pieces, list(node.arguments["eta"].pieces)
    for other, slot in zip(earlier, regression, strict=False):
        (spread,) = other.arguments["sd"].pieces
        scaled = ((slot, 1), (int(own.slots), 1), (int(spread.slots), -1))
        ratio = (*own.factors, *(apply("/", Constant(1.0), term) for term in spread.factors))
        pieces.append(Piece(factors=(Read(other.name), *ratio), scaled=scaled))
        pieces += [
            replace(piece, factors=(*piece.factors, *ratio, Constant(-1.0)), scaled=scaled)
            for piece in other.arguments["eta"].pieces
        ]
    return {"eta": Sum(tuple(pieces)), "sd": Sum((replace(own, scaled=((residual, 1),)),))}
