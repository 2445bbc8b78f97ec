"""Hugging Face transformers on PyTorch, in the checkpoint's dtype. This runs in a `Worker`."""

import copy
import os
import random
from pathlib import Path
from time import perf_counter

import torch
import transformers

BATCH = 8  # larger batches are slower: every step copies the whole cache


class Transformers:
    def __init__(self, folder: Path, threads: int) -> None:
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto", attn_implementation="sdpa")
        ends = self.model.generation_config.eos_token_id
        self.ends = ends if isinstance(ends, list) else [ends]

    def describe(self) -> dict[str, str]:
        version = f"{transformers.__version__}, torch {torch.__version__}"
        return {"version": version, "settings": f"{self.model.dtype}, sdpa, batches of up to {BATCH}"}

    @torch.inference_mode()
    def generate(self, prompts: list[list[int]], max_tokens: int, **options: object) -> list[list[int]]:
        tokens = self.model.generate(
            torch.tensor(prompts), max_new_tokens=max_tokens, do_sample=False, repetition_penalty=1.0, **options
        )
        return tokens[:, len(prompts[0]) :].tolist()

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        return self.generate([prompt], max_tokens, min_new_tokens=max_tokens)[0]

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

    @torch.inference_mode()
    def evaluate(self, prompts: list[list[int]], max_tokens: int) -> tuple[float, list[list[int]]]:
        """Seconds and replies. The shared prefix is computed once, and a batch holds prompts of similar length."""
        start = perf_counter()
        shared = len(os.path.commonprefix([prompt[:-1] for prompt in prompts]))
        prefix = self.model(torch.tensor([prompts[0][:shared]]), logits_to_keep=1).past_key_values
        order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
        replies: dict[int, list[int]] = {}
        for first in range(0, len(order), BATCH):
            rows = order[first : first + BATCH]
            longest = len(prompts[rows[-1]])
            # The padding, marked -1, goes between the prefix and the rest.
            padded = [p[:shared] + [-1] * (longest - len(p)) + p[shared:] for p in (prompts[row] for row in rows)]
            tokens, cache = torch.tensor(padded), copy.deepcopy(prefix)
            cache.batch_repeat_interleave(len(rows))
            options = {"attention_mask": (tokens >= 0).long(), "past_key_values": cache, "pad_token_id": self.ends[0]}
            replies |= zip(rows, self.generate(tokens.clamp(min=0).tolist(), max_tokens, **options), strict=True)
        ended = [[token for token in replies[row] if token not in self.ends] for row in range(len(prompts))]
        return perf_counter() - start, ended
