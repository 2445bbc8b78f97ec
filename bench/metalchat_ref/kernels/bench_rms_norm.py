from bench.metalchat_ref.kernels.support import benchmark_of

test_rms_norm = benchmark_of("rms_norm")
