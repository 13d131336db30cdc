"""Saved results, tables for a paper, and what a pipeline reads."""

import csv
import hashlib
import json
import zipfile

import pandas
import pytest
from saved_results import FOLDER, KINDS, NEW_ROWS, cohort
from study_models import MODELS, simulated

import mismeasure
from mismeasure import InputError
from mismeasure.cli import run

HOSTILE = ["=1+1", "a|b *c* <b>", r"[x] 5% & \input{y}_$"]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.zip")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_what_a_release_saved_still_opens(path, tmp_path):
    saved = mismeasure.load(path)
    assert repr(saved) == path.with_suffix(".txt").read_text("utf-8")
    saved.report(tmp_path / "report.html")
    saved.save_table(tmp_path / "table.md")
    saved.save_plot(tmp_path / "plot.pdf")
    if path.stem in NEW_ROWS:
        pandas.testing.assert_frame_equal(
            saved.predict(NEW_ROWS[path.stem]), pandas.read_csv(path.with_suffix(".csv")), rtol=0.05, atol=0.01
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_is_the_same_after_saving(kind, tmp_path):
    assert list(FOLDER.glob(f"*/{kind}.zip"))
    (result := KINDS[kind]()).save(tmp_path / "saved")
    saved = mismeasure.load(tmp_path / "saved")
    assert (repr(saved), saved.to_dict(), saved.answered) == (repr(result), result.to_dict(), result.answered)
    assert len(saved.to_dict()["data_sha256"]) == 64 and saved.to_dict()["version"] == mismeasure.__version__


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_design_predicts_as_the_fit_does(name):
    import msgspec

    from mismeasure.bayes.stored import StoredDesign, restore, store
    from mismeasure.keys import Reading

    data, keys, _ = simulated(name, 300)
    own = mismeasure.fit(data, ess=100, **keys)._predictor
    restored = restore(msgspec.json.decode(msgspec.json.encode(store(own)), type=StoredDesign), own.theta)
    for node in ("x", "y"):
        first, second = (
            each.predict(data[:3], Reading(), node, None, 0.9, lambda *_: None).columns for each in (own, restored)
        )
        assert pandas.DataFrame(first).equals(pandas.DataFrame(second)) and (first["lower"] <= first["upper"]).all()


def test_it_holds_no_row_and_asks_for_the_same_rows(tmp_path):
    data, keys = cohort()
    (fit := mismeasure.fit(data, **keys)).save(path := tmp_path / "saved")
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(
        repr(cell)[:9].encode() in content or data.v.to_numpy()[i].tobytes() in content
        for i, cell in enumerate(data.v[:50])
        if abs(cell) > 1
    )
    saved = mismeasure.load(path)
    assert saved.query("exp(y.z)") == fit.query("exp(y.z)") and (saved.draws("y.z") == fit.draws("y.z")).all()
    for ask in (lambda: saved.query("E[x]"), lambda: saved.latent("x"), lambda: saved.plot("shrinkage")):
        with pytest.raises(InputError, match=r"holds no row.*load\(path, data\)"):
            ask()
    data.to_csv(tmp_path / "data.csv", index=False)
    assert mismeasure.load(path, tmp_path / "data.csv").query("E[x]") == fit.query("E[x]")
    with pytest.raises(InputError, match="hash differs"):
        mismeasure.load(path, data.assign(z=data.z + 1e-3))


def rewritten(path, name, change):
    with (
        zipfile.ZipFile(FOLDER / "1" / "fit.zip") as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("result.json", lambda text: text.replace(b'"format_version":1', b'"format_version":99'), "a later mismeasure"),
        ("result.json", lambda text: text[:500], "damaged"),
        ("result.json", lambda _: bytes(210_000_000), "would unpack to"),
        ("draws.f64", lambda draws: draws[:-8], "damaged"),
        ("draws.f64", lambda draws: draws[8:] + draws[:8], "changed after it was saved"),
        ("plots/posterior.png", lambda image: image[:100], "changed after it was saved"),
        ("result.json", lambda text: text.replace(b'"level":0.95,"seed"', b'"level":95,"seed"'), "damaged"),
        ("model.json", lambda text: text.replace(b'"cox"', b'"system"'), "damaged"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, name, change, words):
    rewritten(tmp_path / "saved", name, change)
    with pytest.raises(InputError, match=words):
        mismeasure.load(tmp_path / "saved").predict(NEW_ROWS["fit"])


@pytest.mark.parametrize(
    "change", [lambda b: b[: len(b) // 2], lambda b: b[:900] + b"xx" + b[902:], lambda _: b"a,b\n1,2\n"]
)
def test_a_damaged_file_is_refused(tmp_path, change):
    (tmp_path / "saved").write_bytes(change((FOLDER / "1" / "bounds.zip").read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        mismeasure.load(tmp_path / "saved")


def test_labels_stay_text_in_every_table(tmp_path):
    import docx

    data = {"group": HOSTILE * 2, "test": [0] * 3 + [1] * 3, "n": [70, 60, 50, 30, 40, 50]}
    result = mismeasure.prevalence(data, test="test", by="group", count="n", sensitivity=0.9, specificity=0.9)
    for ending in ("md", "tex", "docx", "csv"):
        result.save_table(tmp_path / f"table.{ending}")
    labels = sorted(f"group = {label}" for label in HOSTILE)
    assert sorted(row.cells[0].text for row in docx.Document(str(tmp_path / "table.docx")).tables[0].rows[1:]) == labels
    assert sorted(row[0] for row in csv.reader((tmp_path / "table.csv").read_text().splitlines()[1:])) == labels
    assert r"a\|b \*c\* \<b\>" in (tmp_path / "table.md").read_text()
    assert r"{[}x{]} 5\% \& \textbackslash{}input\{y\}\_\$" in (tmp_path / "table.tex").read_text()


def test_from_a_file_to_predictions_with_the_data_gone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mismeasure.example("cohort", ".")
    digest = hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()
    assert (
        run(
            [
                "fit",
                "model.toml",
                "data.csv",
                "--json",
                "--save",
                "cohort.fit",
                "--table",
                "t.csv",
                "--confidence",
                "0.9",
            ]
        )
        == 0
    )
    found, table = json.loads(capsys.readouterr().out), pandas.read_csv("t.csv", index_col=0)
    assert found["data_sha256"] == digest and list(table) == [
        "Corrected",
        "90% interval",
        "Naive",
        "Naive 90% interval",
    ]
    assert table.Corrected["years.pressure, hazard ratio"] == pytest.approx(
        found["ratios"]["years.pressure"]["median"], abs=1e-3
    )
    (tmp_path / "data.csv").unlink()
    (tmp_path / "new.csv").write_text("id,reading1,age,smoker\n007,120,60,0\n=b,170,60,0\n")
    assert run(["predict", "cohort.fit", "new.csv", "--out", "risks.csv", "--keep", "id"]) == 0
    risks = pandas.read_csv("risks.csv", dtype={"id": str})
    assert risks.id.tolist() == ["007", "'=b"] and 0.1 < risks["mean"][0] < risks["mean"][1] < 0.5
    assert run(["show", "cohort.fit", "--report", "r.html"]) == 0
    assert all(words in (tmp_path / "r.html").read_text() for words in ("Regression models and life-tables", digest))


def test_a_refusal_is_json_too_and_a_threshold_sets_the_status(capsys):
    assert run(["fit", "absent.toml", "absent.csv", "--json"]) == 2
    printed = capsys.readouterr()
    assert json.loads(printed.out)["status"] == "refused" and json.loads(printed.out)["error"] in printed.err
    words = ["prevalence", "--positive", "300", "--tested", "1000", "--sensitivity", "1", "--specificity", "1"]
    assert [
        run([*words, *more])
        for more in (["--above", "0.25"], ["--above", "0.28"], ["--below", "0.32"], ["--below", "0.35"])
    ] == [0, 3, 3, 0]
