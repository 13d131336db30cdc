"""What a workload of the speed benchmark is, and where its data come from."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas


@dataclass
class Workload:
    """Each of `peers` is a function of peers.py and its model. Its first number is compared with ours at `answer`."""

    command: str
    keys: dict
    table: pandas.DataFrame | None
    options: dict | None = None
    peers: tuple[str, ...] = ()
    answer: str | None = None
    within: float = 1e-5


def random():
    return np.random.default_rng(2027)


def real(name):
    """A public data set from the folder that --data names, or None."""
    path = Path(os.environ.get("MISMEASURE_DATA", "absent")) / name
    return pandas.read_csv(path) if path.is_file() else None
