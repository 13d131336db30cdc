"""The first step: uploads, typed counts and examples all become files in the tab's folder."""

import re
import shutil
from typing import Any

from htmltools import TagChild
from shiny import reactive, render, ui

from mismeasure.api.examples import summaries
from mismeasure.api.request import fields_of
from mismeasure.app import tasks, views
from mismeasure.app.forms import Form
from mismeasure.app.layout import CELLS
from mismeasure.app.tab import Tab
from mismeasure.app.worker import Failure, failure_of
from mismeasure.errors import InputError
from mismeasure.keys import Reading

COUNTS, TYPED = "counts.csv", "typed.csv"
NO_DATA_YET = "There are no data yet. In the first step, drop in a file, type counts or open an example."
COUNT_NAMES = ("n", "count", "counts", "freq", "frequency")
OF_TABLE = {"exposure": "exposed", "outcome": "case", "count": "n"}
"""The columns of a typed 2 by 2 table, by their parts."""


class DataStep:
    """`version` changes whenever a file does."""

    def __init__(self, tab: Tab) -> None:
        self._tab, self._reading = tab, Form("reading", fields_of(Reading), tab.read)
        self._uploaded: reactive.Value[list[str]] = reactive.value([])
        self._example: reactive.Value[tuple[list[str], str] | Failure | None] = reactive.value(None)
        self._preview: reactive.Value[tasks.Preview | Failure | None] = reactive.value(None)
        self.version, self.columns = reactive.value(0), reactive.value(list[str]())
        self.name = reactive.calc(self._name)
        reactive.effect(reactive.event(tab.inputs.upload)(self._take_uploads))
        for effect in (self._write_counts, self._open_example, self._follow_source, self._look, self._take_columns):
            reactive.effect(effect)
        for name in ("file_choice", "preview", "example_summary"):
            tab.outputs(id=name)(render.ui(getattr(self, f"_show_{name}")))

    def files(self) -> list[str]:
        example = self._example()
        names = [*self._uploaded(), *(example[0] if isinstance(example, tuple) else []), *filter(None, [self.name()])]
        return list(dict.fromkeys(names))

    def is_upload(self, name: str) -> bool:
        return name in self._uploaded()

    def other_files(self) -> list[str]:
        return [name for name in self.files() if name != self.name()]

    def example_model(self) -> str | None:
        example = self._example()
        return example[1] if isinstance(example, tuple) and self._tab.read("source") == "example" else None

    def shape(self) -> str | None:
        return str(self._tab.read("shape")) if self._tab.read("source") == "counts" else None

    def counted(self) -> dict[str, str]:
        """The option that names the column of typed counts."""
        header = re.split(r"[\s,;|\"]+", self._typed().strip().partition("\n")[0])
        return next(({"count": name} for name in header if name.lower() in COUNT_NAMES), {})

    def reading(self) -> dict[str, Any]:
        return self._reading.options() if self._tab.read("source") == "file" or self.shape() == "typed" else {}

    def _name(self) -> str | None:
        tab, example = self._tab, self._example()
        if tab.read("source") == "example":
            return example[0][0] if isinstance(example, tuple) else None
        if tab.read("source") == "file":
            names = self._uploaded()
            return str(tab.read("file")) if len(names) > 1 and tab.read("file") in names else next(iter(names), None)
        return {"table": COUNTS, "typed": TYPED}.get(self.shape() or "") if self._typed() else None

    def _typed(self) -> str:
        if self.shape() != "table":
            return str(self._tab.read("typed") or "").strip("\n") if self.shape() == "typed" else ""
        counts = {cell: self._tab.read(f"cell_{cell[0]}{cell[1]}") for cell in CELLS}
        rows = (f"{exposed},{case},{count}" for (exposed, case), count in counts.items())
        return "" if None in counts.values() else "\n".join([",".join(OF_TABLE.values()), *rows])

    def _changed(self) -> None:
        with reactive.isolate():
            self.version.set(self.version() + 1)

    def _take_uploads(self) -> None:
        names = self._uploaded()
        for upload in self._tab.inputs.upload():
            name = re.sub(r"[^\w .()+-]", "_", upload["name"])[-120:].lstrip(".- ") or "data"
            name = f"my {name}" if name in (COUNTS, TYPED) else name
            shutil.move(upload["datapath"], self._tab.uploads / name)
            names = [*(other for other in names if other != name), name]
        self._uploaded.set(names)
        self._changed()

    def _write_counts(self) -> None:
        if text := self._typed():
            (self._tab.uploads / (COUNTS if self.shape() == "table" else TYPED)).write_text(
                f"{text}\n", encoding="utf-8"
            )
            self._changed()

    def _open_example(self) -> None:
        self._tab.settle(self._example, None)
        if name := self._tab.read("example"):
            self._tab.ask(self._example, tasks.example, name)

    def _follow_source(self) -> None:
        goal = "model" if self.example_model() else {"tested": "share", "table": "table"}.get(self.shape() or "")
        if goal:
            ui.update_radio_buttons("goal", selected=goal)

    def _look(self) -> None:
        self.version()
        self._tab.settle(self._preview, None)
        try:
            if name := self.name():
                self._tab.ask(self._preview, tasks.preview, name, self.reading())
        except InputError as error:
            self._preview.set(failure_of(error))

    def _take_columns(self) -> None:
        found = self._preview()
        if isinstance(found, Failure):
            self._tab.tell(reading={"open": True})
        if found or not self.name():
            columns = found.columns if isinstance(found, tasks.Preview) else []
            with reactive.isolate():
                if columns != self.columns() and not isinstance(found, Failure):
                    self.columns.set(columns)

    def _show_file_choice(self) -> TagChild:
        names, held = self._uploaded(), self._tab.peek("file")
        if self._tab.read("source") != "file" or len(names) < 2:
            return None
        return ui.input_select("file", "The file to analyse", names, selected=held if held in names else names[0])

    def _show_preview(self) -> TagChild:
        found, example = self._preview(), self._example()
        if isinstance(example, Failure):
            return views.problem(example.message)
        if isinstance(found, Failure):
            return views.problem(found.message)
        if name := self.name():
            return views.first_rows(name, found) if found else views.hint(f"Reading {name}...")
        return (
            views.hint("Opening the example...")
            if self._tab.read("source") == "example" and self._tab.read("example")
            else None
        )

    def _show_example_summary(self) -> TagChild:
        return views.hint(summaries()[name]) if (name := self._tab.read("example")) in summaries() else None
