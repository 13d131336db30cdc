"""Controls made from the fields of a request, and the options that they hold."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from htmltools import Tag, TagChild, tags
from shiny import ui

from mismeasure.api.request import Field
from mismeasure.app.worker import label_of
from mismeasure.errors import InputError
from mismeasure.keys import TABLES, ColumnDoc

MOST_CHOICES = 2_000


@dataclass(frozen=True, slots=True)
class Form:
    """Its controls' ids start with `prefix`. `read` gives what a control holds, or None if it is not on the page."""

    prefix: str
    fields: Sequence[Field]
    read: Callable[[str], Any]

    def controls(
        self, columns: Sequence[str], lists: Mapping[str, Sequence[str]], needed: Sequence[str] = ()
    ) -> list[Tag]:
        """Each keeps what it held, if that is still a choice. A field in `lists` offers those names for the columns."""
        return [self._control(f, lists.get(f.name, columns)[:MOST_CHOICES], f.name in needed) for f in self.fields]

    def options(self, needed: Sequence[str] = ()) -> dict[str, Any]:
        """Those that differ from their defaults."""
        options = {}
        for field in self.fields:
            value = _value(field, self.read(self.id_of(field.name)))
            if value is None and (field.default is inspect.Parameter.empty or field.name in needed):
                raise InputError(f"“{label_of(field.name)}” is empty. Fill it in. {field.doc.text}")
            if value is not None and value != field.default:
                options[field.name] = value
        return options

    def id_of(self, name: str) -> str:
        return f"{self.prefix}_{name}"

    def _control(self, field: Field, columns: Sequence[str], needed: bool) -> Tag:
        key, kinds, held = self.id_of(field.name), _kinds(field), self.read(self.id_of(field.name))
        required = needed or field.default is inspect.Parameter.empty
        default = None if field.default is inspect.Parameter.empty else field.default
        label: TagChild = label_of(field.name)
        if not required and default is None and bool not in kinds:
            label = tags.span(label, " ", tags.span("(optional)", class_="optional"))
        if isinstance(field.doc, ColumnDoc) and list in kinds:
            control = ui.input_checkbox_group(
                key, label, list(columns), selected=[name for name in held or () if name in columns]
            )
        elif isinstance(field.doc, ColumnDoc) or field.name in TABLES:
            choices = {"": "Choose..." if required else "None", **{name: name for name in columns}}
            control = ui.input_select(key, label, choices, selected=held if held in choices else "")
        elif words := [kind for kind in kinds if isinstance(kind, str)]:
            choices = {"": "As the file shows"} if default is None else {}
            control = ui.input_select(key, label, choices | {word: word for word in words}, selected=held or default)
        elif bool in kinds:
            control = ui.input_checkbox(key, label, bool(default if held is None else held))
        elif str in kinds or list in kinds:
            control = ui.input_text(key, label, held if held is not None else default or "", autocomplete="off")
        else:
            control = number_box(key, label, default if held is None else held)
        _describe(control, f"{key}_help")
        return tags.div(control, tags.p(field.doc.text, class_="help", id=f"{key}_help"), class_="field")


def number_box(key: str, label: TagChild, value: float | None = None) -> Tag:
    return ui.input_numeric(key, label, value, step="any")  # type: ignore[arg-type]


def _describe(tag: Tag, help_id: str) -> None:
    if tag.name in ("input", "select"):
        tag.attrs["aria-describedby"] = help_id
    for child in tag.children:
        if isinstance(child, Tag):
            _describe(child, help_id)


def _kinds(field: Field) -> list[Any]:
    """The plain types that the field takes, and the words that it allows."""

    def flat(kind: Any) -> list[Any]:
        origin = get_origin(kind)
        if origin in (Union, UnionType, Literal):
            return [each for arg in get_args(kind) for each in flat(arg)]
        return flat(get_args(kind)[0]) if origin is Annotated else [] if kind is NoneType else [origin or kind]

    own = flat(field.kind)
    return own if any(isinstance(kind, str) for kind in own) else flat(field.doc.typed_as or field.kind)


def _value(field: Field, held: Any) -> Any:
    kinds = _kinds(field)
    if held is None or held in ("", (), []):
        return None
    if isinstance(held, tuple | list):
        return list(held)
    if isinstance(held, str):
        text = held if isinstance(field.doc, ColumnDoc) or field.name == "separator" else held.strip()
        return text.split() if list in kinds else text or None
    if int in kinds and held != int(held):
        raise InputError(f"“{label_of(field.name)}” must be a whole number, not {held:g}. Correct it.")
    return int(held) if int in kinds else held
