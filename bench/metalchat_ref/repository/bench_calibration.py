from metalchat_ref import HuggingFaceRepository
from metalchat_ref.repository.calibration import calibrate
from tests.support import SMALL_MODEL


def test_calibrate(benchmark):
    repository = HuggingFaceRepository(SMALL_MODEL)
    arguments = repository.retrieve_options(), repository.retrieve_tensors(), repository.retrieve_tokenizer(), None
    benchmark.pedantic(calibrate, arguments, rounds=2, warmup_rounds=1)


def test_load_with_a_stored_calibration(benchmark):
    retrieve = HuggingFaceRepository(SMALL_MODEL).retrieve_transformer
    benchmark.pedantic(retrieve, kwargs={"precision": "q4"}, rounds=3, warmup_rounds=1)
