from bench.metalchat_ref.kernels.support import benchmark_of

test_attention = benchmark_of("attention", ["f32", "bf16"])
