"""A model as text, with its graph, its errors and, for bounds, its switches."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from htmltools import TagChild, tags
from shiny import reactive, render, ui

from mismeasure.api.request import options_of, request_of
from mismeasure.app import tasks, views
from mismeasure.app.calls import Call, engine_of, model_keys
from mismeasure.app.data_step import NO_DATA_YET, DataStep
from mismeasure.app.forms import Form
from mismeasure.app.guide import MODELLED
from mismeasure.app.tab import Tab
from mismeasure.app.worker import Failure, failure_of
from mismeasure.errors import InputError
from mismeasure.keys import as_list

NOT_ASKED = ("executor", "keys", "out", "show_model", "above", "below", "studies")
COMMANDS = {
    "bounds": {
        "bounds": "The bounds",
        "ladder": "The bounds as each assumption is added",
        "sweep": "The bounds as a constant varies",
    },
    "fit": {"fit": "The fit", "sweep": "The fit as a constant varies"},
    "debias": {"debias": "The corrected regression"},
}


class ModelStep:
    """`_text` is the model, even before the editor shows it, and `_serial` counts the changes to its switches."""

    def __init__(self, tab: Tab, data: DataStep, job: Callable[[], str]) -> None:
        self._tab, self._data, self._job = tab, data, job
        self._text, self._on_their_way = reactive.value(""), list[str]()
        reactive.effect(priority=4)(self._take_edits)
        self._graph: reactive.Value[tuple[str, str] | Failure | None] = reactive.value(None)
        self._live: reactive.Value[tasks.Live | Failure | None] = reactive.value(None)
        self._picture: reactive.Value[tuple[str, str] | None] = reactive.value(None)
        self._engine: reactive.Value[str | None] = reactive.value(None)
        self._switches: reactive.Value[tuple[list[str], dict[str, float], int] | None] = reactive.value(None)
        self._serial = 0
        reactive.effect(priority=1)(self._check)
        for effect in (self._keep_picture, self._move_bounds):
            reactive.effect(effect)
        for name in ("model_problem", "graph", "switches", "live", "command_form", "command_options"):
            tab.outputs(id=name, suspend_when_hidden=False)(render.ui(getattr(self, f"_show_{name}")))

    def write(self, text: str) -> None:
        self._on_their_way.append(text)
        self._text.set(text)
        ui.update_text_area("model", value=text)

    def _take_edits(self) -> None:
        """The editor also sends back what was written to it, perhaps after something newer has been."""
        text = self._tab.read("model") or ""
        if text in self._on_their_way:
            del self._on_their_way[: self._on_their_way.index(text) + 1]
        else:
            self._on_their_way.clear()
        if not self._on_their_way:
            self._text.set(text)

    def call(self) -> Call:
        call = self._written()
        engine, keys = call.command, dict(call.keys)
        if switched := self._switched():
            keys |= {"assume": [as_list(keys.get("assume", []))[i] for i in switched[0]], "constants": switched[1]}
            keys = {key: value for key, value in keys.items() if value not in ([], {})}
        options = self._options_form(command := self._command(engine)).options()
        if call.data is None and not options.get("symbolic"):
            raise InputError(NO_DATA_YET)
        return Call(command, call.data, options, keys)

    def _written(self) -> Call:
        keys = self._data.counted() | model_keys(self._text()) | self._data.reading()
        call = Call(engine_of(keys), self._data.name(), keys=keys)
        call.check_files(self._data.files())
        return call

    def _switched(self) -> tuple[list[int], dict[str, float]] | None:
        """Which assumptions are on, and the constants' values, if the switches are those of this model."""
        shown, held = self._switches(), self._tab.read("switched")
        if self._job() != "model" or not shown or not held or held["model"] != shown[2]:
            return None
        if blank := [name for name, value in held["constants"].items() if value is None]:
            raise InputError(f"The constant {blank[0]!r} is empty. Type a number, or drag its slider.")
        return list(held["assumed"]), {name: float(held["constants"][name]) for name in shown[1]}

    def _command(self, engine: str) -> str:
        held = self._tab.read("command")
        return str(held) if held in COMMANDS[engine] else engine

    def _options_form(self, command: str) -> Form:
        return Form(
            command, [field for field in options_of(request_of(command)) if field.name not in NOT_ASKED], self._tab.read
        )

    def _check(self) -> None:
        tab = self._tab
        self._data.version()
        try:
            call = self._written() if self._job() in MODELLED and self._text().strip() else None
        except InputError as error:
            tab.settle(self._graph, failure_of(error))
            return
        if call and (call.data or call.keys.get("levels")) and (call.data or call.command == "bounds"):
            tab.ask(self._graph, tasks.graph, call)
        else:
            tab.settle(self._graph, None)
        wanted: Any = (as_list(call.keys.get("assume", [])), call.keys.get("constants", {})) if call else None
        is_drafted = self._job() != "model"
        with reactive.isolate():
            self._engine.set(call.command if call else None)
            if not (call and call.data and call.command == "bounds"):
                self._switches.set(None)
            elif is_drafted or not (shown := self._switches()) or shown[:2] != wanted:
                self._serial += 1
                self._switches.set((wanted[0], wanted[1], self._serial))

    def _keep_picture(self) -> None:
        """While the text has an error, the last good graph stays."""
        if not isinstance(found := self._graph(), Failure):
            self._picture.set(found)

    def _move_bounds(self) -> None:
        self._data.version()
        try:
            if not (shown := self._switches()):
                return self._tab.settle(self._live, None)
            assumed, constants = self._switched() or (list(range(len(shown[0]))), shown[1])
            self._tab.ask(self._live, tasks.live, self._written(), assumed, constants)
        except InputError as error:
            self._tab.settle(self._live, failure_of(error))

    def _show_model_problem(self) -> TagChild:
        found = self._graph()
        return views.model_problem(found, self._tab.peek("model") or "") if isinstance(found, Failure) else None

    def _show_graph(self) -> TagChild:
        if not (picture := self._picture()):
            return views.hint("The graph is drawn here once there are data and a model that can be read.")
        return tags.figure(tags.img(src=picture[0], alt=picture[1]), tags.figcaption(picture[1]))

    def _show_switches(self) -> TagChild:
        """A form that drafts a model is its only control."""
        shown = self._switches()
        return views.switches(*shown) if self._job() == "model" and shown and (shown[0] or shown[1]) else None

    def _show_live(self) -> TagChild:
        found = self._live()
        if isinstance(self._graph(), Failure) or found is None:
            return None
        return views.problem(found.message) if isinstance(found, Failure) else views.live_bounds(found)

    def _show_command_form(self) -> TagChild:
        if not (engine := self._engine()):
            return None
        choices, held = COMMANDS[engine], self._tab.peek("command")
        choice = ui.input_select("command", "What to run", choices, selected=held if held in choices else engine)
        return [choice if len(choices) > 1 else None, ui.output_ui("command_options")]

    def _show_command_options(self) -> TagChild:
        if not (engine := self._engine()):
            return None
        form = replace(self._options_form(self._command(engine)), read=self._tab.peek)
        return tags.div(*form.controls([], {}), class_="fields")
