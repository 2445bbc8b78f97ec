"""Names that a package exports without importing them yet, so that `--help` waits for neither numba nor pydantic."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, **modules: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` that finds each name in its submodule: `exports(__name__, load="loading")`."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find
