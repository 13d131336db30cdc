"""The bounds hold the truth of a random model on a random graph, however the graph is written.

MISMEASURE_GRAPHS=3000 runs that many.
"""

import os

import numpy as np
import pytest
from random_models import random_question, wider_question

import mismeasure
from mismeasure.errors import InputError, TooLarge

SECONDS = 0.3
CLOSE = 3e-4
LIMITS = {
    "programs.diagram.MAX_ARCS": 50_000,
    "solving.flows.MAX_WRITTEN_ARCS": 1_500,
    "solving.lifting.MAX_PRODUCTS": 600,
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """A large program proves nothing in so short a time, so it may as well be refused."""
    for name, value in LIMITS.items():
        monkeypatch.setattr(f"mismeasure.bounding.{name}", value)


def answer(question, rng=None, **options):
    """The query's answer, checked against the truth; None if the model is past a stated limit."""
    data, keys = question.posed(rng)
    try:
        found = mismeasure.bounds(data, time_limit=SECONDS, **keys, **options)
    except TooLarge:
        return None
    except InputError as error:
        if options.get("method") == "relaxed" and "is not linear" in str(error):
            return None
        raise
    assert found.status in ("compatible", "undecided"), keys
    (query,), margin = found.queries, 1e-5 * max(1, abs(question.truth))
    assert any(low - margin <= question.truth <= high + margin for low, high in query.intervals), keys
    return query


def check(seed, make=random_question):
    rng = np.random.default_rng(seed)
    question = make(rng)
    found = [answer(question), answer(question, rng), answer(question, rng, method="relaxed")]
    answers = [query for query in found if query]
    # What one form attains, no other may rule out. So any two that are sharp agree.
    attained = [end.attained for query in answers for end in (query.lower, query.upper) if end.attained is not None]
    for query in answers:
        for value in attained:
            margin = CLOSE * min(max(1, abs(value)), 1e9)
            assert query.lower.value - margin <= value <= query.upper.value + margin, question.posed()[1]
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("MISMEASURE_GRAPHS", 50))))
def test_the_truth_lies_inside_the_bounds_of_any_graph(seed):
    check(seed)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MISMEASURE_GRAPHS", 30))))
def test_so_it_does_with_selection_nested_outcomes_and_ordered_means(seed):
    check(seed, wider_question)
