"""An episode's temporary folder, and the scenario's own commands and functions that run beside it."""

import asyncio
import inspect
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import Context
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from typing import Any

import anyio
from mcp.client.stdio import get_default_environment
from pydantic_core import to_jsonable_python

from mock_mcp.backend import Unusable
from mock_mcp.delivery import Busy
from mock_mcp.errors import BadInput, describe
from mock_mcp.events import Json
from mock_mcp.loading import file_in, here, load_object
from mock_mcp.upstream.limits import MAX_BYTES, excess
from mock_mcp.upstream.secrets import Secrets, in_texts
from mock_mcp.upstream.spec import TMP, Action


@dataclass
class Workspace:
    """It needs no server. Use it inside `opened()`."""

    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 60
    busy: Busy = nullcontext
    secrets: Secrets = field(default_factory=Secrets)

    @contextmanager
    def opened(self) -> Iterator["Workspace"]:
        with tempfile.TemporaryDirectory(prefix="sim-") as folder:
            self.folder = os.path.realpath(folder)
            # The agent sees the same name in every episode, so that equal runs give equal records.
            self.secrets.add(self.folder, TMP)
            yield self

    def placed(self, value: Any) -> Any:
        return in_texts(value, lambda text: text.replace(TMP, self.folder))

    def filled(self, value: Any) -> Any:
        """Only for what the scenario says: an agent must not be able to send a credential by naming it."""
        return self.placed(self.secrets.fill(value))

    def process_options(self) -> Json:
        env = get_default_environment() | self.filled(dict(self.env))
        return {"env": env, "cwd": str(here() / self.filled(self.cwd or "."))}

    async def in_real_time(self, work: Coroutine[Any, Any, Any]) -> Any:
        with self.busy():  # and in an empty context, so that no timer of its own is skipped
            return await asyncio.create_task(work, context=Context())

    async def sleep(self, seconds: float) -> None:
        await self.in_real_time(asyncio.sleep(seconds))

    async def run(self, action: Action) -> Json:
        """What a command prints or a function returns, as a tool's result."""

        async def limited() -> Json:
            with anyio.fail_after(self.timeout):  # asyncio's own would wait for the process to end
                return await (self._command(action) if action.command else self._function(action))

        try:
            result = await self.in_real_time(limited())
        except TimeoutError:
            raise Unusable(f"{action.name} did not end within the `timeout` of {self.timeout:g} s") from None
        if problem := excess(result):
            raise Unusable(f"the result of {action.name} {problem}, which is the limit")
        hidden: Json = self.secrets.hide(result)
        return hidden

    async def _command(self, action: Action) -> Json:
        # Files, as a pipe would stay open for as long as a server that a reset has started.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            streams: Json = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
            try:
                ended = await anyio.run_process(
                    self.filled(action.command), check=False, **streams, **self.process_options()
                )
            except OSError as error:
                raise Unusable(f"cannot run {action.name}: {error.strerror}") from None
            said = errors if ended.returncode and errors.tell() else out
            said.seek(0)
            text = said.read(MAX_BYTES).decode(errors="replace")
        if ended.returncode:
            last = self.secrets.hide(text).strip()[-250:]
            return _text(f"{action.name} exited with {ended.returncode}. {last}".strip(), failed=True)
        return _text(text)

    async def _function(self, action: Action) -> Json:
        function, args = self.load(action.name), self.filled(action.args)

        def call() -> Any:  # a cursor can be read only in the thread that made it
            value = function(**args)
            return value if inspect.isawaitable(value) else _plain(value)

        try:
            value = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
            value = _plain(await value) if inspect.isawaitable(value) else value
        except (Exception, SystemExit) as error:
            return _text(describe(error), failed=True)
        return _text(value or "") if isinstance(value, str | None) else {"structuredContent": value}

    def load(self, reference: str) -> Callable[..., Any]:
        package = reference.partition(":")[0].partition(".")[0]
        folder = os.path.realpath(here() / (self.cwd or "."))
        if not file_in(reference) and (beside := PathFinder.find_spec(package, [folder])):
            loaded = getattr(sys.modules.get(package), "__file__", None)
            if loaded and beside.origin and os.path.realpath(loaded) != beside.origin:
                raise BadInput(f'"{package}" is already the name of {loaded}; write path/to/file.py:name')
            if folder not in sys.path:
                sys.path.insert(0, folder)
        function: Callable[..., Any] = load_object("function", reference)
        if not callable(function):
            raise BadInput(f'"{reference}" is a {type(function).__name__}; name a function')
        return function


def _text(text: str, *, failed: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def _plain(value: Any) -> Any:
    """As JSON. A database's cursor is a list, and its rows are mappings if they have names."""

    def other(item: Any) -> Any:
        return dict(item) if hasattr(item, "keys") else list(item) if hasattr(item, "__iter__") else str(item)

    return to_jsonable_python(value, fallback=other, bytes_mode="hex")
