"""What episodes have rested on: the user's code, the files that it read, and the libraries' versions."""

import hashlib
import os
import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.abc import SourceLoader
from importlib.machinery import SourceFileLoader
from inspect import getattr_static
from pathlib import Path
from types import CodeType

from mock_mcp.loading import here, is_users
from sim.scenario.load import portable

LOADING = ContextVar("loading", default=False)
"""Set while the agent is imported."""

_LIBRARY = ".dist-info"
_loaded: dict[tuple[str, str], None] = {}
_read: dict[str, None] = {}
_written: set[str] = set()
_listed: set[Path] = set()


def opened(path: str | bytes | int, *, writes: bool) -> None:
    """By the agent. A file that it also writes is its state, and the keys in one like `.env` may change."""
    if isinstance(path, int):
        return
    with suppress(OSError, ValueError):  # its folder is gone, or is not below ours
        parts = (file := Path(os.fsdecode(path)).absolute()).relative_to(here()).parts
        if writes:
            _written.add(str(file))
        elif not any(part.startswith((".", "__pycache__")) for part in parts):
            _read[str(file)] = None


def listed(folder: str | bytes | int | None) -> None:
    """By the agent, as for its plugins or prompts. The next file of their kind would be used too."""
    if not isinstance(folder, int):
        with suppress(OSError):
            _listed.add(Path(os.fsdecode(folder or ".")).absolute())


def loaded_sources() -> tuple[str, ...]:
    """Of this process: files of the user's own, patterns for more of them, and the imported libraries."""
    return _sources(len(sys.modules) + len(_loaded), len(_read), len(_written & _read.keys()), len(_listed))


def _get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
    """A plugin that is loaded by its path need not be in `sys.modules`."""
    _loaded[fullname, self.path] = None
    return SourceLoader.get_code(self, fullname)


SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]


@lru_cache(maxsize=1)
def _sources(*counts: int) -> tuple[str, ...]:
    modules = sys.modules.copy().items()
    imported = ((name, getattr_static(module, "__file__", None)) for name, module in modules)  # wakes none
    named = ((name, file) for name, file in [*imported, *_loaded] if isinstance(file, str))
    read = (("", file) for file in list(_read) if file not in _written)
    own = [f for name, f in [*named, *read] if name not in ("__main__", "__mp_main__") and is_users(name, f)]
    patterns = sorted(_patterns(own) - _patterns(list(_written)))
    libraries = (name for name in _installed() if name.partition("-")[0].lower() in sys.modules)
    return (*(portable(Path(file)) for file in [*dict.fromkeys(own), *patterns]), *libraries)


def _patterns(files: list[str]) -> set[str]:
    """Such as `prompts/*.md`, for the files in listed folders."""
    paths = (here() / file for file in files)
    return {
        str(path.with_name(f"*{path.suffix}")) for path in paths if path.suffix and path.parent in _listed
    }


@cache
def _installed() -> list[str]:
    return [each.name for folder in sys.path for each in Path(folder).glob(f"*{_LIBRARY}")]


def source_digest(file: str, read_since: float | None = None) -> str | None:
    """None if it is not there. One that was edited after `read_since` may have run as it was before."""
    if file.endswith(_LIBRARY):  # its name holds its version
        return "installed" if file in _installed() else None
    if (path := Path(file)).stem == "*":
        names = sorted(os.fsencode(each.name) for each in path.parent.glob(f"[!.]{path.name}"))
        return hashlib.sha256(b"/".join(names)).hexdigest()[:16]
    if not path.is_file():
        return None
    try:
        with path.open("rb") as content:
            digest, edited = hashlib.file_digest(content, "sha256"), path.stat().st_mtime
    except OSError:
        return None
    if read_since is not None and read_since < edited <= time.time():
        return "edited during the run"
    return digest.hexdigest()[:16]
