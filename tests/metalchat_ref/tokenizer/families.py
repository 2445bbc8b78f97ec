"""One tokenizer of each family, as ours and as the `tokenizers` library's. Each is built once a test run."""

import json
from base64 import b64decode
from collections import Counter
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors

from metalchat_ref.tokenizer import Tokenizer
from metalchat_ref.tokenizer.splitting import LLAMA3_PATTERN, QWEN_PATTERN
from metalchat_ref.tokenizer.training import learn_merges
from tests.support import SMALL_MODEL, shared

FAMILIES = ["smollm2", "gpt2", "llama2", "llama3", "qwen", "gemma"]
TIKTOKEN = {"llama3": ("llama3/tokenizer.model", LLAMA3_PATTERN), "qwen": ("qwen/qwen.tiktoken", QWEN_PATTERN)}
CORPUS = (
    "The cat sat on the mat, and the other cat (the older one) sat.  It's 1066, isn't it?\n"
    "def the_cat(mat):\n    return mat.sat(the, other)\n<b>a</b> </b> café naïve 日本語 の 本\n"
)

# Text made of the fragments at which tokenizers differ. Libraries class unassigned characters differently.
FRAGMENTS = [
    *" \t\n\r\x85\xa0\x1c\u2003\u3000▁'0179٣½.,(_<>=sſ\u0301é日本🦩\ufeff",
    *("  ", "\r\n", "'s", "'LL", "the", " the", " cat", "other", "12345", " việc", "<0x41>", "Ġ", "<b>", "</b>"),
    *("<s>", "</s>", "<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<tool_call>", "<start_of_turn>"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(st.characters(exclude_categories=["Cs", "Cn"]), max_size=4))
texts = texts.map("".join)


def hub_file(repository, name):
    cached = try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))


def added_tokens(model):
    settings = json.loads(shared(f"models/{model}/tokenizer_config.json").read_bytes())
    return [AddedToken(**token) for token in settings["added_tokens_decoder"].values()]


def qwen():
    folder = shared("models/Qwen2.5-0.5B-Instruct")
    built = tokenizers.Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
    built.normalizer = normalizers.NFC()
    built.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    built.decoder = decoders.ByteLevel()
    built.add_tokens(added_tokens(folder.name))
    return built


def small_sentencepiece():
    """A byte-fallback vocabulary with no pipeline yet. It is trained on whole lines, so merges cross spaces."""
    lines = CORPUS.replace(" ", "▁").split("\n")
    merges = list(islice(learn_merges(Counter(lines)), 70))
    tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), *"".join(lines), *map("".join, merges)]
    ids = {token: id for id, token in enumerate(dict.fromkeys(tokens))}
    return tokenizers.Tokenizer(models.BPE(ids, merges, byte_fallback=True))


def gemma():
    """Gemma 3's pipeline and its 6,415 added tokens, on a small vocabulary."""
    built = small_sentencepiece()
    built.normalizer = normalizers.Replace(" ", "▁")
    built.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    built.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    built.add_tokens(added_tokens("gemma-3-270m-it"))
    built.post_processor = processors.TemplateProcessing("<bos> $A", None, [("<bos>", built.token_to_id("<bos>"))])
    return built


def saved(tokenizer):
    with TemporaryDirectory() as folder:
        tokenizer.save(path := str(Path(folder, "tokenizer.json")))
        return Path(path).read_text("utf-8")


@cache
def source(family):
    """The text of the family's tokenizer.json."""
    return {
        "smollm2": lambda: hub_file(SMALL_MODEL, "tokenizer.json").read_text("utf-8"),
        "gpt2": lambda: hub_file("openai-community/gpt2", "tokenizer.json").read_text("utf-8"),
        "llama2": lambda: shared("models/TinyLlama-1.1B-Chat-v1.0/tokenizer.json").read_text("utf-8"),
        "llama3": lambda: saved(from_tiktoken("llama3")),
        "qwen": lambda: qwen().to_str(),
        "gemma": lambda: gemma().to_str(),
    }[family]()


@cache
def ours(family):
    return Tokenizer(json.loads(source(family)))


@cache
def theirs(family):
    return tokenizers.Tokenizer.from_str(source(family))


def library_ids(family, text, add_special=False, allow_special=False):
    theirs(family).encode_special_tokens = not allow_special
    return theirs(family).encode(text, add_special_tokens=add_special).ids


@cache
def from_tiktoken(family):
    name, pattern = TIKTOKEN[family]
    return Tokenizer.from_tiktoken(shared(f"tokenizers/{name}"), pattern)


@cache
def tiktoken_encoding(family):
    name, pattern = TIKTOKEN[family]
    lines = map(bytes.split, shared(f"tokenizers/{name}").read_bytes().splitlines())
    ranks = {b64decode(token): int(rank) for token, rank in lines}
    return tiktoken.Encoding(family, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
