"""Writes smollm.npz: transformers on real weights. Needs transformers and torch: `python -m tests.oracles.make_smollm`.

The text is this project's own prose and code; its ids are recorded with the answers, so editing those breaks nothing.
"""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from metalchat_ref import load
from tests.oracles.smollm_cases import KL_TOKENS, PROMPTS, ROWS, mean_kl
from tests.support import ROOT, SMALL_MODEL


def greedy(model, tokenizer):
    """64 tokens for each prompt, past any end of sequence."""
    chats = [[{"role": "user", "content": prompt}] for prompt in PROMPTS]
    tokenizer.padding_side, model.generation_config.eos_token_id = "left", None
    batch = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
    return model.generate(**batch, do_sample=False, max_new_tokens=64)[:, -64:].numpy()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    files = "docs/repositories.md", "metalchat_ref/model/transformer.py", "metalchat_ref/model/cache.py"
    ids = tokenizer.encode("\n".join((ROOT / file).read_text("utf-8") for file in files))[:2000]
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    logits, short = (model(torch.tensor([part])).logits[0].numpy() for part in (ids, ids[:8]))
    replies = greedy(model, tokenizer)
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.bfloat16)
    bf16_kl = mean_kl(logits[:KL_TOKENS], model(torch.tensor([ids[:KL_TOKENS]])).logits[0].float().numpy())
    columns = np.union1d(logits[ROWS].argmax(-1), np.arange(0, logits.shape[1], 400))
    np.savez_compressed(
        Path(__file__).with_name("smollm.npz"),
        ids=np.array(ids, np.int32),
        columns=columns,
        short=short[:, columns],
        long=logits[np.ix_(ROWS, columns)],
        replies=replies.astype(np.int32),
        bf16_kl=bf16_kl,
    )
    exact = load(SMALL_MODEL, precision="f32").transformer
    for want in short, logits:
        print(f"{len(want)} tokens, largest difference: {np.abs(exact.logits(ids[: len(want)]) - want).max():.1e}")
    print(f"mean KL from float32, transformers' bf16: {bf16_kl:.2e}")
    for precision in "auto", "q8", "q4":
        ours = load(SMALL_MODEL, precision=precision).transformer.logits(ids[:KL_TOKENS])
        print(f"mean KL from float32, {precision}: {mean_kl(logits[:KL_TOKENS], ours):.2e}")
