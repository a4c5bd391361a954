"""Keeps a killed agent from writing, as it unwinds, to what it already had open.

No audit event tells of that, but a profile function sees each call. One to a database or a socket is refused.
A write to a file may only be a log's, so it goes through, and is an `error` if the next agent can read it.
"""

import asyncio
import inspect
import io
import linecache
import os
import re
import socket
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from sim.episode.record import Stop
from sim.play.session import Session, current_instance
from sim.play.work import runs_users_code

_UNWINDING: set[Session] = set()
_SAVES = re.compile(r"execute\w*|commit|callproc|copy(_\w+)?|insert\w*|put\w*|produce|publish|query|sql")
_LETS_GO = re.compile("rollback|unlock|release", re.IGNORECASE)


def watch(session: Session) -> None:
    """In the calling thread, until `stop_watching`. A profiler of the user's is left in place."""
    _UNWINDING.add(session)
    if sys.getprofile() is None:
        sys.setprofile(_on_call)


def stop_watching(session: Session) -> None:
    _UNWINDING.discard(session)


def woke() -> None:
    """A thread's wait has ended, perhaps because its agent was killed."""
    if _UNWINDING and (instance := current_instance()) and instance.session in _UNWINDING:
        watch(instance.session)


def reads(session: Session, path: Any) -> None:
    if not isinstance(path, int) and Path(os.fsdecode(path)).resolve() in session.written_when_dead:
        _cannot_tell(session, os.fsdecode(path))


def _on_call(frame: FrameType, event: str, function: Any) -> None:
    if not _UNWINDING:
        sys.setprofile(None)
    if not (instance := current_instance()) or not instance.crashed:
        return
    if event == "return":
        if runs_users_code(frame):
            _doubt_unseen_drivers(instance.session, frame)
        return
    if event == "call":
        if _enters_a_driver(frame) and frame.f_back and not _lets_go(frame.f_back):
            _refuse(frame.f_back, frame.f_locals["self"])
        return
    target, name, session = getattr(function, "__self__", None), function.__name__, instance.session
    if isinstance(target, sqlite3.Connection | sqlite3.Cursor) and name.startswith(("execute", "commit")):
        database = target.connection if isinstance(target, sqlite3.Cursor) else target
        with suppress(sqlite3.Error):  # it is closed
            database.set_authorizer(_only_the_living if event == "c_call" else None)
    elif event == "c_call" and _sends(frame, target, name) and not _lets_go(frame):
        _refuse(frame, target)
    elif name in ("write", "writelines", "print", "dump"):  # the last two do not say where to
        for file in [target] if name.startswith("write") else _named(frame):
            if isinstance(file, io.IOBase) and isinstance(path := getattr(file, "name", None), str):
                session.written_when_dead.add(Path(path).resolve())
                if not file.closed and file.readable() and Path(path).is_file():
                    _cannot_tell(session, path)


def _enters_a_driver(frame: FrameType) -> bool:
    """A cursor or a connection in Python, such as psycopg's, whose C part no profiler sees."""
    if not _SAVES.fullmatch(frame.f_code.co_name) or frame.f_lineno != frame.f_code.co_firstlineno:
        return False
    return any(hasattr(type(frame.f_locals.get("self")), name) for name in ("fetchone", "cursor"))


def _sends(frame: FrameType, target: Any, name: str) -> bool:
    """On a blocking socket, with or without TLS, or through a method of an extension module."""
    if isinstance(target, socket.socket):
        return name.startswith("send") and target.gettimeout() != 0
    if type(target).__module__ == "_ssl":
        return frame.f_code.co_name == "send"
    makers = (kind.__module__ for kind in reversed(type(target).__mro__) if name in vars(kind))
    return (
        bool(_SAVES.fullmatch(name)) and next(makers, "sys").partition(".")[0] not in sys.stdlib_module_names
    )


def _doubt_unseen_drivers(session: Session, frame: FrameType) -> None:
    """No profiler is told of a method that Cython, pybind11 or nanobind has made, such as DuckDB's."""
    saves = list(filter(_SAVES.fullmatch, frame.f_code.co_names))
    for held in _named(frame) if saves and frame.f_code.co_exceptiontable else ():
        kinds = (type(getattr(type(held), name, None)).__name__ for name in saves)
        if any(kind.startswith(("cython_", "nb_", "instancemethod")) for kind in kinds):
            doubt = (
                f"the killed agent may have written through {type(held).__name__} as it unwound; use `exec:`"
            )
            session.pace.doubts[doubt] = False


def _lets_go(frame: FrameType) -> bool:
    """A server ends the transactions and locks of a connection that has died, and this one lives on."""
    if _LETS_GO.search(frame.f_code.co_name + linecache.getline(frame.f_code.co_filename, frame.f_lineno)):
        return True
    return not runs_users_code(frame) and frame.f_back is not None and _lets_go(frame.f_back)


def _refuse(caller: FrameType, target: Any) -> NoReturn:
    """A profile function that raises is removed, so a trace function puts it back as the exception lands."""
    traces = sys.gettrace(), caller.f_trace

    def put_back(*_: object) -> None:
        sys.setprofile(_on_call)
        sys.settrace(traces[0])
        caller.f_trace = traces[1]

    with suppress(Exception):  # or a later agent could commit what this one had begun
        if not inspect.iscoroutinefunction(undo := getattr(target, "connection", target).rollback):
            undo()
    caller.f_trace = put_back
    sys.settrace(lambda *_: None)
    raise asyncio.CancelledError


def _named(frame: FrameType) -> list[Any]:
    return [*frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]


def _only_the_living(action: int, what: str | None, *_: object) -> int:
    dead = (instance := current_instance()) and instance.crashed
    return sqlite3.SQLITE_DENY if dead and what != "ROLLBACK" else sqlite3.SQLITE_OK


def _cannot_tell(session: Session, place: str) -> None:
    reason = f"the killed agent wrote to {place} as it unwound, which a killed process could not have done"
    session.halt(Stop(by="harness", reason=reason))
