"""The caller's process, console and JAX settings change nothing."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import mismeasure

FORKED = """
import multiprocessing, numpy as np, mismeasure

def slope(sampler):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    data = {"w": rng.normal(x, 0.5), "y": rng.random(3000) < 1 / (1 + np.exp(-x))}
    try:
        model = "y ~ bernoulli(x)\\nw ~ noisy(x, sd=0.5)"
        found = mismeasure.fit(data, model=model, latent="x", sampler=sampler, ess=100)
    except mismeasure.InputError as error:
        return str(error)
    return found.parameters["y.x"]["mean"]

first = slope("auto")
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(slope, ["auto"]).get(60) == first
mismeasure.fit({"y": [1.0, 2.0, 4.0, 3.0]}, model="y ~ 1", sampler="nuts", ess=100)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(slope, ["auto"]).get(60) == first
    assert "spawn" in pool.apply_async(slope, ["nuts"]).get(60)
"""


def command(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "mismeasure", *map(str, arguments)], capture_output=True, env=os.environ | variables
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely.")
def test_a_forked_pool_runs_after_a_fit():
    done = subprocess.run([sys.executable, "-c", FORKED], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr


def test_a_console_that_lacks_a_character_shows_its_escape(tmp_path):
    (tmp_path / "ages.csv").write_text("age,t\n≥65,1\n≥65,0\n<65,0\n<65,1\n", "utf-8")
    options = ["--test", "t", "--by", "age", "--sensitivity", "0.9", "--specificity", "0.9"]
    done = command("prevalence", tmp_path / "ages.csv", *options, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"\\u226565" in done.stdout


def test_strict_jax_settings_change_no_draw():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=60), "g": np.arange(60) % 6, "y": rng.poisson(2, 60)}
    keys = {"model": "y ~ poisson(x + (1 | g))", "sampler": "nuts", "ess": 100}
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"), jax.debug_nans(True):
        strict = mismeasure.fit(data, **keys)
    assert strict.parameters == mismeasure.fit(data, **keys).parameters


def test_no_solver_writes_to_standard_error(tmp_path):
    (tmp_path / "rare.csv").write_text("A,B,D,p\n0,1,0,0.39759\n0,0,1,0.00006\n1,1,1,0.54075\n1,1,0,0.0616\n")
    (tmp_path / "model.toml").write_text(
        'graph = "A -> B -> C -> D; A -> D"\nlatent = { C = [0, 1] }\nquery = "P(C = 1)"\nprobability = "p"\n'
        'assume = ["P(D != C | C = 0) <= 0.54079", "monotone(A, B)", "P(D != C) <= 0.64"]\n'
    )
    done = command("bounds", tmp_path / "model.toml", tmp_path / "rare.csv", "--json")
    assert (done.returncode, done.stderr) == (0, b"")
    (query,) = json.loads(done.stdout)["queries"]
    assert query["lower"] <= 0.00006 <= query["upper"]


@pytest.mark.parametrize("option", ["--positive", "--tested", "--seed", "--skip"])
def test_a_fraction_is_no_whole_number(option):
    options = {"--positive": 7, "--tested": 200, "--sensitivity": 0.9, "--specificity": 1, option: 0.35}
    done = command("prevalence", *(part for pair in options.items() for part in pair))
    assert done.returncode == 2
    assert f"{option} is 0.35" in done.stderr.decode()
