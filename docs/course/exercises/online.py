"""Online softmax. Read docs/book/09-fused-attention.md first.

pytest docs/course -k online
python docs/course/run.py online
"""

import numpy as np  # noqa: F401


def update(top, total, mixed, scores, values):
    """Take in one more block of n positions. After the last block, `mixed / total` is the result of attention.

    top:     (H, T, 1), the largest score so far; -inf before the first block
    total:   (H, T, 1), the sum so far of exp(score - top)
    mixed:   (H, T, Dh), the sum so far of exp(score - top) * value
    scores:  (H, T, n), of this block. Some may be -inf, but never a whole row of the first block.
    values:  (H, n, Dh)
    returns: the new top, total and mixed

    Hint: when the top rises, everything that you have summed so far is too large by one common factor.
    """
    raise NotImplementedError
