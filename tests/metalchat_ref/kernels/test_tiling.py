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


@given(steps=st.integers(1, 300), tiles=st.integers(1, 90))
def test_the_fetching_leaves_no_gap_and_is_ahead_of_the_reading(steps, tiles):
    panels = np.empty((3, steps, LANES), np.int32)
    for visit in range(2 * tiles):
        (start, pace), (following, _) = look_ahead(visit, panels, tiles), look_ahead(visit + 1, panels, tiles)
        assert start <= following <= start + steps * pace
        if visit % tiles == 0:  # the first tile on a panel reads it from memory, and has fetched its end by then
            assert start + steps * pace >= (visit // tiles + 1) * steps * LANES + LEAD - 1
