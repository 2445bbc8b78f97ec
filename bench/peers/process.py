"""Every contestant runs in a process of its own, so that no two share a thread pool or an OpenMP runtime."""

import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

held: list[Any] = []  # in a worker's process: its one object


class Unmeasured(Exception):
    """Why a comparison has no figures: an absent peer or file, a failed program, a wrong output."""


def find_program(name: str, folder: Path | None = None) -> str:
    """A program from `folder`, else from this Python's environment or PATH."""
    folders = [str(folder)] if folder else [sysconfig.get_path("scripts"), *os.get_exec_path()]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise Unmeasured(f"absent: {name} was not found")


def run(*command: object) -> str:
    """Run a program to its end and return what it printed."""
    words = [str(word) for word in command]
    with TemporaryDirectory() as scratch:  # some leave a log where they ran
        done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", input="", cwd=scratch)
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise Unmeasured(f"failed: {Path(words[0]).name} ended with code {done.returncode}: {last}")
    return done.stdout + done.stderr


class Worker:
    """An object in another process: `Worker("module:Class", arguments).method(...)` is called there.

    With a `checkout`, that process imports this project, the benchmark included, from that folder.
    """

    def __init__(
        self, factory: str, *arguments: Any, environment: dict[str, str] | None = None, checkout: Path | None = None
    ) -> None:
        self.pool = ProcessPoolExecutor(1, get_context("spawn"))
        own_path = sys.path
        try:
            sys.path = [str(checkout), *own_path] if checkout else own_path  # a spawned process begins with ours
            self.pool.submit(create, factory, arguments, environment or {}).result()
        except BaseException:
            self.close()
            raise
        finally:
            sys.path = own_path

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self.pool.submit(call, method, arguments).result()

    def close(self) -> None:
        self.pool.shutdown()


def create(factory: str, arguments: tuple, environment: dict[str, str]) -> None:
    os.environ.update(environment)  # before the import, since libraries read their settings then
    try:
        make = resolve_name(factory)
    except ModuleNotFoundError as error:
        raise Unmeasured(f"absent: {error.name} is not installed") from None
    held.append(make(*arguments))


def call(method: str, arguments: tuple) -> Any:
    return getattr(held[0], method)(*arguments)
