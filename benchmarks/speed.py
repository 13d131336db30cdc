"""Time every feature through the command and through Python, beside a peer, and check that the answers agree.

python benchmarks/speed.py [--no-peers] [--no-python] [--data FOLDER] [--peer-python FILE] [WORD ...]

Words pick workloads by name.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from workloads import WORKLOADS

import mismeasure
from mismeasure.bounding.programs.diagram import diagram
from mismeasure.present.model_text import as_toml

NAMES = {"numpyro": "NumPyro", "full_program": "full program", "crowdkit": "crowd-kit", "ppi": "ppi_py"}
# A small go-between, so that the peak memory is the command's own and not inherited from this process.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


def process(words, folder, patience=8):
    """The output, the seconds and the peak megabytes of a fresh process: the best of three, if it is quick."""
    runs = []
    while len(runs) < 3 and sum(seconds for _, seconds, _ in runs) <= patience:
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *map(str, words)], capture_output=True, text=True, cwd=folder
        )
        if done.returncode:
            raise RuntimeError(done.stderr.strip()[-300:] or done.stdout[:600])
        *output, measured = done.stdout.splitlines()
        runs.append((output[-1], *map(float, measured.split())))
    return min(runs, key=lambda run: run[1])


def in_python(workload, data, folder):
    """The second of two calls, so after imports and compilation, but with no diagram kept from the first."""
    for _ in range(2):
        diagram.cache_clear()
        started = time.perf_counter()
        with chdir(folder):
            getattr(mismeasure, workload.command)(data, **workload.keys, **workload.options or {}).to_dict()
    return time.perf_counter() - started


def remark(result):
    if "declined" in result:
        return f"ESS {min(found['ess'] for found in result['parameters'].values()):,.0f}"
    if (query := (result.get("queries") or [{}])[0]).get("estimated"):
        return f"width {query['confidence']['upper'] - query['confidence']['lower']:.3f}"
    if "formula" in query:
        return f"{len(query['formula']['lower'])} terms"
    if query.get("sharp") is False:
        low, high = query["attained"] or (0, 0)
        return f"gap {query['upper'] - query['lower'] - (high - low):.1g} left"
    return ""


def command_line(workload, folder, **keys):
    data, models = folder / "data.csv", workload.keys.get("models") or {"model": workload.keys | keys}
    files = {folder / f"{name}.toml": own for name, own in models.items() if own}
    for path, own in files.items():
        path.write_text(as_toml(own))
    options = [
        word for key, value in (workload.options or {}).items() for word in (f"--{key}", value) if word is not True
    ]
    program = Path(sys.executable).with_name("mismeasure")
    return [program, workload.command, *files, *[data] * data.exists(), *options, "--json"]


def row(name, folder, args):
    if (workload := WORKLOADS[name]()) is None:
        return [name, "-", "-", "-", "its data are absent", ""]
    data = None
    if workload.table is not None:
        import duckdb

        duckdb.from_df(workload.table).write_csv(str(data := folder / "data.csv"))
        workload.table = None
    output, seconds, megabytes = process(command_line(workload, folder), folder)
    result = json.loads(output)
    call = None if args.no_python or seconds > 8 else in_python(workload, data, folder)
    cells = [name, f"{seconds:.2f}", f"{call:.3f}" if call else "-", f"{megabytes:.0f}", remark(result)]
    chosen = () if args.no_peers else workload.peers
    return [*cells, "; ".join(beside(peer, args.peer_python, data, workload, result, seconds, call) for peer in chosen)]


def beside(peer, python, data, workload, answer, seconds, call):
    """A peer's time, and how many times ours that is. Against a sampler, we run again until we have its ESS."""
    tool, *model = peer.split()
    name, here = NAMES.get(tool, tool), Path(__file__).resolve().parent
    if tool == "R" and not shutil.which("Rscript"):
        return "R is not installed"
    program = ["Rscript", here / f"{model[0]}.R"] if tool == "R" else [python, here / "peers.py", tool]
    try:
        output, theirs, _ = process([*program, data, *model], data.parent)
    except RuntimeError as error:
        return f"{name} did not run: {str(error).splitlines()[-1]}"
    value, ess, solving, width = [*map(float, output.split()), 0, 0, 0][:4]
    for key in workload.answer.split("/"):
        answer = answer[int(key) if isinstance(answer, list) else key]
    if not abs(answer - value) <= workload.within:
        return f"{name} DISAGREES: we give {answer:.4g}, and it gives {value:.4g}"
    notes = [f"width {width:.3f}"] * (width > 0)
    if ess > 0:
        seconds = process(command_line(workload, data.parent, ess=math.ceil(ess)), data.parent)[1]
        notes.append(f"ESS {ess:,.0f}, for which we take {seconds:.2f} s")
    if solving > 0:
        theirs = solving
        notes += [f"{theirs / call:,.0f}x in Python"] if call else []
    ratio = float(f"{theirs / seconds:.2g}")
    return f"{name} {theirs:.2f} s, **{ratio:g}x**" + "".join(f" ({note})" for note in notes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-python", action="store_true")
    parser.add_argument("--data", help="a folder of the real data that workloads.py names, in place of simulated data")
    parser.add_argument("--peer-python", default=sys.executable, help="the Python that has the peers installed")
    args = parser.parse_args()
    if args.data:
        os.environ["MISMEASURE_DATA"] = args.data
    print("| Workload | Command, s | Python, s | MB | Note | Peers |\n|---|---|---|---|---|---|")
    for name in WORKLOADS:
        if not args.words or any(word in name for word in args.words):
            with TemporaryDirectory() as folder:
                print(f"| {' | '.join(row(name, Path(folder), args))} |", flush=True)


if __name__ == "__main__":
    main()
