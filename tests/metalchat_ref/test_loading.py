import hashlib
import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from metalchat_ref import FilesystemRepository, InputError, Tokenizer, load
from metalchat_ref.generation.chat import ChatTemplate
from metalchat_ref.kernels import NUMPY
from metalchat_ref.loading import eos_ids, identify, named_tokens, template_source
from tests.scripted import small_tokenizer
from tests.support import SMALL_MODEL, shared


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return FilesystemRepository(folder)


@pytest.fixture
def tiny(tmp_path):
    folder = tmp_path / "tiny"
    folder.mkdir()
    Tokenizer.train("hello hello", vocab_size=258).save(folder / "tokenizer.json")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    write(folder, config={"model_type": "llama", "vocab_size": 258, "tie_word_embeddings": True, **sizes})
    shapes = {"embed_tokens": (258, 32), "norm": 32}
    shapes |= {f"layers.0.{name}_layernorm": 32 for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (32, 32) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (32, 32) for name in ("gate", "up", "down")}
    random = np.random.default_rng(0)
    tensors = {f"model.{name}.weight": random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    return folder


ids = st.none() | st.integers(0, 9) | st.lists(st.integers(0, 9))


@given(ids, ids, st.sampled_from(["<|im_end|>", {"content": "<|im_end|>"}]))
def test_a_reply_ends_at_any_eos_that_any_file_names(tmp_path_factory, first, second, spelling):
    repository = write(
        tmp_path_factory.mktemp("model"),
        config={"eos_token_id": first},
        generation_config={"eos_token_id": second},
    )
    eos_token = named_tokens(repository, {"eos_token": spelling})["eos_token"]
    assert eos_ids(repository, small_tokenizer(), eos_token) == {2, *np.hstack([first, second])} - {None}


def test_gemma_3s_files_give_its_end_of_turn_and_its_template():
    repository = FilesystemRepository(shared("models/gemma-3-270m-it"))
    settings = repository.read_json("tokenizer_config.json")
    tokens = named_tokens(repository, settings)
    assert eos_ids(repository, small_tokenizer(), tokens["eos_token"]) == {1, 106}
    assert "<start_of_turn>" in template_source(repository, settings) and tokens["bos_token"] == "<bos>"


def test_each_form_of_chat_template_is_read(tmp_path):
    def rendered(source, tools=None):
        source = template_source(write(tmp_path), {"chat_template": source})
        return ChatTemplate(source, small_tokenizer()).render([{"role": "user", "content": "hi"}], tools)

    plain, with_tools = "\nA {{ messages[0].content }}\n \n", "B {{ messages[0].content }} {{ tools[0].name }}"
    listed = [{"name": "default", "template": plain}, {"name": "tool_use", "template": with_tools}]
    assert rendered(plain) == rendered(listed[:1]) == rendered(listed) == "\nA hi\n "
    assert rendered(listed, [{"name": "f"}]) == "B hi f"
    with pytest.raises(InputError, match="a template named default"):
        rendered(listed[1:])
    (tmp_path / "chat_template.jinja").write_bytes(b"\xef\xbb\xbfC\r\n{{ messages[0].content }}")
    assert rendered(plain) == "C\nhi"


def test_a_folder_loads_by_any_spelling_and_wins_over_the_hub(tiny, monkeypatch):
    monkeypatch.chdir(tiny.parent)
    want = FilesystemRepository(tiny).retrieve_transformer(kernels=NUMPY).logits([1, 2])
    for name in (tiny, "tiny", "./tiny/", FilesystemRepository(tiny)):
        model = load(name, kernels=NUMPY)
        assert np.array_equal(model.transformer.logits([1, 2]), want) and model.template is None


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("model.safetensors", None, "has neither model.safetensors nor"),
        ("model.safetensors", b"version https://git-lfs", "model.safetensors is truncated"),
        ("config.json", b'{"model_type": "mamba"}', "mamba"),
        ("generation_config.json", b'{"eos_token_id": "2"}', "generation_config.json: eos_token_id"),
    ],
)
def test_a_damaged_model_gets_one_message(tiny, file, content, message):
    (tiny / file).write_bytes(content) if content else (tiny / file).unlink()
    with pytest.raises(InputError, match=message):
        load(tiny, kernels=NUMPY)


@pytest.mark.parametrize("name", ["./nowhere", "a/b/c", "~/nowhere", ""])
def test_a_mistyped_folder_is_not_sought_on_the_hub(name):
    with pytest.raises(InputError, match="is not a folder; a model is"):
        load(name)


def test_a_draft_changes_no_text_and_needs_the_same_tokenizer(tiny):
    model = load(tiny, kernels=NUMPY, precision="f32")
    want = model.generate("hello", max_tokens=8).tokens
    for draft in ("lookup", tiny, model):
        assert load(tiny, kernels=NUMPY, precision="f32", draft=draft).generate("hello", max_tokens=8).tokens == want
    other = shutil.copytree(tiny, tiny.parent / "other")
    Tokenizer.train("world world", vocab_size=258).save(other / "tokenizer.json")
    with pytest.raises(InputError, match="tokenizers differ"):
        load(tiny, kernels=NUMPY, draft=other)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors", "chat_template.jinja"])
def test_an_identity_changes_with_each_file(tiny, file):
    before = identify(tiny)
    assert (
        before["weights"]["model.safetensors"] == hashlib.sha256((tiny / "model.safetensors").read_bytes()).hexdigest()
    )
    with (tiny / file).open("ab") as opened:
        opened.write(b" ")
    assert json.dumps(identify(tiny)) != json.dumps(before)


def test_an_identity_reads_unchanged_weights_only_once(tiny, monkeypatch):
    before = identify(tiny)
    monkeypatch.setattr("metalchat_ref.repository.stored.digest", lambda path: pytest.fail(f"read {path} again"))
    assert identify(tiny) == before


def test_a_cached_model_loads_with_no_request(monkeypatch):
    before = identify(SMALL_MODEL)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *args, **_: pytest.fail(f"asked for {args}"))
    assert load(SMALL_MODEL, threads=1, revision=before["revision"]).identify() == identify(SMALL_MODEL) == before


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "tokenizer.json", "chat_template.jinja"])
def test_a_loaded_model_is_identified_by_the_files_that_it_came_from(tiny, file):
    class Pinned(FilesystemRepository):
        revision = "abc"

    model = load(Pinned(tiny), kernels=NUMPY)
    assert model.identify() == identify(tiny) | {"revision": "abc"}
    (tiny / file).touch()
    os.utime(tiny / file, (1, 1))
    with pytest.raises(InputError, match="changed since it was loaded"):
        model.identify()


def test_a_folder_has_no_revision(tiny):
    for function in (load, identify):
        with pytest.raises(InputError, match="a revision goes with a Hub name"):
            function(tiny, revision="v1")


def test_the_end_tokens_of_a_text_tower_count(tmp_path):
    repository = write(tmp_path, config={"eos_token_id": [1, 106], "text_config": {"eos_token_id": 7}})
    assert eos_ids(repository, small_tokenizer(), None) == {1, 7, 106}


@pytest.mark.parametrize("wrap", [str, lambda text: {"content": text}])
@pytest.mark.parametrize(
    ("settings", "want"),
    [
        ({}, "<s>hi</s>"),
        ({"bos_token": "<a>", "eos_token": "<b>"}, "<s>hi</s>"),
        ({"bos_token": "<s>", "eos_token": "</s>"}, "<s>hi</s>"),
        ({"bos_token": "<a>", "added_tokens_decoder": {}}, "<a>hi"),
    ],
)
def test_special_tokens_map_is_read_as_transformers_reads_it(tiny, wrap, settings, want):
    def rendered():
        return load(tiny, kernels=NUMPY).template.render([{"role": "user", "content": "hi"}])

    (tiny / "chat_template.jinja").write_text("{{ bos_token }}{{ messages[0].content }}{{ eos_token }}")
    write(tiny, tokenizer_config=settings)
    text, identity = rendered(), identify(tiny)
    write(tiny, special_tokens_map={"bos_token": wrap("<s>"), "eos_token": wrap("</s>")})
    assert rendered() == want
    assert (identify(tiny) == identity) == (want == text)  # so stored results resume unless their prompts would change


def test_a_template_for_tools_may_have_a_file_of_its_own(tiny):
    (tiny / "chat_template.jinja").write_text("{{ messages[0].content }}\n")
    before = identify(tiny)
    (tiny / "additional_chat_templates").mkdir()
    source = b"\xef\xbb\xbf{{ tools[0].function.name }}:{{ messages[0].content }}\r\n"
    (tiny / "additional_chat_templates/tool_use.jinja").write_bytes(source)
    template, chat = load(tiny, kernels=NUMPY).template, [{"role": "user", "content": "Hi"}]
    assert template.render(chat) == "Hi"
    assert template.render(chat, [{"type": "function", "function": {"name": "add"}}]) == "add:Hi"
    assert identify(tiny)["template"] != before["template"]
