"""llama-server, on this machine alone: starting it, and asking it for a reply."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from bench.peers.process import Unmeasured
from bench.peers.spec_bench import Reply

GREEDY = {"temperature": 0, "samplers": ["top_k"], "top_k": 1}
LOCAL = build_opener(ProxyHandler({}))  # the server is ours and on this machine: no proxy stands between


@contextmanager
def serving(command: list[Any], on_log: Callable[[str], object]) -> Iterator[str]:
    """The address of a server that is ready. `on_log` gets its log once it has ended."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as scratch, Path(scratch, "log").open("w") as log:
        command = [*command, "--host", "127.0.0.1", "--port", str(port), "--slot-save-path", scratch]
        with subprocess.Popen(command, stdout=log, stderr=log, cwd=scratch) as process:
            try:
                wait_until_healthy(f"http://127.0.0.1:{port}", process)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()
        on_log(Path(scratch, "log").read_text(errors="replace"))


def wait_until_healthy(address: str, process: subprocess.Popen) -> None:
    while process.poll() is None:
        with suppress(OSError), LOCAL.open(f"{address}/health"):
            return
        time.sleep(0.05)
    raise Unmeasured(f"failed: llama-server ended with code {process.returncode}")


def post(url: str, **body: Any) -> bytes:
    with LOCAL.open(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})) as response:
        return response.read()


def complete(address: str, prompt: list[int], max_tokens: int, **options: Any) -> Reply:
    """The greedy reply, without the token that ended it. The times are the server's own, so HTTP is left out."""
    body = {"prompt": prompt, "n_predict": max_tokens, "return_tokens": True, **GREEDY, **options}
    answer = json.loads(post(f"{address}/completion", **body))
    tokens = answer["tokens"][:-1] if answer["stop_type"] == "eos" else answer["tokens"]
    timings = answer["timings"]
    return Reply(tokens, timings["prompt_ms"] / 1000, timings["predicted_ms"] / 1000, timings["predicted_n"] - 1)
