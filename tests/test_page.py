"""The page, through the real command and in a real browser."""

import http.client
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas
import pytest
from playwright.sync_api import expect, sync_playwright

import mismeasure
from mismeasure.app.guide import GOALS, KNOWLEDGE, route_for
from mismeasure.cli import run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 60_000
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=PATIENCE)


@contextmanager
def served(scratch):
    command = [sys.executable, "-m", "mismeasure", "app", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(scratch)}
    ) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def address(scratch):
    with served(scratch) as (_, found):
        yield found


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@contextmanager
def tab(browser, address, width=1440):
    """Whatever a test does, the page must ask no other host for anything, and must raise no error."""
    with browser.new_context(viewport={"width": width, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append((message.text, message.location)))
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("press Run")
        yield page
        assert (faults, page.locator(".shiny-output-error").all_inner_texts()) == ([], []), faults


@pytest.fixture
def page(browser, address):
    with tab(browser, address) as opened:
        yield opened
        expect(opened.locator("#closed")).to_be_hidden()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("data") / "study.csv"
    truth, x = random.binomial(1, 0.3, 600), random.normal(size=600)
    columns = {"rapid test": truth ^ (random.random(600) < 0.1), "lab": np.where(np.arange(600) < 150, truth, np.nan)}
    columns |= {"ill": random.binomial(1, 0.2 + 0.4 * truth), "pressure": 2 * x + random.normal(size=600)}
    columns |= {f"salt{i}": x + random.normal(size=600) for i in (1, 2)} | {"age": random.normal(size=600)}
    pandas.DataFrame(columns).to_csv(path, index=False)
    return path


def upload(page, *paths):
    page.locator("#upload").set_input_files(paths)
    expect(page.locator("#preview")).to_contain_text(f"{paths[0].name} has")


def choose(page, **choices):
    for label, value in choices.items():
        control = page.locator("#form").get_by_label(
            re.compile(f"^{label.replace('_', ' ').capitalize()}( \\(optional\\))?$")
        )
        if isinstance(value, list):
            for each in value:
                control.get_by_label(each, exact=True).check()
        elif control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)


def ask(page, goal, knowledge=None):
    page.get_by_label(GOALS[goal]).check()
    if knowledge:
        page.get_by_label(KNOWLEDGE[knowledge]).check()
    expect(page.locator("#form")).to_contain_text(route_for(goal, knowledge).why)


def answer(page, number=1):
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#result .title").first).to_contain_text(f"Run {number}:")
    expect(page.locator("#result").get_by_role("link", name="Saved result")).to_be_visible()
    expect(page.locator("#run")).to_be_enabled()
    return " ".join(page.locator("#result :is(.title, .main)").all_inner_texts()[:2])


def fetched(page, label, folder):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def saved(page, folder):
    return mismeasure.load(fetched(page, "Saved result", folder)).to_dict()


def open_example(page, name):
    page.get_by_label("An example").check()
    page.get_by_label("Example", exact=True).select_option(name)
    expect(page.locator("#graph img")).to_be_visible()


def test_a_refused_file_is_mended_on_the_page_and_its_text_stays_text(page, tmp_path):
    path = tmp_path / "<b>clinic.csv"
    path.write_bytes("town;<img src=x onerror=alert(1)>\nZürich;1\n<script>x</script>;0\n".encode("cp1252"))
    page.locator("#upload").set_input_files(path)
    expect(page.locator("#preview .problem")).to_contain_text("“Encoding”")
    page.get_by_label("Encoding").fill("cp1252")
    expect(page.locator("#preview td")).to_have_text(["Zürich", "1", "<script>x</script>", "0"])
    expect(page.locator("#prevalence_test option").last).to_have_text("<img src=x onerror=alert(1)>")
    assert not page.locator("main :is(script, b, img)").count()


def test_a_workbook_and_typed_counts_give_the_commands_numbers(page, study, tmp_path):
    pandas.read_csv(study).to_excel(book := tmp_path / "study.xlsx", index=False)
    upload(page, book)
    expect(page.locator("#preview")).to_contain_text("600 rows")
    page.get_by_label("Counts", exact=True).check()
    page.get_by_label("Positive", exact=True).fill("50")
    page.get_by_label("Tested", exact=True).fill("330")
    expect(page.locator("#prevalence_test")).to_have_count(0)
    choose(page, sensitivity="103/122", specificity="0.99")
    answer(page)
    expected = mismeasure.prevalence(positive=50, tested=330, sensitivity="103/122", specificity="0.99")
    assert saved(page, tmp_path)["posterior"] == expected.to_dict()["posterior"]
    page.get_by_label("What you counted").select_option("table")
    for label, count in {
        "Exposed cases": 60,
        "Unexposed cases": 40,
        "Exposed controls": 20,
        "Unexposed controls": 80,
    }.items():
        page.get_by_label(label, exact=True).fill(str(count))
    expect(page.locator("#table_cohort")).to_be_visible()
    choose(page, sensitivity="1", specificity="1")
    answer(page, 2)
    assert saved(page, tmp_path)["estimate"]["odds_ratio"] == pytest.approx(6)


def test_the_questions_lead_to_each_job_and_its_form_runs_it(page, study, tmp_path):
    upload(page, study)
    judged = {"test": "rapid test", "truth": "lab"}
    jobs = [
        ("prevalence", "share", judged, "estimate"),
        ("table", "table", {"exposure": "rapid test", "outcome": "ill", "truth": "lab"}, "estimate"),
        ("mean", "mean", judged | {"test": ["rapid test"]}, "estimate"),
        ("plan", "plan", judged | {"test": ["rapid test"], "width": "0.09"}, "labels"),
    ]
    for number, (job, goal, choices, key) in enumerate(jobs, 1):
        ask(page, goal, "truth")
        choose(page, **choices)
        assert f"{job} of study.csv" in answer(page, number)
        expected = getattr(mismeasure, job)(study, **choices | ({"width": 0.09} if job == "plan" else {}))
        assert saved(page, tmp_path)[key] == expected.to_dict()[key]


def test_raters(page, tmp_path):
    random = np.random.default_rng(0)
    said = np.repeat(random.integers(2, size=60), 3) ^ (random.random(180) < 0.1)
    pandas.DataFrame({"slide": np.arange(180) // 3, "vet": np.arange(180) % 3, "said": said}).to_csv(
        path := tmp_path / "r.csv"
    )
    upload(page, path)
    ask(page, "raters")
    choose(page, item="slide", rater="vet", rating="said")
    answer(page)
    expected = mismeasure.raters(path, item="slide", rater="vet", rating="said")
    assert saved(page, tmp_path)["shares"] == expected.to_dict()["shares"]
    assert len(pandas.read_csv(fetched(page, "Items", tmp_path))) == 60


def test_a_regression_is_written_from_lists_and_all_of_it_can_be_taken_away(page, study, tmp_path, monkeypatch, capsys):
    upload(page, study)
    ask(page, "regression", "repeats")
    choose(page, outcome="pressure", readings=["salt1", "salt2"], predictors=["age"])
    expect(page.locator("#model")).to_have_value(re.compile(r"pressure ~ true_salt1 \+ age\n\{salt1, salt2\} ~ noisy"))
    expect(page.locator("#graph img")).to_be_visible()
    answer(page)
    found = saved(page, tmp_path)["parameters"]
    assert found["pressure.true_salt1"]["mean"] == pytest.approx(2, abs=0.3)

    assert "<h2>To reproduce this" in fetched(page, "Report", tmp_path).read_text(encoding="utf-8")
    assert "pressure.true" in zipfile.ZipFile(fetched(page, "Table, Word", tmp_path)).read("word/document.xml").decode()
    page.get_by_text("More plots").click()
    for kind in mismeasure.load(tmp_path / "result.zip").plot_kinds:
        assert fetched(page, f"The {kind} plot as PNG", tmp_path).read_bytes().startswith(b"\x89PNG")
    fetched(page, "Model file", tmp_path)
    monkeypatch.chdir(shutil.copy(study, tmp_path).removesuffix(study.name))
    names = {}
    page.get_by_text("The command and the Python").click()
    exec(page.get_by_label("The Python").inner_text(), names)
    assert names["result"].to_dict()["parameters"] == found
    capsys.readouterr()
    assert run([*shlex.split(page.get_by_label("The command").inner_text())[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["parameters"] == found


def test_checked_rows_lead_to_debias_and_a_limit_to_bounds(page, study, tmp_path):
    upload(page, study)
    ask(page, "regression", "truth")
    choose(page, outcome="ill", kind_of_outcome="yes or no", readings=["rapid test"], truth="lab")
    expect(page.locator("#graph img")).to_be_visible()
    assert "debias of study.csv" in answer(page)
    ask(page, "share", "limit")
    choose(page, report="rapid test")
    expect(page.locator(".live")).to_contain_text("true_rapid test")
    answer(page, 2)
    share, (query,) = pandas.read_csv(study)["rapid test"].mean(), saved(page, tmp_path)["queries"]
    assert (query["lower"], query["upper"]) == pytest.approx((share - 0.1, share + 0.1))


def test_run_uses_the_form_as_it_stands(page, study, tmp_path):
    def model_of_run(number):
        answer(page, number)
        return mismeasure.read_model(fetched(page, "Model file", tmp_path))["model"]

    upload(page, study)
    ask(page, "regression", "sd")
    choose(page, outcome="pressure", readings=["salt1"], sd="0.7")
    expect(page.locator("#graph img")).to_be_visible()
    choose(page, sd="0.2")
    assert "sd=0.2" in model_of_run(1)
    ask(page, "model")
    page.locator("#model").fill('model = "pressure ~ age"')
    assert model_of_run(2) == "pressure ~ age"
    ask(page, "regression", "sd")
    expect(page.locator("#model")).to_have_value(re.compile("sd=0.2"))
    assert "sd=0.2" in model_of_run(3)


def test_typed_counts_are_counts_for_every_question(page, tmp_path):
    page.get_by_label("Counts", exact=True).check()
    page.get_by_label("What you counted").select_option("typed")
    page.locator("#typed").fill("exposed,case,N\n1,1,60\n0,1,40\n1,0,20\n0,0,80")
    ask(page, "table", "limit")
    choose(page, report="exposed", group="case")
    answer(page)
    (query,) = saved(page, tmp_path)["queries"]
    assert (query["lower"], query["upper"]) == pytest.approx((0.2, 0.6))
    ask(page, "share", "rates")
    choose(page, test="exposed", sensitivity="0.9", specificity="0.9")
    answer(page, 2)
    assert saved(page, tmp_path)["estimate"] == pytest.approx((0.4 - 0.1) / 0.8)


def test_another_studys_columns_are_listed_and_words_are_read_as_yes_and_no(page, study, tmp_path):
    data = pandas.read_csv(study)
    data[["rapid test", "lab"]].dropna().rename(columns={"lab": "PCR"}).to_csv(other := tmp_path / "other.csv")
    words = {"ill": data["ill"].map({1: "case", 0: "control"}), "rapid test": data["rapid test"].map({1: "Y", 0: "N"})}
    data.assign(**words).to_csv(worded := tmp_path / "worded.csv")
    upload(page, study, other, worded)
    ask(page, "share", "study")
    choose(page, test="rapid test", validation="other.csv")
    choose(page, truth="PCR")
    answer(page)
    expected = mismeasure.prevalence(study, test="rapid test", validation=other, truth="PCR")
    assert saved(page, tmp_path)["estimate"] == expected.to_dict()["estimate"]
    page.get_by_label("The file to analyse").select_option("worded.csv")
    expect(page.locator("#preview")).to_contain_text("worded.csv has")
    ask(page, "regression", "rates")
    choose(page, outcome="ill", kind_of_outcome="yes or no", readings=["rapid test"])
    choose(page, sensitivity="0.9", specificity="0.9")
    answer(page, 2)
    assert saved(page, tmp_path)["parameters"]["ill.true_rapid test[Y]"]["mean"] == pytest.approx(1.8, abs=0.6)


def test_a_choice_that_is_made_while_its_list_is_being_redrawn_stays(page, study):
    upload(page, study)
    ask(page, "share", "study")
    page.evaluate("""async () => {
        document.querySelector("[name=goal][value=regression]").click();
        await new Promise((resume) => setTimeout(resume));
        document.querySelector("[name=knowledge][value=rates]").click();
    }""")
    expect(page.get_by_label(KNOWLEDGE["repeats"])).to_be_visible()
    expect(page.get_by_label(KNOWLEDGE["rates"])).to_be_checked(timeout=2_000)
    choose(page, sensitivity="0.9")


def test_an_error_in_the_model_is_shown_at_its_place(page):
    open_example(page, "trial")
    text, before = page.locator("#model").input_value(), page.locator("#graph img").get_attribute("src")
    for wrong, words, selected in [
        ("monotone(A, Q)", "'Q' is not in the model", "Q"),
        ('monotone(A, X)" ?"', "key = value", "?"),
    ]:
        page.locator("#model").fill(text.replace("monotone(A, X)", wrong))
        expect(page.locator("#model_problem")).to_contain_text(words)
        page.get_by_role("button", name="Go to this place").click()
        assert page.evaluate("model.value.slice(model.selectionStart, model.selectionEnd)") == selected
    page.locator("#model").fill(text.replace("X <-> Y", "X <-> Y; A -> Y"))
    expect(page.locator("#model_problem")).to_be_empty()
    expect(page.locator("#graph img")).not_to_have_attribute("src", before)


def test_the_bounds_follow_the_switches_and_runs_can_be_compared(page, tmp_path):
    open_example(page, "trial")
    expect(page.locator(".live")).to_contain_text("[1.78, 3.63]")
    answer(page)
    for text in ("decaying", "symmetric"):
        page.locator(".switches").get_by_label(text).uncheck()
    page.get_by_label("eps, as a slider").fill("0.2")
    mismeasure.example("trial", tmp_path / "trial")
    keys = mismeasure.read_model(tmp_path / "trial/model.toml")
    expected = mismeasure.bounds(
        tmp_path / "trial/data.csv", **keys | {"assume": keys["assume"][:3], "constants": {"eps": 0.2}}
    )
    shown = expected.sections()[0].blocks[0].rows[0][1]
    expect(page.locator(".live")).to_contain_text(shown)
    assert shown in answer(page, 2)
    assert mismeasure.read_model(fetched(page, "Model file", tmp_path))["constants"] == {"eps": 0.2}
    expect(page.locator("#earlier")).to_contain_text("[1.78, 3.63]")
    page.get_by_role("button", name="Open run 1").click()
    expect(page.locator("#earlier")).to_contain_text(shown)


def test_a_cancelled_or_failed_run_leaves_everything_as_it_was(page):
    open_example(page, "trial")
    answer(page)
    page.get_by_label("What to run").select_option("sweep")
    page.get_by_label("Vary").fill("eps=0:0.5:9000")
    page.locator("#run").click()
    expect(page.locator("#progress progress")).to_have_attribute("value", re.compile("0"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#status")).to_contain_text("cancelled")
    expect(page.get_by_label("Vary")).to_have_value("eps=0:0.5:9000")
    page.get_by_label("Vary").fill("nothing=0:1")
    page.locator("#run").click()
    expect(page.locator("#status .problem")).to_contain_text("nothing")
    expect(page.locator("#result")).to_contain_text("Run 1: bounds")
    page.get_by_label("Vary").fill("eps=0,0.1")
    assert "Breakdown" in answer(page, 2)


def test_a_model_reads_only_uploads(page, study):
    open_example(page, "substudy")
    text = page.locator("#model").input_value()
    for name in (str(study), "../uploads/substudy_validation.csv", "-"):
        page.locator("#model").fill(re.sub('validation = ".*"', f"validation = {name!r}", text))
        page.locator("#run").click()
        for place in ("#model_problem", "#status"):
            expect(page.locator(place)).to_contain_text(f"{name!r} is not a file that was dropped")
    page.locator("#model").fill(f"{text}out = 'x.csv'")
    expect(page.locator("#model_problem")).to_contain_text("unknown key 'out'")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_tabs_share_nothing_and_uploads_go_when_they_close(browser, address, scratch, study):
    with tab(browser, address) as first, tab(browser, address) as second:
        upload(first, study)
        assert list(scratch.rglob(study.name))
        second.locator("#run").click()
        expect(second.locator("#status .problem")).to_be_visible()
        assert "study.csv" not in second.content() and "salt1" not in second.content()
        ask(second, "model")
        second.locator("#model").fill('model = "y ~ 1"\nvalidation = "study.csv"')
        expect(second.locator("#model_problem")).to_contain_text("The files are: none")
    eventually(lambda: not [*scratch.glob("*/*/uploads")])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_uploads_go_when_the_server_stops(browser, study, tmp_path, stop):
    with served(tmp_path) as (process, address), browser.new_context() as context:
        page = context.new_page()
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("press Run")
        upload(page, study)
        process.send_signal(stop)
        process.wait(PATIENCE / 1000)
        assert not list(tmp_path.iterdir())
        expect(page.locator("#closed")).to_be_visible()


def test_only_the_pages_own_requests_are_answered(address):
    place = urlsplit(address)
    assert place.hostname == "127.0.0.1"

    def status(path, **headers):
        connection = http.client.HTTPConnection(place.hostname, place.port)
        connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return connection.getresponse().status

    socket = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec_WebSocket_Version": "13",
        "Sec_WebSocket_Key": "A" * 22 + "==",
    }
    assert (status(place.path), status(f"{place.path}websocket/", **socket)) == (200, 101)
    assert {status("/"), status("/page.js"), status(f"/x{place.path[2:]}x/"), status("/websocket/", **socket)} == {403}
    assert status(place.path, Host=f"other.invalid:{place.port}") == 403
    for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{place.port + 1}"):
        assert {status(place.path, Origin=origin), status(f"{place.path}websocket/", Origin=origin, **socket)} == {403}
    assert status(place.path, Content_Length=str(10**9)) == 413


def test_a_file_past_the_limit_is_refused_before_it_is_sent(page, tmp_path):
    with (path := tmp_path / "large.csv").open("wb") as stream:
        stream.truncate(500_000_001)
    page.locator("#upload").set_input_files(path)
    expect(page.locator("#too_large")).to_contain_text("large.csv is over 500 MB")


@pytest.mark.parametrize("width", [390, 1440])
def test_it_fits_the_screen_and_works_by_keyboard_with_labelled_controls(browser, address, width):
    with tab(browser, address, width) as page:
        for key in ("Tab", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#example")).to_be_visible()
        page.keyboard.press("Tab")
        page.keyboard.type("trial")
        expect(page.locator("#preview")).to_contain_text("trial_data.csv has")
        expect(page.locator(".live")).to_contain_text("[1.78, 3.63]")
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == "run":
                break
        page.keyboard.press("Enter")
        picture = page.locator("#result img").first
        expect(picture).to_have_js_property("complete", True)
        assert ("narrow" in picture.evaluate("image => image.currentSrc")) == (width == 390)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        nameless = (
            "all => all.filter(c => !c.labels?.length && !c.ariaLabel && !c.textContent.trim()).map(c => c.outerHTML)"
        )
        assert page.locator("input, select, textarea, button").evaluate_all(nameless) == []


def test_without_the_extra_the_command_says_how_to_install_it():
    code = "import sys; sys.modules['shiny'] = None; from mismeasure.cli import run; sys.exit(run(['app']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[app]"' in done.stderr


def test_no_other_command_loads_the_page():
    code = "import sys; from mismeasure.cli import run; run(['--help']); sys.exit('shiny' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=Path.home()).returncode == 0
