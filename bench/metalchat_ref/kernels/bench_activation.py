from bench.metalchat_ref.kernels.support import benchmark_of

test_activation = benchmark_of("activation")
