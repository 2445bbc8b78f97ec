import json
import shutil
from contextlib import closing
from operator import methodcaller
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from bench.peers import __main__ as command
from bench.peers import gsm8k, likelihoods, results, shapes, spec_bench, stage
from bench.peers.llama_cpp import logged_at
from bench.peers.ours import Ours
from bench.peers.process import Unmeasured, Worker
from metalchat_ref.model.config import Config
from tests.peers.tiny import tiny_checkpoint
from tests.support import ROOT, shared

SHOTS = [{"role": "user", "content": "1 + 1?"}, {"role": "assistant", "content": "2"}]
ROWS = [{"question": f"{n} + {n}?", "answer": str(2 * n)} for n in (7, 3, 500)]


@pytest.fixture(scope="module", params=[shapes.QWEN, shapes.GEMMA], ids=["qwen", "gemma"])
def ours(request, tmp_path_factory):
    return Ours(tiny_checkpoint(tmp_path_factory.mktemp("ours") / "tiny", request.param), {"threads": 1, "kernel": ()})


def test_the_evaluation_asks_what_the_peers_are_asked(ours):
    prompts = ours.encode([[*SHOTS, {"role": "user", "content": row["question"]}] for row in ROWS])
    _, replies = ours.evaluate(SHOTS, ROWS, prompts, 3)
    assert replies == [ours.reply(prompt, 3) for prompt in prompts]
    with pytest.raises(Unmeasured, match="prompts differ"):
        ours.evaluate(SHOTS, ROWS, [[1, 2, 3]], 3)


def test_multiple_choice_counts_the_rows_whose_gold_is_the_likeliest(ours):
    scores = ours.model.score("Well?\nAnswer:", [" yes", " no"])
    best = int(scores[1].logprob > scores[0].logprob)
    rows = [{"query": "Well?", "choices": ["yes", "no"], "gold": gold} for gold in (best, best, best, 1 - best)]
    assert ours.multiple_choice(rows)[1] == 0.75


@pytest.mark.parametrize("ends_at", [0, 3, None])
def test_writing_counts_every_token_that_was_chosen_after_the_first(ours, monkeypatch, ends_at):
    whole = ours.model.generate([1, 2, 3], max_tokens=6, ignore_eos=True).tokens
    monkeypatch.setattr(ours.model, "eos", set() if ends_at is None else {whole[ends_at]})
    length = 6 if ends_at is None else whole.index(whole[ends_at])
    for reply in ours.answer([1, 2, 3], 6), ours.answer_plainly([1, 2, 3], 6):
        assert (reply.tokens, reply.written) == (whole[:length], min(length, 5))


@pytest.mark.parametrize("rows", [1, 4])
def test_a_short_pass_has_as_many_rows_of_logits_as_it_says(ours, monkeypatch, rows):
    forward, seen = ours.transformer.forward, []

    def counting(batch, cache):
        seen.append(len(logits := forward(batch, cache)))
        return logits

    monkeypatch.setattr(ours.transformer, "forward", counting)
    ours.pass_milliseconds(rows, 3, 8)
    assert seen[-4:-1] == [rows] * 3


@pytest.mark.parametrize(
    ("work", "drafts"),
    [
        (methodcaller("answer", [1, 2], 4), True),
        (methodcaller("answer_plainly", [1, 2], 4), False),
        (methodcaller("batch", [[1, 2]], 4, True), True),
        (methodcaller("batch", [[1, 2]], 4, False), False),
        (methodcaller("stream", 4, 0.8), False),
    ],
)
def test_only_default_settings_ask_the_drafter(ours, monkeypatch, work, drafts):
    drafter = Mock(wraps=ours.model.engine.drafter)
    monkeypatch.setattr(ours.model.engine, "drafter", drafter)
    work(ours)
    assert drafter.guess.called == drafts


@pytest.mark.parametrize("surface", ["generate", "chat", "solve", "serve"])
def test_every_surface_samples_with_top_p(ours, surface):
    ours.requests.clear()
    ours.through(surface, "Hello", 3)
    (request,) = ours.requests
    assert (request.params.temperature, request.params.top_p, len(request.tokens)) == (0.8, 0.9, 3)


@pytest.mark.parametrize(
    ("shape", "name"), [("Qwen2.5-0.5B-shape", "Qwen2.5-0.5B-Instruct"), ("Gemma-3-270m-shape", "gemma-3-270m-it")]
)
def test_random_models_have_the_published_shapes(shape, name):
    real = Config.from_json(json.loads(shared(f"models/{name}/config.json").read_bytes()))
    made = Config.from_json(shapes.CONFIGS[shape])
    for field in (*shapes.SIZES, "vocab_size", "head_dim", "windows", "biased", "tie_word_embeddings"):
        assert getattr(made, field) == getattr(real, field)


def test_gsm8k_examples_are_never_asked_and_its_own_answers_score_full_marks():
    shots, rows = gsm8k.read(shared("gsm8k/test.jsonl"), 5000)
    assert len(shots) == 10 and len(rows) == 1319 - 5
    answers = [f"It is ${row['answer'].rpartition('#### ')[2]}." for row in rows]
    assert gsm8k.correct(answers, rows) == len(rows) and gsm8k.correct(["No idea"] * len(rows), rows) == 0


@pytest.mark.parametrize("bos", [[], [-1]])
def test_our_windows_are_the_chunks_of_llama_perplexity(tmp_path, bos):
    (tmp_path / "text").write_text("".join(chr(0x4E00 + i) for i in range(2000)), "utf-8")
    tokenizer = SimpleNamespace(prefix_ids=bos, encode=lambda text: [ord(each) - 0x4E00 for each in text])
    ids = likelihoods.chunk_ids(SimpleNamespace(tokenizer=tokenizer, data=lambda name: tmp_path / "text"), 2)
    whole = bos + list(range(2000))
    assert ids == whole[len(bos) : 512] + whole[512 + len(bos) : 1024]


def test_a_time_is_read_from_the_log_of_llama_cpp():
    log = "0.02.100.000 I perplexity: 0.90 seconds per pass - ETA 1.02.345.678 I Final estimate: PPL = 9.1"
    assert logged_at(log, "Final estimate") == 62.345  # the ETA itself goes to standard output, with its newline


def run_command(tmp_path, *rows):
    places = ["--out", tmp_path, "--cache", tmp_path, "--data", tmp_path, "--llama-cpp", tmp_path]
    options = ["--model", tiny_checkpoint(tmp_path / "tiny"), "--precision", "auto", "--threads", 1, "--smoke"]
    return CliRunner().invoke(command.main, list(map(str, [*rows, *places, *options])), env={"IK_LLAMA_CPP": None})


def test_a_model_that_writes_nonsense_is_not_timed(tmp_path):
    done = run_command(tmp_path, "neighbour")
    assert done.exit_code == 2 and "wrong output: ours wrote" in done.stderr
    assert not (tmp_path / "performance.json").exists()


def test_without_peers_or_data_the_other_rows_still_run(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "Stage", lambda *given: stage.Stage(*given[:3], trained=False))
    monkeypatch.setattr(command, "machine", lambda threads: "a CPU")
    assert run_command(tmp_path, "batch", "evaluation", "neighbour").exit_code == 0
    fork, batch, evaluation, neighbour = results.read(tmp_path / "performance.json")
    assert fork.note == "absent: no --ik-llama-cpp was given"
    assert batch.note == "absent: llama-server was not found"
    assert evaluation.note == "absent: gsm8k/test.jsonl is not in the --data folder"
    assert len(neighbour.ours) == len(neighbour.theirs) == 1 and "numba" in neighbour.programs["ours"]["version"]
    assert batch.note in (tmp_path / "performance.md").read_text(encoding="utf-8")


def test_the_rows_on_public_data_reach_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "Stage", lambda *given: stage.Stage(*given[:3], trained=False))
    monkeypatch.setattr(command, "machine", lambda threads: "a CPU")
    for name in spec_bench.FILE, *likelihoods.QUESTIONS.values():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(shared(name), tmp_path / name)
    assert run_command(tmp_path, "replies", "batch-replies", "short-pass", "accuracy").exit_code == 0
    measured = [result for result in results.read(tmp_path / "performance.json") if result.ours]
    assert {result.row for result in measured} == {"replies", "batch-replies", "short-pass", "accuracy"}
    text = (tmp_path / "performance.md").read_text(encoding="utf-8")
    assert all(words in text for words in ["the whole wait (s)", "the worst kind", "Accuracy, ARC-Easy (%)", "n=3)"])


def test_a_baseline_runs_its_own_checkouts_code(tmp_path):
    (tmp_path / "bench/peers").mkdir(parents=True)
    for name in "bench/__init__.py", "bench/peers/__init__.py", "bench/peers/process.py":
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "bench/peers/ours.py").write_text("Ours = str")
    with closing(Worker("bench.peers.ours:Ours", "older", checkout=tmp_path)) as worker:
        assert worker.upper() == "OLDER"
