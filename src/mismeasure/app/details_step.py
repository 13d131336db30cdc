"""The second and third steps: the job that fits the question, and its form."""

from dataclasses import replace
from typing import Any

from htmltools import TagChild, tags
from shiny import reactive, render, ui

from mismeasure.api.request import Field, fields_of, options_of, request_of
from mismeasure.app import tasks, views
from mismeasure.app.calls import Call
from mismeasure.app.data_step import OF_TABLE, DataStep
from mismeasure.app.drafting import ALWAYS_ASKED, LimitedErrorForm, RegressionForm
from mismeasure.app.forms import Form
from mismeasure.app.guide import KNOWLEDGE, ROUTES, Route, route_for
from mismeasure.app.model_step import NOT_ASKED, ModelStep
from mismeasure.app.tab import Tab
from mismeasure.app.worker import Failure, failure_of
from mismeasure.errors import InputError
from mismeasure.present.model_text import as_toml
from mismeasure.recipes.drafts import regression_keys

MODELLED = ("regression", "limited_error", "model")
OPTIONAL = ("count", "by", "cohort", "binary", "width")
"""Fields that a route shows, and that may still be left alone."""
OF_COUNTS = ("sensitivity", "specificity", "confidence", "seed")
OF_OTHER_ROUTES = ("positive", "tested", "sensitivity", "specificity", "truth", "validation")
TO_LABEL = "to_label.csv"


class DetailsStep:
    def __init__(self, tab: Tab, data: DataStep) -> None:
        self._tab, self._data, self._last_draft = tab, data, ""
        self._draft: reactive.Value[str | Failure | None] = reactive.value(None)
        self.route = reactive.calc(lambda: route_for(tab.read("goal"), tab.read("knowledge")))
        self._model = ModelStep(tab, data, lambda: self.route().job in MODELLED)
        for effect in (self._write_draft, self._take_draft):
            reactive.effect(effect)
        for name in ("knowledge_choice", "form", "draft_problem"):
            tab.outputs(id=name)(render.ui(getattr(self, f"_show_{name}")))

    def call(self) -> Call:
        route, data = self.route(), self._data
        if route.job in MODELLED:
            if isinstance(draft := self._draft(), Failure):
                raise InputError(draft.message)
            if draft is None and route.job != "model":
                raise InputError("The model is still being written. Wait a moment.")
            return self._model.call()
        options = self._options(route)
        if data.shape() == "tested":
            counts = {name: self._tab.read(name) for name in ("positive", "tested")}
            if route.job != "prevalence" or "sensitivity" not in route.fields or None in counts.values():
                raise InputError(
                    "Type both counts, and state the sensitivity and specificity. Other jobs need a table."
                )
            return Call(route.job, None, counts | options)
        if data.name() is None:
            raise InputError(
                "There are no data yet. In the first step, drop in a file, type counts or open an example."
            )
        options |= {"out": TO_LABEL} if "next" in options else {}
        call = Call(route.job, data.name(), options | data.reading())
        call.check_files(data.files())
        return call

    def _options(self, route: Route) -> dict[str, Any]:
        first, more = self._forms(route)
        return self._settled(route) | first.options(self._needed(route)) | more.options()

    def _settled(self, route: Route) -> dict[str, str]:
        return OF_TABLE if self._data.shape() == "table" and route.job == "table" else {}

    @staticmethod
    def _needed(route: Route) -> list[str]:
        return [name for name in route.fields if name not in OPTIONAL]

    def _forms(self, route: Route) -> tuple[Form, Form]:
        """The fields that are asked first, and the rest."""
        more: list[Field] = []
        if route.job == "regression":
            first = [f for f in fields_of(RegressionForm) if f.name in (*ALWAYS_ASKED, *route.fields)]
        elif route.job == "limited_error":
            first = fields_of(LimitedErrorForm)
        else:
            fields = {f.name: f for f in (options_of(request_of(route.job)) if route.job != "model" else [])}
            fields = {name: f for name, f in fields.items() if name not in (*NOT_ASKED, *self._settled(route))}
            if self._data.shape() == "tested":
                fields = {name: field for name, field in fields.items() if name in OF_COUNTS}
            first = [fields[name] for name in route.fields if name in fields]
            more = [
                field
                for name, field in fields.items()
                if name not in (*route.fields, *OF_OTHER_ROUTES, "vary", "threshold")
            ]
        return Form(route.job, first, self._tab.read), Form(route.job, more, self._tab.read)

    def _write_draft(self) -> None:
        route, data, tab = self.route(), self._data, self._tab
        try:
            if route.job == "regression":
                form = RegressionForm(**self._options(route))
                if form.kind_of_outcome == "a time to an event" and not form.event:
                    raise InputError("“Event” is empty. Choose the column that says whose time ended in the event.")
                tab.settle(self._draft, as_toml(regression_keys(form.regression(), data.columns())))
            elif route.job == "limited_error":
                limits = LimitedErrorForm(**self._options(route))
                if not 0 <= limits.wrong <= 1:
                    raise InputError("“Wrong” is a share from 0 to 1. Write 10% as 0.1.")
                tab.settle(self._draft, None)
                call = Call("bounds", data.name(), data.reading())
                tab.ask(
                    self._draft,
                    tasks.limited_error,
                    call,
                    limits.report,
                    limits.group or "",
                    limits.count or "",
                    limits.wrong,
                )
            else:
                tab.settle(self._draft, data.example_model() if route.job == "model" else None)
        except InputError as error:
            tab.settle(self._draft, failure_of(error))

    def _take_draft(self) -> None:
        """The user's own edits stay until a choice changes the draft."""
        if isinstance(draft := self._draft(), str) and draft != self._last_draft:
            self._last_draft = draft
            ui.update_text_area("model", value=draft)
        self._tab.tell(modelling={"hidden": self.route().job not in MODELLED or isinstance(draft, Failure)})

    def _show_knowledge_choice(self) -> TagChild:
        choices = {key: KNOWLEDGE[key] for key in ROUTES[self._tab.read("goal")]}
        held = self._tab.peek("knowledge")
        label = "What do you know about the error?"
        return (
            ui.input_radio_buttons("knowledge", label, choices, selected=held if held in choices else None)
            if choices
            else None
        )

    def _show_form(self) -> TagChild:
        route, data = self.route(), self._data
        if route.job != "model" and not data.columns() and data.shape() != "tested":
            return [
                views.hint(route.why),
                views.hint("Add your data in the first step, and their columns will be listed here."),
            ]
        first, more = (
            replace(form, read=self._tab.peek).controls(data.columns(), data.other_files(), self._needed(route))
            for form in self._forms(route)
        )
        folded = tags.details(tags.summary("More options"), tags.div(*more, class_="fields")) if more else None
        return [views.hint(route.why), tags.div(*first, class_="fields"), folded]

    def _show_draft_problem(self) -> TagChild:
        draft = self._draft()
        return views.hint(draft.message) if isinstance(draft, Failure) and self._data.columns() else None
