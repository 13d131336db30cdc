"""`a <-> b`: normal nodes whose residuals correlate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Node, Piece, Sum
from mismeasure.bayes.design.parameters import ONE, Name, Role
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.spec.model import Link
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Constant, Read, Term, apply

MAX_CORRELATED = 12


def can_correlate(node: Node) -> bool:
    """Whether it has a normal or lognormal line of its own, with one sd."""
    if not node.family.as_gaussian() or len(node.line.names) > 1 or node.watch:
        return False
    return not (node.arguments["sd"].loglinear or node.arguments["sd"].pieces[0].slots.shape)


def with_correlations(context: Context, nodes: dict[str, Node], prefix: str = "") -> dict[str, Node]:
    """The nodes, each linked one given its law conditional on the earlier ones.

    `prefix` marks the correlations that are a study's own, which are those not between two measurements.
    """
    declared, links = context.declared, context.spec.links
    names: dict[frozenset[str], Name] = {}
    groups: list[set[str]] = []
    for link in links:
        for side, name in zip((link.first, link.second), link.names, strict=True):
            if name not in nodes or not can_correlate(nodes[name]):
                raise side.error(
                    f"a correlation joins nodes that each have a normal line of their own with one sd, and {name!r} "
                    "has none. Give each of some stacked columns its own line."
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
        if known := [link for link in links if link.known and group.issuperset(link.names)]:
            if sum(group.issuperset(link.names) for link in links) > 1:
                raise known[0].first.error("a stated correlation joins two nodes that have no other. Remove the rest.")
            changed |= _with_known(context, known[0], *members)
            continue
        declared.prefix = "" if all(context.spec.is_measurement(node.line) for node in members) else prefix
        pairs = {(i, j): frozenset((a.name, b.name)) for i, a in enumerate(members) for j, b in enumerate(members[:i])}
        named = {place: names[pair] for place, pair in pairs.items() if pair in names}
        _, cholesky, regression = declared.correlations(len(members), named, Role.CORRELATION).tolist()
        declared.prefix = ""
        for i, node in enumerate(members):
            noise = {member.name: Sum.of_slot(cholesky[i][j]) for j, member in enumerate(members[: i + 1])}
            slopes = [Piece(scaled=((slot, 1),)) for slot in regression[i]]
            conditional = _conditional(node, members[:i], slopes, Piece(scaled=((cholesky[i][i], 1),)))
            changed[node.name] = replace(node, noise=noise, conditional=conditional)
    return changed


def _with_known(context: Context, link: Link, first: Node, second: Node) -> dict[str, Node]:
    """A correlation that is a number, or a column."""
    assert link.known is not None
    r, table = context.term(link.known), context.table
    if latent := [name for name in link.known.variables if name not in table.values or name in context.spec.nodes]:
        raise link.known.error(f"a stated correlation is a number or a column with no line, and {latent[0]!r} is not.")
    valid = ~(np.abs(context.values(r)) >= 1)
    if link.known.variables:
        table.require(link.known.variables[0], valid, "a correlation lies strictly between -1 and 1. Correct {}.")
    elif not valid.all():
        raise link.known.error("a correlation lies strictly between -1 and 1. Correct it.")
    rest = apply("sqrt", apply("-", Constant(1.0), apply("*", r, r)))
    conditional = _conditional(second, [first], [Piece(factors=(r,))], Piece(factors=(rest,)))
    noise = {first.name: Sum.of_term(r), second.name: Sum.of_term(rest)}
    return {
        first.name: replace(first, noise={first.name: Sum.of_slot(ONE)}),
        second.name: replace(second, noise=noise, conditional=conditional),
    }


def _conditional(node: Node, earlier: Sequence[Node], slopes: Sequence[Piece], residual: Piece) -> dict[str, Sum]:
    """eta gains b[j] * sd / sd[j] * (y[j] - eta[j]) for each earlier node j, and the sd shrinks by `residual`."""
    (own,), pieces = node.arguments["sd"].pieces, list(node.arguments["eta"].pieces)
    for other, slope in zip(earlier, slopes, strict=False):
        (spread,) = other.arguments["sd"].pieces
        scaled = (*slope.scaled, (int(own.slots), 1), (int(spread.slots), -1))
        ratio = (*slope.factors, *own.factors, *(apply("/", Constant(1.0), term) for term in spread.factors))
        value: Term = Read(other.name) if other.family == Normal() else apply("log", Read(other.name))
        pieces.append(Piece(factors=(value, *ratio), scaled=scaled))
        pieces += [
            replace(piece, factors=(*piece.factors, *ratio, Constant(-1.0)), scaled=scaled)
            for piece in other.arguments["eta"].pieces
        ]
    sd = replace(own, factors=(*own.factors, *residual.factors), scaled=residual.scaled)
    return {"eta": Sum(tuple(pieces)), "sd": Sum((sd,))}
