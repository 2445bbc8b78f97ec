from bench.metalchat_ref.kernels.support import benchmark_of

test_rope = benchmark_of("rope")
