"""The manual's examples run: files are written, commands print what is shown, and sessions are doctests."""

import doctest
import importlib
import pkgutil
import re
import shlex
import tomllib
from pathlib import Path

import pytest

import mismeasure
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.spec.parsing import parse_spec
from mismeasure.cli import run

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search("```(console|pycon)", page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "toml":
            assert parse_spec(FitKeys(model=tomllib.loads(text)["model"])).lines
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            names = session.globs
        elif language == "console":
            for command, *shown in (part.splitlines() for part in text.split("$ mismeasure ")[1:]):
                assert run(shlex.split(command)) == 0
                printed = " ".join(capsys.readouterr().out.split())
                assert [line for line in shown if " ".join(line.split()) not in printed] == []


def test_docstrings():
    """Of the package as it is installed, which need not be the checkout's copy."""
    modules = [info.name for info in pkgutil.walk_packages(mismeasure.__path__, "mismeasure.")]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in modules]
    assert sum(outcome.attempted for outcome in outcomes) > 20
    assert not sum(outcome.failed for outcome in outcomes)
