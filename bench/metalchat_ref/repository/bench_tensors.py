from metalchat_ref import HuggingFaceRepository
from tests.support import SMALL_MODEL


def test_read_every_tensor(benchmark):
    repository = HuggingFaceRepository(SMALL_MODEL)
    benchmark.extra_info["bytes"] = benchmark(
        lambda: sum(each.nbytes for each in repository.retrieve_tensors().values())
    )
