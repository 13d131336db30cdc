"""What misreported, misclassified and noisy data still support."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mismeasure.errors import InputError

if TYPE_CHECKING:
    from mismeasure.api.bounding import bounds, ladder
    from mismeasure.api.examples import example
    from mismeasure.api.fitting import fit, simulate
    from mismeasure.api.jobs import prevalence, raters, table
    from mismeasure.api.model_file import read_model
    from mismeasure.api.sweeping import sweep

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "bounds",
    "example",
    "fit",
    "ladder",
    "prevalence",
    "raters",
    "read_model",
    "simulate",
    "sweep",
    "table",
]

# Each function loads its engine on first use, so that `bounds` never pays for JAX.
_MODULES = {
    "bounds": "bounding",
    "ladder": "bounding",
    "fit": "fitting",
    "simulate": "fitting",
    "prevalence": "jobs",
    "table": "jobs",
    "raters": "jobs",
    "example": "examples",
    "read_model": "model_file",
    "sweep": "sweeping",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'mismeasure' has no attribute {name!r}")
    return getattr(import_module(f"mismeasure.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
