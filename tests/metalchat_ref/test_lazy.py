import json.decoder
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.lazy import exports


@given(st.from_regex(r"[a-z_]+", fullmatch=True))
def test_a_name_is_imported_only_when_it_is_asked_for(other):
    find = exports("json", ["JSONDecoder"], "encoder", "decoder", "absent")
    assert find("JSONDecoder") is json.decoder.JSONDecoder
    with pytest.raises(AttributeError, match=f"module 'json' has no attribute '{other}'"):
        find(other)


@pytest.mark.parametrize("name", ["metalchat_ref", "metalchat_ref.trace", "interpreter", "solvers"])
def test_every_promised_name_exists(name):
    package = import_module(name)
    assert package.__all__ and all(getattr(package, promised).__name__ == promised for promised in package.__all__)
