import itertools

import pytest

from interpreter import Interpreter, Message
from metalchat_ref import load
from tests.support import SMALL_MODEL


@pytest.mark.parametrize("turn", [2, 20])
def test_first_token_of_a_turn(benchmark, turn):
    chat = Interpreter(load(SMALL_MODEL), temperature=0.0, max_tokens=1)
    for number in range(1, turn):
        chat.write(Message("user", f"What comes after the number {number}?"))
        chat.write(Message("assistant", f"The number that comes after {number} is {number + 1}."))
    history, numbers = list(chat.messages), itertools.count(1000)

    def ask():
        chat.messages = [
            *history,
            Message("user", f"{next(numbers)} is a number. What comes after it?"),
        ]  # never cached
        chat.read()

    benchmark.pedantic(ask, rounds=10, warmup_rounds=1)
