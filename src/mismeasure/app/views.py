"""Pieces of the page. A user's text is only ever a tag's child or an attribute's value, so it is escaped."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from htmltools import HTML, Tag, TagChild, tags

from mismeasure.app.calls import Call
from mismeasure.app.tasks import Answered, Live, Preview, Written
from mismeasure.app.worker import Failure, Status
from mismeasure.arrays import Interval
from mismeasure.present.document import Grid, Section, number
from mismeasure.present.html import fragment
from mismeasure.present.model_text import as_toml


@dataclass(frozen=True, slots=True)
class Run:
    """Its files come after its answer. If they never do, `trouble` says why."""

    number: int
    call: Call
    folder: Path
    answered: Answered
    written: Written | None = None
    trouble: str = ""

    @property
    def title(self) -> str:
        subject = self.call.data or ("the model" if self.call.keys else "the counts")
        return f"Run {self.number}: {self.call.command} of {subject}"


def sections(content: Sequence[Section]) -> Tag:
    """The report's own template, which escapes every value."""
    return tags.div(HTML(fragment(content, level=3)), class_="sections")


def problem(message: str, *more: TagChild) -> Tag:
    """The lines after the first show the place, and keep their spacing."""
    first, _, rest = message.partition("\n")
    return tags.div(tags.p(first), tags.pre(rest) if rest else None, *more, class_="problem")


def hint(message: str) -> Tag:
    return tags.p(message, class_="hint")


def first_rows(name: str, found: Preview) -> Tag:
    shown = f"{name} has {found.count:,} rows" + f". These are the first {len(found.first_rows.rows)}" * (
        found.count > len(found.first_rows.rows)
    )
    return tags.div(tags.p(f"{shown}.", class_="help"), sections([Section("", [found.first_rows])]), class_="rows")


def model_problem(failure: Failure, text: str) -> Tag:
    if (at := _place(failure, text)) is None:
        return problem(failure.message)
    offset = len(text[:at].encode("utf-16-le")) // 2
    return problem(
        failure.message,
        tags.button("Go to this place", type="button", class_="btn", data_place=offset),
    )


def _place(failure: Failure, text: str) -> int | None:
    if failure.spot is None:
        return None
    line, position = failure.spot
    lines = text.splitlines(keepends=True)
    starts = (
        sum(map(len, lines[:i])) + each.find(line)
        for i, each in enumerate(lines)
        if line in each and not each.lstrip().startswith("#")
    )
    return None if (start := next(starts, None)) is None else start + position


def switches(assumptions: Sequence[str], constants: Mapping[str, float], model: int) -> Tag:
    boxes = [
        tags.label(tags.input(type="checkbox", checked="", name="assumed"), tags.code(text)) for text in assumptions
    ]
    sliders = [_slider(f"constant{i}", name, value) for i, (name, value) in enumerate(constants.items())]
    legend = tags.legend("Switch assumptions on and off, or drag a constant")
    return tags.fieldset(legend, *boxes, *sliders, class_="switches", data_model=model)


def _slider(key: str, name: str, value: float) -> Tag:
    """It runs from zero to a round number well past the value. A share stops at 1."""
    power = 10.0 ** math.ceil(math.log10(2 * abs(value))) if value else 1.0
    top = power if not 0.005 <= abs(value) <= 1 else 0.5 if abs(value) <= 0.2 else 1.0
    slider = tags.input(
        type="range",
        min=-top * (value < 0),
        max=top * (value >= 0),
        step=top / 200,
        value=value,
        aria_label=f"{name}, as a slider",
    )
    box = tags.input(type="number", step="any", value=f"{value:.15g}", id=key, data_constant=name)
    return tags.div(tags.label(name, for_=key), slider, box, class_="slider")


def live_bounds(found: Live) -> Tag:
    return tags.div(*(_bar(*spans) for spans in found.spans.values()), sections([found.section]), class_="live")


def _bar(bounds: Interval, interval: Interval | None, widest: Interval) -> Tag | None:
    """The axis is that of the graph alone, so that it stays still while the bounds move."""
    ends = [end for end in (*widest, *bounds, *(interval or ())) if math.isfinite(end)]
    if not ends or (low := min(ends)) == (high := max(ends)):
        return None

    def span(pair: Interval, kind: str) -> Tag:
        left, right = (100 * min(max((end - low) / (high - low), 0), 1) for end in pair)
        return tags.span(class_=kind, style=f"left: {left:.2f}%; width: {right - left:.2f}%")

    marks = [
        span(interval, "interval") if interval else None,
        span(bounds, "bounds"),
        span((0, 0), "zero") if low < 0 < high else None,
    ]
    axis = tags.div(tags.span(number(low, 3)), tags.span(number(high, 3)), class_="axis")
    return tags.div(tags.div(*marks, class_="bar"), axis, aria_hidden="true")


def progress(status: Status, seconds: float) -> Tag:
    bar = tags.progress({} if status.done is None else {"value": f"{status.done:.3f}"}, aria_label="Progress")
    return tags.div(tags.p(f"{status.activity}... {seconds:.0f} s"), bar)


def result(run: Run, others: Sequence[Run], address: Callable[[Run, str], str]) -> Tag:
    first, *rest = [section for section in run.answered.sections if section.blocks]
    doubt = None if run.answered.trusted else problem("Do not use this answer as it stands. Read what follows for why.")
    return tags.div(
        tags.p(run.title, class_="title"),
        doubt,
        tags.div(sections([first]), class_="main"),
        *_figures(run, address),
        _take_away(run, address),
        sections(rest),
        _earlier(others),
    )


def _link(run: Run, name: str, label: str, address: Callable[[Run, str], str]) -> Tag:
    return tags.a(label, href=address(run, name), download=name, class_="btn")


def _figures(run: Run, address: Callable[[Run, str], str]) -> list[Tag]:
    if not run.written:
        return [hint(run.trouble or "The plots and the files are on their way.")]
    figures = []
    for figure in run.written.figures:
        wide, *narrow = (address(run, name) for name in figure.files)
        sources = [tags.source(media="(max-width: 40rem)", srcset=each) for each in narrow]
        links = [
            tags.a(
                form.upper(),
                href=address(run, name),
                download=name,
                aria_label=f"The {figure.kind} plot as {form.upper()}",
            )
            for form in ("png", "svg")
            for name in [f"{figure.kind}.{form}"]
        ]
        picture = tags.picture(*sources, tags.img(src=wide, alt=figure.caption))
        figures.append(tags.figure(picture, tags.figcaption(figure.caption, " ", *links)))
    return figures[:1] + ([tags.details(tags.summary("More plots"), *figures[1:])] if figures[1:] else [])


def _take_away(run: Run, address: Callable[[Run, str], str]) -> Tag:
    links = [_link(run, name, label, address) for name, label in (run.written.downloads if run.written else {}).items()]
    codes = {"The command": run.call.command_line(), "The Python": run.call.python()}
    return tags.div(
        tags.h3("Take it away"),
        tags.div(*links, class_="downloads"),
        tags.details(
            tags.summary("The command and the Python that give the same numbers"),
            tags.p("Put your data and any model file in one folder, and run either there.", class_="help"),
            *(tags.pre(code, aria_label=label, tabindex="0", role="group") for label, code in codes.items()),
        ),
        class_="take_away",
    )


def _earlier(runs: Sequence[Run]) -> Tag | None:
    """Each with its main table, to compare with the one that is open."""
    cards = []
    for run in runs:
        blocks = next(section.blocks for section in run.answered.sections if section.blocks)
        main = next((block for block in blocks if isinstance(block, Grid)), blocks[0])
        button = tags.button(
            "Open", type="button", class_="btn", data_run=run.number, aria_label=f"Open run {run.number}"
        )
        model = tags.details(tags.summary("Its model"), tags.pre(as_toml(run.call.keys))) if run.call.keys else None
        changed = [tags.p(tags.code(run.call.command_line()), class_="help"), model]
        cards.append(tags.div(tags.p(run.title, button, class_="title"), changed, sections([Section("", [main])])))
    return tags.div(tags.h3("Other runs"), *cards, id="earlier", class_="earlier") if cards else None
