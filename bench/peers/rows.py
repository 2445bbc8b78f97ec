"""Every row of the benchmark, in the order of the page. The work is in the four modules that this imports."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bench.peers import costs, likelihoods, replies, speed
from bench.peers.results import Result
from bench.peers.stage import Stage

ALL, AUTO = ("auto", "q8", "q4"), ("auto",)


class Row(NamedTuple):
    title: str
    measure: Callable[[Stage], speed.Results]
    precisions: tuple[str, ...] = ALL
    models: str = "each"  # or only the "first" or the "last" of those given, or the random "shapes"
    table: str = "speed"  # its place in method.md
    charted: bool = False


ROWS = {
    "replies": Row("Replies", replies.one_stream, table="replies", charted=True),
    "batch-replies": Row("32 replies at once", replies.many_streams, table="replies"),
    "drafting": Row("Writing with a draft model", replies.draft_model, AUTO, "last", "replies"),
    "surfaces": Row("A reply through generate, with top-p", speed.surfaces, ALL, "first", "replies"),
    "prefill-512": Row("Prefill, 512 tokens", partial(speed.prefill, tokens=512), charted=True),
    "prefill-4096": Row("Prefill, 4,096 tokens", partial(speed.prefill, tokens=4096), charted=True),
    "prefill-32": Row("Prefill, 32 tokens", partial(speed.prefill, tokens=32), ALL, "first"),
    "decode": Row("Decode, drafting off", speed.decode, charted=True),
    "decode-2048": Row("Decode at depth 2,048", speed.decode_deep),
    "batch": Row("Decode, 32 streams", speed.decode_batch, charted=True),
    "short-pass": Row("A pass of one row", speed.short_pass),
    "neighbour": Row("Decode beside one busy process", speed.busy_neighbour, ALL, "first"),
    "shapes": Row("Decode with top-p", speed.shape, ALL, "shapes", "vocabularies"),
    "avx2-replies": Row("AVX2: writing replies", replies.avx2, ALL, "first", "avx2"),
    "avx2-prefill": Row("AVX2: prefill, 512 tokens", partial(speed.avx2, phase="prefill"), ALL, "first", "avx2"),
    "avx2-decode": Row("AVX2: decode, drafting off", partial(speed.avx2, phase="decode"), ALL, "first", "avx2"),
    "evaluation": Row("100 rows of GSM8K", costs.evaluation, AUTO, "first", "evaluation"),
    "multiple-choice": Row("Multiple choice", likelihoods.multiple_choice, ("auto", "q8"), "first", "evaluation"),
    "perplexity": Row("Perplexity", likelihoods.perplexity, ("auto", "q8"), "first", "evaluation"),
    "quality": Row("Mean KL divergence from float32", likelihoods.divergence, table="costs"),
    "bytes": Row("Size of the weights", costs.weight_bytes, table="costs"),
    "accuracy": Row("Accuracy", likelihoods.accuracy, ALL, "first", "costs"),
    "memory": Row("Peak memory", costs.memory, table="costs"),
    "start": Row("Start to first token", costs.warm_start, ALL, "first", "costs"),
    "compile": Row("First start ever", costs.first_start, ALL, "first", "costs"),
}


def title(result: Result) -> str:
    return ", ".join(filter(None, [ROWS[result.row].title, result.part]))
