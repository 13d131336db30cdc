"""What misreported, misclassified and noisy data still support."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mismeasure.errors import InputError
from mismeasure.version import __version__ as __version__

if TYPE_CHECKING:
    from mismeasure.api.bounds import bounds
    from mismeasure.api.compare import compare
    from mismeasure.api.debias import debias
    from mismeasure.api.examples import example
    from mismeasure.api.fit import fit
    from mismeasure.api.ladder import ladder
    from mismeasure.api.mean import mean
    from mismeasure.api.model_file import read_model
    from mismeasure.api.plan import plan
    from mismeasure.api.predict import predict
    from mismeasure.api.prevalence import prevalence
    from mismeasure.api.raters import raters
    from mismeasure.api.show import load
    from mismeasure.api.simulate import simulate
    from mismeasure.api.sweep import sweep
    from mismeasure.api.table import table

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

# Each function loads its engine on first use, so that `bounds` never pays for JAX.
_MODULES = {name: name for name in __all__} | {"example": "examples", "load": "show", "read_model": "model_file"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'mismeasure' has no attribute {name!r}")
    return getattr(import_module(f"mismeasure.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
