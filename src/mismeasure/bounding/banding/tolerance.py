"""How near a witness must come to a bound of continuous variables for that to be called sharp."""

import math
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Interval
from mismeasure.bounding.answer import QueryAnswer
from mismeasure.bounding.banding.enclosure import enclosure
from mismeasure.bounding.posing.display import data_extent
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.queries import Query
from mismeasure.notation.terms import Constant, Mean, Term, reads, summands

SHARP, ROOM = 1e-3, 20.0


def tolerances(problem: Problem, query: Query, found: QueryAnswer) -> tuple[float, float]:
    """For each end, a share of the range of what is averaged: for a ratio, of the answer's size; for a log, of 1."""
    parts = [(weight, part) for weight, part in summands(query.quantity.inner) if not isinstance(part, Constant)]
    if query.quantity.logged:
        return SHARP, SHARP
    ends = abs(found.lower.value), abs(found.upper.value)
    if all(isinstance(part, Mean) for _, part in parts):
        sizes = [abs(w) * term_width(problem, part.term) for w, part in parts if isinstance(part, Mean)]
        if 0 < max(sizes, default=0.0) < math.inf:
            # Where a range is far wider than the data, a share of it would pass any answer.
            unranged = replace(problem, ranges=dict.fromkeys(problem.ranges, (-math.inf, math.inf)))
            seen = [abs(w) * term_width(unranged, part.term) for w, part in parts if isinstance(part, Mean)]
            lower, upper = (SHARP * min(max(sizes), max(end, ROOM * max(seen)) or math.inf) for end in ends)
            return lower, upper
    allowed = SHARP * (min(filter(math.isfinite, ends), default=1.0) or 1.0)
    return allowed, allowed


def term_width(problem: Problem, term: Term) -> float:
    """That of the range of its widest part."""
    return max(
        abs(weight) * (high - low) for weight, part in summands(term) for low, high in [term_extent(problem, part)]
    )


def term_extent(problem: Problem, term: Term) -> Interval:
    """Its range, with the data's own in place of an infinite end."""
    boxes = {}
    for read in reads(term):
        values = problem.scales[read.name].values
        extent = values[0], values[-1]
        if problem.counts and read.name in problem.ranges:
            extent = data_extent(problem.counts, problem.ranges, read.name)
        boxes[read] = np.array(extent[0]), np.array(extent[1])
    low, high = enclosure(term, boxes)
    return float(low), float(high)
