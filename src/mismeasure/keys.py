"""The keys that every model has, and how a mapping of keys is checked."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

from mismeasure.errors import InputError, option, suggestion
from mismeasure.notation.scales import Scale

Whole = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Confidence = Annotated[float, msgspec.Meta(ge=0.5, le=0.999)]
CONFIDENCE = "The level of every interval."
TABLES = ("validation",)
"""The keys that hold data: a path, or in Python a table."""
WEIGHT = "The column of survey weights."
CLUSTER = "The column of sampling clusters, such as households or prompts."
STRATA = "The column of a survey's strata. Clusters are numbered within them."


@dataclass(frozen=True, slots=True)
class Doc:
    """A field's words, for its function's docstring and the command's help. On the command line it is `typed_as`."""

    text: str
    typed_as: Any = None


class ColumnDoc(Doc):
    """That of a field which names a column of the data, or several."""


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """Options that settle how a file is read."""

    encoding: Annotated[str, Doc("The encoding of text, such as cp1252 or utf-16. The default is utf-8.")] = "utf-8"
    separator: Annotated[
        str | None, Doc("What parts the cells of a row: one character, tab or space. By default the header shows it.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Doc("The decimal mark, . or ,", typed_as=str | None)] = None
    skip: Annotated[Whole | None, Doc("Lines above the header.")] = None
    footer: Annotated[Whole | None, Doc("Rows to leave out at the end.")] = None
    sheet: Annotated[str | None, Doc("The sheet of a workbook.")] = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError, ValueError:
            raise ValueError(f"{self.encoding!r} is no encoding of text, such as cp1252, latin-1 or utf-16") from None
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise ValueError(f"the separator must be one character, or the word tab or space, not {self.separator!r}")

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator or "", self.separator)


class ModelKeys(Reading, frozen=True, kw_only=True):
    query: Annotated[str | list[str], Doc("What to estimate, such as P(x = 1) or E[y(a=1) - y(a=0)].")] = []
    levels: Annotated[dict[str, list[float | str]], Doc("A column's whole scale, in order.")] = {}
    constants: Annotated[dict[str, float], Doc("Named numbers, which a sweep can vary.")] = {}
    count: Annotated[str | None, Doc("The column that says how many units a row stands for.")] = None
    weight: Annotated[str | None, Doc(WEIGHT)] = None
    cluster: Annotated[str | None, Doc(CLUSTER)] = None
    strata: Annotated[str | None, Doc(STRATA)] = None
    missing: Annotated[
        Literal["random", "drop"] | None, Doc("Take empty cells as missing at random, or drop their rows.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self.constants.items():
            if not math.isfinite(value):
                raise ValueError(f"constants.{name} is {value}, not a finite number")

    @property
    def design(self) -> dict[str, str]:
        """The columns of any survey design, by their keys."""
        return {key: name for key in ("weight", "cluster", "strata") if (name := getattr(self, key))}

    def scales(self) -> dict[str, Scale]:
        return {name: Scale.declared(levels, f"levels.{name}") for name, levels in self.levels.items()}


def as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def checked[Keys: Reading](keys: Mapping[str, Any], kind: type[Keys], options: Collection[str] = ()) -> Keys:
    """The keys as a `kind`, or one message about the first that is unknown, absent or of the wrong type.

    `options` are the other names that the caller takes.
    """
    valid = sorted(kind.__struct_fields__)
    for key in keys:
        if key not in valid:
            raise InputError(
                f"The model has an unknown key {key!r}. {suggestion(key, [*valid, *options], kind='keys')}"
            )
    if absent := [field.name for field in msgspec.structs.fields(kind) if field.required and field.name not in keys]:
        raise InputError(f"The model has no {absent[0]!r}. Add that key.")
    try:
        return msgspec.convert(plain_keys(keys), kind)
    except (msgspec.ValidationError, TypeError) as error:
        cause, _, path = str(error).partition(" - at `$.")
        key = re.split(r"[`\[.]", path)[0]
        cause = cause.replace("`object`", "a table of names and values").replace("array", "list")
        place = f"The key {key!r}" if key else "The model"
        raise InputError(f"{place} has a value that cannot be used: {cause}. Correct it.") from None


def plain_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys with arrays and ranges as lists."""
    ordered = {key: in_order(value, key, matters=key == "query") for key, value in keys.items() if key not in TABLES}
    plain: dict[str, Any] = msgspec.to_builtins(ordered, enc_hook=_plain)
    return plain | {key: keys[key] for key in TABLES if key in keys}


def in_order(value: Any, place: str, *, matters: bool) -> Any:
    """A set as a sorted list. Where the order of its words `matters`, as that of levels does, it is refused."""
    if isinstance(value, Mapping):
        return {name: in_order(item, f"{place}.{name}", matters=True) for name, item in value.items()}
    if not isinstance(value, set | frozenset):
        return value
    words = any(isinstance(item, str) for item in value)
    if matters and words and len(value) > 1:
        raise InputError(f"{place}: a set has no order, and here the order matters. Write a list, in square brackets.")
    return sorted(value, key=str if words else None)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is not a number, a text or a list")


def checked_seed(seed: Any) -> int:
    if not hasattr(seed, "__index__") or seed < 0:
        raise InputError(f"seed: it must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def checked_level(level: Any) -> float:
    try:
        return float(msgspec.convert(plain_keys({"": level})[""], Confidence))
    except msgspec.ValidationError, TypeError:
        raise InputError(f"{option('confidence')} is a level from 0.5 to 0.999, such as 0.9, not {level!r}.") from None
