import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels.tiling import locate, plan


@given(st.integers(1, 700), st.integers(1, 5000), st.integers(1, 4), st.sampled_from([4, 6]))
def test_the_jobs_visit_every_tile_of_every_panel_once(rows, width, count, height):
    x, panels = np.empty((rows, width), np.float32), np.empty((count, 1, 1), np.float32)
    blocks, tiles = plan(x, height)
    visited = [locate(job, panels, tiles, height)[:2] for job in range(blocks * count * tiles)]
    assert sorted(v for v in visited if v[0] < rows) == [(m, p) for m in range(0, rows, height) for p in range(count)]
