"""The small working project that `sim init` writes."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from mock_mcp.errors import BadInput
from mock_mcp.files import create
from sim.scenario.schema import scenario_schema

PYTEST_INI = "pytest.ini"
TEMPLATES = {
    "agent.py": "agent.py",
    "world.py": "world.py",
    "scenarios/BOOK-001.yaml": "scenario.yaml",
    "tests/test_episodes.py": "test.py",
    PYTEST_INI: "pytest.ini",
    ".github/workflows/episodes.yml": "workflow.yml",
    ".gitignore": "gitignore",
}
"""Where each file goes, and the name of its `.tmpl` file in templates/."""

# pytest reads one configuration file, so a new pytest.ini would switch off the project's own, or be ignored.
_PYTEST_CONFIGS = (".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def template(name: str) -> str:
    return (files("sim.cli") / "templates" / f"{name}.tmpl").read_text(encoding="utf-8")


def write_project(folder: Path) -> Iterator[tuple[str, str | None]]:
    """Gives each file's name and, if it was not written, the file that was kept in its place."""
    contents = {name: template(source) for name, source in TEMPLATES.items()}
    contents["scenarios/scenario.schema.json"] = scenario_schema()
    for name, text in contents.items():
        rivals = _PYTEST_CONFIGS if name == PYTEST_INI else ()
        kept = next((rival for rival in rivals if (folder / rival).exists()), None)
        yield name, kept or (None if create_new(folder / name, text) else name)


def create_new(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        create(path, text.encode())
    except OSError as error:
        if isinstance(error, FileExistsError) and path.parent.is_dir():
            return False
        raise BadInput(f"{error.filename}: {error.strerror}; name a folder that can be written to") from None
    return True
