import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.model.config import Config
from metalchat_ref.model.rotation import Rotation, frequencies
from tests import tiny
from tests.oracles.model_cases import REAL_CONFIGS
from tests.support import shared

head_dims, thetas = st.integers(1, 128).map(lambda half: 2 * half), st.floats(100, 1e7)


@pytest.mark.parametrize("name", REAL_CONFIGS)
def test_every_layers_frequencies_are_those_of_transformers(name):
    """A short prompt hides a wrong scaling factor (Llama 3.1 has 8, and 3.2 has 32); the table does not."""
    config = Config.from_json(json.loads(shared(f"models/{name}/config.json").read_text()))
    np.testing.assert_allclose([frequencies(rotation) for rotation in config.rotations], tiny.ARRAYS[name], rtol=2e-7)


@given(head_dims, thetas, st.floats(1, 64))
def test_llama3_slows_only_long_wavelengths(head_dim, theta, factor):
    plain = theta ** -(np.arange(0, head_dim, 2) / head_dim)
    slowed, wavelength = plain / frequencies(Rotation(head_dim, theta, factor, (8192, 1, 4))), 2 * np.pi / plain
    assert np.allclose(slowed[wavelength < 2048], 1) and np.allclose(slowed[wavelength > 8192], factor)
    assert (np.diff(slowed) > -1e-5 * factor).all()


@given(head_dims, thetas, st.integers(0, 10_000))
def test_linear_scaling_divides_the_position(head_dim, theta, position):
    stretched = Rotation(head_dim, theta, 4.0).angles(np.array([4 * position]))
    assert np.array_equal(stretched, Rotation(head_dim, theta).angles(np.array([position])))


@given(head_dims, thetas, st.lists(st.integers(0, 131_071), min_size=1))
def test_an_angle_depends_on_its_position_alone(head_dim, theta, positions):
    rotation = Rotation(head_dim, theta)
    cos, sin = rotation.angles(np.array(positions))
    assert cos.shape == (len(positions), head_dim // 2) and cos.dtype == sin.dtype == np.float32
    assert np.allclose(cos**2 + sin**2, 1) and np.allclose(sin[:, 0], np.sin(positions), atol=1e-6)
    assert np.array_equal((cos[-1:], sin[-1:]), rotation.angles(np.array(positions[-1:])))
