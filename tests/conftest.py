"""The settings with which the command runs. Two workers' BLAS threads would otherwise fight for the cores."""

import gc
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(200_000)
