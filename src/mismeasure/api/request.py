"""A command is a typed request. Its Python function and its command line are both made from the request's fields."""

import dataclasses
import hashlib
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, get_args, get_origin, get_type_hints

import msgspec

from mismeasure.keys import Doc, Reading, checked, checked_seed
from mismeasure.present.model_text import stated_keys

Data = Annotated[Any, Doc("The data: a file, or in Python also a dict of columns or a pandas, polars or Arrow table.")]
Seed = Annotated[int, Doc("The seed of the random draws.")]


class Request[Answer](Protocol):
    """A struct whose first field is `data`. It extends `KEYS`, the struct of what a model file may hold."""

    KEYS: ClassVar[type[Reading]]

    def run(self) -> Answer: ...


@dataclass(frozen=True, slots=True)
class Field:
    """`default` is `inspect.Parameter.empty` for a field that must be given."""

    name: str
    kind: Any
    default: Any
    doc: Doc


def request_of(command: str) -> Any:
    return getattr(import_module(f"mismeasure.api.{command}"), f"{command.capitalize()}Request")


def fields_of(struct: Any) -> list[Field]:
    hints, fields = get_type_hints(struct, include_extras=True), []
    for field in msgspec.structs.fields(struct):
        kind, *marks = get_args(hints[field.name]) if get_origin(hints[field.name]) is Annotated else [None]
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        doc = next(mark for mark in marks if isinstance(mark, Doc))
        fields.append(Field(field.name, kind, inspect.Parameter.empty if field.required else default, doc))
    return fields


def options_of(request: Any) -> list[Field]:
    """The fields that are neither the data nor keys of a model."""
    return [field for field in fields_of(request)[1:] if field.name not in request.KEYS.__struct_fields__]


def function_of[**Arguments, Answer](
    request: Callable[Arguments, Request[Answer]], name: str
) -> Callable[Arguments, Answer]:
    """The public function of a request. If that has a field `keys`, it takes those of any model."""
    struct: Any = request
    data, *fields = fields_of(struct)
    options = [field.name for field in options_of(struct) if field.name != "keys"]
    any_keys = "keys" in struct.__struct_fields__

    def function(*positional: Any, **named: Any) -> Any:
        keys = {key: value for key, value in named.items() if key not in options}
        given = {key: named[key] for key in options if key in named}
        given |= {"keys": keys} if any_keys else msgspec.structs.asdict(checked(keys, struct.KEYS, options))
        given |= {"seed": checked_seed(given["seed"])} if "seed" in given else {}
        signature.bind(*positional, **{key: value for key, value in given.items() if key != "keys"})
        return _with_file_hash(struct(*positional, **given))

    shown = [field for field in fields if not any_keys or field.name in options]
    shown.sort(
        key=lambda field: (field.default is not inspect.Parameter.empty, field.name in Reading.__struct_fields__)
    )
    signature = inspect.Signature(
        [
            inspect.Parameter(data.name, inspect.Parameter.POSITIONAL_ONLY, default=data.default),
            *(
                inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.kind)
                for f in shown
            ),
            *[inspect.Parameter("keys", inspect.Parameter.VAR_KEYWORD)] * any_keys,
        ]
    )
    summary, heading, examples = inspect.cleandoc(struct.__doc__).partition("\nExamples\n")
    described = "".join(f"{field.name}\n    {field.doc.text}\n" for field in (data, *shown))
    function.__doc__ = f"{summary.rstrip()}\n\nParameters\n----------\n{described}{heading}{examples}"
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__signature__ = "mismeasure", signature  # type: ignore[attr-defined]
    return function


def _with_file_hash(request: Any) -> Any:
    """Its result. A file of data is hashed meanwhile, so that the hash is of what was read."""
    if not (isinstance(request.data, str | os.PathLike) and (path := Path(request.data).expanduser()).is_file()):
        return request.run()
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(file_sha256, path)
        return dataclasses.replace(request.run(), file_sha256=digest.result())


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def stated_options(request: Any) -> dict[str, Any]:
    """What a report needs to give the command again: the options and the keys that are set."""
    options = {field.name: getattr(request, field.name) for field in options_of(type(request))}
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return given | stated_keys(keys_of(request))


def keys_of(request: Any) -> Any:
    """The request's own model, without its data and options."""
    return request.KEYS(**{name: getattr(request, name) for name in request.KEYS.__struct_fields__})
