"""The server under load: `python -m bench.interpreter.server speed`, and `... endurance`.

Each server is a process of its own on loopback, and the clients are threads of this one.
"""

import json
import random
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import click

from bench.peers import gguf
from bench.peers.checkpoint import Checkpoint
from bench.peers.llama_cpp import LlamaCpp
from metalchat_ref import load
from metalchat_ref.cli.options import model_option
from metalchat_ref.workbench.timing import interleave

CLIENTS = 32
WORDS = ["river", "stone", "market", "winter", "engine", "garden", "letter", "window", "doctor", "island", "bridge"]
PROGRAMS = click.Path(exists=True, resolve_path=True, path_type=Path)
GGUF_CACHE = Path.home() / ".cache" / "metalchat_ref" / "peers"


@contextmanager
def our_server(name, precision):
    """Its port and its process id."""
    start = "from metalchat_ref.cli.main import main; main()"
    command = [sys.executable, "-c", start, "serve", "--model", name, "--precision", precision, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving"))
            yield urlsplit(line.split()[-1]).port, process.pid
        finally:
            process.kill()


def chat(number):
    """A new chat for each number, so that only the template's opening is ever found in a cache."""
    words = " ".join(random.Random(number).sample(WORDS, 8))
    return [{"role": "user", "content": f"{number}. Write a story with these words: {words}."}]


def post(port, body):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
    return closing(connection)


def streamed_tokens(port, messages, tokens):
    options = {"temperature": 0, "max_tokens": tokens, "ignore_eos": True}
    body = {"messages": messages, "stream": True, "stream_options": {"include_usage": True}, **options}
    with post(port, json.dumps(body)) as connection:
        *_, last, _ = connection.getresponse().read().decode().strip().split("\n\n")
    return json.loads(last.removeprefix("data: "))["usage"]["completion_tokens"]


@click.group()
def main():
    pass


@main.command()
@model_option
@click.option("--precision", type=click.Choice(["bf16", "q8", "q4"]), default="bf16")
@click.option("--tokens", default=32, help="In each reply.")
@click.option("--rounds", default=3)
@click.option("--llama-cpp", type=PROGRAMS, help="The folder of its programs.")
@click.option("--llama-cpp-flags", multiple=True, default=["-fa on"], help="Repeat it to compare settings.")
def speed(name, precision, tokens, rounds, llama_cpp, llama_cpp_flags):
    """Tokens a second for 32 streaming clients, from the first request to the last token."""
    model = load(name, precision=precision)

    def timed(generate):
        numbers = count(1000)

        def run(tokens=tokens):
            chats = [chat(next(numbers)) for _ in range(CLIENTS)]
            start = time.perf_counter()
            total = sum(generate(chats, tokens))
            assert total == CLIENTS * tokens
            return total / (time.perf_counter() - start)

        run(2)  # to warm up
        return run

    def batch(chats, tokens):
        return [len(reply.tokens) for reply in model.generate_batch(chats, max_tokens=tokens, ignore_eos=True)]

    def clients(port):
        return lambda chats, tokens: pool.map(lambda messages: streamed_tokens(port, messages, tokens), chats)

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        port, _ = stack.enter_context(our_server(name, precision))
        runs = {"serve": timed(clients(port)), "generate_batch": timed(batch)}
        for flags in llama_cpp_flags if llama_cpp else ():
            file = gguf.convert(Checkpoint(name, GGUF_CACHE), precision, llama_cpp)
            peer = LlamaCpp(file, model.transformer.threads, llama_cpp, {})
            address = stack.enter_context(peer.server(f"-np {CLIENTS} -c {CLIENTS * (tokens + 128)} -cram 0 {flags}"))
            runs[f"llama-server {flags}"] = timed(clients(urlsplit(address).port))
        figures = interleave(runs, rounds, warm_up=False)
    for label, rates in figures.items():
        ratio = median(figures["serve"]) / median(rates)
        click.echo(
            f"{label}: {median(rates):.0f} tokens/s ({min(rates):.0f} to {max(rates):.0f}); serve is {ratio:.2f}x"
        )


@main.command()
@model_option
@click.option("--requests", default=1000)
def endurance(name, requests):
    """A twentieth of the requests are malformed, and a twentieth dropped midway. Memory is read from Linux's /proc."""
    chats = [chat(number) for number in range(100)]
    expected = [reply.text for reply in load(name).generate_batch(chats, max_tokens=8)]

    def is_right(number):
        body = {"messages": chats[number % len(chats)], "temperature": 0, "max_tokens": 8}
        if number % 20 == 0:
            with post(port, json.dumps(body)[:-1]) as connection:
                return connection.getresponse().status == 400
        if number % 20 == 10:
            with post(port, json.dumps(body | {"max_tokens": 5000, "ignore_eos": True, "stream": True})) as connection:
                return bool(connection.getresponse().readline())
        with post(port, json.dumps(body)) as connection:
            reply = json.load(connection.getresponse())
        return reply["choices"][0]["message"]["content"] == expected[number % len(chats)]

    with our_server(name, "auto") as (port, pid), ThreadPoolExecutor(CLIENTS) as pool:
        for start in range(0, requests, 200):
            right = sum(pool.map(is_right, range(start, start + 200)))
            resident = int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
            click.echo(f"after {start + 200}: {right} of the last 200 right, {resident / 1024:.0f} MB resident")


if __name__ == "__main__":
    main()
