"""Plots, reports and written files: labels stay text, and nothing is half written."""

import html
import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import mismeasure
from mismeasure.api.examples import summaries
from mismeasure.cli import run
from mismeasure.present.files import replacing

LABELS = ["<script>document.title='ran'</script>", "$x$ and $\\frac$", "[red]", "=1+1"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def labelled():
    return mismeasure.bounds(
        {"a rather long name for the answer given": LABELS, "n": [10, 20, 30, 40]},
        graph="X -> `a rather long name for the answer given`; X <-> `a rather long name for the answer given`",
        latent={"X": LABELS},
        levels={"a rather long name for the answer given": LABELS},
        assume="P(`a rather long name for the answer given` != X) <= 0.1",
        query="E[X]",
        count="n",
    )


def test_labels_stay_text_in_the_terminal_and_the_notebook(labelled):
    for label in LABELS:
        assert label in str(labelled)
        assert label in html.unescape(labelled._repr_html_())
    assert "<script>" not in labelled._repr_html_()


def test_labels_stay_text_on_the_callers_axes(labelled):
    figure = Figure()
    assert labelled.plot("witness", figure.subplots(1, 2)) is figure
    figure.draw_without_rendering()
    texts = " ".join(text.get_text() for text in figure.findobj(Text))
    assert r"\$x\$" in texts
    assert "[red]" in texts


def test_the_ladder_draws_the_bounds(labelled):
    ax = Figure().subplots()
    labelled.plot(ax=ax)
    (bar,) = (line for line in ax.lines if line.get_linewidth() > 5)
    assert list(bar.get_xdata()) == pytest.approx([1.7, 2.3])


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize("width", [375, 1280])
def test_the_report_fits_the_screen_and_runs_nothing(labelled, tmp_path, width):
    labelled.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r'(src|srcset|href)="(?!data:)', page)
    probe = """<script>onload = () => { const page = frames[0].document; document.body.textContent = JSON.stringify([
        page.documentElement.scrollWidth,
        [...page.images].filter(image => image.naturalWidth > 0).length, page.title]) }</script>"""
    (tmp_path / "frame.html").write_text(
        f'<body><iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>{probe}', encoding="utf-8"
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(
        [CHROMIUM, *flags, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=90
    ).stdout
    used, images, title = re.search(r'\[(\d+),(\d+),"(.*)"\]', shown).groups()
    assert int(used) <= width
    assert (int(images), title) == (3, "the data: bounds")


def test_a_label_is_no_formula_in_a_written_table(tmp_path):
    data = {"site": np.repeat(LABELS, 3), "w": np.arange(12.0)}
    mismeasure.fit(data, model="x[site] ~ 1\nw ~ noisy(x, sd=1)", latent=["x"]).write_latents(tmp_path / "sites.csv")
    rows = dict(line.split(",")[:2] for line in (tmp_path / "sites.csv").read_text().splitlines())
    assert float(rows["'=1+1"]) == pytest.approx(10, abs=0.3)
    assert "[red]" in rows


def test_a_file_is_written_whole_or_not_at_all(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target, [], [".csv"]) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("name", summaries())
def test_each_example_answers_and_reports(name, tmp_path):
    result = mismeasure.example(name, tmp_path)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert result.answered
    assert page.count("<figure>") == len(result.plot_kinds) >= 2
    assert "SHA-256 of data.csv" in page


@pytest.mark.parametrize(
    ("name", "truth", "naive"), [("recall_inflated", 0, 0.119), ("recall_attenuated", 0.75, 0.470)]
)
def test_recall_bias_goes_both_ways(name, truth, naive, tmp_path):
    result = mismeasure.example(name, tmp_path)
    assert result.parameters["child.parent"]["mean"] == pytest.approx(truth, abs=0.12)
    assert result.naive().parameters["child.parent"]["mean"] == pytest.approx(naive, abs=0.05)


def reproduced(result, capsys):
    """The JSON from the command that the result's report gives."""
    result.report("report.html")
    page = html.unescape(Path("report.html").read_text(encoding="utf-8"))
    command = re.search(r">mismeasure ([^<]*)<", page.partition("To reproduce this")[2])[1]
    assert run([*shlex.split(command), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_reports_command_has_every_option(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("main.csv").write_text("t,n\n1,300\n-1,700\n")
    Path("study.csv").write_text("t,x,k\n1,1,80\n-1,1,20\n-1,-1,90\n1,-1,10\n")
    options = {"validation": Path("study.csv"), "validation_count": "k", "levels": (-1, 1), "seed": np.int64(3)}
    found = mismeasure.prevalence(Path("main.csv"), test="t", truth="x", count="n", positive_if="1", **options)
    again = reproduced(found, capsys)
    assert again["bounds"]["lower"] == pytest.approx((0.3 - 0.1) / (0.8 - 0.1), abs=1e-4)
    assert again["posterior"] == found.to_dict()["posterior"]


def test_a_pickled_fit_still_gives_its_naive_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    data = {"w": x + rng.normal(0, 0.5, 300), "y": x + rng.normal(size=300)}
    found = pickle.loads(pickle.dumps(mismeasure.fit(data, model="y ~ x\nw ~ noisy(x, sd=0.5)", latent=["x"])))
    assert found.naive().parameters["y.x"]["mean"] == pytest.approx(np.polyfit(data["w"], data["y"], 1)[0], abs=0.01)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("X -> Y -> T", "Given X, Y is independent of everything else but what it affects, T ("),
        ("T -> X -> Y", "Given X, Y is independent of everything else ("),
        ("X -> Y; T -> Y", "Given X and T, Y is independent of everything else ("),
    ],
)
def test_a_report_is_independent_only_of_what_it_does_not_affect(graph, words):
    data = {"Y": [0, 0, 1, 1], "T": [0, 1, 0, 1], "p": [0.6, 0.1, 0.05, 0.25]}
    found = mismeasure.bounds(data, graph=graph, latent={"X": [0, 1]}, query="P(Y = 1)", probability="p", time_limit=2)
    assert any(sentence.startswith(words) for sentence in found.to_dict()["assumed"])
