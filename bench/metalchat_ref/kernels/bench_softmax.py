from bench.metalchat_ref.kernels.support import benchmark_of

test_softmax = benchmark_of("softmax")
