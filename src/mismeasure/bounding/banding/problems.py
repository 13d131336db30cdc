"""The two discrete problems that bracket a continuous one."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Bools
from mismeasure.bounding.banding.bands import Banding, first_banding
from mismeasure.bounding.banding.comparisons import affine, without_abs
from mismeasure.bounding.banding.levels import Levels, drawn_levels, rounded_levels
from mismeasure.bounding.banding.rewriting import Rewriter
from mismeasure.bounding.banding.structure import banded_structure
from mismeasure.bounding.posing.claims import Assumption, Inequality, Never
from mismeasure.bounding.posing.display import shown_cuts
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.sample import tabulate_sample
from mismeasure.bounding.programs.circuit import Lookup
from mismeasure.data.counts import Spread
from mismeasure.notation.terms import Apply, Mean, Term, apply


def discrete(problem: Problem) -> Problem:
    """The problem itself, or else a first relaxation of it."""
    return relaxation(first_banding(problem)) if problem.ranges else problem


def relaxation(banding: Banding) -> Problem:
    return on_levels(banding, *rounded_levels(banding), restricted=False)


def restriction(banding: Banding) -> tuple[Problem, dict[str, Levels]]:
    levels, spread = drawn_levels(banding)
    return on_levels(banding, levels, spread, restricted=True), levels


def on_levels(banding: Banding, levels: Mapping[str, Levels], spread: Spread, *, restricted: bool) -> Problem:
    problem, counts = banding.problem, banding.problem.counts
    assert counts is not None
    scales = problem.scales | {name: each.scale for name, each in levels.items()}
    rewriter = Rewriter(levels, scales, banding, restricted=restricted)
    cut = frozenset() if restricted or banding.aligned else banding.uses.valued - banding.arms
    assumptions = [
        replace(each, claims=tuple(map(rewriter.claim, (*each.claims, *_implied_means(each, cut)))))
        for each in problem.assumptions
    ]
    queries = tuple(
        replace(query, quantity=replace(query.quantity, inner=rewriter.term(query.quantity.inner)))
        for query in problem.queries
    )
    assumptions += [Assumption("", tuple(map(Never, rewriter.doubts)))] * bool(rewriter.doubts)
    sample = tabulate_sample(
        counts.regrouped(spread), {name: scales[name] for name in problem.sample.names}, problem.keys
    )
    endless = {name: _is_endless(banding, name, levels[name]) for name in banding.columns}
    views = {
        name: Lookup(
            (np.array(scales[name].values),),
            np.searchsorted(shown_cuts(counts, problem.ranges, name), (each.low + each.high) / 2).astype(float),
        )
        for name, each in levels.items()
    }
    return replace(
        problem,
        structure=banded_structure(banding, scales),
        sample=replace(sample, endless=endless),
        assumptions=tuple(assumptions),
        queries=queries,
        ranges={},
        counts=None,
        views=views,
    )


def _implied_means(assumption: Assumption, names: frozenset[str]) -> Iterator[Inequality]:
    """Rounding keeps means, so what holds of every unit's values holds of their means, even if bands do not match."""

    def conjuncts(event: Term) -> Iterator[Apply]:
        if isinstance(event, Apply):
            yield from (each for arg in event.args for each in conjuncts(arg)) if event.operator == "and" else [event]

    for claim in assumption.claims:
        if isinstance(claim, Never) and isinstance(claim.event, Apply) and claim.event.operator == "not":
            for each in conjuncts(without_abs(claim.event.args[0], names)):
                linear = each.operator in ("<", "<=", ">=", ">") and affine(apply("-", *each.args))
                if linear and len(linear.slopes) == 2 and all(read.name in names for read in linear.slopes):
                    smaller, larger = each.args if "<" in each.operator else each.args[::-1]
                    yield Inequality(Mean(smaller), Mean(larger), False)


def _is_endless(banding: Banding, name: str, levels: Levels) -> Bools:
    """The levels beyond the data, towards an infinite end."""
    (low, high), values = banding.problem.ranges[name], banding.columns[name].values
    below = math.isinf(low) & (levels.low < values[0]) & (levels.high <= values[0])
    return np.asarray(below | (math.isinf(high) & (levels.low >= values[-1]) & (levels.high > values[-1])))
