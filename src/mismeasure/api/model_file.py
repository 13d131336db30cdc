"""Model files."""

import os
import tomllib
from pathlib import Path
from typing import Any

from mismeasure.errors import InputError
from mismeasure.keys import TABLES


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A model file's keys, ready to pass on: `bounds(data, **read_model("model.toml"))`.

    A path in the file is taken from the file's own folder.
    """
    keys = _parse(path)
    return keys | {key: str(Path(path).parent / keys[key]) for key in TABLES if isinstance(keys.get(key), str)}


def _parse(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: the model file cannot be opened ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the model file is not UTF-8 text. Save it as UTF-8; the data come second.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: this is not valid TOML: {error}. Each line is key = value, with text in straight quotes. "
            "The model file comes first and the data second."
        ) from None
