"""`compare`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from mismeasure.api.bounds import Runner
from mismeasure.api.model_file import read_model
from mismeasure.api.request import Data, Seed, function_of, keys_of
from mismeasure.errors import InputError
from mismeasure.keys import CONFIDENCE, Doc, Reading, checked, checked_level

if TYPE_CHECKING:
    from mismeasure.present.comparison import ComparisonResult

LEAST_ESS = 2_000


class CompareRequest(Reading, frozen=True):
    """Which of several `fit` models best predicts a unit that was left out.

    Examples
    --------
    >>> data = {"x": range(20), "y": [x + (-1) ** x for x in range(20)]}
    >>> result = compare(data, models={"flat": {"model": "y ~ 1"}, "line": {"model": "y ~ x"}})
    >>> [each["name"] for each in result.models]
    ['line', 'flat']
    """

    KEYS: ClassVar[type[Reading]] = Reading
    data: Data
    models: Annotated[
        Sequence[str | os.PathLike[str]] | Mapping[str, Mapping[str, Any]],
        Doc("The model files, or each model's keys by its name."),
    ]
    node: Annotated[str | None, Doc("Score only this node, given the rest of its unit.")] = None
    confidence: Annotated[float, Doc(CONFIDENCE)] = 0.95
    seed: Seed = 0
    executor: Runner = None

    def run(self) -> ComparisonResult:
        from mismeasure.bayes.comparing import score_model, shared_units
        from mismeasure.bayes.fitting import Sampling, read_fit_model
        from mismeasure.bayes.keys import FitKeys
        from mismeasure.parallel import Workers
        from mismeasure.present.comparison import ComparisonResult
        from mismeasure.present.model_text import stated_keys
        from mismeasure.present.progress import progress_bar

        level, models, settings = checked_level(self.confidence), {}, {}
        for name, stated in self._named().items():
            try:
                settings[name] = keys = checked({**stated, **stated_keys(keys_of(self)), "query": []}, FitKeys)
                models[name] = read_fit_model(self.data, keys)
            except InputError as error:
                raise InputError(f"In {name}: {error.message}") from None
        unit, owner = shared_units(models, self.node)
        tasks = [
            (models[name], Sampling(keys.sampler, max(keys.ess, LEAST_ESS), self.seed), owner, self.node)
            for name, keys in settings.items()
        ]
        with progress_bar() as progress:
            scores = Workers(self.executor, progress).map("Fitting", score_model, tasks)
        texts = {name: stated_keys(keys) for name, keys in settings.items()}
        return ComparisonResult(
            dict(zip(models, scores, strict=True)), texts, tasks[0][0].table, owner, unit, self.node, level, self.seed
        )

    def _named(self) -> Mapping[str, Mapping[str, Any]]:
        paths = [] if isinstance(self.models, Mapping | str) else list(self.models)
        named = (
            self.models if isinstance(self.models, Mapping) else {Path(path).stem: read_model(path) for path in paths}
        )
        if len(named) < max(len(paths), 2):
            raise InputError("compare needs two or more models, each with a name of its own, and then the data.")
        if isinstance(self.data, str) and self.data == "-":
            raise InputError(
                "compare reads the data once for each model, so they must be a file and not standard input."
            )
        return named


compare = function_of(CompareRequest, "compare")
