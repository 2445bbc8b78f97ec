import dataclasses
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from metalchat_ref import FilesystemRepository, load
from metalchat_ref.generation.likelihood import kl_divergence
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.model.config import Config
from metalchat_ref.repository import calibration
from tests import tiny
from tests.metalchat_ref.tokenizer.families import FAMILIES, ours
from tests.oracles.model_cases import CASES
from tests.support import SMALL_MODEL, shared

IDS = tiny.ids(20)


def logits(folder, **settings):
    return load(folder, precision="q4", **settings).transformer.logits(IDS)


def test_the_bits_depend_on_neither_threads_nor_limits_nor_what_was_stored(store, tmp_path):
    folder = tiny.save(tmp_path / "model")
    first = logits(folder, threads=1)
    assert tiny.same_bits(logits(folder), first)
    assert not tiny.same_bits(tiny.transformer(precision="q4").logits(IDS), first)  # which is not calibrated
    for path in store.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert tiny.same_bits(logits(folder, threads=tiny.THREADS[-1], context=20), first)
    shutil.rmtree(store)
    assert tiny.same_bits(
        FilesystemRepository(folder, load_file).retrieve_transformer(precision="q4").logits(IDS), first
    )


def test_a_copy_shares_its_calibration_and_other_weights_options_or_text_do_not(store, tmp_path, monkeypatch):
    calls = []
    calibrate = calibration.calibrate
    monkeypatch.setattr(calibration, "calibrate", lambda *args: calls.append(None) or calibrate(*args))
    folder = tiny.save(tmp_path / "model")
    logits(folder)
    logits(shutil.copytree(folder, tmp_path / "copy"))
    assert len(calls) == 1
    logits(tiny.save(folder, weights=tiny.tensors(seed=1)))
    logits(tiny.save(folder, weights=tiny.tensors(seed=1), rms_norm_eps=0.1))
    monkeypatch.setattr(calibration, "RECIPE", "another text")
    logits(folder)
    assert len(calls) == 4


def test_every_kernel_set_gets_the_same_weights(store, tmp_path):
    folder = tiny.save(tmp_path / "model")
    sets = NUMBA, NUMPY, NUMBA.replace(matmul=lambda x, w: x @ w.T)
    layers = [load(folder, precision="q4", kernels=each).transformer.weights.layers[1] for each in sets]
    packed, *plain = (layer.down_proj.weight for layer in layers)
    assert all(np.array_equal(NUMBA.embed(packed, np.arange(len(w))), w) for w in plain)


@pytest.mark.parametrize(("case", "family"), list(zip(list(CASES)[::3], FAMILIES, strict=False)))
def test_any_tokenizer_calibrates_every_matrix_of_a_model_with_few_ids_and_positions(case, family):
    config = dataclasses.replace(Config.from_json(CASES[case]), max_position_embeddings=16)
    found = calibration.calibrate(config, tiny.tensors(case), ours(family), 1)
    assert len(found) == 4 * config.num_hidden_layers
    assert all(np.isfinite(info.column_scales).all() and info.steps for info in found.values())


def test_a_folder_without_a_tokenizer_loads_uncalibrated_and_says_so(store, tmp_path, caplog):
    (tiny.save(tmp_path / "model") / "tokenizer.json").unlink()
    found = FilesystemRepository(tmp_path / "model").retrieve_transformer(precision="q4").logits(IDS)
    assert tiny.same_bits(found, tiny.transformer(precision="q4").logits(IDS)) and "calibrated" in caplog.text


def test_a_real_model_stays_near_float32():
    exact, rounded = (load(SMALL_MODEL, precision=precision) for precision in ("f32", "q4"))
    ids = exact.encode(shared("wikitext-2/test.txt").read_text("utf-8")[:3000])[:512]
    pairs = zip(exact.transformer.logits(ids), rounded.transformer.logits(ids), strict=True)
    assert np.mean([kl_divergence(*pair) for pair in pairs]) < 0.07  # plain rounding gives 0.19
