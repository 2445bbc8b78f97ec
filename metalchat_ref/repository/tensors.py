"""A checkpoint's tensors by name. Each is read when it is asked for, so that loading holds one at a time.

The files are read, not mapped: the kernels repack every matrix, and a mapping would keep the originals resident too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
from safetensors import SafetensorError, safe_open

from metalchat_ref.errors import InputError


class Safetensors(Mapping[str, np.ndarray]):
    """One safetensors file: the default document format."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.file = safe_open(path, framework="numpy", backend="pread")
        except SafetensorError as error:
            raise InputError(f"{path} is truncated, or is not a safetensors file ({error}); fetch it again") from None
        self.names = dict.fromkeys(self.file.keys())

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise KeyError(name)
        try:
            return self.file.get_tensor(name)
        except (SafetensorError, TypeError, AttributeError) as error:  # the last two: a dtype that NumPy lacks
            dtype = self.file.get_slice(name).get_dtype()
            raise InputError(f"{self.path}: cannot read the {dtype} tensor {name}: {error}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Shards(Mapping[str, np.ndarray]):
    """One document or several, as one mapping."""

    def __init__(self, paths: Iterable[Path], document: Callable[[Path], Mapping[str, np.ndarray]]) -> None:
        self.documents: dict[str, Mapping[str, np.ndarray]] = {}
        for path in paths:
            shard = document(path)
            if repeated := self.documents.keys() & set(shard):
                raise InputError(f"{path}: the tensor {min(repeated)} is in another shard too")
            self.documents |= dict.fromkeys(shard, shard)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.documents[name][name]

    def __contains__(self, name: object) -> bool:
        return name in self.documents  # Mapping's own would read the tensor to find out

    def __iter__(self) -> Iterator[str]:
        return iter(self.documents)

    def __len__(self) -> int:
        return len(self.documents)
