"""A scorer, and the error of its mean. Read docs/book/15-solvers.md first.

pytest docs/course -k scorer
python docs/course/run.py scorer
"""

import re  # noqa: F401
import statistics  # noqa: F401


def is_correct(reply, answer):
    r"""True if the reply holds the answer as a whole word or whole words, in any letter case.

    reply:  text, such as "It is Bern."
    answer: text that starts and ends with a letter or a digit, such as "Bern" or "St. John's"

    Hint: a regular expression, with `re.escape`. In a pattern, r"\b" matches at the edge of a word.
    """
    raise NotImplementedError


def mean_and_stderr(values):
    """The mean of a list of at least two numbers, and its standard error.

    Hint: the standard error is the sample's standard deviation, which divides by n - 1, over the square root of n.
    """
    raise NotImplementedError
