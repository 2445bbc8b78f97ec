from bench.metalchat_ref.kernels.support import benchmark_of

test_matmul = benchmark_of("matmul", ["q8", "q4"])
