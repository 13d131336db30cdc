"""The second and third steps: the job that fits the question, and its form."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from htmltools import TagChild, tags
from shiny import reactive, render, ui

from mismeasure.api.request import Field, fields_of, options_of, request_of
from mismeasure.app import tasks, views
from mismeasure.app.calls import Call
from mismeasure.app.data_step import NO_DATA_YET, OF_TABLE, DataStep
from mismeasure.app.drafting import ALWAYS_ASKED, LimitedErrorForm, RegressionForm
from mismeasure.app.forms import Form
from mismeasure.app.guide import KNOWLEDGE, MODELLED, ROUTES, Route, route_for
from mismeasure.app.model_step import NOT_ASKED, ModelStep
from mismeasure.app.tab import Tab
from mismeasure.app.worker import Failure, failure_of
from mismeasure.errors import InputError
from mismeasure.keys import TABLES

OPTIONAL = ("count", "by", "cohort", "binary", "width")
"""Fields that a route shows, and that may still be left alone."""
OF_COUNTS = ("sensitivity", "specificity", "confidence", "seed")
OF_OTHER_ROUTES = ("positive", "tested", "sensitivity", "specificity", "truth", "validation")
TO_LABEL = "to_label.csv"


class DetailsStep:
    def __init__(self, tab: Tab, data: DataStep) -> None:
        self._tab, self._data = tab, data
        self._taken: tuple[Route, str | Failure | None] | None = None
        self._study: reactive.Value[tasks.Preview | Failure | None] = reactive.value(None)
        self._draft: reactive.Value[str | Failure | None] = reactive.value(None)
        self.route = reactive.calc(lambda: route_for(tab.read("goal"), tab.read("knowledge")))
        self._model = ModelStep(tab, data, lambda: self.route().job)
        reactive.effect(priority=3)(self._write_draft)
        reactive.effect(priority=2)(self._take_draft)
        reactive.effect(self._look_at_study)
        for name in ("knowledge_choice", "form", "draft_problem"):
            tab.outputs(id=name)(render.ui(getattr(self, f"_show_{name}")))

    def call(self) -> Call | None:
        """None while the model is still being written."""
        route, data = self.route(), self._data
        if route.job in MODELLED:
            if isinstance(draft := self._draft(), Failure):
                raise InputError(draft.message)
            return None if draft is None and route.job != "model" else self._model.call()
        options = self._options(route)
        if data.shape() == "tested":
            counts = {name: self._tab.read(name) for name in ("positive", "tested")}
            if route.job != "prevalence" or "sensitivity" not in route.fields or None in counts.values():
                raise InputError(
                    "Type both counts, and state the sensitivity and specificity. Other jobs need a table."
                )
            return Call(route.job, None, counts | options)
        if data.name() is None:
            raise InputError(NO_DATA_YET)
        options |= {"out": TO_LABEL} if "next" in options else {}
        call = Call(route.job, data.name(), options | data.reading())
        call.check_files(data.files())
        return call

    def _options(self, route: Route) -> dict[str, Any]:
        first, more = self._forms(route)
        return self._settled(route) | first.options(self._needed(route)) | more.options()

    def _settled(self, route: Route) -> dict[str, str]:
        if self._data.shape() == "table" and route.job == "table":
            return OF_TABLE
        return {} if route.job == "regression" else self._data.counted()

    @staticmethod
    def _needed(route: Route) -> list[str]:
        return [name for name in route.fields if name not in OPTIONAL]

    def _forms(self, route: Route) -> tuple[Form, Form]:
        """The fields that are asked first, and the rest."""
        more: list[Field] = []
        if route.job == "regression":
            first = [f for f in fields_of(RegressionForm) if f.name in (*ALWAYS_ASKED, *route.fields)]
        elif route.job == "limited_error":
            first = [f for f in fields_of(LimitedErrorForm) if f.name not in self._settled(route)]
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
        data.version()
        tab.settle(self._draft, None)
        try:
            if route.job == "regression":
                form = RegressionForm(**self._options(route))
                if form.kind_of_outcome == "a time to an event" and not form.event:
                    raise InputError("“Event” is empty. Choose the column that says whose time ended in the event.")
                tab.ask(self._draft, tasks.regression, Call("fit", data.name(), data.reading()), form.regression())
            elif route.job == "limited_error":
                limits = LimitedErrorForm(**self._options(route))
                if not 0 <= limits.wrong <= 1:
                    raise InputError("“Wrong” is a share from 0 to 1. Write 10% as 0.1.")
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
            elif route.job == "model":
                tab.settle(self._draft, data.example_model())
        except InputError as error:
            tab.settle(self._draft, failure_of(error))

    def _take_draft(self) -> None:
        """The user's own edits stay until the question or a choice changes the draft."""
        route, draft = self.route(), self._draft()
        if isinstance(draft, str) and (route, draft) != self._taken:
            self._model.write(draft)
        if isinstance(draft, str) or not self._taken or route != self._taken[0]:
            self._taken = route, draft
        self._tab.tell(modelling={"hidden": route.job not in MODELLED or isinstance(draft, Failure)})

    def _look_at_study(self) -> None:
        self._data.version()
        self._tab.settle(self._study, None)
        route = self.route()
        name = self._tab.read(f"{route.job}_validation") if "validation" in route.fields else None
        if name in self._data.other_files():
            with suppress(InputError):  # The first step shows it.
                self._tab.ask(self._study, tasks.preview, name, self._data.reading())

    def _show_knowledge_choice(self) -> TagChild:
        known = ROUTES[self._tab.read("goal")]
        choices = {key: KNOWLEDGE[key] for key in known if key == "rates" or self._data.shape() != "tested"}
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
        lists = dict.fromkeys(TABLES, data.other_files())
        if "validation" in route.fields:
            study = self._study()
            lists |= dict.fromkeys(("truth", "truth_name"), study.columns if isinstance(study, tasks.Preview) else [])
        first, more = (
            replace(form, read=self._tab.peek).controls(data.columns(), lists, self._needed(route))
            for form in self._forms(route)
        )
        folded = tags.details(tags.summary("More options"), tags.div(*more, class_="fields")) if more else None
        return [views.hint(route.why), tags.div(*first, class_="fields"), folded]

    def _show_draft_problem(self) -> TagChild:
        draft = self._draft()
        return views.hint(draft.message) if isinstance(draft, Failure) and self._data.columns() else None
