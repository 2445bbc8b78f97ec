"""A conversation with variables and commands. Start at `conversation.py`."""

from typing import TYPE_CHECKING

from metalchat_ref.lazy import exports

if TYPE_CHECKING:
    from interpreter.calls import CommandScanner, JsonCommandScanner, Statement
    from interpreter.conversation import Interpreter, Message, RoundLimitError
    from interpreter.scanners import CompositeTokenScanner, LimitTokenScanner, MatchTokenScanner

__all__ = [
    "CommandScanner",
    "CompositeTokenScanner",
    "Interpreter",
    "JsonCommandScanner",
    "LimitTokenScanner",
    "MatchTokenScanner",
    "Message",
    "RoundLimitError",
    "Statement",
]
__getattr__ = exports(__name__, __all__, "scanners", "calls", "conversation")
