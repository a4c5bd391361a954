"""What one of an agent's own LangChain tools is for, as far as can be seen without running it."""

import gc
import inspect
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any, Literal, get_type_hints

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph.types import interrupt
from mcp import Client

from sim.play.context import Context
from sim.play.session import Session
from sim.play.tools import WorldTool, offered_names

Role = Literal["world", "wrapper", "local"]
"""The world serves it, it passes its call on to the world, or it is part of the agent."""

MOST_HELD = 300
_CALLS = {"invoke", "ainvoke", "run", "arun"}


def role_of(tool: BaseTool, session: Session) -> Role:
    own = session.link.own
    if own and any(fnmatchcase(tool.name, glob) for glob in own.spec.local):
        return "local"
    if not own and tool.name not in offered_names(session.link.injector.backend.tools):
        return "local"
    held = list(islice(_held_by(tool), MOST_HELD))
    if _wraps_namesake(tool, held):
        return "wrapper"  # as one that asks for approval first
    if own:
        listed = own.spec.knows({"name": tool.name})
        steers = is_hand_off(tool) or any(isinstance(each, Pregel) for each in held)  # that is a sub-agent
        return "local" if steers and not listed else "world"
    return "wrapper" if _has_connection(tool, held, session.pace.port) else "world"


def return_type(tool: BaseTool) -> Any:
    function = functions(tool)[0]
    try:
        return get_type_hints(function).get("return", Any)
    except (NameError, TypeError):
        return Any


def asks_approval(tool: BaseTool) -> bool:
    return any(each is interrupt for each in islice(_held_by(tool), MOST_HELD))


def _wraps_namesake(tool: BaseTool, held: list[Any]) -> bool:
    """A real function may well see a copy of its own tool, as in `self.tools`, and must not be let run."""
    namesakes = [each for each in held if isinstance(each, BaseTool) and each.name == tool.name]
    return any(
        isinstance(each, WorldTool) or (_code(each) != _code(tool) and _names(held) & _CALLS)
        for each in namesakes
    )


def _code(tool: BaseTool) -> list[Any]:
    """With and without its decorators."""
    return [getattr(each, "__code__", None) for f in functions(tool) for each in (f, inspect.unwrap(f))]


def _names(held: list[Any]) -> set[str]:
    codes = [each.__code__ for each in held if isinstance(each, FunctionType)]
    return {name for code in codes for name in (code.co_name, *code.co_names)}


def is_hand_off(tool: BaseTool) -> bool:
    """Not `transfer_money`, nor `transfer_to_savings(amount)`."""
    named = re.match("transfer_(back_)?to_", tool.name)
    return bool(named) and (not tool.args or "goto" in _keywords(tool))


def _keywords(tool: BaseTool) -> set[Any]:
    """Of the calls that its code makes. They are compiled to tuples of names."""
    codes = [each.__code__ for each in islice(_held_by(tool), MOST_HELD) if isinstance(each, FunctionType)]
    return {name for code in codes for each in code.co_consts if isinstance(each, tuple) for name in each}


def _has_connection(tool: BaseTool, held: list[Any], port: int | None) -> bool:
    if _names(held) & {"mcp", "mcp_url", "tools"} and any(isinstance(each, Context) for each in held):
        return True
    if port and (
        "mcp" in (tool.metadata or {}) or any(isinstance(s, str) and f":{port}/" in s for s in held)
    ):
        return True
    return any(isinstance(each, Client) and hasattr(each, "before_call") for each in held)


def functions(tool: BaseTool) -> list[Any]:
    given = [getattr(tool, "coroutine", None), getattr(tool, "func", None)]
    return list(filter(None, given)) or [type(tool)._run, type(tool)._arun]


def _held_by(tool: BaseTool) -> Iterator[Any]:
    """What its code can reach by name, nearest first."""
    queue, seen = [*functions(tool), *vars(tool).values(), tool.__pydantic_private__], {id(tool)}
    for item in queue:
        if id(item) in seen or isinstance(item, type | ModuleType | int | None):
            continue
        seen.add(id(item))
        yield item
        if isinstance(item, FunctionType):
            queue += [item.__globals__.get(name) for name in item.__code__.co_names]
            queue += [*(item.__defaults__ or ()), *gc.get_referents(*(item.__closure__ or ()))]
        elif isinstance(item, MethodType):
            queue += [item.__func__, item.__self__]
        elif isinstance(item, partial):
            queue += [item.func, item.args, item.keywords]
        elif isinstance(item, dict | list | tuple):
            queue += islice(item.values() if isinstance(item, dict) else item, 50)
        elif isinstance(item, BaseTool) and item.name == tool.name and not isinstance(item, WorldTool):
            queue += functions(item)  # it may be a wrapper in turn
        elif not isinstance(item, Runnable | Context | Client):
            queue.append(inspect.getattr_static(item, "__dict__", None) and vars(item))
