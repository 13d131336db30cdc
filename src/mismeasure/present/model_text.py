"""A model's keys as the text of a model file."""

import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from mismeasure.keys import TABLES


def stated_keys(keys: msgspec.Struct) -> dict[str, Any]:
    """The keys that differ from their defaults, those without one first."""
    fields = sorted(msgspec.structs.fields(keys), key=lambda field: not field.required)
    defaults = {f.name: f.default if f.default_factory is msgspec.NODEFAULT else f.default_factory() for f in fields}
    values = with_paths(msgspec.structs.asdict(keys))
    return {name: values[name] for name, default in defaults.items() if values[name] != default}


def with_paths(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A key that holds data has its path, or a word that stands for one."""
    tables = {name: keys[name] for name in TABLES if keys.get(name) is not None}
    return {**keys, **{k: os.fspath(v) if isinstance(v, str | os.PathLike) else k.upper() for k, v in tables.items()}}


def as_toml(keys: Mapping[str, Any]) -> str:
    """
    >>> print(as_toml({"latent": {"X": [0.0, 1.0]}, "priors": {"y.sd": 2}}))
    latent = { X = [0, 1] }
    <BLANKLINE>
    [priors]
    "y.sd" = 2
    """
    lines = [f"{key} = {_value(value)}" for key, value in keys.items() if key != "priors"]
    priors = [f"{_key(name)} = {_value(value)}" for name, value in keys.get("priors", {}).items()]
    return "\n".join([*lines, "", "[priors]", *priors] if priors else lines)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else json.dumps(name, ensure_ascii=False)


def _value(value: Any) -> str:
    value = msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else value
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(name)} = {_value(item)}" for name, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        items = [_value(item) for item in value]
        long = sum(map(len, items)) > 80 and isinstance(value[0], str)
        return "[\n" + "".join(f"  {item},\n" for item in items) + "]" if long else f"[{', '.join(items)}]"
    if isinstance(value, str) and "\n" in value.strip():
        return (
            '"""\n'
            + "\n".join(json.dumps(line.strip(), ensure_ascii=False)[1:-1] for line in value.strip().splitlines())
            + '\n"""'
        )
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False)
