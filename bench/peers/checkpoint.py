"""One model, and what the peers need made from it. Each conversion is made once and kept in a cache folder."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from metalchat_ref.loading import identify
from metalchat_ref.repository import open_repository


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """`path`, made first if need be. It is made under another name, so an interrupted one is never taken for whole."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch, path.name))
            Path(scratch, path.name).rename(path)
    return path


class Checkpoint:
    """A Hub name or a folder. Its conversions are filed under its digests, so changed weights are converted again."""

    def __init__(self, name: str, cache: Path) -> None:
        self.repository = open_repository(name)
        identity = identify(self.repository)  # this downloads a Hub model's files
        self.folder = self.repository.require("config.json").parent.absolute()
        self.name = Path(name).resolve().name
        digests = json.dumps([identity[part] for part in ("config", "tokenizer", "weights")], sort_keys=True)
        self.cache = cache / f"{self.name}-{hashlib.sha256(digests.encode()).hexdigest()[:12]}"

    @cached_property
    def dtype(self) -> str:
        """The precision that "auto" stands for: bf16, f16 or f32."""
        embedding = self.repository.retrieve_tensors()["model.embed_tokens.weight"]
        return embedding.dtype.name.replace("float", "f")
