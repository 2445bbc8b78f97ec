"""Bytes that are slow to compute, kept on disk under a digest of what they were computed from.

Each file starts with a checksum. So one that is damaged, or that another process is still writing, counts as missing,
and is computed again. That is all the locking that it takes.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from metalchat_ref.errors import warn_once
from metalchat_ref.files import JSON, digest, text_digest

CHECKSUM_BYTES = 32


def stored(key: JSON, version: JSON, compute: Callable[[], bytes]) -> bytes:
    """There is one file for a key. A new `version` replaces the old one in it, so that they do not pile up."""
    path = Path(constants.HF_ASSETS_CACHE, "metalchat_ref", text_digest(json.dumps(key)))

    def checksum(value: bytes) -> bytes:
        hasher = hashlib.sha256(json.dumps([key, version]).encode())
        hasher.update(value)
        return hasher.digest()

    with suppress(OSError), path.open("rb", buffering=0) as file:
        expected = file.read(CHECKSUM_BYTES)
        value = file.readall()
        if checksum(value) == expected:
            return value
    value = compute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(checksum(value) + value)
    except OSError:
        warn_once(
            f"Digests and calibrations cannot be kept in {path.parent}: set HF_ASSETS_CACHE to a writable folder."
        )
    return value


def stored_digest(path: Path) -> str:
    """A file's SHA-256. As in git, a file is read again only if its identity, size or times have changed."""
    status = path.stat()
    version = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return stored(str(path), version, lambda: digest(path).encode()).decode()
