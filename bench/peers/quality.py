"""Mean KL divergence from float32, by llama.cpp's method, so that both sides are scored against one reference.

`llama-perplexity` runs the float32 model over chunks of a text and saves the tokens and, for the second half of each
chunk, the log-probabilities. It scores its own quantised model against that file; `divergence` scores ours.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.peers.checkpoint import cached
from bench.peers.llama_cpp import LlamaCpp
from bench.peers.process import run

CHUNK = 512
MAGIC = b"_logits_"


def reference(peer: LlamaCpp, text: Path, chunks: int) -> Path:
    def make(out: Path) -> None:
        exact = ["-m", peer.convert("f32"), "-ctk", "f32", "-ctv", "f32", "-fa", "off", "-t", peer.threads]
        run(
            peer.program("perplexity"), *exact, "-f", text, "-c", CHUNK, "--chunks", chunks, "--kl-divergence-base", out
        )

    return cached(peer.model.cache / f"reference-{hashlib.sha256(text.read_bytes()).hexdigest()[:12]}-{chunks}", make)


def their_divergence(peer: LlamaCpp, file: Path) -> float:
    """It does not vary from run to run, so it is kept for each version of llama.cpp."""
    command = peer.command("perplexity", f"-c {CHUNK} --kl-divergence")
    version = re.sub(r"\W+", "-", peer.version)
    log = file.with_name(f"{file.name}-{peer.precision}-{version}log")
    cached(log, lambda out: out.write_text(run(*command, "--kl-divergence-base", file), encoding="utf-8"))
    return float(re.findall(r"Mean\s+KLD:\s+(\S+)", log.read_text(encoding="utf-8"))[0])


def divergence(logits: Callable[[list[int]], np.ndarray], file: Path, start: list[int]) -> float:
    """`logits` maps T tokens to (T, V). `start` is the model's BOS, if it has one: it replaces each first token."""
    length, vocabulary, chunks = map(int, np.fromfile(file, np.int32, 3, offset=len(MAGIC)))
    tokens = np.fromfile(file, np.int32, chunks * length, offset=len(MAGIC) + 12).reshape(chunks, length)
    # A position's log-probabilities are lowest + step * level.
    position = np.dtype([("step", "f4", 1), ("lowest", "f4", 1), ("level", "u2", vocabulary + vocabulary % 2)])
    saved = np.memmap(file, position, "r", offset=len(MAGIC) + 12 + tokens.nbytes).reshape(chunks, -1)
    total = 0.0
    for chunk, positions in zip(tokens.tolist(), saved, strict=True):
        want = positions["lowest"] + positions["step"] * positions["level"][:, :vocabulary]
        got = logits(start + chunk[len(start) :])[length // 2 : -1].astype(np.float64)
        got -= got.max(axis=-1, keepdims=True)
        got -= np.log(np.exp(got).sum(axis=-1, keepdims=True))
        total += np.sum(np.exp(want) * (want - got), where=want > -16)  # the file clips below that
    return float(total / saved.size)
