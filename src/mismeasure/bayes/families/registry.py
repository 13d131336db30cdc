"""The families that a line may name."""

import pkgutil
from functools import cache
from importlib import import_module

from mismeasure.bayes import families
from mismeasure.bayes.families.base import Family


@cache
def named_families() -> dict[str, type[Family]]:
    """Every class with a `name` in this package's modules, so that a new family needs no entry anywhere."""
    modules = [import_module(f"{families.__name__}.{info.name}") for info in pkgutil.iter_modules(families.__path__)]
    classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
    return {each.name: each for each in classes if issubclass(each, Family) and each.name}
