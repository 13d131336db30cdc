"""What a worker does for the page. Each task yields plain values, and names files from the folder of uploads."""

import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import mismeasure
from mismeasure.api.examples import write_example
from mismeasure.app.calls import MODEL_FILE, Call, engine_of
from mismeasure.app.worker import Status
from mismeasure.arrays import Interval
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.problem import Problem, read_problem
from mismeasure.data.counts import Roles, tally
from mismeasure.data.source import opened
from mismeasure.errors import InputError
from mismeasure.keys import Reading, checked
from mismeasure.present.document import Grid, Section
from mismeasure.present.files import PAPERS
from mismeasure.present.html import embedded
from mismeasure.present.model_text import as_toml
from mismeasure.recipes.drafts import Regression, limited_error_keys, regression_keys
from mismeasure.recipes.tables import job_table, negative_first

if TYPE_CHECKING:
    from mismeasure.present.plots.canvas import Picture
    from mismeasure.present.result import Result

FIRST_ROWS, WIDEST_CELL, MOST_LEVELS = 5, 40, 30
LIVE_SECONDS, GRAPH_SCALE = 5.0, 0.62


@dataclass(frozen=True, slots=True)
class Preview:
    columns: list[str]
    first_rows: Grid
    count: int


@dataclass(frozen=True, slots=True)
class Figure:
    """`files` are a wide and any narrow picture of it."""

    kind: str
    caption: str
    files: list[str]


@dataclass(frozen=True, slots=True)
class Answered:
    sections: list[Section]
    trusted: bool


@dataclass(frozen=True, slots=True)
class Written:
    """`downloads` gives the label of each file."""

    figures: list[Figure]
    downloads: dict[str, str]


@dataclass(frozen=True, slots=True)
class Live:
    """`spans` holds each query's bounds, any interval, and the bounds from the graph alone."""

    section: Section
    spans: dict[str, tuple[Interval, Interval | None, Interval]]


def preview(name: str, reading: dict[str, Any]) -> Iterator[Preview]:
    with opened(name, checked(reading, Reading), []) as source:
        cells = ", ".join(f"coalesce({source.text(column)}, '')" for column in source.columns)
        kept = f"FROM {source.rows} WHERE NOT {source.is_spacing()}"
        rows = [
            [cell[:WIDEST_CELL] for cell in row] for row in source.fetch(f"SELECT {cells} {kept} LIMIT {FIRST_ROWS}")
        ]
        ((count,),), names = source.fetch(f"SELECT count(*) {kept}"), [column.name.strip() for column in source.columns]
    yield Preview([name for name in dict.fromkeys(names) if name], Grid(names, rows, labels=len(names)), count)


def example(name: str) -> Iterator[tuple[list[str], str]]:
    """Its files of data, which are put among the uploads, and its model."""
    with TemporaryDirectory() as folder:
        target, files = write_example(name, folder), []
        model = (target / MODEL_FILE).read_text(encoding="utf-8")
        for kind in ("data", "validation"):
            if (target / f"{kind}.csv").exists():
                files.append(str(shutil.move(target / f"{kind}.csv", f"{name}_{kind}.csv")))
                model = model.replace(f"{kind}.csv", files[-1])
    yield files, model


def regression(call: Call, wanted: Regression) -> Iterator[str]:
    with opened(call.data, checked(call.options, Reading), []) as source:
        columns = [column.name.strip() for column in source.columns]
        keys = regression_keys(wanted, columns)
        names = [name for name in (wanted.outcome, *wanted.readings, wanted.truth, wanted.event) if name in columns]
        scales = job_table(source, {name: name for name in names}, ids=(), scales={}, count=None).scales
    levels = {name: pair for name, scale in scales.items() if (pair := negative_first(scale))}
    yield as_toml(keys | ({"levels": levels} if levels else {}))


def limited_error(call: Call, report: str, group: str, count: str, limit: float) -> Iterator[str]:
    names = [report, *filter(None, [group])]
    if len({*names, count}) <= len(names):
        raise InputError("A column is chosen twice. Give each column one part.")
    with opened(call.data, checked(call.options, Reading), [*names, count]) as source:
        scales = tally(
            source, {name: source.column(name, "columns") for name in names}, {}, Roles(count or None)
        ).scales
    if many := next((name for name in names if len(scales[name]) > MOST_LEVELS), None):
        raise InputError(
            f"{many!r} has more than {MOST_LEVELS} values. Choose a column of categories, or write the model."
        )
    groups = [scales[group].written(i) for i in (0, -1)] if group else []
    yield as_toml(limited_error_keys(report, scales[report].levels, group, groups, count, limit))


def graph(call: Call) -> Iterator[tuple[str, str]]:
    """The picture of a model and its caption, once the model has been checked against the data."""
    picture = {"bounds": _bounds_graph, "fit": _fit_graph, "debias": _debias_graph}[engine_of(call.keys)](call)
    yield embedded(replace(picture, size=(GRAPH_SCALE * picture.size[0], picture.size[1]))), picture.caption


def _bounds_graph(call: Call) -> Picture:
    from mismeasure.present.plots.bounds import bounds_pictures

    return bounds_pictures(_problem(call), [], [])["graph"]()


def _fit_graph(call: Call) -> Picture:
    from mismeasure.bayes.fitting import read_fit_model
    from mismeasure.bayes.keys import FitKeys
    from mismeasure.present.plots.fit import model_graph

    keys = checked(call.keys, FitKeys)
    return model_graph(read_fit_model(call.data, keys).design)


def _debias_graph(call: Call) -> Picture:
    from mismeasure.debiasing.analysis import read_sample
    from mismeasure.debiasing.keys import DebiasKeys
    from mismeasure.present.plots.graph import graph_picture

    spec, sample, _ = read_sample(call.data, checked(call.keys, DebiasKeys))
    outcome = spec.lines[0].names[0]
    causes = [name for name in spec.mentions() if name != outcome]
    parents = {**{name: [] for name in causes}, outcome: causes}
    parents |= {
        proxy: [truth] for truth, proxies in sample.proxies.items() for proxy in proxies if proxy not in parents
    }
    return graph_picture(parents, list(sample.proxies), [])


def live(call: Call, assumed: list[int], constants: dict[str, float]) -> Iterator[Live]:
    from mismeasure.bounding.studies import solve_step
    from mismeasure.present.bounds_sections import brief_section

    problem = _problem(call)
    problem = problem.with_keys(time_limit=min(problem.keys.time_limit, LIVE_SECONDS))
    answer = solve_step(problem.assuming(assumed).with_constants(constants))
    widest = _widest(as_toml(call.keys), call.data, _stamp(call))
    spans = {}
    for query, extent in zip(answer.queries, widest, strict=False):
        interval = (query.confidence.lower, query.confidence.upper) if query.confidence else None
        spans[query.query] = (query.lower.value, query.upper.value), interval, extent
    yield Live(brief_section(answer), spans)


def _problem(call: Call) -> Problem:
    return _posed(as_toml(call.keys), call.data, _stamp(call))


def _stamp(call: Call) -> int:
    return Path(call.data).stat().st_mtime_ns if call.data else 0


@lru_cache(maxsize=1)
def _posed(model: str, data: str | None, stamp: int) -> Problem:
    return read_problem(data, checked(tomllib.loads(model), BoundsKeys), seen=data is not None)


@lru_cache(maxsize=1)
def _widest(model: str, data: str | None, stamp: int) -> list[Interval]:
    from mismeasure.bounding.studies import solve_step

    problem = _posed(model, data, stamp).assuming([]).with_keys(confidence=False, time_limit=LIVE_SECONDS)
    return [(query.lower.value, query.upper.value) for query in solve_step(problem).queries]


def run(call: Call, folder: Path, own_files: list[str]) -> Iterator[Answered | Status | Written]:
    """The answer comes first, and then the files that go with it. The user has no copy of the data in `own_files`."""
    folder.mkdir()
    result = getattr(mismeasure, call.command)(call.data, **call.keys | call.options)
    yield Answered(result.sections(), result.answered and result.passes_checks)
    yield Status("Drawing the plots", None)
    yield _written(result, call, folder, own_files)


def _written(result: Result, call: Call, folder: Path, own_files: list[str]) -> Written:
    figures, downloads = [], {"report.html": "Report"}
    for kind, picture in result.pictures().items():
        forms = {f"{kind}.svg": picture} | ({f"{kind}-narrow.svg": picture.stacked} if picture.stacked else {})
        for name, each in forms.items():
            (folder / name).write_bytes(each.encoded("svg"))
        result.save_plot(folder / f"{kind}.png", kind)
        figures.append(Figure(kind, picture.caption, list(forms)))
    result.report(folder / "report.html")
    with suppress(InputError):  # A refuted model has no table.
        for ending, label in zip(PAPERS, ("Markdown", "LaTeX", "Word", "CSV"), strict=True):
            result.save_table(folder / f"table{ending}")
            downloads[f"table{ending}"] = f"Table, {label}"
    result.save(folder / "result.zip")
    downloads["result.zip"] = "Saved result"
    if call.keys:
        (folder / MODEL_FILE).write_text(as_toml(call.keys) + "\n", encoding="utf-8")
        downloads[MODEL_FILE] = "Model file"
    for method, name, label in (("write_latents", "latents.csv", "True values"), ("write_items", "items.csv", "Items")):
        if hasattr(result, method):
            with suppress(InputError):
                getattr(result, method)(folder / name)
                downloads[name] = label
    for name in own_files:
        shutil.copy(name, folder / name)
        downloads[name] = f"Data, {name}"
    if out := call.options.get("out"):
        shutil.move(out, folder / out)
        downloads[out] = "Rows to label"
    return Written(figures, downloads)
