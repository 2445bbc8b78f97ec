"""Evaluate a model on a task file: rows -> solver -> scorers -> metrics. Start at `sample.py`, then `run.py`."""

from typing import TYPE_CHECKING

from metalchat_ref.lazy import exports

if TYPE_CHECKING:
    from solvers.run import Result, arun_task, run_task

__all__ = ["Result", "arun_task", "run_task"]
__getattr__ = exports(__name__, __all__, "run")
