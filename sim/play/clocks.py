"""Makes the standard library's clocks show the time of the episode that reads them.

A back-off that gives up after a minute must see the minute that was skipped. Outside an episode they are
as they were.
"""

import ctypes
import datetime
import gc
import sys
import time
from collections.abc import Callable, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

from langchain_core import rate_limiters
from langgraph.checkpoint.base import id as checkpoint_ids

from sim.play.pace import OUTSIDE, really_sleep
from sim.play.work import WORK

_STEADY = ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
_WALL = ("time", "time_ns")
_KEEP_REAL_TIME = ("sim.", "mock_mcp.")
_SHARED = SimpleNamespace(monotonic=time.monotonic, time_ns=time.time_ns, sleep=time.sleep)


class _Clock:
    def __init__(self, name: str) -> None:
        self.real, self.wall, self.whole = getattr(time, name), name in _WALL, name.endswith("_ns")

    def read(self) -> Any:
        if (work := WORK.get()) is None or (self.wall and OUTSIDE.get()):
            return self.real()
        ahead = work.pace.skipped + (0 if self.wall else work.pace.head_start - work.pace.stood)
        return self.real() + (int(ahead * 1e9) if self.whole else ahead)


def install() -> None:
    replace({getattr(time, name): _Clock(name).read for name in (*_STEADY, *_WALL)})
    # A model's rate limiter serves all episodes, and would wait for the one whose clock is furthest ahead.
    vars(rate_limiters).update(time=_SHARED, asyncio=SimpleNamespace(sleep=really_sleep))
    # Checkpoints are ordered by the time in their ids, and one from the future would hide a later run's.
    vars(checkpoint_ids).update(time=_SHARED)
    # `datetime` reads the clock in C, and is immutable to `setattr`. Replacing the class breaks `isinstance`.
    (methods,) = gc.get_referents(vars(datetime.datetime))
    methods.update({name: _shifted(methods[name]) for name in ("now", "utcnow")})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


def replace(functions: Mapping[Any, Callable[..., Any]]) -> None:
    """Wherever they have been imported by name. Give bound methods: like built-ins, they never bind again."""
    by_id = {id(old): new for old, new in functions.items()}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and not name.startswith(_KEEP_REAL_TIME):
            names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
            names.update({key: by_id[id(value)] for key, value in list(names.items()) if id(value) in by_id})


def _shifted(real: Any) -> Any:
    def now(cls: type, tz: Any = None) -> Any:
        read = real(cls) if tz is None else real(cls, tz)
        if (work := WORK.get()) is None or OUTSIDE.get():
            return read
        return read + datetime.timedelta(seconds=work.pace.skipped)

    now.__name__ = real.__name__
    return classmethod(now)
