"""Makes the standard library's clocks show the time of the episode that reads them.

A back-off that gives up after a minute must see the minute that was skipped. Outside an episode they are
as they were.
"""

import ctypes
import datetime
import gc
import hmac
import sys
import time
from collections.abc import Mapping
from contextvars import Context
from functools import partial, update_wrapper, wraps
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from langchain_core import rate_limiters
from langgraph.checkpoint.base import id as checkpoint_ids

from sim.play.loop import really_sleep
from sim.play.work import WORK

_STEADY = ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
_WALL = ("time", "time_ns")
_KEEP_REAL_TIME = ("sim.", "mock_mcp.")


class StandIn:
    """For a function of `time`. Like a built-in, it never binds, and is pickled by its name."""

    def __init__(self, real: Any) -> None:
        self.real = real
        update_wrapper(self, real)  # type: ignore[arg-type]

    def __reduce__(self) -> str:
        return str(self.real.__name__)


class Clock(StandIn):
    def __init__(self, real: Any) -> None:
        super().__init__(real)
        self.wall, self.whole = real.__name__ in _WALL, real.__name__.endswith("_ns")

    def __call__(self) -> Any:
        if (work := WORK.get()) is None:
            return self.real()
        ahead = work.pace.shown_to(sys._getframe(1), self.wall) - (
            0 if self.wall else work.pace.stood.seconds
        )
        return self.real() + (int(ahead * 1e9) if self.whole else ahead)


def stand_in(sleep: type[StandIn]) -> None:
    """For each function that is the built-in now. One that a test has mocked waits for the next run."""
    kinds = dict.fromkeys((*_STEADY, *_WALL), Clock) | {"sleep": sleep}
    reals = {getattr(time, name): kind for name, kind in kinds.items()}
    if new := {real: kind(real) for real, kind in reals.items() if isinstance(real, BuiltinFunctionType)}:
        replace(new)
        _replace_kept(new)


def outside(name: str, *args: Any) -> Any:
    """Calls a function of `time` in real time."""
    return Context().run(getattr(time, name), *args)


def install() -> None:
    shared = SimpleNamespace(**{name: partial(outside, name) for name in ("monotonic", "time_ns", "sleep")})
    # A model's rate limiter serves all episodes, and would wait for the one whose clock is furthest ahead.
    vars(rate_limiters).update(time=shared, asyncio=SimpleNamespace(sleep=really_sleep))
    # Checkpoints are ordered by the time in their ids, and one from the future would hide a later run's.
    vars(checkpoint_ids).update(time=shared)
    for owner, name in ((hmac.HMAC, "__init__"), (hmac, "digest")):
        setattr(owner, name, _signing(getattr(owner, name)))
    # `datetime` reads the clock in C, and is immutable to `setattr`. Replacing the class breaks `isinstance`.
    (methods,) = gc.get_referents(vars(datetime.datetime))
    methods.update({name: _shifted(methods[name]) for name in ("now", "utcnow")})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


def replace(functions: Mapping[Any, object]) -> None:
    """Wherever they have been imported by name."""
    by_id = {id(old): new for old, new in functions.items()}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and not name.startswith(_KEEP_REAL_TIME):
            names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
            if not by_id.keys().isdisjoint(map(id, names.values())):
                names.update({key: by_id[id(old)] for key, old in list(names.items()) if id(old) in by_id})


def _replace_kept(functions: Mapping[Any, object]) -> None:
    """Also as a default or an attribute, as in a throttle that was made with `clock=time.monotonic`."""
    by_id = {id(old): new for old, new in functions.items()}
    holders = gc.get_referrers(*functions)
    for holder in holders:
        if type(holder) is CellType:
            holder.cell_contents = by_id[id(holder.cell_contents)]
        elif not isinstance(holder, StandIn):
            names = holder if type(holder) is dict else getattr(holder, "__dict__", {})
            if "__spec__" not in names and "__wrapped__" not in names:  # a module's, or a stand-in's
                names.update({key: by_id[id(old)] for key, old in list(names.items()) if id(old) in by_id})
    for owner in gc.get_referrers(*(holder for holder in holders if type(holder) is tuple)):
        if type(owner) is FunctionType and owner.__defaults__:
            owner.__defaults__ = tuple(by_id.get(id(old), old) for old in owner.__defaults__)


def _signing(real: Any) -> Any:
    @wraps(real)
    def sign(*args: Any, **options: Any) -> Any:
        if work := WORK.get():
            work.pace.signs()
        return real(*args, **options)

    return sign


def _shifted(real: Any) -> Any:
    def now(cls: type, tz: Any = None) -> Any:
        read = real(cls) if tz is None else real(cls, tz)
        if (work := WORK.get()) is None:
            return read
        return read + datetime.timedelta(seconds=work.pace.shown_to(sys._getframe(1), wall=True))

    now.__name__ = real.__name__
    return classmethod(now)
