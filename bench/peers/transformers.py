"""Hugging Face transformers on PyTorch, in the checkpoint's dtype. This runs in a `Worker`."""

import random
from pathlib import Path
from time import perf_counter

import torch
import transformers


class Transformers:
    def __init__(self, folder: Path, threads: int) -> None:
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto", attn_implementation="sdpa")

    def describe(self) -> dict[str, str]:
        version = f"{transformers.__version__}, torch {torch.__version__}"
        return {"version": version, "settings": f"{self.model.dtype}, sdpa"}

    @torch.inference_mode()
    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        length = {"min_new_tokens": max_tokens, "max_new_tokens": max_tokens}
        tokens = self.model.generate(torch.tensor([prompt]), do_sample=False, repetition_penalty=1.0, **length)
        return tokens[0, len(prompt) :].tolist()

    def first_token(self, text: str) -> None:
        self.reply(self.tokenizer.encode(text), 1)

    def seconds(self, length: int, max_tokens: int) -> float:
        prompt = random.choices(range(1000), k=length)
        start = perf_counter()
        self.reply(prompt, max_tokens)
        return perf_counter() - start

    def prefill(self, tokens: int) -> float:
        return tokens / self.seconds(tokens, 1)

    def decode(self, steps: int, streams: int, depth: int) -> float:
        assert streams == depth == 1  # so the first step is like the others
        return steps / self.seconds(1, steps)
