"""Who runs in the next forward pass, and with which tokens.

Reading the weights is what a pass costs, so a second sequence rides along almost free (*batching*). A place that comes
free is refilled in the next step (*continuous* batching). A long prompt is read a chunk a step, beside the others'
decoding (*chunked prefill*), and whatever prefix is in the cache is not read at all. Read `engine.py` next.
"""

from abc import ABC, abstractmethod
from collections import deque
from typing import Literal, Protocol

import numpy as np

from metalchat_ref.kernels.paging import PAGE
from metalchat_ref.model.batch import MAX_BATCHED_TOKENS, Chunk
from metalchat_ref.model.cache import KVCache, PageTable, pages_for

MAX_NUM_SEQS = 64
MAX_DRAFTED = 12  # rows in a step, up to which reading the weights still takes longer than multiplying by them
WORTH_WAITING = 16  # tokens in common, for which a request waits a step to find them in the cache

FinishReason = Literal["eos", "stop", "length", "context", "cancelled", "error"]


class Request(ABC):
    """A sequence of token ids that is handed a row of logits for each position, from `position` on.

    One that generates starts at its last token, and adds a token for each row. One that scores a text starts earlier.
    """

    def __init__(self, history: list[int], position: int, limit: int) -> None:
        self.history = history
        self.position = position
        self.limit = limit  # the history will grow no longer than this
        self.page_table = PageTable()  # the part of the history that is in the cache
        self.finish_reason: FinishReason | None = None
        self.error: Exception | None = None
        self.draft_length = 3.0  # how many tokens a drafter may guess for it, rounded down

    @property
    def done(self) -> bool:
        return self.finish_reason is not None

    @abstractmethod
    def advance(self, logits: np.ndarray) -> None:
        """Take the logits (V,) of the token that follows `history[position]`."""

    def draft(self) -> list[int]:
        """Tokens that it expects to choose next."""
        return []

    def adapt(self, drafted: int, accepted: int) -> None:
        """Right guesses earn longer drafts. Wrong ones shorten them, down to one token in every few steps."""
        if accepted:
            self.draft_length = min(self.draft_length + accepted, MAX_DRAFTED)
        elif drafted:
            self.draft_length *= 0.9
        elif self.draft_length < 1:
            self.draft_length += 0.025

    def cancel(self) -> None:
        self.finish_reason = self.finish_reason or "cancelled"


class Drafter(Protocol):
    def guess(self, histories: list[list[int]], count: int) -> list[list[int]]:
        """For each history, up to `count` tokens that may come next. See `generation/drafting.py`."""


Plan = dict[Request, Chunk]


class Scheduler:
    def __init__(self, cache: KVCache, vocab_size: int) -> None:
        self.cache = cache
        self.vocab_size = vocab_size
        self.waiting: deque[Request] = deque()  # any thread may append: a deque needs no lock for that
        self.running: list[Request] = []  # oldest first
        self._ended: list[Request] = []

    def schedule(self, drafter: Drafter | None) -> Plan:
        """A chunk for each request that is to run, with room for it in the cache."""
        self._retire()  # those cancelled since the last step
        plan: Plan = {}
        self._schedule_running(plan, self._draft(drafter))
        self._schedule_waiting(plan)
        return plan

    def pop_ended(self) -> list[Request]:
        self._retire()
        ended, self._ended = self._ended, []
        return ended

    def _schedule_running(self, plan: Plan, drafts: dict[Request, list[int]]) -> None:
        while len(plan) < len(self.running):
            request = self.running[len(plan)]
            chunk = _next_chunk(request, plan, drafts.get(request, []))
            if self.cache.allocate(request.page_table, len(chunk.tokens)):
                plan[request] = chunk
            else:  # out of memory: preempt the youngest, which will read its history again
                youngest = self.running.pop()
                self.cache.free(youngest.page_table)
                self.waiting.appendleft(youngest)

    def _schedule_waiting(self, plan: Plan) -> None:
        """Start requests, in order, while there is room."""
        deferred: list[Request] = []
        while self.waiting and len(plan) + len(deferred) < MAX_NUM_SEQS and _rows(plan) < MAX_BATCHED_TOKENS:
            request = self.waiting.popleft()
            if request.done:
                self._ended.append(request)
                continue
            match = self.cache.match_prefix(request.history[: request.position])  # the rest is read for its logits
            if _will_be_cached(request, match, plan):
                deferred.append(request)
            elif self._has_room(request, match, plan):
                request.page_table = self.cache.claim(match)
                plan[request] = _next_chunk(request, plan, [])
                self.cache.allocate(request.page_table, len(plan[request].tokens))
                self.running.append(request)
            else:
                deferred.append(request)
                break
        self.waiting.extendleft(reversed(deferred))

    def _has_room(self, request: Request, match: PageTable, plan: Plan) -> bool:
        """For its whole history, leaving the others a page each to grow into."""
        shared = sum(page.ref_count > 0 for page in match.pages[: match.length // PAGE])
        return pages_for(len(request.history)) - shared + len(plan) <= self.cache.available

    def _draft(self, drafter: Drafter | None) -> dict[Request, list[int]]:
        """Draft tokens for the requests that are decoding, while rows are nearly free."""
        count = MAX_DRAFTED // max(len(self.running), 1) - 1
        if count < 1 or self.waiting:
            return {}
        decoding = [request for request in self.running if request.page_table.length == len(request.history) - 1]
        drafts = {request: request.draft()[:count] for request in decoding}
        unsure = [request for request in decoding if not drafts[request] and request.draft_length >= 1]
        if drafter and unsure:
            longest = int(max(request.draft_length for request in unsure))
            guesses = drafter.guess([request.history for request in unsure], min(longest, count))
            for request, guess in zip(unsure, guesses, strict=True):
                drafts[request] = guess[: min(int(request.draft_length), count)]
        # A draft model's vocabulary may be padded further than ours.
        return {request: draft for request, draft in drafts.items() if max(draft, default=0) < self.vocab_size}

    def _retire(self) -> None:
        for request in [request for request in self.running if request.done]:
            self.running.remove(request)
            self.cache.free(request.page_table)
            if request.error:  # a NaN spreads to the positions just before it, which others could share
                self.cache.clear()
            self._ended.append(request)


def _rows(plan: Plan) -> int:
    return sum(len(chunk.tokens) for chunk in plan.values())


def _next_chunk(request: Request, plan: Plan, draft: list[int]) -> Chunk:
    """As much of the request's unread history as this step has room for, and then the draft."""
    start = request.page_table.length
    room = max(MAX_BATCHED_TOKENS - _rows(plan), 1)
    tokens = request.history[start : start + room]
    if start + len(tokens) == len(request.history):
        tokens += draft[: max(request.limit - len(request.history) - 1, 0)]
    return Chunk(request.page_table, tokens, max(start + len(tokens) - request.position, 0))


def _will_be_cached(request: Request, match: PageTable, plan: Plan) -> bool:
    """Is another request about to compute what this one would read next: all of it, or enough to be worth the wait?"""
    prefix = request.history[: min(match.length + WORTH_WAITING, request.position)]
    if len(prefix) == match.length:
        return False
    return any(other.page_table.length < len(prefix) and other.history[: len(prefix)] == prefix for other in plan)
