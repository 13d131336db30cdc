"""`a <-> b`: normal nodes whose residuals correlate."""

from collections.abc import Sequence
from dataclasses import replace

from mismeasure.bayes.maths.families import Normal
from mismeasure.bayes.modelling.nodes import Node, Piece
from mismeasure.bayes.modelling.parameters import Declarations
from mismeasure.errors import TooLarge
from mismeasure.notation import syntax
from mismeasure.notation.terms import Constant, Read, apply

MAX_CORRELATED = 12


def correlated(nodes: dict[str, Node], links: Sequence[syntax.Node], declared: Declarations) -> dict[str, Node]:
    """The nodes, each linked one given its law conditional on the earlier ones."""
    pairs: dict[frozenset[str], str] = {}
    groups: list[set[str]] = []
    for link in links:
        a, b = (side.as_name() for side in link.args)
        for side in link.args:
            node = nodes.get(side.word)
            if node is None or node.family != Normal() or node.arguments["sd"][0].keys or len(node.line.names) > 1:
                raise side.error(
                    f"<-> joins nodes that each have a normal line of their own, and {side.word!r} has none."
                )
        if a == b or nodes[a].unit != nodes[b].unit:
            raise link.error("<-> joins two different nodes of the same unit.")
        pairs[frozenset((a, b))] = f"corr({a}, {b})"
        groups = [g for g in groups if not g & {a, b}] + [{a, b}.union(*(g for g in groups if g & {a, b}))]
    changed = dict(nodes)
    for group in groups:
        if len(group) > MAX_CORRELATED:
            raise TooLarge(f"model: <-> joins more than {MAX_CORRELATED} nodes. Give them a common latent instead.")
        members = [node for name, node in nodes.items() if name in group]
        names = {
            (i, j): pairs[key]
            for i, a in enumerate(members)
            for j, b in enumerate(members[:i])
            if (key := frozenset((a.name, b.name))) in pairs
        }
        _, factor, regression = declared.correlations(len(members), names).tolist()
        for i, node in enumerate(members):
            (own,), eta = node.arguments["sd"], list(node.arguments["eta"])
            for j, other in enumerate(members[:i]):
                (spread,) = other.arguments["sd"]
                scaled = ((regression[i][j], 1), (int(own.slots), 1), (int(spread.slots), -1))
                ratio = (*own.factors, *(apply("/", Constant(1.0), term) for term in spread.factors))
                eta.append(Piece(factors=(Read(other.name), *ratio), scaled=scaled))
                eta += [
                    replace(piece, factors=(*piece.factors, *ratio, Constant(-1.0)), scaled=scaled)
                    for piece in other.arguments["eta"]
                ]
            conditional = {"eta": tuple(eta), "sd": (replace(own, scaled=((factor[i][i], 1),)),)}
            changed[node.name] = replace(
                node,
                noise={m.name: factor[i][j] for j, m in enumerate(members[: i + 1])},
                conditional=conditional,
            )
    return changed
