"""From a name to a `Model`: the files of a repository, put together. Read `repository/` before, `generation/` after."""

from collections.abc import Callable
from typing import Literal, TypedDict

from metalchat_ref.errors import InputError, check_int
from metalchat_ref.files import JSON, digest, read_source, text_digest
from metalchat_ref.generation.chat import ChatTemplate
from metalchat_ref.generation.drafting import DraftModel, Lookup
from metalchat_ref.generation.model import Model
from metalchat_ref.kernels import NUMBA, Kernels
from metalchat_ref.model.config import Fields
from metalchat_ref.model.scheduler import Drafter
from metalchat_ref.model.transformer import Transformer
from metalchat_ref.model.weights import Precision
from metalchat_ref.repository import FilesystemRepository, Source, open_repository
from metalchat_ref.repository.stored import stored_digest
from metalchat_ref.tokenizer import Tokenizer

CONFIG_FILES = ["config.json", "generation_config.json"]
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"]

Draft = Source | Model | Literal[False] | None


class LoadOptions(TypedDict, total=False):
    """The keywords of `load`, for those who pass them on."""

    revision: str | None
    precision: Precision
    kernels: Kernels | None
    threads: int | None
    context: int | None
    draft: Draft
    cache_bytes: int | None


def load(
    name: Source,
    *,
    revision: str | None = None,
    precision: Precision = "auto",
    kernels: Kernels | None = None,
    threads: int | None = None,
    context: int | None = None,
    draft: Draft = None,
    cache_bytes: int | None = None,
) -> Model[Transformer]:
    """Load a Hub name, a folder or a repository. `draft` is "lookup", False, or a smaller model with its tokenizer."""
    repository = open_repository(name, revision)
    # The small files come first: a model that we cannot run is refused before its weights are downloaded.
    options = repository.retrieve_options()
    tokenizer = repository.retrieve_tokenizer()
    settings = repository.read_json("tokenizer_config.json", optional=True)
    tokens = named_tokens(repository, settings)
    source = template_source(repository, settings)
    template = ChatTemplate(source, tokenizer, tokens) if source else None
    eos = eos_ids(repository, tokenizer, tokens.get("eos_token"))
    drafter = make_drafter(draft, tokenizer, kernels, threads)
    transformer = repository.retrieve_transformer(
        options, precision=precision, kernels=kernels, threads=threads, context=context, cache_bytes=cache_bytes
    )
    return Model(transformer, tokenizer, template, eos, drafter, repository.name, identify_later(repository))


def named_tokens(repository: FilesystemRepository, settings: dict[str, JSON]) -> dict[str, str]:
    """The text of bos_token and the like, as transformers finds it. `settings` is tokenizer_config.json."""
    if "added_tokens_decoder" not in settings:
        settings = settings | repository.read_json("special_tokens_map.json", optional=True)
    return tokens_in(settings)


def tokens_in(settings: dict[str, JSON]) -> dict[str, str]:
    """Older files wrap each token in an object."""
    tokens = {key: value.get("content") if isinstance(value, dict) else value for key, value in settings.items()}
    return {key: value for key, value in tokens.items() if key.endswith("_token") and isinstance(value, str)}


def eos_ids(repository: FilesystemRepository, tokenizer: Tokenizer, eos_token: str | None) -> set[int]:
    """Several files may name the tokens that end a reply, and they often differ: any of them ends it."""
    ids = {tokenizer.token_id(eos_token) if eos_token else None}
    for file in CONFIG_FILES:
        settings = Fields(repository.read_json(file, optional=True))
        for section in (settings, settings.section("text_config")):
            value = section.get("eos_token_id")
            listed = value if isinstance(value, list) else [value]
            ids |= {check_int(f"{file}: eos_token_id", id) for id in listed if id is not None}
    return {id for id in ids if id is not None}


def template_source(repository: FilesystemRepository, settings: dict[str, JSON]) -> str | None:
    """The chat template: in a file of its own, or in tokenizer_config.json as text or as a list of named ones."""
    if file := repository.find("chat_template.jinja"):
        default = read_source(file)
        if file := repository.find("additional_chat_templates/tool_use.jinja"):
            return either_template(default, read_source(file))
        return default
    source = settings.get("chat_template")
    if source is None or isinstance(source, str):
        return source
    try:
        named = {entry["name"]: entry["template"] for entry in source}
        if "tool_use" in named:
            return either_template(named["default"], named["tool_use"])
        return named["default"].removesuffix("\n")
    except (TypeError, KeyError, AttributeError):
        path = repository.find("tokenizer_config.json")
        raise InputError(f"{path}: chat_template must be text, or a list with a template named default") from None


def either_template(default: str, tool_use: str) -> str:
    """One template that acts as `tool_use` when there are tools. Jinja drops the last newline of each."""
    branches = tool_use.removesuffix("\n") + "{%+ else %}\n" + default.removesuffix("\n")
    return "{% if tools %}\n" + branches + "{%+ endif %}"


def make_drafter(draft: Draft, tokenizer: Tokenizer, kernels: Kernels | None, threads: int | None) -> Drafter | None:
    if draft is None:  # only our own kernels are known to give a row the same bits beside a draft as alone
        return Lookup() if kernels in (None, NUMBA) else None
    if draft is False:
        return None
    if draft == "lookup":
        return Lookup()
    if not isinstance(draft, Source | Model):
        raise InputError(f'draft must be "lookup", False or a smaller model, not {draft!r}')
    small = draft if isinstance(draft, Model) else load(draft, precision="q8", kernels=kernels, threads=threads)
    if small.tokenizer.id_to_token != tokenizer.id_to_token:
        raise InputError(f"{small.name} cannot draft for this model: their tokenizers differ")
    return DraftModel(small.transformer)


def identify(name: Source, *, revision: str | None = None) -> dict[str, JSON]:
    """What a name stands for, as JSON: the revision, and SHA-256 digests of all that shapes a reply."""
    repository = open_repository(name, revision)
    config = [repository.require("config.json"), repository.find("generation_config.json")]
    tokenizer = [repository.require("tokenizer.json"), repository.find("tokenizer_config.json")]
    settings = repository.read_json("tokenizer_config.json", optional=True)
    if named_tokens(repository, settings) != tokens_in(settings):
        tokenizer.append(repository.find("special_tokens_map.json"))  # only here does it shape a reply
    source = template_source(repository, settings)
    digests = {
        "config": {path.name: digest(path) for path in config if path},
        "tokenizer": {path.name: digest(path) for path in tokenizer if path},
        "template": source and text_digest(source),
        "weights": {path.name: stored_digest(path) for path in repository.weight_files()},
    }
    return {"name": repository.name, "revision": repository.revision, **digests}


def identify_later(repository: FilesystemRepository) -> Callable[[], dict[str, JSON]]:
    """`identify`, for a model that has just been loaded. It may read all the weights, so it waits to be asked."""

    def state() -> object:
        files = [*map(repository.find, CONFIG_FILES + TOKENIZER_FILES), *repository.weight_files()]
        times = [file and file.stat().st_mtime_ns for file in files]
        settings = repository.read_json("tokenizer_config.json", optional=True)
        return times, template_source(repository, settings), named_tokens(repository, settings)

    def later() -> dict[str, JSON]:
        if state() != when_loaded:
            raise InputError(f"the files of {repository.name} have changed since it was loaded: load it again")
        return identify(repository)

    when_loaded = state()
    return later
