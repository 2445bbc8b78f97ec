"""The rows on real prompts, under default settings. Drafting gains by what a text repeats, so no other prompt will do.

The contestants take turns question by question, and a figure pools all the questions.
"""

from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller
from typing import Any, NamedTuple

from bench.peers import spec_bench
from bench.peers.process import Unmeasured
from bench.peers.results import Result
from bench.peers.spec_bench import KINDS, SHORT, Reply
from bench.peers.speed import RATE, Results, lane
from bench.peers.stage import Lane, Stage

PLAIN = "ours, drafting off"
WITHOUT_LOOPS = "writing, without loops"


class Pair(NamedTuple):
    """Both sides' replies to one question."""

    kind: str
    ours: Reply
    theirs: Reply


def writing_rate(replies: list[Reply]) -> float:
    if not (written := sum(reply.written for reply in replies)):
        raise Unmeasured("wrong output: every reply ended at once")
    return written / sum(reply.writing for reply in replies)


def writing(result: Result, pairs: list[Pair], part: str = "writing alone") -> Result:
    ours = writing_rate([pair.ours for pair in pairs])
    theirs = writing_rate([pair.theirs for pair in pairs])
    return replace(result, part=part, unit=RATE, ours=[ours], theirs=[theirs])


def whole_wait(result: Result, pairs: list[Pair]) -> Result:
    """Two programs' replies differ in length, so each side is charged for as many tokens as we wrote, at its rate."""
    written = sum(pair.ours.written for pair in pairs)

    def seconds(replies: list[Reply]) -> list[float]:
        return [(sum(reply.reading for reply in replies) + written / writing_rate(replies)) / len(replies)]

    ours = seconds([pair.ours for pair in pairs])
    theirs = seconds([pair.theirs for pair in pairs])
    return replace(result, part="the whole wait", ours=ours, theirs=theirs)


def worst_kind(result: Result, pairs: list[Pair]) -> Result:
    by_kind = [
        writing(replace(result, note=kind), [pair for pair in pairs if pair.kind == kind], "writing, the worst kind")
        for kind in {pair.kind for pair in pairs if pair.ours.written}
    ]
    return min(by_kind, key=lambda each: each.ratio)


def without_loops(result: Result, pairs: list[Pair]) -> Results:
    if kept := [pair for pair in pairs if not pair.ours.loops]:
        counted = replace(result, note=f"{len(kept)} of {len(pairs)}")
        yield writing(counted, kept, WITHOUT_LOOPS)


def ask(stage: Stage, kinds: tuple[str, ...], contestants: dict[str, str]) -> list[tuple[Result, list[Pair]]]:
    """Each peer's result, and the replies if it ran. `contestants` is by label, with ours first."""
    questions = spec_bench.read(stage.data(spec_bench.FILE), stage.size(stage.options.questions, 1), kinds)
    texts = [question.text[: stage.size(len(question.text), 100)] for question in questions]
    prompts = stage.contestant("ours").encode([[{"role": "user", "content": text}] for text in texts])
    replies: dict[str, list[Reply]] = {label: [] for label in contestants}

    def answering(label: str) -> Callable[[Any], float]:
        def work(program: Any) -> float:
            answer = program.answer_plainly if label == PLAIN else program.answer
            reply = answer(prompts[len(replies[label])], stage.size(128, 8))
            replies[label].append(reply)
            return reply.reading + reply.writing

        return work

    lanes = [Lane(label, contestant, answering(label)) for label, contestant in contestants.items()]
    # Untimed, to load our kernels and to touch the cache's memory, which llama-server does as it starts.
    for ours in {name for name in contestants.values() if name.startswith("ours")}:
        stage.contestant(ours).answer_plainly(max(prompts, key=len), 2)
    found = []
    for result in stage.race("s", *lanes, rounds=len(prompts), warm=False):
        sides = zip(questions, replies[lanes[0].label], replies[result.peer], strict=False)
        pairs = [Pair(question.kind, ours, theirs) for question, ours, theirs in sides]
        if result.peer == PLAIN and any(pair.ours.tokens != pair.theirs.tokens for pair in pairs):
            raise Unmeasured("wrong output: drafting changed a reply")
        found.append((result, pairs))
    return found


def one_stream(stage: Stage) -> Results:
    peers = {PLAIN: "ours", "llama.cpp": "llama.cpp server", "llama.cpp, n-gram drafting": "llama.cpp n-gram server"}
    for result, pairs in ask(stage, KINDS, {"ours": "ours", **peers}):
        if not pairs:
            yield result
            continue
        yield whole_wait(result, pairs)
        yield writing(result, pairs)
        yield from without_loops(result, pairs)
        if result.peer == PLAIN:
            yield worst_kind(result, pairs)


def short_prompts(stage: Stage, contestants: dict[str, str]) -> Results:
    for result, pairs in ask(stage, SHORT, contestants):
        yield writing(result, pairs, part="") if pairs else result


def draft_model(stage: Stage) -> Results:
    return short_prompts(stage, {"ours": "ours draft model", "ours, by lookup": "ours", PLAIN: "ours"})


def avx2(stage: Stage) -> Results:
    return short_prompts(stage, {"ours": "ours AVX2", PLAIN: "ours AVX2", "llama.cpp AVX2": "llama.cpp AVX2 server"})


def many_streams(stage: Stage) -> Results:
    questions = spec_bench.read(stage.data(spec_bench.FILE), stage.size(32, 4), ("qa",))
    prompts = stage.contestant("ours").encode([[{"role": "user", "content": text}] for _, text in questions])
    drafted, plain = (methodcaller("batch", prompts, stage.size(24, 4), drafts) for drafts in (True, False))
    return stage.race(RATE, lane("ours", drafted), Lane(PLAIN, "ours", plain))
