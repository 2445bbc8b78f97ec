from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.generation.stopping import StopStrings


def visible(text, stops):
    """The text up to the first stop string to be completed, reading a character at a time; None without one."""
    for end in range(len(text) + 1):
        if ended := [stop for stop in stops if text[:end].endswith(stop)]:
            return text[: end - max(map(len, ended))]
    return None


@settings(max_examples=400)
@given(st.lists(st.text("abé", max_size=4)), st.lists(st.text("abé", min_size=1, max_size=4), max_size=3))
def test_the_outcome_does_not_depend_on_the_pieces(pieces, stops):
    stopper, shown, text = StopStrings(stops), "", ""
    for piece in pieces:
        shown, text = shown + stopper.push(piece), text + piece
        wanted = visible(text, stops)
        assert stopper.stopped == (wanted is not None)
        assert shown + stopper.held == (text if wanted is None else wanted)
        assert not stopper.held or any(stop.startswith(stopper.held) for stop in stops)


def test_only_a_possible_start_is_held_back():
    stopper = StopStrings(["END"])
    assert [stopper.push(piece) for piece in ("aE", "x", "E", "N", "Db", "c")] == ["a", "Ex", "", "", "", ""]
