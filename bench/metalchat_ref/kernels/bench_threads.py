from metalchat_ref.kernels import threads


def test_hand_a_call_to_the_kernels_thread(benchmark):
    benchmark(threads.run, 1, int)
