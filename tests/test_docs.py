"""The manual's examples run, page by page in an empty folder, and its links lead somewhere.

Unless a comment before it says otherwise, each command of a shell block must exit with 0, a Python block is
executed, and a YAML block is loaded as a scenario or a part of one. `<!-- test: A; B -->` may say:

    exit 1 0 -      each command's status; one with `-` is only parsed, as it needs a key, a server or long
    parse           the same for a whole block; of Python, the imports and what it takes from them are checked
    file NAME       save the block as that file, or add it to the file
    edit NAME       apply the block, a diff whose parts are split by ` ...`, to that file
    excerpt PATH    shortened Python, which may use no name that this file of the checkout lacks
    output          lines that the page's commands have printed, at 80 columns
    copy PATH       first, copy this folder of the checkout
    after COMMAND   first, run a command that the page takes for granted
    with PYTHON     first, execute this
    then COMMAND    afterwards, run this command, which must exit with 0

A Korean page is not run. Its blocks must equal those of the English one, apart from comments.
"""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

import sim
from mock_mcp.faults import Fault
from mock_mcp.loading import _import_file
from sim.cli import build

ROOT = Path(__file__).parents[1]
KOREAN = {ROOT / "README.ko.md": ROOT / "README.md"} | {
    page.parent / "ko" / page.name: page for page in sorted(ROOT.glob("docs/guide/*.md"))
}
PAGES = sorted({*KOREAN, *KOREAN.values(), *ROOT.glob("docs/**/*.md")})
APP = build()
COMMANDS = get_command(APP).commands
MAKE = shutil.which("make")
DIRECTIVES = {"exit", "parse", "file", "edit", "excerpt", "output", "copy", "after", "with", "then"}
OUTSIDE = re.compile(
    r"://|--ray|--judge|--(user-)?model(?! scripted)|\b(openai|anthropic|bedrock\w*|ollama|databricks):"
)
TWO_TURNS = "id: PART\nturns:\n  - user: Hello\n  - user: Hello\n    expect: {no_tool_call: true}\n"


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page):
    return [child for token in tokens(page) for child in token.children or ()]


def flags(name):
    return {flag for option in COMMANDS[name].params for flag in option.opts + option.secondary_opts} | {
        "--help"
    }


def commands(block):
    lines = block.content.replace("\\\n", " ").splitlines()
    if block.info == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def expanded(words):
    """As make and the shell would pass them on."""
    if words[0] == "make":
        dry = [MAKE, "--dry-run", "--old-file=.venv/.installed", *words[1:]]
        recipe = subprocess.run(dry, cwd=ROOT, env={}, capture_output=True, text=True, check=True).stdout
        call = re.search(r"\.venv/bin/(sim .*)", recipe)
        return shlex.split(call[1]) if call else words
    parts = [re.fullmatch(r"(.*)\{(.*,.*)\}(.*)|.*", word) for word in words]
    return [w for p in parts for w in ([p[1] + one + p[3] for one in p[2].split(",")] if p[2] else [p[0]])]


def edit(file, diff):
    text = file.read_text(encoding="utf-8")
    for part in diff.split(" ...\n"):
        old, new = ("".join(line[1:] for line in part.splitlines(True) if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1, f"{file} does not have this once:\n{old}"
        text = text.replace(old, new)
    file.write_text(text, encoding="utf-8")
    _import_file.cache_clear()  # the reader's next command would be a new process


class Reader:
    """Does what a page says, in the current folder."""

    def __init__(self):
        self.names, self.printed = {"__name__": "page"}, ""

    def read(self, page):
        notes = {}
        for token in tokens(page):
            if comment := token.type == "html_block" and re.match(r"<!-- test: (.*) -->", token.content):
                notes = dict(note.partition(" ")[::2] for note in comment[1].split("; "))
                assert notes.keys() <= DIRECTIVES, comment[0]
            elif token.type == "fence":
                try:
                    self.block(token, notes)
                except BaseException as error:
                    error.add_note(f"in the example at {page}:{token.map[0] + 1}")
                    raise
                notes = {}

    def block(self, block, notes):
        text = block.content
        if "copy" in notes:
            shutil.copytree(ROOT / notes["copy"], notes["copy"])
        for line in filter(None, notes.get("after", "").split(" && ")):
            self.run(shlex.split(line), 0, 1)
        exec(notes.get("with", ""), self.names)
        if file := notes.get("file"):
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            with Path(file).open("a", encoding="utf-8") as saved:
                saved.write(text)
        if "edit" in notes:
            edit(Path(notes["edit"]), text)
        elif "output" in notes:
            assert text in self.printed, self.printed
        elif block.info in ("sh", "bash", "console"):
            lines = commands(block)
            statuses = notes.get("exit", "").split() or ["-" if "parse" in notes else "0"] * len(lines)
            for words, status in zip(map(expanded, lines), statuses, strict=True):
                self.parse(words) if status == "-" else self.run(words, int(status))
            for line in text.splitlines() if block.info == "console" else ():
                assert line.startswith("$ ") or line in self.printed, self.printed
        elif block.info == "python":
            self.python(text, notes)
        elif block.info == "yaml":
            self.scenario(text, file)
        if "then" in notes:
            self.run(shlex.split(notes["then"]), 0)

    def parse(self, words):
        if words[0] == "sim":
            context = COMMANDS[words[1]].make_context(words[1], words[2:])
            for fault in context.params.get("faults") or ():
                Fault.parse(fault)

    def run(self, words, *statuses):
        assert not OUTSIDE.search(shlex.join(words)), "this could leave the machine: mark it to be parsed"
        if words[0] == "pytest":
            done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True, timeout=120)
            status, printed = done.returncode, done.stdout
        else:
            assert words[0] == "sim", "only sim and pytest are run: mark it to be parsed"
            assert words[1] not in ("serve", "proxy", "ui"), "this never ends: mark it to be parsed"
            for flag, value in (("--mlflow", "off"), ("--workers", "0")):
                words = words + [flag, value] * (flag in flags(words[1]) and flag not in words)
            done = CliRunner().invoke(APP, words[1:], catch_exceptions=False)
            status, printed = done.exit_code, done.output
        assert status in statuses, f"{shlex.join(words)}\n{printed}"
        self.printed += printed

    def python(self, text, notes):
        nodes = list(ast.walk(ast.parse(text)))
        if "excerpt" in notes:
            used = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg", "name")}
            source = (ROOT / notes["excerpt"]).read_text(encoding="utf-8")
            assert used - {None} <= set(re.findall(r"\w+", source))
        elif "parse" in notes:
            imported = {}
            for node in nodes:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    exec(ast.unparse(node), imported)
            for node in nodes:
                if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in imported:
                    getattr(imported[node.value.id], node.attr)
        else:
            assert not OUTSIDE.search(text), "this could leave the machine: mark it to be parsed"
            exec(text, self.names)

    def scenario(self, text, file):
        keys = yaml.safe_load(text)
        if isinstance(keys, list) or "jobs" in keys:  # a CI workflow, or steps of one
            steps = keys if isinstance(keys, list) else [s for j in keys["jobs"].values() for s in j["steps"]]
            for step in steps:
                self.parse(shlex.split(step.get("run", "true")))
            return
        if "id" not in keys:
            text = TWO_TURNS + textwrap.indent(
                text, "    " if keys.keys() & {"reactions", "approvals"} else ""
            )
        if not file:
            Path(file := "example.yaml").write_text(text, encoding="utf-8")
        sim.load_scenario(file)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in [name for name in os.environ if name.startswith("MLFLOW_TRACKING") or name == "FORCE_COLOR"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("PATH", str(tmp_path))  # so that no example can start npx
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return Reader()


@each([page for page in PAGES if page not in KOREAN])
def test_the_examples_do_what_the_page_says(page, reader):
    reader.read(page)


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("```sh\nsim run TIMER-001 --agnet naive\n```", "No such option"),
        ("```sh\nsim run TIMER-001 --agent naive\n```", "DUPLICATE"),
        ("```sh\nsim run TIMER-001 --model openai:m\n```", "leave the machine"),
        ("<!-- test: parse -->\n```sh\nsim serve --prot 1\n```", "No such option"),
        ("<!-- test: parse -->\n```python\nimport sim\nsim.walk()\n```", "walk"),
        ("<!-- test: after sim list agents; output -->\n```text\nreckless\n```", "careful"),
        ("<!-- test: file a; edit a -->\n```diff\n-gone\n-too\n```", "does not have this"),
        ("```yaml\nfaults: [{kind: lost_reply}]\n```", "lost_reply"),
    ],
)
def test_a_stale_example_is_caught(reader, tmp_path, example, complaint):
    (page := tmp_path / "page.md").write_text(example)
    with pytest.raises(Exception, match=complaint):
        reader.read(page)


@each(PAGES)
def test_the_commands_and_options_in_the_prose_exist(page):
    anywhere = {flag for name in COMMANDS for flag in flags(name)} | {"--api-key"}  # someone else's server's
    for span in (span.content for span in spans(page) if span.type == "code_inline"):
        used = set(re.findall(r"(?<!\S)--(?!sim-)[a-z][\w-]*", span.partition(" -- ")[0]))
        if named := re.match(r"sim ([a-z]+)", span):
            assert used <= flags(named[1]), span
        elif span.startswith("--"):
            assert used <= anywhere, span


@each(KOREAN)
def test_a_korean_page_has_the_english_ones_examples_and_each_links_to_the_other(page):
    def blocks(page):
        return [(t.info, re.sub(r" +# .*", "", t.content)) for t in tokens(page) if t.type == "fence"]

    def links(page):
        return {(page.parent / span.attrs.get("href", "")).resolve() for span in spans(page)}

    assert blocks(page) == blocks(english := KOREAN[page])
    assert english in links(page) and page in links(english)


def test_the_pages_that_the_source_and_its_templates_name_exist():
    files = [*ROOT.glob("sim/**/*.py"), *ROOT.glob("sim/**/*.tmpl"), *ROOT.glob("mock_mcp/**/*.py")]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named and {page for page in named if not (ROOT / page).exists()} == set()


def anchors(page):
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in filter(None, (span.attrs.get("href") or span.attrs.get("src") for span in spans(page))):
        if "://" not in link:
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link
