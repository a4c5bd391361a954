"""The backend that makes a recording of a real server, and the one that answers from it."""

from collections import Counter, defaultdict, deque
from collections.abc import Awaitable
from contextlib import suppress

from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged

from mock_mcp.backend import (
    NOT_RECORDED,
    Backend,
    ProtocolError,
    ToolSpec,
    Unusable,
    as_result,
    content_of,
    refusal,
    without_key,
)
from mock_mcp.events import Effect, Json, Log
from mock_mcp.upstream.backend import UpstreamBackend, identity
from mock_mcp.upstream.limits import excess
from mock_mcp.upstream.questions import CANCEL, Ask
from mock_mcp.upstream.recording import Entry, Question, Recording, taken
from mock_mcp.upstream.requests import about_the_same, reworded, same_request
from mock_mcp.upstream.spec import Hints


class ServerBackend(Backend):
    """The `Backend` members that recording and replaying share, so that both name a question alike."""

    def __init__(self, recording: Recording, log: Log) -> None:
        self.recording, self.log = recording, log
        self.name, self.policy = recording.name, recording.policy
        self.passes = recording.passes
        self.tools: dict[str, ToolSpec] = {spec.listing["name"]: spec for spec in recording.tools}
        self.changes = InMemorySubscriptionBus() if recording.list_changed else None
        self.ask: Ask = lambda *asked: CANCEL
        """The user, for whom a server may have a question."""
        self._asked: list[tuple[Json, Json]] = []
        self._keys: dict[str, int] = {}
        self._writes = 0
        self._last_write: int | None = None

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

    def about_tool(self, method: str, tool: str, args: Json, call: int | None = None) -> Question:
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
            seen = [(self.about_tool("probe", probe.name, probe.args), result) for probe, result in calls]
            for question, result in [*seen, (self._question("snapshot"), state)]:
                if _mark(question) not in self._kept:
                    self._kept.add(_mark(question))
                    self.recording.entries.append(Entry(**dict(question), result=result))

    async def call(self, tool: str, args: Json, call: int) -> Json:
        if self._is_write(tool):  # what has appeared by now belongs to the write before
            await self.catch_up(wait=False)
            self._keep_probes()
        question = self.about_tool("tools/call", tool, args, call)
        start = self.log.elapsed()
        try:
            return await self._keep(question, self._live.call(tool, args, call)) or {}
        finally:
            self.recording.seconds[call] = round(self.log.elapsed() - start, 3)

    async def forward(self, method: str, params: Json) -> Json:
        return await self._keep(self._question(method, params), self._live.request(method, params)) or {}

    async def remember(self) -> None:
        await self._live.remember()

    async def recall(self, tool: str, args: Json) -> Json | None:
        return await self._keep(self.about_tool("recall", tool, args), self._live.recall(tool, args))

    async def snapshot(self) -> Json:
        state = await self._keep(self._question("snapshot"), self._live.snapshot()) or {}
        self._keep_probes()
        return state

    async def catch_up(self, *, wait: bool = True) -> None:
        if self._live.behind:
            await self._keep(self._question("catch_up", {"wait": wait}), self._live.catch_up(wait=wait))

    async def _keep(self, question: Question, answer: Awaitable[Json | None]) -> Json | None:
        entry, before = Entry(**dict(question)), len(self.log.events)
        refused = None
        try:
            entry.result = await answer
        except ProtocolError as error:
            refused, entry.error = error, {"code": error.code, "message": error.message, "data": error.data}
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
        if refused:
            raise refused
        return entry.result


class NotRecorded(Unusable):
    """The episode cannot go on from the recording. A tool call that it lacks is only refused."""


class RecordedBackend(ServerBackend):
    """Answers from a recording alone: it runs nothing and connects to nothing.

    While the agent makes the recorded writes, each question has its recorded answer. Once it has left that
    course, an answer is the one that fits the writes which it has made.
    """

    def __init__(self, recording: Recording, log: Log, hints: Hints) -> None:
        super().__init__(recording, log)
        self._hints = hints
        self._answers: dict[str, deque[Entry]] = defaultdict(deque)
        for entry in recording.entries:
            self._answers[_mark(entry)].append(entry)
        self._on_course = True
        self._made: set[int] = set()
        """The recorded writes that have been made, each by the number of those before it."""
        self._remembered: set[int] = set()
        self._by_key: dict[tuple[str, str], Entry] = {}
        self._given: Counter[int] = Counter()
        self._state_known = True

    async def call(self, tool: str, args: Json, call: int) -> Json:
        if write := self._is_write(tool):  # what has appeared by now belongs to the write before
            await self.catch_up(wait=False)
        question = self.about_tool("tools/call", tool, args)
        if not write and _mark(question) not in self._answers:
            question.method = "probe"
        if not (self._on_course and _mark(question) in self._answers):
            entry = await self._write(tool, args, call) if write else self._read(tool, args, self._made)
            if entry and not write:
                self._given[id(entry)] += 1
            return await self._give(entry) or {} if entry else _unrecorded(tool)
        self._consent(entry := self._answers[_mark(question)][0], args, call)
        if write:
            self._note(entry, args, call)
        return await self._answer(question) or {}

    async def refresh(self) -> None:
        if _mark(question := self._question("tools/list")) in self._answers:
            await self._answer(question)

    async def forward(self, method: str, params: Json) -> Json:
        if _mark(question := self._question(method, params)) not in self._answers:
            raise NotRecorded(f"the recording does not have this {method}; run the scenario again")
        return await self._answer(question) or {}

    async def remember(self) -> None:
        self._remembered = set(self._made)

    async def recall(self, tool: str, args: Json) -> Json | None:
        if self._on_course and _mark(question := self.about_tool("recall", tool, args)) in self._answers:
            return await self._answer(question)
        entry = self._read(tool, args, self._remembered) if self._made else None
        return entry.result if entry else None

    async def snapshot(self) -> Json:
        """Empty if there are no probes, or if the server was never in this state."""
        known = self._state_known and not self._between(self._made, self._writes)
        question = self._question("snapshot")
        return await self._answer(question) or {} if known and _mark(question) in self._answers else {}

    async def catch_up(self, *, wait: bool = True) -> None:
        if self._on_course and _mark(question := self._question("catch_up", {"wait": wait})) in self._answers:
            await self._answer(question)

    async def _write(self, tool: str, args: Json, call: int) -> Entry | None:
        """The next recorded write that is like this one. When all have been made, the last again."""
        spec, wanted = self.tools[tool], without_key(args, self.tools[tool])
        recorded = self._calls_of(tool, "tools/call")
        like = [entry for entry in recorded if same_request(self._args(entry), wanted)] or [
            entry  # what a probe found holds the recorded words, so it cannot stand for others
            for entry in recorded
            if reworded(self._args(entry), wanted) and all(e.type == tool for e in self._effects(entry))
        ]
        if not like:
            return None
        await self.catch_up()
        self._on_course = False
        if first := self._by_key.get((tool, identity(args.get(spec.key or "")))):
            return first if first in like else None
        # A write that the server took for a repeat shows nothing of what a new one does.
        like = [entry for entry in like if self._effects(entry) or not taken(entry)] or like
        entry = next((entry for entry in like if entry.writes not in self._made), like[-1])
        self._consent(entry, args, call)
        again = entry.writes in self._made
        self._note(entry, args, call)
        if not (again and self._hints.repeats_safely(spec.listing)):
            self._state_known &= not again and same_request(self._args(entry), wanted)
            for effect in self._effects(entry):
                data = wanted if effect.type == tool else effect.data
                self.log.add(effect.model_copy(update={"call": call, "data": data}))
        return entry

    def _note(self, entry: Entry, args: Json, call: int) -> None:
        self._made.add(entry.writes)
        self._writes, self._last_write = max(self._writes, entry.writes + 1), call
        if taken(entry) and (key := args.get(self.tools[tool := entry.params["name"]].key or "")):
            self._by_key.setdefault((tool, identity(key)), entry)

    def _read(self, tool: str, args: Json, made: set[int]) -> Entry | None:
        """Never from the other side of a write that may have changed it, as that would be a lie."""

        def touches(write: Entry, read: Entry) -> bool:
            seen, done = ([self._args(each), content_of(each.result or {})] for each in (read, write))
            return not args or about_the_same(args, done) or about_the_same(self._args(write), seen)

        fitting = [
            ((len(between), self._given[id(entry)] > 0, -at if self._given[id(entry)] else at), entry)
            for at, entry in enumerate(self._calls_of(tool, "tools/call", "probe"))
            if same_request(entry.params["arguments"], args)
            for between in [self._between(made, entry.writes)]
            if not any(touches(write, entry) for write in between)
        ]
        return min(fitting, key=lambda pair: pair[0])[1] if fitting else None

    def _between(self, made: set[int], writes: int) -> list[Entry]:
        """The writes by which `made` differs from the first `writes` of the recording."""
        return [
            entry
            for entry in self.recording.entries
            if entry.method == "tools/call"
            and (entry.writes in made) != (entry.writes < writes)
            and (entry.effects or (self._is_write(entry.params["name"]) and taken(entry)))
        ]

    def _calls_of(self, tool: str, *methods: str) -> list[Entry]:
        return [e for e in self.recording.entries if e.method in methods and e.params["name"] == tool]

    def _args(self, entry: Entry) -> Json:
        return without_key(entry.params["arguments"], self.tools.get(entry.params["name"]))

    def _effects(self, write: Entry) -> list[Effect]:
        """With those that a probe found only later."""
        later = (
            e for e in self.recording.entries if e.writes == write.writes + 1 and e.method != "tools/call"
        )
        return [effect for entry in (write, *later) for effect in entry.effects]

    def _consent(self, entry: Entry, args: Json, call: int) -> None:
        for asked, answer in entry.asked:
            if self._ask(asked, tool := entry.params["name"], args, call) != answer:
                raise NotRecorded(f"the user now gives {tool} another answer; run the scenario again")

    async def _answer(self, question: Question) -> Json | None:
        entry = (answers := self._answers[_mark(question)]).popleft()
        self._given[id(entry)] += 1
        if not answers:  # until the next write, the same question may be asked again
            answers.append(entry.model_copy(update={"effects": [], "tools": None}))
        for effect in entry.effects if self._on_course else ():
            self.log.add(effect.model_copy(update={"call": self._last_write}))
        return await self._give(entry)

    async def _give(self, entry: Entry) -> Json | None:
        if entry.method != "snapshot" and (problem := excess(entry.result or {})):
            raise Unusable(f"a recorded answer {problem}, which is the limit")
        await self._offer(entry.tools)
        if entry.error:
            raise ProtocolError(**entry.error)
        return entry.result


def _unrecorded(tool: str) -> Json:
    said = refusal(
        NOT_RECORDED, f"There is no answer to this call of {tool}. Nothing was done.", retryable=False
    )
    return {"content": as_result(said)["content"], "isError": True}


def _mark(question: Question) -> str:
    return identity([question.method, question.params, question.writes])
