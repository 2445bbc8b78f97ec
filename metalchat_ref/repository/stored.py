"""Bytes that are slow to compute, kept on disk under a digest of all that they depend on.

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


def stored(key: JSON, compute: Callable[[], bytes]) -> bytes:
    path = Path(constants.HF_ASSETS_CACHE, "metalchat_ref-q4", text_digest(json.dumps(key)))

    def checksum(value: bytes) -> bytes:
        return hashlib.sha256(path.name.encode() + value).digest()

    with suppress(OSError):
        found = path.read_bytes()
        if found[:CHECKSUM_BYTES] == checksum(found[CHECKSUM_BYTES:]):
            return found[CHECKSUM_BYTES:]
    value = compute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(checksum(value) + value)
    except OSError:
        warn_once(f"q4's calibration cannot be kept in {path.parent}: set HF_ASSETS_CACHE to a writable folder.")
    return value


def stored_digest(path: Path) -> str:
    """A file's SHA-256. As in git, a file is read again only if its identity, size or times have changed."""
    status = path.stat()
    key = [str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return stored(key, lambda: digest(path).encode()).decode()
