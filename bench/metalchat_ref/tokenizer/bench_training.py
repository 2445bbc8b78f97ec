"""Training 8,192 tokens on 1 MB of English, beside the `tokenizers` library on one thread."""

import tokenizers
from tokenizers import models, pre_tokenizers, trainers

from bench.metalchat_ref.tokenizer.bench_tokenizer import english, megabyte
from metalchat_ref import Tokenizer


def test_train(benchmark):
    assert len(benchmark.pedantic(Tokenizer.train, (megabyte(english), 8192), rounds=3)) == 8192


def test_train_with_tokenizers(benchmark, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    library = tokenizers.Tokenizer(models.BPE())
    library.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=8192, initial_alphabet=alphabet, show_progress=False)
    benchmark.pedantic(library.train_from_iterator, ([megabyte(english)], trainer), rounds=3)
