"""Weights in 8 bits. Read docs/book/10-quantisation.md first.

pytest docs/course -k quantise
python docs/course/run.py quantise
"""

import numpy as np  # noqa: F401


def quantise(w):
    """Give each group of 32 neighbours in a row a step, such that its largest magnitude is 127 steps.

    w:       float32 (N, K), for N outputs and K inputs, where K is a multiple of 32
    returns: integers, int8 (N, K), and steps, float32 (N, K/32),
             such that integers[n, k] * steps[n, k // 32] is as near to w[n, k] as it can be

    Hint: `w.reshape(len(w), -1, 32)` gives the groups an axis of their own. A group may be all zeros.
    """
    raise NotImplementedError
