"""`scipy.special`, loaded when first used. Many models need none of it, and it takes a third of a small fit's time."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    import scipy.special

    return getattr(scipy.special, name)
