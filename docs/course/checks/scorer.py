import csv
import re
from statistics import fmean, pstdev, stdev, variance

from checks.comparing import compare
from checks.racing import show, timed
from course import HERE
from solutions import scorer as ours

from metalchat_ref import load

REPLIES = [
    {"reply": "Bern", "answer": "Bern"},
    {"reply": "Oslo", "answer": "Bern"},
    {"reply": "", "answer": "Bern"},
    {"reply": "bern", "answer": "Bern"},
    {"reply": "BERN", "answer": "Bern"},
    {"reply": "Bernard", "answer": "Bern"},
    {"reply": "It is Bern", "answer": "Bern"},
    {"reply": "It is Bern.", "answer": "Bern"},
    {"reply": "It is 142", "answer": "42"},
    {"reply": "It is 315", "answer": "3.5"},
    {"reply": "It is New Delhi", "answer": "New Delhi"},
]
SCORES = [
    {"values": values} for values in ([1.0, 0.0], [1.0, 1.0, 1.0], [1.0, 0.0, 0.0, 0.0], [0.2, 0.9, 3.0, 0.4, 1.0])
]


def lowered(test):
    return lambda reply, answer: bool(test(reply.lower(), answer.lower()))


SCORING_MISTAKES = {
    "it finds the answer inside a longer word.": lowered(lambda reply, answer: answer in reply),
    "it wants the reply to be the answer and nothing else.": lowered(str.__eq__),
    "`split` leaves punctuation on a word.": lowered(lambda reply, answer: answer in reply.split()),
    "an answer may have several words.": lowered(lambda reply, answer: answer in re.findall(r"\w+", reply)),
    "the answer is read as a pattern. Use `re.escape`.": lowered(
        lambda text, answer: re.search(rf"\b{answer}\b", text)
    ),
    r'it never matches. In a pattern, "\b" needs an r before its quote: r"\b".': lambda reply, answer: False,
    "letter case is not ignored.": lambda reply, answer: ours.is_correct(reply, answer) and answer in reply,
}
ERROR_MISTAKES = {
    "the deviation divides by n, not by n - 1.": lambda values: (fmean(values), pstdev(values) / len(values) ** 0.5),
    "that is the standard deviation. Divide it by the root of n.": lambda values: (fmean(values), stdev(values)),
    "it divides by n, not by its square root.": lambda values: (fmean(values), stdev(values) / len(values)),
    "that is the square of the standard error.": lambda values: (fmean(values), variance(values) / len(values)),
}


def check(work):
    hint = "this is `is_correct`. It must return True or False: `bool` makes one of a match object."
    compare(work.is_correct, ours.is_correct, REPLIES, SCORING_MISTAKES, hint)
    hint = "this is `mean_and_stderr`. The values need not be 0 or 1."
    compare(work.mean_and_stderr, ours.mean_and_stderr, SCORES, ERROR_MISTAKES, hint)


def run(work, name):
    model = load(name)
    rows = list(csv.DictReader((HERE.parent / "examples/capitals.csv").read_text("utf-8").splitlines()))
    prompts = [f"The capital of {row['country']} is" for row in rows]
    replies, seconds = timed(model.generate_batch, prompts, max_tokens=6)
    print(f"{len(rows)} prompts like {prompts[0]!r}, in {seconds:.1f} s. Each line ends with the misses.")
    for label, scorer in {"yours": work, "ours": ours}.items():
        marks = [scorer.is_correct(reply.text, row["capital"]) for reply, row in zip(replies, rows, strict=True)]
        mean, stderr = scorer.mean_and_stderr([float(mark) for mark in marks])
        misses = {row["capital"]: reply.text for row, reply, mark in zip(rows, replies, marks, strict=True) if not mark}
        show(label, f"{mean:.2f} +- {stderr:.2f}", misses)
