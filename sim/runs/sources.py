"""The user's own source files that episodes have run, whenever and however those were imported."""

import hashlib
import sys
import sysconfig
import time
from functools import cache, lru_cache
from inspect import getattr_static
from pathlib import Path

from sim.scenario.load import portable

_OURS = {"sim", "mock_mcp", "sim_agents", "sim_scenarios", "__main__"}
_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()


def loaded_sources() -> tuple[str, ...]:
    """Of this process: all but installed packages and the standard library."""
    return _sources(len(sys.modules))


@lru_cache(maxsize=1)
def _sources(module_count: int) -> tuple[str, ...]:
    modules = (module for name, module in sys.modules.copy().items() if name.partition(".")[0] not in _OURS)
    files = (getattr_static(module, "__file__", None) for module in modules)  # wakes no lazy module
    return tuple(portable(Path(file)) for file in files if isinstance(file, str) and _is_own(file))


@cache
def _is_own(file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file
    return not installed and not Path(file).resolve().is_relative_to(_STANDARD)


def source_digest(file: str, read_since: float | None = None) -> str | None:
    """None if it is not there. One that was edited after `read_since` may have run as it was before."""
    try:
        content, edited = Path(file).read_bytes(), Path(file).stat().st_mtime
    except OSError:
        return None
    if read_since is not None and read_since < edited <= time.time():
        return "edited during the run"
    return hashlib.sha256(content).hexdigest()[:16]
