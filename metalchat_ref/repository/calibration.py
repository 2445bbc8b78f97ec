"""Calibration: run a model on a short text, and note how large the inputs of each matrix are, column by column.

q4 then keeps the columns with large inputs most accurately (`kernels/outliers.py`). Which they are depends far more on
the model than on the text, so one page of prose, dialogue and code serves: `calibration.txt`. Each of its paragraphs is
a sequence of its own, since a first token has inputs like no other, and every later token attends to it.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from metalchat_ref.files import digest, text_digest
from metalchat_ref.kernels import NUMBA, threads
from metalchat_ref.kernels.outliers import column_scales, column_sizes
from metalchat_ref.kernels.pack import UNKNOWN, MatrixInfo, Packed, find_steps
from metalchat_ref.kernels.simd.jit import DIGEST
from metalchat_ref.model.batch import Batch, Chunk
from metalchat_ref.model.cache import KVCache, PageTable, pages_for
from metalchat_ref.model.config import Config
from metalchat_ref.model.transformer import Transformer
from metalchat_ref.repository.stored import stored, stored_digest
from metalchat_ref.tokenizer import Tokenizer

TEXT = Path(__file__).with_suffix(".txt").read_text("utf-8")
RECIPE = f"rotated, text {text_digest(TEXT)[:12]}"  # results record it, so that no run mixes two kinds of q4

Calibration = dict[str, MatrixInfo]  # by the name of the matrix
Tensors = Mapping[str, np.ndarray]
HEAD = "lm_head"  # it stays in q8


def calibrate(config: Config, tensors: Tensors, tokenizer: Tokenizer, thread_count: int | None) -> Calibration:
    """The column scales of each matrix, and the steps that go with them."""
    scales = _measure(config, tensors, _paragraphs(tokenizer, config), thread_count)
    calibration: Calibration = {}

    def search(w: np.ndarray, precision: str, info: MatrixInfo = UNKNOWN) -> None:
        if info.name in scales:
            calibration[info.name] = find_steps(w, precision, MatrixInfo(info.name, scales[info.name]))

    Transformer(config, tensors, "q4", dataclasses.replace(NUMBA, pack=search, pack_table=search), threads=thread_count)
    return calibration


def _measure(
    config: Config, tensors: Tensors, sequences: list[list[int]], thread_count: int | None
) -> dict[str, np.ndarray]:
    """The column scales. The model that measures them is in q4 too, to take no more memory than the final one."""
    weight_sizes = {}
    scales = {}

    def pack(w: np.ndarray, precision: str, info: MatrixInfo = UNKNOWN) -> tuple[str, Packed | None]:
        if info.name == HEAD:
            return info.name, None
        weight_sizes[info.name] = column_sizes(w)
        guess = column_scales(weight_sizes[info.name], np.ones(w.shape[1], np.float32))  # as if all inputs were alike
        return info.name, NUMBA.pack(w, precision, MatrixInfo(info.name, guess))

    def matmul(x: np.ndarray, named: tuple[str, Packed | None]) -> np.ndarray:
        name, w = named
        if w is None:  # no one wants the logits
            return x
        scales[name] = column_scales(weight_sizes[name], column_sizes(x))
        return NUMBA.matmul(x, w)

    measuring = dataclasses.replace(NUMBA, pack=pack, matmul=matmul)
    transformer = Transformer(config, tensors, "q4", measuring, threads=thread_count)
    _run(transformer, sequences)
    return scales


def _paragraphs(tokenizer: Tokenizer, config: Config) -> list[list[int]]:
    """The text's ids, as far as this model can read them."""
    paragraphs = []
    for paragraph in TEXT.split("\n\n"):
        ids = [id for id in tokenizer.prefix_ids + tokenizer.encode(paragraph) if id < config.vocab_size]
        paragraphs.append(ids[: config.max_position_embeddings] or [0])
    return paragraphs


def _run(transformer: Transformer, sequences: list[list[int]]) -> None:
    """All in one pass, so that each matrix sees its inputs at once. The engine would cut them into several."""
    cache = KVCache(transformer.config, transformer.cache_dtype, sum(pages_for(len(ids)) for ids in sequences))
    chunks = [Chunk(PageTable(), ids, num_logits=len(ids)) for ids in sequences]
    for chunk in chunks:
        cache.allocate(chunk.page_table, len(chunk.tokens))
    with threads.limit(transformer.threads):
        transformer.forward(Batch(chunks), cache)


def calibrate_once(
    config: Config, tensors: Tensors, weights: list[Path], tokenizer: Path, thread_count: int | None
) -> Calibration:
    """`calibrate`, kept on disk. It depends on the model, and in its last bits on our code and the CPU."""
    model = [*map(stored_digest, [*weights, tokenizer]), json.dumps(dataclasses.asdict(config), default=sorted)]
    package = Path(__file__).parents[1]
    code = [path for part in ("model", "tokenizer", "repository") for path in sorted((package / part).glob("*.py"))]
    version = [RECIPE, DIGEST, np.__version__, *map(digest, code)]

    def compute() -> bytes:
        return _save(calibrate(config, tensors, Tokenizer.from_file(tokenizer), thread_count))

    return _load(stored(model, version, compute))


def _save(calibration: Calibration) -> bytes:
    arrays = {}
    for name, info in calibration.items():
        assert info.column_scales is not None and info.steps
        arrays[f"{name} columns"] = info.column_scales
        arrays[f"{name} groups"], arrays[f"{name} rows"] = info.steps
    return safetensors.numpy.save(arrays)


def _load(saved: bytes) -> Calibration:
    arrays = safetensors.numpy.load(saved)
    names = {key.split()[0] for key in arrays}
    return {n: MatrixInfo(n, arrays[f"{n} columns"], (arrays[f"{n} groups"], arrays[f"{n} rows"])) for n in names}
