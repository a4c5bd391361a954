"""Keeps a killed agent from saving or sending anything while its tasks and threads unwind.

LangGraph saves a checkpoint when it is cancelled, and `finally` blocks run. A killed process does neither.
An agent may bring its own checkpointer or store, so the methods that save are wrapped on every class.
"""

import inspect
import os
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, wraps
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore

from sim.play import sources, unwinding
from sim.play.own_client import serve_while_blocked
from sim.play.session import INSTANCE, AgentInstance, current_instance
from sim.play.work import current_work

_SAVES = ("put", "put_writes", "delete", "delete_thread")
_CONNECTS = {"socket.connect", "socket.sendto", "os.fork"}
_LISTS = {"os.listdir", "os.scandir"}
_WATCHED = {"open", "sqlite3.connect", "os.rename", "os.system", "subprocess.Popen", *_CONNECTS, *_LISTS}


def install() -> None:
    sys.addaudithook(_watch)
    for base in (BaseCheckpointSaver, BaseStore):
        _guard_from(base)


def _watch(event: str, args: tuple[Any, ...]) -> None:
    if event not in _WATCHED:
        return
    instance = INSTANCE.get(None)
    by_agent = instance or sources.LOADING.get()
    if event in _LISTS:  # an import lists every folder on its path, and uses only what it names
        if by_agent and not sys._getframe(1).f_globals.get("__name__", "").startswith("importlib"):
            sources.listed(args[0])
        return
    writes = event != "open" or args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and instance and instance.crashed:
        instance.hold()
    if event in ("open", "os.rename") and by_agent:
        sources.opened(args[event == "os.rename"], writes=bool(writes))
    if event == "open" and instance and instance.session.written_when_dead and not args[2] & os.O_WRONLY:
        unwinding.reads(instance.session, args[0])
    if event in _CONNECTS and (work := current_work()):
        outside = work.pace.reaches(args[1] if args else None)
        if not outside and type(args[0]) is socket.socket:
            serve_while_blocked(args[0])


def _guard_from(base: Any) -> None:
    def also_guard(cls: type, /, **options: Any) -> None:
        super(base, cls).__init_subclass__(**options)
        _guard(cls)

    base.__init_subclass__ = classmethod(also_guard)
    classes = [base]
    for cls in classes:
        classes += [each for each in cls.__subclasses__() if each not in classes]
        _guard(cls)


def _guard(cls: type) -> None:
    for name, method in list(vars(cls).items()):
        if cls is InMemorySaver and inspect.iscoroutinefunction(method):
            continue  # it only calls its sync twin
        if inspect.isfunction(method) and name.removeprefix("a") in _SAVES:
            checkpoints = name in ("put", "aput") and issubclass(cls, BaseCheckpointSaver)
            setattr(cls, name, _within(method, partial(_Saving, checkpoints)))
        elif inspect.isfunction(method) and name.removeprefix("a") == "get_tuple":
            setattr(cls, name, _within(method, _reading))


def _within(method: Any, around: Callable[[Any], Any]) -> Any:
    """`around` is given the call's config, and says whether the call is to be made."""

    @wraps(method)
    def call(self: Any, *args: Any, **options: Any) -> Any:
        with around(args[0] if args else options.get("config")) as wanted:
            return method(self, *args, **options) if wanted else None

    @wraps(method)
    async def acall(self: Any, *args: Any, **options: Any) -> Any:
        with around(args[0] if args else options.get("config")) as wanted:
            return await method(self, *args, **options) if wanted else None

    return acall if inspect.iscoroutinefunction(method) else call


class _Saving:
    def __init__(self, checkpoints: bool, config: Any) -> None:
        self._checkpoints, self._config, self._instance = checkpoints, config, current_instance()

    def __enter__(self) -> bool:
        if self._instance:
            self._instance.hold()
            self._instance.saving.add(self)
        return True

    def __exit__(self, error: object, *_: object) -> None:
        if instance := self._instance:
            instance.saving.discard(self)
            if self._checkpoints and not error:
                instance.session.checkpointed.add(_place(self._config))
                instance.session.transcript.saved = True


def _reading(config: Any) -> nullcontext[bool]:
    """An episode has the same thread each time it is played, and must not find an earlier run's on disk."""
    instance = current_instance()
    return nullcontext(not instance or not _is_left_over(instance, _place(config)))


def _is_left_over(instance: AgentInstance, place: tuple[str, str]) -> bool:
    return instance.session.thread_id in place[0] and place not in instance.session.checkpointed


def _place(config: Any) -> tuple[str, str]:
    names = config.get("configurable", {})
    return str(names.get("thread_id")), names.get("checkpoint_ns", "")
