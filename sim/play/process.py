"""An agent in a process of its own, in any environment or language. It speaks in lines of JSON."""

import asyncio
import json
import os
import re
import signal
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from contextvars import Context as NoContext
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any

from langchain_core.messages import convert_to_openai_messages

from mock_mcp.backend import MAX_RESULT, parsed
from mock_mcp.errors import BadInput
from sim.episode.record import Stop
from sim.play import sources
from sim.play.context import Context
from sim.play.session import INSTANCE, Session
from sim.settings import SCRIPTED
from sim.text.display import clipped, shown

GRACE_SECONDS = 5
"""After the last answer its input is closed, and it has this long to finish its work and exit."""
RETRY_SECONDS = 60
"""The same while a write is unconfirmed, since its retry may be pending."""
_SHELL = '{ read -r _ <"$1"; kill -9 0; } >/dev/null 2>&1 & eval "$2"'
"""Nothing is ever written to the pipe `$1`. It closes when our process ends, however that happens."""
_AN_ERROR = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.M)
_NOT_RUN = (126, 127)


def process_agent(command: str) -> Callable[[Context], Any]:
    if not command.strip():
        raise BadInput("exec: needs a command, as in --agent 'exec:python agent.py'")

    for word in command.split():
        sources.opened(word.strip("'\""), writes=False)

    @asynccontextmanager
    async def make(ctx: Context) -> AsyncIterator[Callable[[str], Awaitable[str]]]:
        instance, (theirs, ours) = INSTANCE.get(), os.pipe()
        with (
            os.fdopen(theirs),
            os.fdopen(ours, "w"),
            tempfile.TemporaryFile("a+", errors="replace") as errors,
        ):
            starting = asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _SHELL, "sh", f"/dev/fd/{theirs}", command),
                stdin=PIPE,
                stdout=PIPE,
                stderr=errors,
                env=_environment(ctx, instance.session),
                limit=MAX_RESULT,
                pass_fds=[theirs],
                start_new_session=True,
            )
            child = _Child(await _really(instance.session, starting), errors, instance.session)
            instance.over.add_done_callback(lambda _: child.kill())
            try:
                yield child.reply
                await _really(instance.session, child.finish())
            finally:
                child.kill()
                if (stop := instance.session.stop) and stop.by == "agent" and not stop.traceback:
                    stop.traceback = child.said() or None
                await _really(instance.session, child.process.communicate())

    make.__module__ = ""
    return make


def _environment(ctx: Context, session: Session) -> dict[str, str]:
    """The SDKs insist on a key. With `--model` the port has the real one, and the process needs none."""
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "none")
    named = session.port.chosen.only_script or session.port.chosen.name != SCRIPTED
    addresses = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"), ctx.model_url)
    episode = {"SIM_MCP_URL": ctx.mcp_url, "SIM_THREAD_ID": ctx.thread_id, "PYTHONUNBUFFERED": "1"}
    return keys | dict(os.environ) | (keys if named else {}) | addresses | episode


async def _really(session: Session, work: Coroutine[Any, Any, Any]) -> Any:
    """No time is skipped meanwhile, and the pipes are not taken for the agent's pending work."""
    with session.pace.busy():
        return await asyncio.create_task(work, context=NoContext())


def _groups_under(pid: int) -> Iterator[int]:
    """An MCP client's server or a browser gets a process group of its own. Only Linux lists children."""
    with suppress(OSError):
        yield os.getpgid(pid)
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                yield from _groups_under(int(child))


class _Child:
    def __init__(self, process: asyncio.subprocess.Process, errors: IO[str], session: Session) -> None:
        assert process.stdin and process.stdout
        self.process, self._input, self._output = process, process.stdin, process.stdout
        self._errors, self._session = errors, session
        self._knows_history = self._killed = False
        self._groups = {process.pid}
        self._reading = asyncio.Lock()
        self._stopped = False
        """The user has stopped waiting for an answer, which the process cannot be told."""

    async def reply(self, text: str) -> str:
        transcript = self._session.transcript
        message: dict[str, Any] = {"id": self._session.message_id, "text": text}
        if transcript.before and not self._knows_history:
            message["history"] = convert_to_openai_messages(transcript.before)
        self._knows_history = True
        if self._stopped:
            await _really(self._session, self._answer())
        self._input.write(json.dumps(message).encode() + b"\n")
        self._stopped = False
        try:
            answer: str = await _really(self._session, self._answer())
        except asyncio.CancelledError:
            self._stopped = True
            raise
        transcript.answered(text, answer)
        return answer

    async def _answer(self) -> str:
        line = b"\n"
        try:
            async with self._reading:
                while line.isspace():
                    try:
                        line = await asyncio.wait_for(self._output.readline(), 0.2)
                    except TimeoutError:
                        if self.process.returncode is not None:  # what it started keeps its output open
                            self.kill()
        except ValueError:
            raise self._broke(f"printed a line of over {MAX_RESULT:,} bytes") from None
        if not line:
            raise await self._died()
        reply = parsed(said := line.decode("utf-8-sig", "replace").strip())
        if not isinstance(reply, dict) or not isinstance(reply.get("text"), str):
            raise self._broke(f'printed {shown(said)} where {{"text": "…"}} was due; log to standard error')
        return str(reply["text"])

    async def _died(self) -> Exception:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), GRACE_SECONDS)
        status, said = self.process.returncode, self.said()
        last = clipped([*said.splitlines()[-1:], *_AN_ERROR.findall(said)][-1], 300) if said else ""
        if status in _NOT_RUN:
            return BadInput(f"the agent's command could not be run: {last}")
        ended = "closed its output" if status is None else f"exited with status {status}"
        reason = f"the agent's process {ended} before it answered" + (f": {last}" if last else "")
        self._session.halt(Stop(by="agent", reason=reason, traceback=said or None))
        return RuntimeError(reason)

    def said(self) -> str:
        self._errors.seek(0)
        return self._errors.read().strip()[-4000:]

    def _broke(self, problem: str) -> Exception:
        self._session.halt(Stop(by="harness", reason=f"the agent's process {problem}"))
        return RuntimeError(problem)

    async def finish(self) -> None:
        """A second line for one message would have been taken for the answer to the next."""
        self._note_groups()  # once it has exited, they cannot be traced to it
        self._input.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(RETRY_SECONDS if self._session.unconfirmed else GRACE_SECONDS):
                while extra := await self._output.read(MAX_RESULT):
                    if b'"text"' in extra:
                        self._broke("printed more answers than it was sent messages")
        for tool, _ in self._session.unconfirmed[-1:]:  # a wrapper that exits takes its timers with it
            self._session.pace.doubts[f"a retry of {tool} may still have been due in the process"] = False

    def _note_groups(self) -> None:
        if self.process.returncode is None:
            self._groups.update(_groups_under(self.process.pid))

    def kill(self) -> None:
        """And all that it has started. Only once, as the group's number may then be given out again."""
        if not self._killed:
            self._killed = True
            self._note_groups()
            for group in self._groups:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
