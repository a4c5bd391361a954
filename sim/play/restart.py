"""Gives the agent that takes over after a crash what a new process has: its modules, imported afresh.

Two kinds of module stay. The caller's may have been patched, as to point at a test system. Those of a world
of own tools hold that world's data, as do those whose variables a check reads. What else the agent has left
in either is reported as a doubt.
"""

import ast
import asyncio
import gc
import inspect
import logging
import pickle
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import Context
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from langgraph.store.memory import InMemoryStore

from mock_mcp.loading import OURS, is_users
from sim.play.loading import Factory, home_of, load_factory
from sim.settings import is_external

_IMPORTED: dict[str, dict[str, Any]] = {}
"""The modules that loading or playing an agent has imported, with their variables as the run left them."""


class AgentCode:
    def __init__(self, agent: Any) -> None:
        self._callers = set(sys.modules) - {name for name in _IMPORTED if _is_as_we_left_it(name)}
        self._agent, self.factory, self._home = agent, load_factory(agent), home_of(agent)
        self._package = self._home.partition(".")[0]
        maker = self._package or str(getattr(agent, "__module__", "")).partition(".")[0]
        self._is_users = not is_external(agent) and maker not in OURS
        self.restarts = self._is_users and bool(self._home) and self._home not in self._callers
        self._at_first = _memory(self._modules())

    def close(self) -> None:
        ours = {name: module for name, module in self._modules().items() if name not in self._callers}
        _IMPORTED.update({name: dict(vars(module)) for name, module in ours.items()})

    def restart(
        self, world: Collection[Callable[..., Any]], checks: Iterable[Callable[..., Any]], undo: ExitStack
    ) -> tuple[Factory, list[str]]:
        """The new agent's factory, and the variables that it should have lost. `undo` ends the episode."""
        modules, factory = self._modules(), self.factory
        changed = [at for at, held in _memory(modules).items() if self._at_first.get(at, held) != held]
        records = {name for _, name in changed} | {
            name for each in modules.values() for name, value in _public(each).items() if _is_empty(value)
        }
        world = [*world, *(check for check in checks if records & _names_used([check], modules))]
        stay = _with_all_they_use({getattr(each, "__module__", "") for each in world}, modules)
        stay = modules.keys() & {*stay, *self._callers}
        if self.restarts and self._home not in stay:
            _roll_back(modules, stay)
            needed = _with_all_they_use({self._home}, modules)
            # An import may not bear repeating in one process.
            with suppress(Exception, SystemExit), ExitStack() as swap, _no_second_handlers():
                self._set_aside(modules.keys() - stay, swap)
                factory = _as_at_start(lambda: self._load_afresh(needed))
                undo.push(swap.pop_all())
        kept = modules if factory is self.factory else {name: modules[name] for name in stay}
        the_worlds = _names_used(world, kept)
        return factory, [f"{at}.{name}" for at, name in changed if at in kept and name not in the_worlds]

    def _load_afresh(self, needed: set[str]) -> Factory:
        """With what it imports inside functions, where a failure would be held against the agent."""
        factory = load_factory(self._agent, afresh=True)
        for name in sorted(needed):
            import_module(name)
        return factory

    def _modules(self) -> dict[str, ModuleType]:
        """The agent's own package counts even if it is installed."""
        return {
            name: module
            for name, module in (list(sys.modules.items()) if self._is_users else ())
            if type(module) is ModuleType
            and (name.partition(".")[0] == self._package or is_users(name, vars(module).get("__file__")))
        }

    def _set_aside(self, names: Iterable[str], undo: ExitStack) -> None:
        def forget_the_new() -> None:
            for name in self._modules().keys() - staying:
                _take_out(name)

        for name in sorted(names, reverse=True):
            undo.callback(_take_out(name))
        staying = set(self._modules())
        undo.callback(forget_the_new)


class Turns:
    """`sys.modules` serves every episode, so one that may change it plays alone."""

    def __init__(self) -> None:
        self._door, self._left, self._playing = asyncio.Lock(), asyncio.Event(), 0

    @asynccontextmanager
    async def take(self, *, alone: bool) -> AsyncIterator[None]:
        async with self._door:
            while alone and self._playing:
                self._left.clear()
                await self._left.wait()
            if alone:
                yield
                return
        self._playing += 1
        try:
            yield
        finally:
            self._playing -= 1
            self._left.set()


@contextmanager
def with_new_classes(store: InMemoryStore) -> Iterator[None]:
    """What is stored is read back as from a disk, into the classes that the names lead to by then."""
    saved = []
    for item in (item for items in store._data.values() for item in items.values()):
        with suppress(Exception):
            saved.append((item, pickle.dumps(item.value)))
    yield
    for item, value in saved:
        with suppress(Exception):
            item.value = pickle.loads(value)


def _roll_back(modules: Mapping[str, ModuleType], stay: set[str]) -> None:
    """A dead process's transactions end. Left open, their locks would keep the new agent out."""

    def held_by(names: Iterable[str]) -> dict[int, Any]:
        found = {id(value): value for name in names for value in _public(modules[name]).values()}
        for _ in range(2):  # in an attribute, a dict or a cache
            holders = (each for each in found.values() if type(each) not in (ModuleType, FunctionType))
            found |= {id(part): part for each in holders for part in gc.get_referents(each)[:50]}
        return {at: each for at, each in found.items() if hasattr(type(each), "rollback")}

    held = held_by(modules.keys() - stay)
    for at in held.keys() - held_by(stay if held else ()).keys():
        with suppress(Exception):  # it is closed
            if hasattr(held[at], "execute") and not inspect.iscoroutinefunction(held[at].rollback):
                held[at].rollback()


@contextmanager
def _no_second_handlers() -> Iterator[None]:
    """Loggers outlive the crash, so each import would add to their handlers, and to the open files."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    had = {each: each.handlers[:] for each in loggers if isinstance(each, logging.Logger) and each.handlers}
    try:
        yield
    finally:
        for logger, handlers in had.items():
            if logger.handlers[: len(handlers)] == handlers:
                for added in logger.handlers[len(handlers) :]:
                    logger.removeHandler(added)
                    added.close()


def _take_out(name: str) -> Callable[[], None]:
    """Also out of its package, where `from package import module` would find it. Returns the way back."""
    module, (package, _, last) = sys.modules.pop(name), name.rpartition(".")
    names = vars(sys.modules[package]) if package in sys.modules else {}
    was = {last: names.pop(last)} if last in names else {}

    def put_back() -> None:
        sys.modules[name] = module
        names.update(was)

    return put_back


def _as_at_start(load: Callable[[], Factory]) -> Factory:
    """In no episode and with no loop running, since a module may call `asyncio.run`."""
    loop = asyncio.get_running_loop()
    asyncio._set_running_loop(None)
    try:
        return Context().run(load)
    finally:
        asyncio._set_running_loop(loop)


def _is_as_we_left_it(name: str) -> bool:
    now = getattr(sys.modules.get(name), "__dict__", {})
    return bool(now) and all(now.get(key) is value for key, value in _IMPORTED[name].items())


def _with_all_they_use(names: set[str], modules: Mapping[str, ModuleType]) -> set[str]:
    queue = list(names & modules.keys())
    for name in queue:
        values = vars(modules[name]).values()
        used = {each.__name__ for each in values if type(each) is ModuleType}
        with suppress(OSError, TypeError, SyntaxError, ImportError):  # it has no source, or that has changed
            used |= _imports(inspect.getsource(modules[name]), modules[name].__package__)
        used = {each for each in used if not each.startswith(f"{name}.")}  # any import adds to its package
        used |= {(each if _is_code(each) else type(each)).__module__ for each in values}
        queue += ({*used, name.rpartition(".")[0]} & modules.keys()) - set(queue)
    return set(queue)


@cache
def _imports(source: str, package: str | None) -> set[str]:
    """A plain value does not tell where it came from. What is under an `if` may be only for type checkers."""
    names = set[str]()
    for node in (
        node for top in ast.parse(source).body if not isinstance(top, ast.If) for node in ast.walk(top)
    ):
        if isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names |= {origin, *(f"{origin}.{each.name}" for each in node.names)}
    return names


def _is_empty(value: Any) -> bool:
    """Like a list or a counter that the agent has yet to add to."""
    return type(value) in (dict, list, set, deque, int, type(None)) and not value


def _is_code(value: Any) -> bool:
    return inspect.isfunction(value) or isinstance(value, type)


def _names_used(functions: Iterable[Any], modules: Mapping[str, ModuleType]) -> set[str]:
    """By these functions, and by those that they name in turn."""
    queue, names = list(functions), set[str]()
    for each in queue:
        if isinstance(each, type):
            queue += filter(inspect.isfunction, vars(each).values())
        elif code := getattr(inspect.unwrap(each), "__code__", None):
            names |= (new := set(_names_in(code)) - names)
            named = (vars(module)[name] for module in modules.values() for name in new & vars(module).keys())
            queue += (value if callable(value) else type(value) for value in named)
    return names


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def _memory(modules: Mapping[str, ModuleType]) -> dict[tuple[str, str], object]:
    def held(value: Any, depth: int) -> object:
        kind = type(value)
        if issubclass(kind, dict | list | set | deque):
            items = islice(list(value.values() if isinstance(value, dict) else value), 50 * bool(depth))
            return len(value), [held(item, depth - 1) for item in items]
        if kind.__name__ == "_lru_cache_wrapper":
            return value.cache_info().misses
        owner = (value if issubclass(kind, type) else kind).__module__
        is_plain = owner in modules or kind.__name__.startswith(
            ("InMemory", "ExactlyOnce", "SimpleNamespace")
        )
        return held(_public(value), depth) if depth and is_plain else id(value)

    return {
        (at, name): held(value, 3) for at, each in modules.items() for name, value in _public(each).items()
    }


def _public(value: Any) -> dict[str, Any]:
    names = dict(getattr(value, "__dict__", {}))
    return {name: each for name, each in names.items() if not name.startswith("__")}
