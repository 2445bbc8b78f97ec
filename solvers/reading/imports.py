"""What `import` means in a task's snippets: `latticeflow` is our `dtypes`, and a `.py` beside the task is a helper.

Snippets get an `__import__` of their own, so nothing else in the process sees either. Python's would keep the first
`helper` that it met, from whichever folder and however it was edited since. Here each task reads its helpers once, as
text: that text is what runs, what identifies the run, and what travels to a cluster.
"""

import ast
import builtins
import sys
import threading
from collections.abc import Iterator, Sequence
from functools import reduce
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from uuid import uuid4

from metalchat_ref.files import read_source, text_digest
from metalchat_ref.usercode import run_source
from solvers import dtypes

LATTICEFLOW = SimpleNamespace(core=SimpleNamespace(dtypes=dtypes), assessment=SimpleNamespace(dtypes=dtypes))
MODULE_PREFIX = "solvers_snippet_"
NEVER_HELPERS = {"latticeflow", "metalchat_ref", "interpreter", "solvers", "__main__", *sys.stdlib_module_names}


class Importer:
    def __init__(self, folder: Path | None = None, sources: dict[str, tuple[Path, str]] | None = None) -> None:
        self.folder = folder  # the task file's
        self.sources = sources or {}  # a helper's dotted name -> its file and text
        self.prefix = f"{MODULE_PREFIX}{uuid4().hex}_"
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple:
        return Importer, (self.folder, self.sources)

    def read_helpers(self, source: str, path: Path) -> dict[str, str]:
        """Read the helpers that a snippet imports, and theirs. Returns a digest of each."""
        folders = [path.parent, self.folder] if self.folder else []
        digests: dict[str, str] = {}
        unread = [source]
        while unread:
            for top in _imported(unread.pop()):
                if top not in self.sources:
                    self.sources |= _read(top, folders)
                for name, (_, text) in self.sources.items():
                    if name.partition(".")[0] == top and name not in digests:
                        digests[name] = text_digest(text)
                        unread.append(text)
        return digests

    def run(self, source: str, path: Path, name: str, package: str = "") -> dict[str, Any]:
        own_builtins = vars(builtins) | {"__import__": self._import}
        return run_source(source, path, self.prefix + name, __builtins__=own_builtins, __package__=package)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> object:
        if level:
            name = resolve_name("." * level + name, globals["__package__"])
        top, *steps = name.split(".")
        if top == "latticeflow":
            try:
                found = reduce(getattr, steps, LATTICEFLOW)
            except AttributeError:
                raise ImportError(f"{name} is not supported; only latticeflow.core.dtypes is") from None
            return found if fromlist else LATTICEFLOW
        if top not in self.sources:
            return builtins.__import__(name, globals, locals, fromlist)
        with self.lock:
            module = self._helper(name)
            for member in fromlist or ():
                if f"{name}.{member}" in self.sources and not hasattr(module, member):
                    self._helper(f"{name}.{member}")
            return module if fromlist else self._helper(top)

    def _helper(self, name: str) -> ModuleType:
        if name not in self.sources:
            raise ModuleNotFoundError(f"No module named {name!r}")
        parent, _, child = name.rpartition(".")
        package = self._helper(parent) if parent else None
        if self.prefix + name not in sys.modules:
            path, text = self.sources[name]
            try:
                self.run(text, path, name, package=name if path.stem == "__init__" else parent)
            except BaseException:
                sys.modules.pop(self.prefix + name, None)  # or the next sample would get half a module
                raise
            if package:
                setattr(package, child, sys.modules[self.prefix + name])
        return sys.modules[self.prefix + name]


def _imported(source: str) -> Iterator[str]:
    """The first part of each name that it imports, inside functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # running it will say where
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _read(top: str, folders: list[Path]) -> dict[str, tuple[Path, str]]:
    """The module `top`, or all of the package, from the first folder that has it. Nothing installed is shadowed."""
    for folder in [] if top in NEVER_HELPERS else folders:
        module = folder / f"{top}.py"
        files = [module] if module.is_file() else sorted((folder / top).rglob("*.py"))
        if not files or _is_installed(top, files):
            continue
        sources: dict[str, tuple[Path, str]] = {}
        for file in files:
            parts = file.relative_to(folder).with_suffix("").parts
            for depth in range(1, len(parts)):  # a package needs no __init__.py
                sources.setdefault(".".join(parts[:depth]), (folder.joinpath(*parts[:depth], "__init__.py"), ""))
            sources[".".join(parts).removesuffix(".__init__")] = file, read_source(file)
        return sources
    return {}


def _is_installed(top: str, files: list[Path]) -> bool:
    spec = find_spec(top)
    return bool(spec and spec.origin and Path(spec.origin).resolve() not in map(Path.resolve, files))
