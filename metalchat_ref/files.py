"""Files of text: read with or without a byte order mark, and written whole or not at all."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from boltons.fileutils import atomic_save

from metalchat_ref.errors import InputError

# What json.loads returns, before anything has checked it. A union of its six types would need a cast at every index.
JSON: TypeAlias = Any

MAX_BYTES = 100 << 20  # Gemma 3's tokenizer.json, the largest, has 33 MB


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Line ends stay as they are."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit >> 20} MiB")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def read_source(path: Path, limit: int = MAX_BYTES) -> str:
    """A template, YAML or Python. CRLF becomes LF, so that its digest is the same on Windows."""
    return read_text(path, limit).replace("\r\n", "\n")


def read_json(path: Path) -> dict[str, JSON]:
    text = read_text(path)
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(found, dict):
        raise InputError(f"{path} must hold a JSON object")
    return found


def write_lines(path: str | PathLike, lines: Iterable[str]) -> None:
    """Write beside the file and then rename, so that a crash or a full disk leaves the old one."""
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file")
    part = path.with_name(f".{path.name}.new")
    file = None
    try:
        with atomic_save(str(path), part_file=part.name, overwrite_part=True) as file:
            assert file is not None
            file.writelines(f"{line}\n".encode(errors="backslashreplace") for line in lines)
    except OSError as error:
        if file:  # if the disk fills at the last flush, it is left open, and Windows cannot delete it so
            with suppress(OSError):
                file.close()
            part.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def for_page(data: JSON) -> str:
    """JSON for a <script> element, which no text in it can end."""
    from jinja2.utils import htmlsafe_json_dumps  # here, so that `--help` does not wait for Jinja

    return str(htmlsafe_json_dumps(data, ensure_ascii=False))


def digest(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_digest(text: str) -> str:
    """The SHA-256 of a text's UTF-8. Text from JSON may hold half a character."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
