"""Derived nodes, written out so that the likelihood sees only random ones."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

from mismeasure.bayes.design.nodes import Node, Piece, Sum
from mismeasure.bayes.spec.lines import Derived
from mismeasure.notation.terms import Constant, Term, apply, is_oversized, reads, substituted, summands


def definitions(nodes: Mapping[str, Node]) -> dict[str, Term]:
    """Each derived node, in variables that are not derived. The nodes are in causal order."""
    terms: dict[str, Term] = {}
    for name, node in nodes.items():
        if isinstance(node.line.law, Derived):
            terms[name] = substituted(node.arguments["eta"].factors[0], terms)
            if is_oversized(terms[name]):
                raise node.line.error(
                    "written out in the other nodes, this is too long. Compute it in the data instead."
                )
    return terms


def written_out(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """A sum of nodes becomes a piece for each too, which shows the likelihood that it is linear in them."""
    terms, changed = definitions(nodes), dict(nodes)
    for name, node in nodes.items():
        pieces = [piece for argument in node.fitted.values() for piece in argument.pieces]
        if classed := [key for piece in pieces for key in piece.keys if key in terms]:
            raise node.line.error(f"{classed[0]!r} is derived, so it has no classes. Use it as a number, or in cut().")
        if any(piece.names & terms.keys() or any(_is_sum(each, nodes) for each in piece.factors) for piece in pieces):
            fitted = {
                key: Sum(tuple(part for piece in each.pieces for part in _parts(piece, terms, nodes)), each.loglinear)
                for key, each in node.fitted.items()
            }
            changed[name] = replace(node, conditional=fitted)
    return changed


def _is_sum(term: Term, nodes: Mapping[str, Node]) -> bool:
    """Whether it is linear in some nodes or their logs, without being one of those."""
    plain = {form for read in reads(term) for form in (read, apply("log", read))}
    linear = all(isinstance(part, Constant) or part in plain for _, part in summands(term))
    return linear and term not in plain and any(read.name in nodes for read in reads(term))


def _parts(piece: Piece, terms: Mapping[str, Term], nodes: Mapping[str, Node]) -> Iterator[Piece]:
    factors = [substituted(factor, terms) for factor in piece.factors]
    choices = [
        [(Constant(weight), part) for weight, part in summands(factor)] if _is_sum(factor, nodes) else [(factor,)]
        for factor in factors
    ]
    return (replace(piece, factors=tuple(term for part in choice for term in part)) for choice in product(*choices))
