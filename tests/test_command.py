"""The command as a process: its exit status, what it imports, Ctrl-C, and work spread over other processes."""

import inspect
import json
import pickle
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import mismeasure
from mismeasure.cli import run

COMMAND = [sys.executable, "-m", "mismeasure"]


@pytest.fixture
def trial(tmp_path):
    mismeasure.example("trial", tmp_path)
    return str(tmp_path / "model.toml"), str(tmp_path / "data.csv")


def test_exit_statuses(trial, tmp_path, capsys):
    assert run(["bounds", *trial, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["status"] == "compatible"
    assert run(["bounds", *trial, "--jsno"]) == run(["bounds", trial[0], "nowhere.csv"]) == 2
    assert "nowhere.csv: there is no such file" in capsys.readouterr().err
    (tmp_path / "false.toml").write_text('graph = "A -> Y"\nassume = "Y <= 4"\nquery = "E[Y]"\ncount = "n"')
    assert run(["bounds", str(tmp_path / "false.toml"), trial[1], "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["conflict"] == ["Y <= 4"]


def test_an_input_is_never_overwritten(tmp_path, capsys):
    mismeasure.example("divorce", tmp_path)
    data = tmp_path / "data.csv"
    before = data.read_bytes()
    assert run(["fit", str(tmp_path / "model.toml"), str(data), "--latent", str(data)]) == 2
    assert "one of the inputs" in capsys.readouterr().err
    assert data.read_bytes() == before


def test_linear_bounds_load_no_heavy_library(trial):
    script = f"import sys; from mismeasure.cli import run; run(['bounds', *{trial!r}]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "highspy" in loaded
    assert {"jax", "pyscipopt", "matplotlib", "scipy", "pandas"}.isdisjoint(loaded)


def test_a_second_fit_neither_compiles_nor_changes_the_callers_precision():
    import jax

    from mismeasure.bayes.estimators import nuts

    sizes = []
    for seed in (0, 1):
        rng = np.random.default_rng(seed)
        mismeasure.fit({"y": rng.normal(size=50), "x": rng.normal(size=50)}, model="y ~ x", sampler="nuts", ess=200)
        sizes.append(nuts._run._cache_size())
    assert sizes[0] == sizes[1] > 0
    assert jax.numpy.zeros(1).dtype == np.float32


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_search_with_what_is_proven():
    script = """
import os, signal, numpy as np, mismeasure
from mismeasure.cli.options import Output
from mismeasure.present import progress
from contextlib import nullcontext
press = lambda activity, done: "Searching" in activity and os.kill(os.getpid(), signal.SIGINT)
progress.progress_bar = lambda: nullcontext(press)
cells = np.indices((3, 3, 3)).reshape(3, -1)
data = dict(zip("WXY", cells), p=np.full(27, 1 / 27))
keys = dict(graph="C -> {W, X, Y}; X -> Y", latent={"C": [0, 1, 2]}, query="E[Y(X=1) - Y(X=0)]", probability="p")
raise SystemExit(Output(as_json=True).deliver(mismeasure.bounds(data, **keys)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    found = json.loads(done.stdout)
    assert done.returncode == 130
    assert found["queries"][0]["lower"] <= 0 <= found["queries"][0]["upper"]
    assert "interrupted" in found["notes"][0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_sweep_and_leaves_no_file(trial, tmp_path):
    words = [*COMMAND, "sweep", trial[0], "-", "--vary", "eps=0:0.5:9000", "--report", str(tmp_path / "report.html")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # A pipe holds less than this, so once it is written the command is under way.
        process.stdin.write((tmp_path / "data.csv").read_bytes() + b"0,0,0\n" * 100_000)
        process.stdin.close()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert not process.stderr.read()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model.toml"]


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_numbers(trial):
    words = [*COMMAND, "sweep", *trial, "--vary", "eps=0:0.3:64", "--threshold", "1.7", "--json"]
    serial = subprocess.run(words, capture_output=True, check=True).stdout
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        stopped, finished = [], threading.Event()

        def stop_a_busy_worker():
            while not stopped and not finished.wait(0.2):
                if busy := [address for address, tasks in client.processing().items() if tasks]:
                    stopped.append(busy[0])
                    cluster.sync(cluster.scheduler.remove_worker, busy[0], stimulus_id="test")

        watcher = threading.Thread(target=stop_a_busy_worker)
        watcher.start()
        spread = subprocess.run([*words, "--scheduler", cluster.scheduler_address], capture_output=True, timeout=300)
        finished.set()
        watcher.join()
    assert stopped
    assert json.loads(spread.stdout) == json.loads(serial)


def test_plans_comparisons_and_sweeps_of_fits_give_the_same_numbers_on_dask():
    x, error, noise = np.random.default_rng(0).normal(size=(3, 200))
    data = {"w": x + error / 2, "y": x + noise}
    known = {"model": "y ~ x\nw ~ noisy(x, sd=s)", "latent": ["x"], "constants": {"s": 0.5}, "query": "y.x"}
    designed = {"model": "x ~ 1\nw ~ noisy(x)\ny ~ x", "priors": {"intercepts": 0, "y.x": 0.3, "sds": 1}}
    jobs = [
        partial(mismeasure.sweep, data, vary="s=0.1:0.6:4", **known),
        partial(mismeasure.compare, data, models={"flat": {"model": "y ~ 1"}, "line": {"model": "y ~ w"}}),
        partial(mismeasure.plan, vary=["validated=40", "rows=200"], studies=4, query="y.x", **designed),
    ]
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        for job in jobs:
            before = cluster.scheduler.n_tasks
            assert job(executor=client.get_executor()).to_dict() == job().to_dict()
            assert cluster.scheduler.n_tasks > before


def test_a_fit_can_be_swept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    data = {"w": x + rng.normal(0, 0.6, 2000), "y": x + rng.normal(size=2000)}
    keys = {
        "model": "y ~ x\nw ~ noisy(x, sd=s)",
        "latent": ["x"],
        "constants": {"s": 0.5},
        "query": "E[y(x=1) - y(x=0)]",
    }
    found = mismeasure.sweep(data, vary="s=0.1:0.7:4", threshold=0.9, **keys)
    covariance = np.cov(data["w"], data["y"])
    for point in found.to_dict()["curve"]:
        assert point["queries"][0]["mean"] == pytest.approx(
            covariance[0, 1] / (covariance[0, 0] - point["value"] ** 2), abs=0.01
        )
    at_breakdown = mismeasure.fit(data, **keys | {"constants": {"s": found.breakdown}})
    assert at_breakdown.queries[keys["query"]]["upper"] == pytest.approx(0.9, abs=0.01)


def test_a_sweep_into_unreliable_fits_is_undetermined(tmp_path, monkeypatch, capsys):
    from mismeasure.bayes import fitting

    def failing_past_two(model, *arguments, fitted=fitting.fit_model, **options):
        found = fitted(model, *arguments, **options)
        return replace(found, problems=["The chains disagree."] * (model.design.spec.constants["s"] > 2))

    monkeypatch.setattr(fitting, "fit_model", failing_past_two)
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("y\n" + "9\n11\n" * 20)
    Path("m.toml").write_text('model = "y ~ normal(1, sd=s)"\nconstants = { s = 1 }\nquery = "E[y]"')
    assert run(["sweep", "m.toml", "d.csv", "--vary", "s=1,2,3", "--json", "--report", "r.html"]) == 3
    found = json.loads(capsys.readouterr().out)
    assert (found["breakdown"], found["undetermined_at"]) == (None, pytest.approx(2, abs=0.02))
    assert "The breakdown is undetermined" in Path("r.html").read_text(encoding="utf-8")


def test_a_refuted_model_is_printed_though_it_has_no_witness_to_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("Y,n\n0,700\n1,300\n")
    Path("m.toml").write_text(
        'graph = "X -> Y; X <-> Y"\nlatent = { X = [0, 1] }\nquery = "P(X = 1)"\ncount = "n"\n'
        'assume = ["Y <= X", "P(X = 1) <= 0.1"]'
    )
    assert run(["bounds", "m.toml", "d.csv", "--json", "--plot", "w.png", "--plot-kind", "witness"]) == 3
    printed = capsys.readouterr()
    assert json.loads(printed.out)["status"] == "refuted"
    assert "w.png was not written" in printed.err
    assert not Path("w.png").exists()


def test_an_error_speaks_of_flags_in_the_command_and_of_arguments_in_python(capsys):
    assert run(["prevalence", "--positive", "3", "--tested", "9", "--sampled-by", "x"]) == 2
    assert "--sampled-by needs a data file" in capsys.readouterr().err
    with pytest.raises(mismeasure.InputError, match="`sampled_by` needs a data file"):
        mismeasure.prevalence(positive=3, tested=9, sampled_by="x")


@pytest.mark.parametrize(("name", "key"), [("fit", "priors"), ("bounds", "assume"), ("table", "cohort")])
def test_a_function_has_a_real_and_documented_signature(name, key):
    function = getattr(mismeasure, name)
    parameters = inspect.signature(function).parameters
    assert {key, "data", "encoding"} <= parameters.keys()
    assert all(f"\n{each}\n    " in function.__doc__ for each in parameters)
    assert pickle.loads(pickle.dumps(function)) is function
