"""The backend that makes a recording of a real server, and the one that answers from it."""

from collections import defaultdict, deque
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any

from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged

from mock_mcp.backend import ProtocolError, RealServer, ToolSpec, Unusable
from mock_mcp.events import Effect, Json, Log
from mock_mcp.upstream.backend import UpstreamBackend, identity
from mock_mcp.upstream.limits import excess
from mock_mcp.upstream.questions import CANCEL, Ask
from mock_mcp.upstream.recording import Entry, Question, Recording


class ServerBackend(RealServer):
    """The `Backend` members that recording and replaying share, so that both name a question alike."""

    def __init__(self, recording: Recording, log: Log) -> None:
        self.recording, self.log = recording, log
        self.name, self.policy = recording.name, recording.policy
        self.passes: Sequence[str] = recording.passes
        self.tools = {spec.listing["name"]: spec for spec in recording.tools}
        self.changes = InMemorySubscriptionBus() if recording.list_changed else None
        self.ask: Ask = lambda *asked: CANCEL
        """The user, for whom a server may have a question."""
        self._asked: list[tuple[Json, Json]] = []
        self._keys: dict[str, int] = {}
        self._writes = 0
        self._last_write: int | None = None

    def advance(self, seconds: float) -> None:
        """A real server keeps its own time."""

    def _ask(self, question: Json, tool: str, args: Json, call: int) -> Json:
        self._asked.append((question, answer := self.ask(question, tool, args, call)))
        if answer["action"] != "accept":
            self.declined = {*self.declined, call}
        return answer

    async def _offer(self, tools: list[ToolSpec] | None) -> None:
        if tools is not None:
            self.tools.clear()
            self.tools.update({spec.listing["name"]: spec for spec in tools})
            if self.changes:
                await self.changes.publish(ToolsListChanged())

    def _question(self, method: str, params: Json | None = None) -> Question:
        return Question(method=method, params=params or {}, writes=self._writes)

    def _is_write(self, tool: str) -> bool:
        return tool in self.tools and self.tools[tool].write

    def _about_tool(self, method: str, tool: str, args: Json, call: int | None = None) -> Question:
        spec = self.tools.get(tool)
        if spec and spec.key and args.get(spec.key):
            args = args | {spec.key: self._keys.setdefault(identity(args[spec.key]), len(self._keys) + 1)}
        question = self._question(method, {"name": tool, "arguments": args})
        if call and spec and spec.write:
            self._writes += 1
            self._last_write = call
        return question


class RecordingBackend(ServerBackend):
    """Stands in front of a live server, and fills `recording`."""

    remote = True

    def __init__(self, live: UpstreamBackend) -> None:
        tools, passes = list(live.tools.values()), list(live.passes)
        recording = Recording(
            name=live.name, policy=live.policy, tools=tools, passes=passes, list_changed=live.list_changed
        )
        super().__init__(recording, live.log)
        self._live, live.ask = live, self._ask
        self._kept: set[str] = set()

    async def refresh(self) -> None:
        with suppress(Unusable):  # the next call meets it again, and ends the episode
            await self._keep(self._question("tools/list"), self._live.refresh())

    def _keep_probes(self) -> None:
        """A repaired agent may stop at this many writes, or read what a probe has read."""
        if self._live.probes and not self._live.behind:
            state, calls = self._live.last_seen()
            seen = [(self._about_tool("probe", probe.name, probe.args), result) for probe, result in calls]
            for question, result in [*seen, (self._question("snapshot"), state)]:
                if _mark(question) not in self._kept:
                    self._kept.add(_mark(question))
                    self.recording.entries.append(Entry(**dict(question), result=result))

    async def call(self, tool: str, args: Json, call: int) -> Json:
        if self._is_write(tool):  # what has appeared by now belongs to the write before
            await self.catch_up(wait=False)
            self._keep_probes()
        question = self._about_tool("tools/call", tool, args, call)
        start = self.log.elapsed()
        try:
            return await self._keep(question, self._live.call(tool, args, call)) or {}
        finally:
            self.recording.seconds[call] = round(self.log.elapsed() - start, 3)

    async def forward(self, method: str, params: Json) -> Json:
        return await self._keep(self._question(method, params), self._live.forward(method, params)) or {}

    async def remember(self) -> None:
        await self._live.remember()

    async def recall(self, tool: str, args: Json) -> Json | None:
        return await self._keep(self._about_tool("recall", tool, args), self._live.recall(tool, args))

    async def snapshot(self) -> Json:
        state = await self._keep(self._question("snapshot"), self._live.snapshot()) or {}
        self._keep_probes()
        return state

    async def catch_up(self, *, wait: bool = True) -> None:
        if self._live.behind:
            await self._keep(self._question("catch_up", {"wait": wait}), self._live.catch_up(wait=wait))

    async def _keep(self, question: Question, answer: Awaitable[Json | None]) -> Json | None:
        entry, before = Entry(**dict(question)), len(self.log.events)
        refusal = None
        try:
            entry.result = await answer
        except ProtocolError as error:
            refusal, entry.error = error, {"code": error.code, "message": error.message, "data": error.data}
        if question.method in ("tools/call", "snapshot", "catch_up"):
            entry.effects = [
                event.model_copy() for event in self.log.events[before:] if isinstance(event, Effect)
            ]
        if question.method == "tools/call":
            entry.asked, self._asked = self._asked, []
        if self._live.tools != self.tools:
            entry.tools = list(self._live.tools.values())
        self.recording.entries.append(entry)
        self._kept.add(_mark(question))
        await self._offer(entry.tools)
        if refusal:
            raise refusal
        return entry.result


class NotRecorded(Unusable):
    """The agent now asks the server something that it did not ask in the recording."""


class RecordedBackend(ServerBackend):
    """Answers from a recording alone: it runs nothing and connects to nothing."""

    remote = False

    def __init__(self, recording: Recording, log: Log) -> None:
        super().__init__(recording, log)
        self._answers: dict[str, deque[Entry]] = defaultdict(deque)
        for entry in recording.entries:
            self._answers[_mark(entry)].append(entry)

    async def call(self, tool: str, args: Json, call: int) -> Json:
        if self._is_write(tool):  # what has appeared by now belongs to the write before
            await self.catch_up(wait=False)
        question = self._about_tool("tools/call", tool, args, call)
        if _mark(question) not in self._answers:
            probe = question.model_copy(update={"method": "probe"})
            question = probe if _mark(probe) in self._answers else question
        for asked, answer in self._next(question).asked:
            if self._ask(asked, tool, args, call) != answer:
                raise NotRecorded(f"the user now gives {tool} another answer; run the scenario again")
        return await self._answer(question) or {}

    async def refresh(self) -> None:
        if _mark(question := self._question("tools/list")) in self._answers:
            await self._answer(question)

    async def forward(self, method: str, params: Json) -> Json:
        return await self._answer(self._question(method, params)) or {}

    async def remember(self) -> None:
        """What was recalled is in the recording."""

    async def recall(self, tool: str, args: Json) -> Json | None:
        return await self._answer(self._about_tool("recall", tool, args))

    async def snapshot(self) -> Json:
        if not any(entry.method == "snapshot" and entry.result for entry in self.recording.entries):
            return {}  # there are no probes
        return await self._answer(self._question("snapshot")) or {}

    async def catch_up(self, *, wait: bool = True) -> None:
        if _mark(question := self._question("catch_up", {"wait": wait})) in self._answers:
            await self._answer(question)

    def _next(self, question: Question) -> Entry:
        if not (answers := self._answers.get(_mark(question))):
            asked: Any = question.params.get("name", question.method)
            what = "the server's state" if question.method == "snapshot" else f"this call of {asked}"
            raise NotRecorded(
                f"the recording does not have {what} after {question.writes} write(s), "
                "and a replay never calls the server; run the scenario again"
            )
        return answers[0]

    async def _answer(self, question: Question) -> Json | None:
        entry, answers = self._next(question), self._answers[_mark(question)]
        if question.method != "snapshot" and (problem := excess(entry.result or {})):
            raise Unusable(f"a recorded answer {problem}, which is the limit")
        answers.popleft()
        if not answers:  # until the next write, the same question may be asked again
            answers.append(entry.model_copy(update={"effects": [], "tools": None}))
        await self._offer(entry.tools)
        for effect in entry.effects:
            self.log.add(effect.model_copy(update={"call": self._last_write}))
        if entry.error:
            raise ProtocolError(**entry.error)
        return entry.result


def _mark(question: Question) -> str:
    return identity([question.method, question.params, question.writes])
