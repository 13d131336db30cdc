"""What misreported, misclassified and noisy data still support."""

from mismeasure.errors import InputError
from mismeasure.version import __version__ as __version__

# Each function loads its engine on first use, so that `bounds` never pays for JAX.
lazy from mismeasure.api.bounds import bounds
lazy from mismeasure.api.compare import compare
lazy from mismeasure.api.debias import debias
lazy from mismeasure.api.examples import example
lazy from mismeasure.api.fit import fit
lazy from mismeasure.api.ladder import ladder
lazy from mismeasure.api.mean import mean
lazy from mismeasure.api.model_file import read_model
lazy from mismeasure.api.plan import plan
lazy from mismeasure.api.predict import predict
lazy from mismeasure.api.prevalence import prevalence
lazy from mismeasure.api.raters import raters
lazy from mismeasure.api.show import load
lazy from mismeasure.api.simulate import simulate
lazy from mismeasure.api.sweep import sweep
lazy from mismeasure.api.table import table

__all__ = [
    "InputError",
    "bounds",
    "compare",
    "debias",
    "example",
    "fit",
    "ladder",
    "load",
    "mean",
    "plan",
    "predict",
    "prevalence",
    "raters",
    "read_model",
    "simulate",
    "sweep",
    "table",
]
