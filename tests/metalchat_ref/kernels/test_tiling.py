import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.tiling import LEAD, OWN_ROWS, look_ahead, plan, share


@given(rows=st.integers(0, 2000), threads=st.integers(1, 96))
def test_every_thread_gets_one_job_and_rows_are_cut_only_into_large_blocks(rows, threads):
    blocks, parts = plan(rows, threads)
    assert blocks * parts == threads
    assert blocks == 1 or rows // blocks >= OWN_ROWS


@given(count=st.integers(0, 5000), members=st.integers(1, 96))
def test_shares_cover_everything_once_and_differ_by_one_at_most(count, members):
    shares = [range(*share(count, member, members)) for member in range(members)]
    assert [thing for one in shares for thing in one] == list(range(count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@given(first=st.integers(0, 100), count=st.integers(1, 200), tiles=st.integers(2, 90))
def test_a_panels_tiles_fetch_the_same_steps_of_the_next_without_a_gap(first, count, tiles):
    panels, fetched = np.empty((3, 300, LANES), np.int32), set()
    for tile in range(tiles):
        start, pace = look_ahead(panels, 1, (first, first + count), tile, tiles)
        fetched.update(range(start + first * pace, start + (first + count) * pace))
    assert fetched >= set(range((600 + first) * LANES, (600 + first + count) * LANES))


def test_a_lone_tile_fetches_just_ahead_of_itself():
    assert look_ahead(np.empty((3, 10, LANES), np.int32), 2, (0, 10), 0, 1) == (20 * LANES + LEAD, LANES)
