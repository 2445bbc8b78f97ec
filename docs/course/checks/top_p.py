import numpy as np
from checks.comparing import compare, normal
from checks.racing import generate, show
from solutions import top_p as ours

from metalchat_ref import load
from metalchat_ref.generation.samplers import keep
from metalchat_ref.kernels import NUMPY

CASES = [  # eighths and sixteenths, whose sums are exact
    {"probabilities": np.array([0.75, 0.25]), "p": 0.5},
    {"probabilities": np.array([0.75, 0.25]), "p": 0.9},
    {"probabilities": np.array([0.25, 0.75]), "p": 0.5},
    {"probabilities": np.array([0.75, 0.25]), "p": 0.75},
    {"probabilities": np.array([0.125, 0.5, 0.375]), "p": 0.8},
    {"probabilities": np.array([0.125, 0.5, 0.375]), "p": 1.0},
    {"probabilities": np.array([0.25, 0.0625, 0.5, 0.1875]), "p": 0.6},
    {"probabilities": NUMPY.softmax(2 * normal(200).astype(float)), "p": 0.9},
]


def ranked(is_kept, order=lambda odds: np.argsort(-odds)):
    """The top-p that keeps a token if `is_kept(the sum before it, the sum with it, p)`."""

    def top_p(odds, p):
        ids = order(odds)
        sums = np.cumsum(odds[ids])
        return ids[is_kept(sums - odds[ids], sums, p)]

    return top_p


def falls_short(before, with_it, p):
    return before < p


MISTAKES = {
    "it leaves out the token that takes the sum past p.": ranked(lambda before, with_it, p: with_it <= p),
    "it keeps one token too many when the sum is exactly p.": ranked(lambda before, with_it, p: before <= p),
    "the tokens are not sorted.": ranked(falls_short, order=lambda odds: np.arange(len(odds))),
    "`argsort` puts the least probable first. Sort the other way.": ranked(falls_short, order=np.argsort),
    "it returns places in the sorted order, not token ids.": lambda odds, p: np.arange(len(ours.top_p(odds, p))),
    "it compares each probability with p, not their running sum.": lambda odds, p: np.flatnonzero(odds >= p),
}


def same_ids(got, want):
    ids = np.asarray(got)
    return ids.ndim == 1 and (ids.dtype.kind in "iu" or not len(ids)) and sorted(ids) == sorted(want)


def check(work):
    compare(work.top_p, ours.top_p, CASES, MISTAKES, "return token ids: no mask, and no probabilities.", same_ids)


def run(work, name):
    def stage(candidates):
        return keep(candidates, np.sort(work.top_p(NUMPY.softmax(candidates.logits), 0.8)))

    model = load(name, draft=False)
    print("Prompt: 'Once upon a time', at temperature 1, with p = 0.8 and the same seed.")
    for label, options in {"yours": {"sampler": stage}, "ours": {"top_p": 0.8}, "no top-p": {}}.items():
        reply, rate = generate(model, "Once upon a time", temperature=1, seed=1, **options)
        show(label, f"{rate:5.1f} tokens/s", reply)
