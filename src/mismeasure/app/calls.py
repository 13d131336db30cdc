"""What the page asks of a command, and the same as a command line and as Python."""

import shlex
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from mismeasure.bayes.keys import FitKeys
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.debiasing.keys import DebiasKeys
from mismeasure.errors import InputError, listing
from mismeasure.keys import TABLES, Reading, checked
from mismeasure.present.html import flags

MODEL_FILE = "model.toml"
MAX_MODEL = 200_000
ENGINES: dict[str, type[Reading]] = {"bounds": BoundsKeys, "debias": DebiasKeys, "fit": FitKeys}


@dataclass(frozen=True, slots=True)
class Call:
    """`data` is the name of an upload. A command that takes a model has its `keys`."""

    command: str
    data: str | None
    options: dict[str, Any] = field(default_factory=dict)
    keys: dict[str, Any] = field(default_factory=dict)

    def command_line(self) -> str:
        files = [*[MODEL_FILE] * bool(self.keys), *filter(None, [self.data])]
        return shlex.join(["mismeasure", self.command, *files, *flags(self.options)])

    def python(self) -> str:
        arguments = [repr(self.data)] * bool(self.data) + [f"{name}={value!r}" for name, value in self.options.items()]
        arguments += [f"**mismeasure.read_model({MODEL_FILE!r})"] * bool(self.keys)
        lines = "".join(f"    {each},\n" for each in arguments)
        return f"import mismeasure\n\nresult = mismeasure.{self.command}(\n{lines})\nprint(result)\n"

    def files(self) -> list[str]:
        """The uploads that it reads."""
        return [name for name in (self.data, *((self.keys | self.options).get(key) for key in TABLES)) if name]

    def check_files(self, uploads: Collection[str]) -> None:
        """A model's text names uploads, and never a place on the disk."""
        for name in self.files():
            if not isinstance(name, str) or name not in uploads:
                raise InputError(
                    f"{name!r} is not a file that was dropped on this page. Add it in the first step, and give only "
                    f"its name. The files are: {listing(uploads)}."
                )


def model_keys(text: str) -> dict[str, Any]:
    """The keys that the text states, which hold no option of a command."""
    if len(text) > MAX_MODEL:
        raise InputError(f"The model is longer than {MAX_MODEL:,} characters. Shorten it.")
    try:
        keys = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        failure = InputError(f"{error}. Each line is key = value, with text in straight quotes.")
        if isinstance(error, tomllib.TOMLDecodeError):
            failure.spot = text.split("\n")[error.lineno - 1], error.colno - 1
        raise failure from None
    if not keys:
        raise InputError("The model is empty. Fill in the choices above, write one, or open an example.")
    checked(keys, ENGINES[engine_of(keys)])
    return keys


def engine_of(keys: Collection[str]) -> str:
    return "debias" if "proxies" in keys else "fit" if "model" in keys else "bounds"
