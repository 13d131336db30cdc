"""The page before anything is in it: three steps, and the answer beside them."""

from htmltools import Tag, TagChild, tags
from shiny import ui

from mismeasure.api.examples import summaries
from mismeasure.api.request import fields_of
from mismeasure.app.forms import Form, number_box
from mismeasure.app.guard import MAX_UPLOAD
from mismeasure.app.guide import GOALS
from mismeasure.keys import Reading

SOURCES = {"file": "A file", "counts": "Counts", "example": "An example"}
SHAPES = {"tested": "Positives among those tested", "table": "A 2 by 2 table", "typed": "Any table, typed or pasted"}
CELLS = {(1, 1): "Exposed cases", (0, 1): "Unexposed cases", (1, 0): "Exposed controls", (0, 0): "Unexposed controls"}


def layout() -> Tag:
    header = tags.header(
        tags.h1("mismeasure"),
        tags.p("What misreported, misclassified and noisy data still support. Your data stay on this computer."),
    )
    steps = tags.div(
        _step(1, "Your data", *_data()), _step(2, "Your question", *_question()), _step(3, "Details", *_details())
    )
    answer = tags.section(
        tags.h2("Answer", id="answer", tabindex="-1"),
        tags.div(ui.output_ui("status"), role="status"),
        tags.div(ui.output_ui("progress"), ui.input_action_button("cancel", "Cancel"), id="busy", hidden=""),
        ui.output_ui("result"),
        class_="card answer",
        aria_labelledby="answer",
    )
    closed = tags.p(
        "The page has lost touch with mismeasure, and your uploads are deleted. Reload it, or run ",
        tags.code("mismeasure app"),
        " again.",
        id="closed",
        class_="problem",
        role="alert",
        hidden="",
    )
    head = tags.head(
        tags.link(rel="stylesheet", href="page.css"), tags.link(rel="icon", href="icon.svg"), tags.script(src="page.js")
    )
    return ui.page_fluid(head, header, closed, tags.main(steps, answer), title="mismeasure", lang="en")


def _step(number: int, title: str, *content: TagChild) -> Tag:
    heading = tags.h2(tags.span(number, class_="number"), title, id=f"step{number}")
    return tags.section(heading, *content, class_="card", aria_labelledby=f"step{number}")


def _when(condition: str, *content: TagChild) -> Tag:
    return ui.panel_conditional(condition, *content)


def _data() -> list[TagChild]:
    kinds = "CSV or other text, Excel, Stata, SPSS, SAS, Parquet or JSON lines"
    cells = [number_box(f"cell_{a}{y}", label) for (a, y), label in CELLS.items()]
    reading = Form("reading", fields_of(Reading), lambda _: None).controls([], {})
    return [
        tags.div(ui.input_radio_buttons("source", "Start from", SOURCES, inline=True), class_="segments"),
        _when(
            "input.source === 'file'",
            tags.div(
                ui.input_file("upload", "Drop a file here, or choose one", multiple=True, button_label="Choose..."),
                tags.p(f"{kinds}, up to {MAX_UPLOAD // 10**6} MB. It is deleted when this tab closes.", class_="help"),
                tags.p(id="too_large", class_="problem", role="alert", hidden=""),
                id="drop",
                data_limit=MAX_UPLOAD,
            ),
        ),
        _when(
            "input.source === 'counts'",
            ui.input_select("shape", "What you counted", SHAPES),
            _when(
                "input.shape === 'tested'",
                tags.div(
                    number_box("positive", "Positive"),
                    number_box("tested", "Tested"),
                    class_="fields",
                ),
            ),
            _when("input.shape === 'table'", tags.div(*cells, class_="fields")),
            _when(
                "input.shape === 'typed'",
                ui.input_text_area(
                    "typed",
                    "A header, then the rows. A column named n gives their counts.",
                    rows=6,
                    placeholder="test,n\n1,30\n0,70",
                ),
            ),
        ),
        _when(
            "input.source === 'example'",
            ui.input_select(
                "example", "Example", {"": "Choose...", **{name: name.replace("_", " ") for name in summaries()}}
            ),
            ui.output_ui("example_summary"),
        ),
        ui.output_ui("file_choice"),
        tags.div(ui.output_ui("preview"), role="status"),
        _when(
            "input.source === 'file' || (input.source === 'counts' && input.shape === 'typed')",
            tags.details(tags.summary("How the file is read"), tags.div(*reading, class_="fields"), id="reading"),
        ),
    ]


def _question() -> list[TagChild]:
    return [ui.input_radio_buttons("goal", "What do you want to know?", GOALS), ui.output_ui("knowledge_choice")]


def _details() -> list[TagChild]:
    editor = tags.div(
        tags.div(
            ui.input_text_area(
                "model", "The model, which you can edit", rows=12, spellcheck="false", resize="vertical"
            ),
            tags.div(ui.output_ui("model_problem"), role="status"),
        ),
        ui.output_ui("graph"),
        class_="editor",
    )
    return [
        ui.output_ui("form"),
        ui.output_ui("draft_problem"),
        tags.div(
            editor,
            ui.output_ui("switches"),
            ui.output_ui("live"),
            ui.output_ui("command_form"),
            id="modelling",
            hidden="",
        ),
        ui.input_action_button("run", "Run", class_="btn-primary"),
    ]
