"""The share of random non-linear graphs whose bounds are sharp within a time limit.

usage: python benchmarks/random_graphs.py [GRAPHS [SECONDS [FIRST_SEED]]]

The graphs are those of tests/test_random_graphs.py. Two are solved at a time.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np

import mismeasure
from mismeasure.bounding.compiling.compiler import compile_problem
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.problem import read_problem
from mismeasure.keys import checked

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from random_models import random_question


def question(seed):
    return random_question(np.random.default_rng(seed)).posed()


def is_linear(seed):
    data, keys = question(seed)
    try:
        program = compile_problem(read_problem(data, checked(keys, BoundsKeys))).program.folded()
    except mismeasure.InputError:
        return False
    return program.linear and all(objective.linear for objective in program.objectives)


def outcome(seed, seconds):
    (data, keys), started = question(seed), time.perf_counter()
    try:
        found = mismeasure.bounds(data, time_limit=seconds, **keys)
    except mismeasure.InputError as error:
        return False, time.perf_counter() - started, str(error)[:70]
    (query,) = found.queries
    ends = [query.lower.value, query.lower.attained, query.upper.attained, query.upper.value]
    words = f"{[end and round(end, 5) for end in ends]} {' '.join(found.answer.notes)[:60]}"
    return query.sharp, time.perf_counter() - started, words


def main(graphs=60, seconds=10, first=0):
    seeds, sharp = list(islice((seed for seed in count(first) if not is_linear(seed)), graphs)), 0
    with ProcessPoolExecutor(2) as pool:
        for seed, (is_sharp, taken, words) in zip(
            seeds, pool.map(partial(outcome, seconds=seconds), seeds), strict=True
        ):
            sharp += is_sharp
            if not is_sharp:
                print(f"seed {seed}, {taken:.1f} s: {words}", flush=True)
    print(f"{sharp} of {graphs} are sharp within {seconds} s.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
