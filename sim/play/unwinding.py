"""Watches what a killed agent writes, as it unwinds, to what it already had open.

No audit event tells of that, but a profile function sees each call of a built-in. It cannot refuse a call
without being removed. SQLite can, and any other write that may be read makes the episode an `error`.
"""

import io
import os
import socket
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from sim.episode.record import Stop
from sim.play.session import Session, current_instance

_UNWINDING: set[Session] = set()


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
    if not event.startswith("c_") or not (instance := current_instance()) or not instance.crashed:
        return
    target, name, session = getattr(function, "__self__", None), function.__name__, instance.session
    if isinstance(target, sqlite3.Connection | sqlite3.Cursor) and name.startswith(("execute", "commit")):
        database = target.connection if isinstance(target, sqlite3.Cursor) else target
        with suppress(sqlite3.Error):  # it is closed
            database.set_authorizer(_only_the_living if event == "c_call" else None)
    elif isinstance(target, socket.socket) and name == "sendall":
        _cannot_tell(session, "a connection")
    elif name in ("write", "writelines", "print", "dump"):  # the last two do not say where to
        named = (frame.f_locals.get(each, frame.f_globals.get(each)) for each in _names(frame))
        for file in [target] if name.startswith("write") else named:
            if isinstance(file, io.IOBase) and isinstance(path := getattr(file, "name", None), str):
                session.written_when_dead.add(Path(path).resolve())
                if not file.closed and file.readable() and Path(path).is_file():
                    _cannot_tell(session, path)


def _names(frame: FrameType) -> list[str]:
    return [*frame.f_locals, *frame.f_code.co_names]


def _only_the_living(action: int, what: str | None, *_: object) -> int:
    dead = (instance := current_instance()) and instance.crashed
    return sqlite3.SQLITE_DENY if dead and what != "ROLLBACK" else sqlite3.SQLITE_OK


def _cannot_tell(session: Session, place: str) -> None:
    reason = f"the killed agent wrote to {place} as it unwound, which a killed process could not have done"
    session.halt(Stop(by="harness", reason=reason))
