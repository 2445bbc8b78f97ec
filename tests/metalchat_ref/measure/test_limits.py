import json
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.peers import shapes
from metalchat_ref.measure import limits
from metalchat_ref.model.config import Config
from tests.support import shared


def published(name):
    return Config.from_json(json.loads(shared(f"models/{name}/config.json").read_bytes()))


def test_a_token_costs_two_operations_a_parameter():
    assert limits.operations(published("Llama-3.2-1B-Instruct"), 0) == pytest.approx(2 * 1.236e9, rel=0.001)


def test_llama_8b_caches_128_kib_a_token():
    assert 2 * limits.cached_values(published("Llama-3.1-8B"), 1000) == 1000 * 128 * 1024


@given(st.sampled_from(list(shapes.CONFIGS.values())), st.integers(1, 9), st.integers(1, 4))
def test_operations_count_every_matrix_of_the_checkpoint(file, layers, groups):
    file = file | {"num_hidden_layers": layers, "num_key_value_heads": groups, "num_attention_heads": 2 * groups}
    weights = sum(prod(shape) for shape in shapes.tensor_shapes(file).values() if len(shape) == 2)
    assert limits.operations(Config.from_json(file), 0) == 2 * weights


@given(st.integers(512, 30000))
def test_past_the_window_only_full_layers_read_more(depth):
    gemma = Config.from_json(shapes.CONFIGS["Gemma-3-270m-shape"])  # 3 of its 18 layers see everything
    assert limits.cached_values(gemma, depth + 1) - limits.cached_values(gemma, depth) == 3 * 2 * 256
