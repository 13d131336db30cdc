"""A grid of constants, over either engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import product
from typing import Any

from mismeasure.api.axes import MAX_POINTS, axis, axis_texts
from mismeasure.api.breakdown import Found, Undetermined, breakdown
from mismeasure.api.subjects import Subject, bounds_subject, fit_subject
from mismeasure.data.source import origin
from mismeasure.errors import InputError, TooLarge, suggestion
from mismeasure.keys import plain_keys
from mismeasure.parallel import Workers
from mismeasure.present.model_text import as_toml, with_paths
from mismeasure.present.parts import Provenance
from mismeasure.present.progress import progress_bar
from mismeasure.present.sweep import SweepResult
from mismeasure.present.swept import Breakdown, Point

TASKS = 32


def run_sweep(
    data: Any,
    keys: Mapping[str, Any],
    vary: str | Sequence[str] | Mapping[str, Sequence[float]],
    threshold: float,
    seed: int,
    executor: Executor | None,
) -> SweepResult:
    grid = _grid(vary, keys)
    if not math.isfinite(threshold):
        raise InputError("threshold: it must be a finite number.")
    (name, values), *rest = grid.items()
    held = [dict(zip([other for other, _ in rest], row, strict=True)) for row in product(*(axis for _, axis in rest))]
    settings = [{name: value, **others} for others in held for value in values]
    with progress_bar() as progress:
        workers = Workers(executor, progress)
        subject = fit_subject(data, keys, grid, seed) if "model" in keys else bounds_subject(data, keys, grid, workers)
        size = -(-len(settings) // TASKS)
        tasks = [settings[first : first + size] for first in range(0, len(settings), size)]
        points = [point for found in workers.map("Sweep", partial(_each, subject.fully), tasks) for point in found]
        lines = [points[first : first + len(values)] for first in range(0, len(points), len(values))]
        breakdowns = workers.map("Breakdown", partial(_broken, subject, threshold), lines)
    stated = [f"{key}={','.join(f'{value:.12g}' for value in axis)}" for key, axis in grid.items()]
    provenance = Provenance(
        "sweep",
        origin(data),
        {"vary": stated, "threshold": threshold, "seed": seed},
        as_toml(with_paths(plain_keys(keys))),
    )
    return SweepResult(
        subject.query,
        subject.kind,
        threshold,
        points,
        breakdowns,
        subject.context,
        subject.assumed,
        provenance,
        subject.fingerprint,
        subject.methods,
        subject.worth,
    )


def _grid(vary: str | Sequence[str] | Mapping[str, Sequence[float]], keys: Mapping[str, Any]) -> dict[str, list[float]]:
    points = 21 if isinstance(vary, str) or len(vary) == 1 else 7
    axes = [axis(text, points) for text in axis_texts(vary)]
    if not 1 <= len(grid := dict(axes)) == len(axes) <= 2:
        raise InputError("vary: name one constant or two different ones, as in eps=0:0.5.")
    if math.prod(map(len, grid.values())) > MAX_POINTS:
        raise TooLarge(f"vary: the grid has more than {MAX_POINTS:,} points. Use fewer.")
    constants = keys.get("constants", {})
    for name in grid:
        if isinstance(constants, Mapping) and name not in constants:
            raise InputError(
                f"vary: {name!r} is not under `constants`. {suggestion(name, constants, kind='constants')}"
            )
    return grid


def _each(answer: Callable[[dict[str, float]], Point], settings: list[dict[str, float]]) -> list[Point]:
    return [answer(constants) for constants in settings]


def _broken(subject: Subject, threshold: float, line: list[Point]) -> Breakdown:
    (name, _), *others = line[0].constants.items()
    solve = partial(
        breakdown, [point.constants[name] for point in line], threshold=threshold, precision=subject.precision
    )
    found = solve(list(map(_range, line)), lambda v: _range(subject.quickly({name: v, **dict(others)})))
    interval = solve([point.interval for point in line], lambda v: subject.fully({name: v, **dict(others)}).interval)
    assert not isinstance(interval, Undetermined)
    if isinstance(found, Undetermined):
        return Breakdown(dict(others), None, interval, found.at)
    return Breakdown(dict(others), found, interval)


def _range(point: Point) -> Found:
    return "unknown" if point.content["status"] == "unreliable" else point.range
