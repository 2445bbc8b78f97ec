"""Where tests find public data and real models."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def shared(name):
    """A public test file. They are not ours to ship, so a test that needs one skips where they are absent."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public test file {name} is not in ../shared/data")
    return path
