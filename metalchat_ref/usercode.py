"""A user's own Python file, of kernels or commands. It is code, and runs with the user's rights."""

import hashlib
import sys
import traceback
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from metalchat_ref.errors import InputError
from metalchat_ref.files import read_text


def run_file(path: str | Path) -> dict[str, Any]:
    """Run the file as a module, and return its names."""
    source, file = read_text(Path(path)), Path(path).resolve()
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # it may import its neighbours; last, so that they shadow nothing
    # Dataclasses and numba's disk cache look a module up by name, so it needs one that is its own and stays the same.
    loader = SourceFileLoader(f"user_{hashlib.sha256(bytes(file)).hexdigest()[:12]}", str(file))
    module = sys.modules[loader.name] = module_from_spec(spec_from_loader(loader.name, loader))  # type: ignore[arg-type]
    try:
        exec(loader.source_to_code(source, str(file)), vars(module))  # not through a stale .pyc
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    return vars(module)
