"""An attention of your own, which reads the paged cache where it lies, in float16, bfloat16 or float32.

    metalchat-ref kernels --kernel attention=docs/examples/paged_attention.py:attention

docs/kernels.md describes the cache and `layout`.
"""

import numpy as np

from metalchat_ref.kernels import parallel
from metalchat_ref.kernels.paging import PAGE
from metalchat_ref.kernels.simd.numbers import as_bits, upcast


@parallel
def attend(jobs, q, keys, values, positions, pages, scale, window, out):
    """A job is one head of one token. `pages` (T, most) has the pages of each token's sequence."""
    _, heads, head_dim = q.shape
    for job in jobs:
        t, h = divmod(job, heads)
        g = h // (heads // keys.shape[1])
        end = positions[t] + 1
        start = max(end - window, 0) if window else 0

        scores = np.zeros(end - start, np.float32)
        for s in range(start, end):
            key = keys[pages[t, s // PAGE], g, :, s % PAGE]
            for i in range(head_dim):
                scores[s - start] += q[t, h, i] * scale * upcast(key[i])
        weights = np.exp(scores - scores.max())
        weights /= weights.sum()

        for s in range(start, end):
            value = values[pages[t, s // PAGE], g, s % PAGE]
            for i in range(head_dim):
                out[t, h, i] += weights[s - start] * upcast(value[i])


def attention(q, keys, values, layout, scale, window):
    pages = layout.pages.repeat(np.diff(layout.query_start_loc), axis=0)  # a row for each token, not each sequence
    out = np.zeros(q.shape, np.float32)
    jobs = len(q) * q.shape[1]
    attend(jobs, q, as_bits(keys), as_bits(values), layout.positions, pages, np.float32(scale), window or 0, out)
    return out
