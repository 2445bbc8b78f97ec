"""Where checkpoints come from. Read `folder.py`, then `tensors.py`; `hub.py` only changes how a file is found."""

from metalchat_ref.repository.folder import FilesystemRepository
from metalchat_ref.repository.hub import FileSystem, HuggingFaceRepository

__all__ = ["FileSystem", "FilesystemRepository", "HuggingFaceRepository"]
