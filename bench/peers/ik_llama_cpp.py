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
        """The fastest test of the last size. Those before it warm up, for which llama-bench itself reads one token."""
        tests = re.findall(r"\| +((?:pp|tg)\d+) \| +([\d.]+) ±", self.run("bench", f"-r 1 {flags}"))
        return max(float(rate) for size, rate in tests if size == tests[-1][0])

    def prefill(self, tokens: int) -> float:
        return self.rate(f"-p {min(tokens, 512) // 4},{tokens} -n 0 {self.flags['ik']}")

    def decode(self, steps: int, streams: int, depth: int) -> float:
        if streams > 1:
            return self.decode_batch(steps, streams, depth, self.flags["ik-batch"])
        assert depth == 1
        return self.rate(f"-p 0 -n 2,{steps} {self.flags['ik']}")

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        """llama-cli takes text and gives text, which its log follows."""
        text = self.tokenizer.decode(prompt[len(self.tokenizer.prefix_ids) :])
        flags = f"-c 512 -n {max_tokens} --temp 0 --no-display-prompt {self.flags['ik-batch']}"
        printed = self.run("cli", flags, "-p", text)
        self.note_build(printed)
        return self.tokenizer.encode(printed)[:max_tokens]
