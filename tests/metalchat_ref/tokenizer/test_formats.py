import json
from base64 import b64encode
from contextlib import suppress
from functools import cache

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import decoders, normalizers, pre_tokenizers, processors

from metalchat_ref import InputError, Tokenizer
from tests.metalchat_ref.tokenizer.families import CORPUS, saved, small_sentencepiece

pytestmark = pytest.mark.filterwarnings("ignore:the vocabulary has no byte")

TOKENS = [*(bytes([byte]) for byte in range(256)), b"ca", b"cat"]
TIKTOKEN = "".join(f"{b64encode(token).decode()} {rank}\n" for rank, token in enumerate(TOKENS))


@cache
def byte_level():
    return saved(Tokenizer.train(CORPUS, 270, special_tokens=["<|begin_of_text|>"]))


@cache
def byte_fallback():
    built = small_sentencepiece()
    built.add_special_tokens(["<s>", "</s>"])
    built.normalizer = normalizers.Sequence(
        [normalizers.NFC(), normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    built.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.Metaspace()])
    built.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Strip(" ", 1)])
    ends = [(token, built.token_to_id(token)) for token in ("<s>", "</s>")]
    built.post_processor = processors.TemplateProcessing("<s> $A </s>", None, ends)
    return built.to_str()


def changed(text, path, value):
    spec = place = json.loads(text)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return spec


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "vocab").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "vocab"

    return write


@pytest.mark.parametrize(
    "text",
    [
        byte_fallback,
        lambda: byte_fallback().replace("<0x09>", r"\t"),
        lambda: json.dumps(changed(byte_level(), ["pre_tokenizer", "pretokenizers", 1, "add_prefix_space"], True)),
    ],
)
def test_less_usual_pipelines_give_the_librarys_ids(text, file):
    expected = tokenizers.Tokenizer.from_str(text()).encode(CORPUS).ids
    assert Tokenizer.from_file(file(text())).encode(CORPUS, add_special=True) == expected


def test_both_spellings_of_merges_are_read():
    spec = json.loads(byte_level())
    joined = changed(byte_level(), ["model", "merges"], [" ".join(pair) for pair in spec["model"]["merges"]])
    assert Tokenizer(joined).vocabulary.ranks == Tokenizer(spec).vocabulary.ranks != {}


def test_files_saved_on_windows_read_the_same(file):
    text = "\ufeff" + json.dumps(json.loads(byte_level()), indent=2).replace("\n", "\r\n")
    assert Tokenizer.from_file(file(text)).encode(CORPUS) == Tokenizer(json.loads(byte_level())).encode(CORPUS)
    assert Tokenizer.from_tiktoken(file("\ufeff" + TIKTOKEN.replace("\n", "\r\n\r\n"))).encode("cats") == [257, 115]


@pytest.mark.parametrize(("special", "id"), [(["<end>"], 258), ({"<end>": 300}, 300)])
def test_a_tiktoken_file_takes_other_special_tokens(special, id, file):
    tokenizer = Tokenizer.from_tiktoken(file(TIKTOKEN), r"\w+", special)
    assert tokenizer.encode("cat!<end>", add_special=True, allow_special=True) == [257, 33, id]


SPLIT = ["pre_tokenizer", "pretokenizers", 0]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["normalizer"], {"type": "Lowercase"}, "normalizer: Lowercase is not supported"),
        (["normalizer"], {"type": "Sequence", "normalizers": [{"type": "NFC"}] * 33}, "more than 32 steps"),
        (["pre_tokenizer"], {"type": "Whitespace"}, "pre_tokenizer: Whitespace is not supported"),
        (["pre_tokenizer"], None, "model: it must spell any text"),
        (["post_processor"], {"type": "BertProcessing"}, "post_processor: BertProcessing is not supported"),
        (["decoder"], {"type": "WordPiece"}, "decoder: WordPiece is not supported"),
        (["model", "type"], "Unigram", "model: Unigram is not supported"),
        (["model", "dropout"], 0.1, "dropout is not supported"),
        (["model", "end_of_word_suffix"], "</w>", "end_of_word_suffix is not supported"),
        (["model", "merges", 0], ["q", "q"], "the merge of 'q' and 'q'"),
        (["model", "vocab", "a"], 0, "an id of its own"),
        (["model", "vocab", "a"], 10**9, "an id of its own"),
        (["added_tokens", 0, "single_word"], True, "single_word is not supported"),
        (["added_tokens", 0, "content"], "x" * 1001, "from 1 to 1,000 characters"),
        (["added_tokens", 0, "id"], 97, "has the id 97, which is 'a'"),
        ([*SPLIT, "behavior"], "Removed", "Split is not supported.*Removed"),
        ([*SPLIT, "invert"], True, "Split is not supported"),
        ([*SPLIT, "pattern", "Regex"], "(a)", "capturing group"),
        ([*SPLIT, "pattern", "Regex"], "(?:a{9999}){9999}", "repeats written out"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(path, value, message, file):
    with pytest.raises(InputError, match=f"vocab: .*{message}"):
        Tokenizer.from_file(file(json.dumps(changed(byte_level(), path, value))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"model": {"vocab"', "not valid JSON: .* line 1"),
        (b"\xff\xfe{", "not UTF-8"),
        ("[]", "must hold a JSON object"),
        ("{}", "'model' is missing"),
        pytest.param("[" * 200_000, "recursion depth", id="deep"),
    ],
)
def test_a_broken_file_is_refused(content, message, file):
    with pytest.raises(InputError, match=f"vocab.*{message}"):
        Tokenizer.from_file(file(content))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="absent.json: no such file"):
        Tokenizer.from_file(tmp_path / "absent.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [("YQ== 0\nY!== 1", "line 2 is not a token"), (b"\n\x0e\xff", "not UTF-8"), ("YQ== 0", "all 256 bytes")],
)
def test_a_broken_tiktoken_file_is_refused(content, message, file):
    with pytest.raises(InputError, match=message):
        Tokenizer.from_tiktoken(file(content))


def places(value, path=()):
    """The path to each part of a spec, but only to the ends of its long lists."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys if len(keys) < 20 else [keys[0], keys[-1]]:
        yield (*path, key)
        yield from places(value[key], (*path, key))


ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    2**70,
    "",
    "a",
    "a b",
    "(",
    "\ud800",
    "Sequence",
    [],
    [0],
    ["a", "b"],
    [[]],
    {},
    {"a": 1},
]


@pytest.mark.parametrize("text", [byte_level, byte_fallback])
def test_an_odd_value_anywhere_is_refused_or_gives_a_working_tokenizer(text):
    working = 0
    for path in places(json.loads(text())):
        for value in ODD:
            try:
                tokenizer = Tokenizer(changed(text(), path, value))
            except InputError:
                continue
            ids = tokenizer.encode("the <s>cat 12 🦩\0", add_special=True, allow_special=True)
            assert "🦩" in tokenizer.decode(ids), (path, value)
            working += 1
    assert working > 100


@settings(max_examples=300)
@given(st.sampled_from([byte_level, byte_fallback, None]), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3))
def test_damaged_bytes_raise_nothing_but_a_refusal(tmp_path_factory, text, where, lost, inserted):
    data = (text() if text else TIKTOKEN).encode()
    start = int(where * len(data))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[:start] + inserted + data[start + lost :])
    with suppress(InputError):
        tokenizer = Tokenizer.from_file(path) if text else Tokenizer.from_tiktoken(path)
        assert tokenizer.decode(tokenizer.encode(CORPUS))
