"""A function that calls `interrupt()` runs again from its start, so what it did before is done twice."""

import ast
import builtins
import inspect
import textwrap
import traceback
from types import FrameType

from mock_mcp.events import ToolCall
from sim.episode.record import Episode, Stop

PAUSED = "paused to ask the user"
_AFTER_ACTING = f"{PAUSED}, after doing something else"
_ONLY_BUILDS = {*vars(builtins), *vars(str), "dumps", "get", "items", "debug", "info"} - {"open", "setattr"}


def pause_text(pause: BaseException) -> str:
    frames = traceback.walk_tb(pause.__traceback__)
    return _AFTER_ACTING if any(_acted(frame, line) for frame, line in frames) else PAUSED


def unproved_pause(episode: Episode) -> Stop | None:
    """Without a probe, only a call that returns is known to have written."""
    for call in episode.of(ToolCall) if episode.inferred else ():
        if call.write and call.result == _AFTER_ACTING:
            reason = f"{call.tool} may have written before its interrupt(); ask first, or add a probe"
            return Stop(by="harness", reason=reason)
    return None


def _acted(frame: FrameType, line: int) -> bool:
    """Whether the user's function did more than build values before this line."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    if package in ("sim", "asyncio", "concurrent", "langchain_core", "langgraph"):
        return False
    try:
        lines, first = inspect.getsourcelines(frame.f_code)
        body = ast.parse(textwrap.dedent("".join(lines))).body[0].body  # type: ignore[attr-defined]
    except (OSError, SyntaxError, AttributeError):
        return True
    nodes = (node for statement in body for node in ast.walk(statement))
    return any(_acts(node) for node in nodes if getattr(node, "lineno", line) + first - 1 < line)


def _acts(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "_")
        return name not in _ONLY_BUILDS and name != "interrupt" and not name[0].isupper()
    return isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
