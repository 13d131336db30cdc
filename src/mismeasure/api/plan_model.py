"""`plan` from a model with stated values."""

import math
from itertools import product
from typing import TYPE_CHECKING

from mismeasure.api.axes import axis, axis_texts
from mismeasure.api.request import stated_options
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.planning import run_trial
from mismeasure.bayes.spec.parsing import parse_spec
from mismeasure.data.source import origin
from mismeasure.errors import InputError, TooLarge, option, suggestion
from mismeasure.keys import checked
from mismeasure.parallel import Workers
from mismeasure.present.model_text import as_toml, stated_keys
from mismeasure.present.parts import Provenance
from mismeasure.present.plans import ModelPlan
from mismeasure.present.progress import progress_bar

if TYPE_CHECKING:
    from mismeasure.api.plan import PlanRequest

SIZES, POINTS, MOST_FITS = ("rows", "validated"), 4, 50_000
OWN = ("keys", "vary", "studies", "threshold", "seed", "executor", "confidence", "count", "levels")


def plan_from_model(request: PlanRequest) -> ModelPlan:
    if other := [name for name in stated_options(request) if name not in OWN]:
        raise InputError(f"{option(other[0])} is for a pilot file, and means nothing to a model's plan. Remove it.")
    shared = {name: value for name in ("confidence", "count", "levels") if (value := getattr(request, name))}
    keys = checked({**request.keys, **shared}, FitKeys)
    if keys.validation is not None:
        raise InputError(f"validation: a plan simulates one study. Use {option('vary', 'validated=50:400')}.")
    if not (queries := parse_spec(keys).queries):
        raise InputError("query: a plan is about the model's first query, and it has none. Add one, such as y.x.")
    if not math.isfinite(request.threshold):
        raise InputError(f"{option('threshold')} must be a finite number.")
    grid = _grid(request, keys)
    if math.prod(map(len, grid.values())) > MOST_FITS:
        raise TooLarge(f"{option('vary')}: a plan takes at most {MOST_FITS:,} fits. Ask for fewer settings.")
    settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if not 1 <= request.studies <= MOST_FITS / len(settings):
        raise TooLarge(f"{option('studies')}: a plan takes 1 to {MOST_FITS:,} fits. Ask for fewer, or fewer settings.")
    tasks = [(request.data, keys, each, [request.seed, i]) for each in settings for i in range(request.studies)]
    with progress_bar() as progress:
        found = Workers(request.executor, progress).map("Simulating", run_trial, tasks)
    if all(isinstance(each, str) for each in found):
        raise InputError(f"No simulated study could be fitted. {found[-1]}")
    found = [each if not isinstance(each, str) else str(InputError(each)) for each in found]
    trials = [found[first : first + request.studies] for first in range(0, len(found), request.studies)]
    options = {
        "vary": axis_texts(grid),
        "studies": request.studies,
        "threshold": request.threshold,
        "seed": request.seed,
    }
    source = "the simulated data" if request.data is None else origin(request.data)
    provenance = Provenance("plan", source, options, as_toml(stated_keys(keys)))
    return ModelPlan(queries[0].text, settings, trials, keys.confidence, provenance)


def _grid(request: PlanRequest, keys: FitKeys) -> dict[str, list[float]]:
    """A single value only sets a size or a constant, and comes after what varies."""
    texts = axis_texts(request.vary or ())
    grid = dict(axis(text, POINTS, fewest=1) for text in texts)
    if len(grid) < max(len(texts), 1) or ("rows" not in grid and request.data is None):
        raise InputError(f"{option('vary')} must name the rows, as in rows=500:5000 or rows=800, and nothing twice.")
    known = [*SIZES, *keys.constants]
    for name in (name for name in grid if name not in known):
        raise InputError(f"{option('vary')}: {name!r} is no size or constant. {suggestion(name, known, kind='names')}")
    grid |= {name: list(dict.fromkeys(float(round(each)) for each in grid[name])) for name in SIZES if name in grid}
    return dict(sorted(grid.items(), key=lambda pair: len(pair[1]) < 2))
