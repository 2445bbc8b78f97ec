from solvers.dtypes import SampleScore
from solvers.scoring.metrics import FieldMetric


def test_mean(benchmark):
    scores = [SampleScore(values={"x": i % 2}) for i in range(100_000)]
    assert benchmark(FieldMetric(type="mean", field="x").compute, scores)[0].value == 0.5
