"""A model is a folder of files: options, a tokenizer and weights. Nothing is written to it.

Every file is reached through `find`, the one method that `hub.py` replaces. `loading.py` puts the parts together.
"""

from collections.abc import Callable, Mapping
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from metalchat_ref import files
from metalchat_ref.errors import InputError, warn
from metalchat_ref.tokenizer import Tokenizer

if TYPE_CHECKING:
    import numpy as np

    from metalchat_ref.model.config import Config
    from metalchat_ref.model.transformer import Transformer
    from metalchat_ref.repository.calibration import Calibration, Tensors

Document = Callable[[Path], Mapping[str, "np.ndarray"]]


def stays_inside(name: object) -> bool:
    """Whether `name` is a relative path that cannot leave its folder, by Windows' rules, which include POSIX's."""
    if not isinstance(name, str) or not name.isprintable():
        return False
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


class FilesystemRepository:
    """A model in a folder. `document` opens the file called `weights`, or each of its shards; None is safetensors."""

    revision: str | None = None

    def __init__(self, path: str | Path, document: Document | None = None, weights: str = "model.safetensors") -> None:
        self.name = str(path)
        self.path = Path(path).expanduser().absolute()
        self.document = document
        self.weights = weights
        self.index = f"{weights}.index.json"  # lists the shards, where the weights are in several files

    def find(self, file: str) -> Path | None:
        """Where `file` is on this disk, or None if the model has no such file."""
        if not (self.name and self.path.is_dir()):
            raise InputError(
                f"'{self.name}' is not a folder; a model is a folder that holds config.json, or a Hub name"
            )
        return self.path / file if (self.path / file).is_file() else None

    def require(self, file: str) -> Path:
        if path := self.find(file):
            return path
        raise InputError(f"{self.name} has no {file}")

    def read_json(self, file: str, optional: bool = False) -> dict[str, files.JSON]:
        """The object in a JSON file; an empty one if an `optional` file is absent."""
        return {} if optional and not self.find(file) else files.read_json(self.require(file))

    def weight_files(self) -> list[Path]:
        """The one file of weights, or else the shards that its index names."""
        if single := self.find(self.weights):
            return [single]
        if not self.find(self.index):
            raise InputError(
                f"{self.name} has neither {self.weights} nor {self.index}. "
                "Pickles (.bin, .pt, .pth) are never opened, since they can run code: convert them to safetensors"
            )
        shards = self.read_json(self.index).get("weight_map")
        if not isinstance(shards, dict) or not shards:
            raise InputError(f"{self.find(self.index)} has no weight_map")
        for shard in shards.values():
            if not stays_inside(shard):
                raise InputError(
                    f"{self.find(self.index)}: the shard {shard!r} is not a file inside the model's folder"
                )
        return [self.require(shard) for shard in sorted(set(shards.values()))]

    def retrieve_tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(self.require("tokenizer.json"))

    # Each of these imports what it returns, so that one who wants only a tokenizer does not wait for numba.

    def retrieve_options(self) -> "Config":
        from metalchat_ref.model.config import Config

        return Config.from_json(self.read_json("config.json"))

    def retrieve_tensors(self) -> Mapping[str, "np.ndarray"]:
        from metalchat_ref.repository.tensors import Safetensors, merge

        return merge(self.weight_files(), self.document or Safetensors)

    def retrieve_transformer(self, options: "Config | None" = None, **settings: Any) -> "Transformer":
        """`options` replaces the model's own; `settings` are `Transformer`'s: precision, kernels, threads..."""
        from metalchat_ref.model.transformer import Transformer

        options = options or self.retrieve_options()
        tensors = self.retrieve_tensors()
        if settings.get("precision") == "q4":
            settings["calibration"] = self._calibrate(options, tensors, settings.get("threads"))
        return Transformer(options, tensors, **settings)

    def _calibrate(self, options: "Config", tensors: "Tensors", threads: int | None) -> "Calibration":
        from metalchat_ref.repository.calibration import calibrate, calibrate_once

        tokenizer = self.find("tokenizer.json")
        if not tokenizer:
            warn(f"{self.name} has no tokenizer.json, so q4 cannot be calibrated, and loses more")
            return {}
        if self.document:  # what it reads may depend on more than the files
            return calibrate(options, tensors, self.retrieve_tokenizer(), threads)
        return calibrate_once(options, tensors, self.weight_files(), tokenizer, threads)
