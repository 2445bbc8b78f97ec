"""The docs are run: each page's Python blocks and commands, in order, in a scratch copy of docs/.

The small model stands in for the default one, and our solutions for the reader's. A command that is meant to fail ends
in a comment like `# exits 1`. An `output` block is what the block before it prints, and a `py` block quotes the source.
"""

import re
import runpy
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest.mock import patch
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

from metalchat_ref import DEFAULT_MODEL, HuggingFaceRepository
from metalchat_ref.cli.main import main
from tests.support import ROOT, SMALL_MODEL

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FOLDERS = "metalchat_ref", "interpreter", "solvers", "docs"
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page):
    """Each fenced block's language and text, which blank lines keep at its place in the page for tracebacks."""
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        yield block[2], "\n" * text.count("\n", 0, block.start(3)) + re.sub(f"(?m)^{block[1]}", "", block[3])


def run_command(line):
    """`metalchat-ref ...`, perhaps after `echo ... |` or `printf ... |`, or before `< FILE`."""
    words, typed = shlex.split(line, comments=True), ""
    if words[0] in ("echo", "printf"):
        typed = " ".join(words[1 : words.index("|")]).replace("\\n", "\n") + "\n"
        words = words[words.index("|") + 1 :]
    if words[-2:-1] == ["<"]:
        words, typed = words[:-2], Path(words[-1]).read_text("utf-8")
    result = CliRunner().invoke(main, words[1:], input=typed, catch_exceptions=False)
    expected = re.search(r"# exits (\d)", line)
    assert result.exit_code == (int(expected[1]) if expected else 0), f"{line}\n{result.output}"


def run_script(line):
    """`python docs/...`, in this process, so that it need not import and compile everything again."""
    script, *words = [SMALL_MODEL if word == DEFAULT_MODEL else word for word in shlex.split(line, comments=True)[1:]]
    if script == "docs/course/run.py":
        words.append("--solutions")
    path = [*sys.path, str(ROOT / "docs/course"), str(ROOT / "docs/examples")]
    with patch.object(sys, "argv", [script, *words]), patch.object(sys, "path", path):
        try:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        except SystemExit as end:
            assert not end.code, line


def run_line(line, page):
    if re.match(r"((echo|printf) .*\| *)?metalchat-ref ", line):
        run_command(line)
    elif line.startswith("python docs/"):
        run_script(line)
    elif selected := re.match(r"pytest docs/course -k (\w+)", line):  # docs/test_course.py runs them all at once
        assert (ROOT / f"docs/course/exercises/{selected[1]}.py").exists()
    else:
        assert page.parent.name != "book", f"nothing runs this line: {line}"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A module for the page's names, in a folder with a copy of docs/."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    original = HuggingFaceRepository.__init__

    def small(repository, name, *args, **settings):
        original(repository, SMALL_MODEL if name == DEFAULT_MODEL else name, *args, **settings)

    monkeypatch.setattr(HuggingFaceRepository, "__init__", small)
    monkeypatch.setitem(sys.modules, "page", ModuleType("page"))
    return sys.modules["page"]


@every_page
def test_the_code_and_the_commands_of_a_page_run(page, scratch, capsys):
    for language, text in blocks(page):
        printed = capsys.readouterr().out
        if language == "output":
            assert printed.split() == text.split()
        elif language == "python":
            exec(compile(text, str(page), "exec"), vars(scratch))
        elif language == "sh":
            for line in filter(None, text.replace("\\\n", " ").splitlines()):
                run_line(line, page)
        elif page.parent.name == "book":
            assert language in ("py", "text"), f"nothing runs a block of {language!r}"


@cache
def source_words():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")]
    return " ".join(word for file in files for word in file.read_text("utf-8").split())


@every_page
def test_what_a_page_quotes_is_in_the_source(page):
    quotes = [" ".join(text.split()) for language, text in blocks(page) if language == "py"]
    assert [quote for quote in quotes if quote not in source_words()] == []


@cache
def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/**/*.md")), ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w/.-]*)`", prose(page))
    assert [path for path in named if not (ROOT / path).exists()] == []


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_the_relative_links_of_a_page_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
