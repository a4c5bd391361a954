"""The user's own source files that episodes have run, whenever and however those were imported."""

import hashlib
import sys
import time
from functools import lru_cache
from importlib.abc import SourceLoader
from importlib.machinery import SourceFileLoader
from inspect import getattr_static
from pathlib import Path
from types import CodeType

from mock_mcp.loading import is_users
from sim.scenario.load import portable

_loaded: dict[tuple[str, str], None] = {}


def loaded_sources() -> tuple[str, ...]:
    """Of this process: all but installed packages and the standard library."""
    return _sources(len(sys.modules) + len(_loaded))


def _get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
    """A plugin that is loaded by its path need not be in `sys.modules`."""
    _loaded[fullname, self.path] = None
    return SourceLoader.get_code(self, fullname)


SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]


@lru_cache(maxsize=1)
def _sources(module_count: int) -> tuple[str, ...]:
    modules = sys.modules.copy().items()
    imported = ((name, getattr_static(module, "__file__", None)) for name, module in modules)  # wakes none
    named = ((name, file) for name, file in [*imported, *_loaded] if isinstance(file, str))
    files = {
        file: None for name, file in named if name not in ("__main__", "__mp_main__") and is_users(name, file)
    }
    return tuple(portable(Path(file)) for file in files)


def source_digest(file: str, read_since: float | None = None) -> str | None:
    """None if it is not there. One that was edited after `read_since` may have run as it was before."""
    try:
        content, edited = Path(file).read_bytes(), Path(file).stat().st_mtime
    except OSError:
        return None
    if read_since is not None and read_since < edited <= time.time():
        return "edited during the run"
    return hashlib.sha256(content).hexdigest()[:16]
