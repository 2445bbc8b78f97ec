import pytest
from huggingface_hub import constants


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The folder of `stored.py`, which does not exist yet."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets" / "metalchat_ref"
