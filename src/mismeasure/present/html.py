"""Sections as HTML. Every value is escaped, and pictures are embedded as images."""

import base64
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from mismeasure.present.document import Block, Code, Section
from mismeasure.present.parts import NO_DATA

if TYPE_CHECKING:
    from mismeasure.present.parts import Provenance
    from mismeasure.present.plots.canvas import Picture
WITHOUT_FILE = ("the counts", "the simulated data", NO_DATA)
LIBRARIES = ("mismeasure", "numpy", "scipy", "duckdb", "highspy", "pyscipopt", "jax", "blackjax")
JOBS = ("prevalence", "table", "raters", "compare", "predict")


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def fragment(sections: Sequence[Section], level: int = 2) -> str:
    """`level` is that of the headings."""
    return _templates().get_template("sections.html").render(sections=sections, level=level)


def embedded(picture: Picture) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.encoded('svg')).decode()}"


def flags(options: Mapping[str, Any]) -> list[str]:
    """As the command takes them."""
    words: list[str] = []
    for key, value in options.items():
        option = f"--{key.replace('_', '-')}"
        repeated = isinstance(value, list | tuple)
        for each in [",".join(map(str, value))] if repeated and key == "levels" else value if repeated else [value]:
            words += (
                [option] if each is True else [f"{option}={each}"] if str(each).startswith("-") else [option, str(each)]
            )
    return words


def page(
    sections: Sequence[Section], pictures: Sequence[Picture], provenance: Provenance, file_sha256: str | None
) -> str:
    shown = [section for section in sections if section.blocks]
    images = [(each.caption, embedded(each), each.stacked and embedded(each.stacked)) for each in pictures]
    title = f"{Path(provenance.origin).name}: {provenance.command}"
    rest = [*shown[1:], Section("To reproduce this", _reproduction(provenance, file_sha256))]
    return _templates().get_template("page.html").render(title=title, first=shown[:1], images=images, rest=rest)


def _reproduction(provenance: Provenance, file_sha256: str | None) -> list[Block]:
    path, job = Path(provenance.origin), provenance.command in JOBS or not provenance.model
    data = [path.name] if file_sha256 else [] if provenance.origin in WITHOUT_FILE else ["DATA"]
    words = ["mismeasure", provenance.command, *provenance.files, *([] if job else ["model.toml"]), *data]
    blocks: list[Block] = [Code(shlex.join([*words, *flags(provenance.options)]))]
    if provenance.model:
        blocks += ["It builds these models:" if job else "The file model.toml holds:", Code(provenance.model)]
    if file_sha256:
        blocks.append(f"The SHA-256 of {path.name} is {file_sha256}.")
    return [*blocks, "Versions: " + ", ".join(f"{name} {version(name)}" for name in LIBRARIES) + "."]
