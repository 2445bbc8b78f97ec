import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers.messages import at, notice


@given(outer=st.text(), inner=st.text())
def test_places_read_from_the_outside_in(outer, inner):
    with pytest.raises(InputError) as caught, at(outer), at(inner):
        raise InputError("cause")
    assert str(caught.value) == f"{outer}: {inner}: cause"


def test_a_notice_cannot_drive_the_terminal(caplog):
    notice("100% \x1b[2J")
    assert caplog.messages == ["100% \\x1b[2J"]
