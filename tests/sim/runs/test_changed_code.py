"""`--resume` never mixes the episodes of two versions of the user's code."""

import pytest
from desk import run_sim

FACTORIES = {
    "a sibling package": "from lib.words import ANSWER\ndef make(ctx):\n    return lambda text: ANSWER\n",
    "a name worked out in the factory": (
        "from importlib import import_module\n"
        "def make(ctx):\n    return lambda text: import_module('lib.' + 'words').ANSWER\n"
    ),
    "a plugin loaded by its path": (
        "from importlib.util import module_from_spec, spec_from_file_location\n"
        "def make(ctx):\n    spec = spec_from_file_location('words', 'lib/words.py')\n"
        "    spec.loader.exec_module(words := module_from_spec(spec))\n"
        "    return lambda text: words.ANSWER\n"
    ),
}


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
@pytest.mark.slow
def test_resume_sees_a_change_in_any_file_that_was_imported_and_in_no_other(tmp_path, factory):
    files = {"app/main.py": factory, "lib/words.py": "ANSWER = 'one'", "lib/unused.py": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = ["run", "TIMER-001", "-k2", "--agent=app.main:make", "--mlflow=off", "--out=out", "--resume"]
    assert run_sim(*command, cwd=tmp_path).returncode == 1
    (second := tmp_path / "out/episodes/TIMER-001-2.json").unlink()

    (tmp_path / "lib/words.py").write_text("ANSWER = 'another'")
    refused = run_sim(*command, cwd=tmp_path)
    assert (refused.returncode, "lib/words.py has changed" in refused.stderr) == (2, True)

    (tmp_path / "lib/words.py").write_text(files["lib/words.py"])
    (tmp_path / "lib/unused.py").write_text("# edited")
    assert (run_sim(*command, cwd=tmp_path).returncode, second.exists()) == (1, True)


READERS = {
    "at import": "PROMPT = open('prompt.md').read()\nmake = lambda ctx: lambda text: PROMPT",
    "in a reply": "make = lambda ctx: lambda text: Path('prompt.md').read_text()",
}
KEEPS_STATE = """
import shiny
from pathlib import Path
Path('.env').read_text()
Path('count').write_text(Path('count').read_text() + '1')
"""


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.slow
def test_resume_sees_a_new_prompt_or_library_but_not_new_keys_or_state(tmp_path, monkeypatch, reader):
    (library := tmp_path / "site-packages/shiny-1.0.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(library.parent), prepend=":")
    files = {"app.py": KEEPS_STATE + reader, "prompt.md": "Hello", ".env": "", "count": ""}
    for name, text in (files | {"site-packages/shiny.py": ""}).items():
        (tmp_path / name).write_text(text)
    command = ["run", "TIMER-001", "--agent=app.py:make", "--mlflow=off", "--out=out", "--resume"]
    assert run_sim(*command, cwd=tmp_path).returncode == 1

    (tmp_path / ".env").write_text("KEY=new")
    assert run_sim(*command, cwd=tmp_path).returncode == 1

    (tmp_path / "prompt.md").write_text("Good day")
    library.rename(library.with_name("shiny-2.0.dist-info"))
    refused = run_sim(*command, cwd=tmp_path)
    assert refused.returncode == 2
    assert "prompt.md, shiny-1.0.dist-info has changed" in " ".join(refused.stderr.split())


LISTERS = {
    "prompts": ("md", "ANSWER = ''.join(file.read_text() for file in Path('parts').glob('*.md'))"),
    "plugins": (
        "py",
        "ANSWER = str([import_module(f'parts.{each.name}') for each in iter_modules(['parts'])])",
    ),
}
LISTS = """
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from uuid import uuid4
{}
def make(ctx):
    notes = [file.read_text() for file in Path('notes').iterdir()]
    Path('notes', uuid4().hex + '.txt').write_text(str(len(notes)))
    return lambda text: ANSWER
"""


@pytest.mark.parametrize(("suffix", "lister"), LISTERS.values(), ids=LISTERS)
@pytest.mark.slow
def test_resume_sees_a_file_added_to_a_folder_whose_files_the_agent_looks_up(tmp_path, suffix, lister):
    for name, text in {"app.py": LISTS.format(lister), f"parts/a.{suffix}": "", "notes/old.txt": ""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = ["run", "TIMER-001", "-k2", "--agent=app.py:make", "--mlflow=off", "--out=out", "--resume"]
    assert run_sim(*command, cwd=tmp_path).returncode == 1

    for unused in ("scratch.py", "parts/a.bak", f"parts/.draft.{suffix}"):
        (tmp_path / unused).touch()
    assert run_sim(*command, cwd=tmp_path).returncode == 1

    (tmp_path / f"parts/b.{suffix}").touch()
    refused = run_sim(*command, cwd=tmp_path)
    assert (refused.returncode, f"since parts/*.{suffix} has changed" in refused.stderr) == (2, True)


MOVES = {
    "to its own folder": "os.chdir(HOME)\ndef wander():\n    pass\n",
    "to one that it deletes": (
        "def wander():\n    with tempfile.TemporaryDirectory() as folder:\n        os.chdir(folder)\n"
    ),
}
WANDERER = """
import os, pathlib, tempfile
from sim_agents import careful
HOME = pathlib.Path(__file__).parent
{}
def make(ctx):
    wander()
    (HOME / 'prompt.md').read_text()
    return careful.make(ctx)
"""


@pytest.mark.parametrize("moves", MOVES.values(), ids=MOVES)
@pytest.mark.slow
def test_an_agent_may_change_its_working_folder(tmp_path, moves):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(WANDERER.format(moves))
    (tmp_path / "app/prompt.md").write_text("Hello")
    command = ["run", "TIMER-001", "-k2", "--agent=app/main.py:make", "--mlflow=off", "--out=out", "--resume"]
    assert run_sim(*command, "--fault=create_timer:crash", cwd=tmp_path).returncode == 0

    (tmp_path / "app/prompt.md").write_text("Good day")
    refused = run_sim(*command, "--fault=create_timer:crash", cwd=tmp_path)
    assert (refused.returncode, "app/prompt.md has changed" in refused.stderr) == (2, True)
