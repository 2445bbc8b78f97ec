from bench.metalchat_ref.kernels.support import benchmark_of

test_store = benchmark_of("store")
