"""Finds a world or an agent by its registered name, as `module:name`, or as `path/to/file.py:name`."""

import hashlib
import importlib
import importlib.util
import os
import re
import sys
import traceback
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from mock_mcp.errors import BadInput, describe, unknown
from mock_mcp.world import World

_FILE = re.compile(r"(?!exec:|https?://)(?:(.*\.py):[^:]*|(.*?\.json)(?:#.*)?)", re.S)
_STANDARD = f"{Path(os.__file__).parent}{os.sep}"
OURS = {"sim", "mock_mcp", "sim_agents", "sim_scenarios"}
_OLDER_MCP = (
    "; it seems to need mcp 1.x, and Episode Sim needs 2.x. Install the two in separate environments, "
    "and run the agent with --agent 'exec:COMMAND' (see docs/agents.md)"
)


STARTED_IN: list[Path] = []
"""A worker's first folder. Its agent may move to another, even to one that it then deletes."""


def here() -> Path:
    """The folder that relative names start from."""
    return STARTED_IN[0] if STARTED_IN else Path.cwd()


@cache
def registered(what: str) -> dict[str, EntryPoint]:
    """The entry points of the group `episode_sim.<what>s`."""
    return {entry.name: entry for entry in entry_points(group=f"episode_sim.{what}s")}


def file_in(reference: object) -> str:
    """The path in `path/to/file.py:name` or `langgraph.json#name`, or "" for any other name."""
    found = _FILE.fullmatch(reference) if isinstance(reference, str) else None
    return found[1] or found[2] if found else ""


def with_file(reference: str, path: str | Path) -> str:
    """The same name, in the file at `path`."""
    return Path(path).as_posix() + reference.removeprefix(file_in(reference))


def load_world(reference: str) -> World[Any]:
    world = load_object("world", reference)
    if not isinstance(world, World):
        raise BadInput(f'"{reference}" is a {type(world).__name__}; name a mock_mcp.World')
    return world


def load_object(what: str, reference: str, *, afresh: bool = False) -> Any:
    module, name = load_module(what, reference, afresh=afresh)
    return getattr(module, name)


def load_module(what: str, reference: str, *, afresh: bool = False) -> tuple[ModuleType, str]:
    """And the name in it. `afresh` is for a module that has been taken out of `sys.modules`."""
    source, _, name = reference.rpartition(":")
    file = file_in(reference)
    if not source:
        if reference.endswith(".py"):
            raise BadInput(f'say which {what} in the file is meant: "{reference}:NAME"')
        if reference not in registered(what):
            hint = unknown(what, reference, registered(what))
            raise BadInput(f"{hint} (your own is named as module:name or path/to/file.py:name)")
        source, name = registered(what)[reference].module, registered(what)[reference].attr
    elif file:
        if not (here() / source).is_file():
            raise BadInput(f'{what} file "{source}" does not exist')
    elif str(here()) not in sys.path:
        sys.path.insert(0, str(here()))  # as `python -m` does, so that the user's modules are found
    try:
        import_file = _import_file.__wrapped__ if afresh else _import_file
        module = import_file((here() / file).resolve()) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:  # a script's exit status must not become the command's
        problem = describe(error) + _OLDER_MCP * needs_older_mcp(error)
        problem += " (to run with no key, give --model scripted)" * (what == "agent" and "API_KEY" in problem)
        raise BadInput(f'{_place(error)}cannot load {what} "{reference}": {problem}') from error
    if not hasattr(module, name):
        public = [attribute for attribute in vars(module) if not attribute.startswith("_")]
        raise BadInput(f"{source}: {unknown('name', name, public)}")
    return module, name


@cache
def is_users(module: str, file: str | None) -> bool:
    """Whether a module is the user's own: not ours, not installed, and not of the standard library."""
    if not file or module.partition(".")[0] in OURS or "site-packages" in file or "dist-packages" in file:
        return False
    return not file.startswith((_STANDARD, "<frozen"))


def needs_older_mcp(error: BaseException) -> bool:
    missing = (error.name or "") if isinstance(error, ImportError) else ""
    return missing.partition(".")[0] == "mcp" or bool(error.__cause__ and needs_older_mcp(error.__cause__))


def code_digest(function: object) -> str:
    """Of the function's module, and of the modules in or below its folder that it uses, directly or not."""
    home = sys.modules.get(getattr(function, "__module__", ""))
    if not (file := getattr(home, "__file__", None)):
        return ""
    folder, sources, queue = Path(file).parent, {}, [home]
    for module in queue:
        path = Path(getattr(module, "__file__", None) or "/")
        if path.is_relative_to(folder) and path not in sources and path.is_file():
            if "site-packages" in path.relative_to(folder).parts:
                continue
            sources[path] = path.read_bytes()
            used = [value for value in vars(module).values() if isinstance(value, ModuleType)]
            names = re.findall(rb"^\s*from\s+([\w.]+)\s+import", sources[path], re.MULTILINE)
            package = getattr(module, "__package__", None)
            whole = (resolve_name(n.decode(), package) for n in names if package or not n.startswith(b"."))
            queue += [*used, *map(sys.modules.get, whole)]
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:16]


def _place(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
    return f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else ""


@cache
def _import_file(path: Path) -> ModuleType:
    if (root := _import_root(path)) and not _is_taken(
        parts := path.relative_to(root).with_suffix("").parts, root
    ):
        if str(root) not in sys.path:
            sys.path.insert(0, str(root))
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # last, or a file that is named like its package would hide it
        return importlib.import_module(".".join(part for part in parts if part != "__init__"))
    # Named after the whole path, so that two files called agent.py do not shadow each other.
    name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as `python file.py` does, so that its neighbours are found
    spec.loader.exec_module(module)
    return module


def _import_root(path: Path) -> Path | None:
    """The folder from which the file is a module of a package, as its own imports expect."""
    top = path
    while top.parent.name.isidentifier() and (top.parent / "__init__.py").is_file():
        top = top.parent
    source = next((folder for folder in top.parents[:3] if folder.name == "src"), None)
    root = source if source and top == path else top.parent
    named = all(part.isidentifier() for part in path.relative_to(root).with_suffix("").parts)
    return root if named and root != path.parent else None


def _is_taken(parts: tuple[str, ...], root: Path) -> bool:
    """Whether another package of that name has been imported."""
    loaded = sys.modules.get(parts[0])
    return loaded is not None and str(root / parts[0]) not in getattr(loaded, "__path__", ())
