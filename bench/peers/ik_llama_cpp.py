"""ik_llama.cpp, a fork of llama.cpp with faster CPU kernels. It reads the same GGUF files, and takes other flags."""

import re
from pathlib import Path

from bench.peers.llama_cpp import LlamaCpp
from metalchat_ref.tokenizer import Tokenizer


class IkLlamaCpp(LlamaCpp):
    CHECKED = "cli"

    def __init__(self, gguf: Path, threads: int, folder: Path, flags: dict[str, str], tokenizer: Tokenizer) -> None:
        super().__init__(gguf, threads, folder, flags)
        self.tokenizer = tokenizer

    def rate(self, flags: str) -> float:
        """The last repetition, of the fastest test."""
        printed = self.run("bench", f"-o json {flags} {self.flags['ik']}")
        return max(map(float, re.findall(r'"samples_ts": \[.*?([\d.]+) \]', printed)))

    def prefill(self, tokens: int) -> float:
        # Its own warm-up is one token, so a short prompt is read twice, as llama.cpp reads it.
        return self.rate(f"-p {tokens} -n 0 -r {2 if tokens <= 512 else 1}")

    def decode(self, steps: int, streams: int, depth: int) -> float:
        if streams > 1:
            return self.decode_batch(steps, streams, depth, self.flags["ik-batch"])
        assert depth == 1
        return self.rate(f"-p 0 -n {steps} -r 1")

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        """llama-cli takes text and gives text, which its log follows."""
        text = self.tokenizer.decode(prompt[len(self.tokenizer.prefix_ids) :])
        flags = f"-c 512 -n {max_tokens} --temp 0 --no-display-prompt {self.flags['ik-batch']}"
        printed = self.run("cli", flags, "-p", text)
        self.note_build(printed)
        return self.tokenizer.encode(printed)[:max_tokens]
