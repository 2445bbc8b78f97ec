from tests.solvers.support import numbered, solve


def test_resume_a_finished_run(benchmark, tmp_path):
    rows = numbered(10_000)
    solve(tmp_path, rows=rows)
    assert benchmark.pedantic(solve, (tmp_path, None, rows), rounds=3).summary["num_total"] == len(rows)
