"""`example`: the worked examples that ship with the package."""

import os
from importlib import resources
from pathlib import Path

import mismeasure
from mismeasure.api.model_file import read_model
from mismeasure.errors import InputError, suggestion
from mismeasure.present.result import Result

SIMULATED_ROWS, VALIDATED_ROWS = 1_000, 300
FOLDER = resources.files("mismeasure") / "examples"


def summaries() -> dict[str, str]:
    """Each example's name, and the first line of its model file."""
    folders = sorted(FOLDER.iterdir(), key=lambda folder: folder.name)
    return {
        f.name: (f / "model.toml").read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
        for f in folders
        if f.is_dir()
    }


def example(name: str, folder: str | os.PathLike[str] | None = None) -> Result:
    """Write an example's `model.toml` and `data.csv` into a folder (by default its name), and run it."""
    target = write_example(name, folder)
    keys, data = read_model(target / "model.toml"), target / "data.csv"
    if "model" not in keys:
        return mismeasure.bounds(data, **keys)
    return mismeasure.fit(data, naive="<->" not in keys["model"], **keys)


def write_example(name: str, folder: str | os.PathLike[str] | None) -> Path:
    if name not in summaries():
        raise InputError(f"There is no example {name!r}. {suggestion(name, summaries(), kind='examples')}")
    target = Path(name if folder is None else folder)
    files = {target / file.name: file.read_bytes() for file in (FOLDER / name).iterdir()}
    try:
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} exists, and differs from the example's. Name another folder.")
        target.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{target}: the example cannot be written ({error.strerror}). Name another folder.") from None
    data = target / "data.csv"
    if (target / "simulate.toml") in files:
        design = target / "design.csv"
        rows = None if design in files else SIMULATED_ROWS
        if not data.exists():
            mismeasure.simulate(
                design if design in files else None,
                rows=rows,
                out=data,
                **read_model(target / "simulate.toml"),
            )
    if (target / "validation.toml") in files and not (study := target / "validation.csv").exists():
        mismeasure.simulate(rows=VALIDATED_ROWS, seed=1, out=study, **read_model(target / "validation.toml"))
    return target
