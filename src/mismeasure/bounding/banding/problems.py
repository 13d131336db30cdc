"""The two discrete problems that bracket a continuous one."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Bools
from mismeasure.bounding.banding.bands import Banding, first_banding
from mismeasure.bounding.banding.levels import Levels, drawn_levels, rounded_levels
from mismeasure.bounding.banding.rewriting import Rewriter
from mismeasure.bounding.banding.structure import banded_structure
from mismeasure.bounding.posing.assumptions import Assumption, Never
from mismeasure.bounding.posing.display import shown_cuts
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.sample import sampled
from mismeasure.bounding.programs.circuit import Lookup
from mismeasure.data.counts import Spread

FAR = 1e3


def discrete(problem: Problem) -> Problem:
    """The problem itself, or else a first relaxation of it."""
    return relaxation(first_banding(problem, FAR)) if problem.ranges else problem


def relaxation(banding: Banding) -> Problem:
    return on_levels(banding, *rounded_levels(banding), restricted=False)


def restriction(banding: Banding) -> tuple[Problem, dict[str, Levels]]:
    levels, spread = drawn_levels(banding)
    return on_levels(banding, levels, spread, restricted=True), levels


def on_levels(banding: Banding, levels: Mapping[str, Levels], spread: Spread, *, restricted: bool) -> Problem:
    problem, counts = banding.problem, banding.problem.counts
    assert counts is not None
    scales = problem.scales | {name: each.scale for name, each in levels.items()}
    rewriter = Rewriter(levels, scales, banding.arms, restricted=restricted)
    assumptions = [replace(each, claims=tuple(map(rewriter.claim, each.claims))) for each in problem.assumptions]
    queries = tuple(
        replace(query, quantity=replace(query.quantity, inner=rewriter.term(query.quantity.inner)))
        for query in problem.queries
    )
    assumptions += [Assumption("", tuple(map(Never, rewriter.doubts)))] * bool(rewriter.doubts)
    sample = sampled(counts.regrouped(spread), {name: scales[name] for name in problem.sample.names}, problem.keys)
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


def _is_endless(banding: Banding, name: str, levels: Levels) -> Bools:
    """The levels beyond the data, towards an infinite end."""
    (low, high), values = banding.problem.ranges[name], banding.columns[name].values
    return np.asarray(
        (math.isinf(low) & (levels.values < values[0])) | (math.isinf(high) & (levels.values > values[-1]))
    )
