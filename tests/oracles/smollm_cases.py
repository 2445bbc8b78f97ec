"""What `make_smollm.py` asks of transformers, and the tests of us."""

import numpy as np

PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that reverses a string.",
    "Explain photosynthesis to a child.",
    "A shop sells 12 eggs for $3. How much do 40 eggs cost?",
    "Write a short poem about the sea.",
    "Traduis en anglais : « Où est la gare ? »",
    "List five animals that live in Africa.",
    "你好，请介绍一下你自己。",
    "Give me a JSON object for a book with a title and a year.",
    "Why is the sky blue? 🌍",
]
ROWS = np.r_[0:2000:50, 63, 64, 511, 512, 1023, 1024, 1999]  # the positions whose logits are recorded
KL_TOKENS = 256


def mean_kl(reference, logits):
    """KL(reference || logits) in nats, averaged over positions."""
    p, q = (x.astype(np.float64) - x.max(-1, keepdims=True) for x in (reference, logits))
    p, q = (x - np.log(np.exp(x).sum(-1, keepdims=True)) for x in (p, q))
    return (np.exp(p) * (p - q)).sum(-1).mean()
