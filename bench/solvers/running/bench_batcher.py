from itertools import count

from tests.solvers.support import numbered, python_solver, solve

MANY = python_solver("""def run_solver(sample, model, trace):
    for _ in range(100):
        model.predict("q")
    return trace""")


def test_a_hundred_batches_of_calls(benchmark, tmp_path):
    runs = count()
    result = benchmark(lambda: solve(tmp_path / str(next(runs)), {"solver": MANY, "scorers": []}, numbered(64)))
    assert result.summary["num_errors"] == 0
