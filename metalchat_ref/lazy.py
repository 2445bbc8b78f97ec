"""Names that a package exports without importing them yet, so that `--help` waits for neither numba nor pydantic."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, names: list[str], *modules: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` that looks for `names` in the submodules, importing each only if it gets there."""

    def find(name: str) -> Any:
        for module in modules if name in names else ():
            if hasattr(imported := import_module(f"{package}.{module}"), name):
                return getattr(imported, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
