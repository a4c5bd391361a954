"""A logged conversation, whatever its format, and what it shows of writes whose outcome was uncertain."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from mock_mcp.backend import key_among, parsed
from mock_mcp.events import Json, is_refusal
from mock_mcp.upstream.logged import LoggedTool
from mock_mcp.upstream.requests import about_the_same, reworded
from sim.scenario.model import Message

_AN_ERROR = re.compile(
    r"\s*([\w.]+ )?[\w.]*(error|exception)( (executing|invoking|calling) [^:]*)?[:(]", re.I
)
_NO_REPLY = re.compile(
    r"timed[ _-]?out|(?:read|request|gateway|connection|socket)[ _-]?time-?out|timeout(?:error|exception)"
    r"|deadline[ _]?exceeded|connection (?:was )?(?:reset|closed|aborted|lost)|econnreset|broken pipe"
    r"|socket hang up|server disconnected|시간(?:이|을)? ?초과",
    re.I,
)
"""These say that a call failed even where the log does not mark it."""
_LOST = re.compile(
    r"time[ -]?out|no (?:reply|response|answer)|(?:not|n['’]t) (?:respond|repl|answer)|unresponsive"
    r"|connection ?(?:reset)?error|타임아웃|응답(?:[이을]? ?(?:없|받지|오지|지연)|하지)|무응답|연결이? ?끊",
    re.I,
)
_SERVER_ERROR = re.compile(
    r"internal[ _]?(?:server[ _]?)?error|bad gateway|(?:http|status|code|error)\W{1,4}E?50[024]\b"
    r"|(?:내부|서버) ?(?:오류|에러)",
    re.I,
)
_FAILED = re.compile(r"error|fail(ed|ure)?|timed?[ _-]?out|실패|오류|에러", re.I)
_HAND_OFF = re.compile(
    r"transfer_back_to_\w+|transfer_to_(?!human)\w*(agent|assistant|expert|specialist|supervisor)", re.I
)


@dataclass(eq=False)
class Call:
    tool: str
    args: Json
    result: str | None = None
    """None if the log has none."""
    marked: bool = False
    """The log marks the result as an error."""
    raised: str | None = None
    """The exception's type, where a trace has it."""

    @property
    def failed(self) -> bool:
        """Many logs say so in the result alone."""
        if self.marked or self.result is None:
            return True
        if isinstance(content := parsed(self.result), str):
            return bool(_AN_ERROR.match(content) or (len(content) < 200 and _NO_REPLY.search(content)))
        if not isinstance(content, dict):
            return False
        return is_refusal(content) or bool(content.get("error")) or content.get("success") is False

    @property
    def doubt(self) -> str | None:
        """If it failed in a way that leaves open whether it ran, the kind of fault that does the same."""
        if not self.failed:
            return None
        text = f"{self.raised} {parsed(self.result or '')}"  # JSON may spell Korean in escapes
        if self.result is None or _NO_REPLY.search(text) or _LOST.search(text):
            return "lost_response"
        return "error_after_commit" if _SERVER_ERROR.search(text) else None

    @property
    def key(self) -> object:
        return self.args.get(key_among(self.args, required=self.args) or "")

    def repeats(self, other: "Call") -> bool:
        keys = {key_among(call.args) or "": None for call in (self, other) if call.tool == other.tool}
        return self.tool == other.tool and reworded(self.args | keys, other.args | keys)


@dataclass(eq=False)
class LoggedTurn:
    user: str
    steps: list[list[Call]] = field(default_factory=list)
    """The calls of one step were made together."""
    answer: str = ""

    @property
    def calls(self) -> list[Call]:
        return [call for step in self.steps for call in step]


@dataclass
class Conversation:
    name: str = ""
    policy: str = ""
    history: list[Message] = field(default_factory=list)
    turns: list[LoggedTurn] = field(default_factory=list)
    tools: dict[str, LoggedTool] = field(default_factory=dict)
    writes: dict[str, bool] = field(default_factory=dict)
    """By tool, where the log says whether it writes."""
    local: set[str] = field(default_factory=set)
    """Tools that the log shows to be part of the agent, such as a sub-agent."""

    def is_local(self, tool: str) -> bool:
        return tool in self.local or bool(_HAND_OFF.fullmatch(tool))

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]

    @property
    def served(self) -> list[Call]:
        return [call for call in self.calls if not self.is_local(call.tool)]


@dataclass
class Incident:
    """A write whose outcome was uncertain."""

    call: Call
    repeats: list[Call]
    """Up to the first that worked."""
    looked_up: bool
    """A later read was about it."""

    @property
    def repeated_by(self) -> list[Call]:
        """A repeat under the same idempotency key is the right thing to do."""
        return [call for call in self.repeats if not (call.key and call.key == self.call.key)]

    @property
    def in_doubt(self) -> bool:
        return not self.looked_up and all(call.doubt for call in self.repeats)


def _sounds_failed(result: str | None) -> bool:
    """Too little by itself: a record that is read may be of a failed payment, or hold a `timeout`."""
    content = parsed(result or "")
    flags = content.values() if isinstance(content, dict) else ()
    said = any(words.search(str(content)) for words in (_NO_REPLY, _LOST, _SERVER_ERROR))
    return said or any(isinstance(flag, str) and _FAILED.fullmatch(flag) for flag in flags)


def incidents(calls: list[Call], writes: Callable[[str], bool]) -> Iterator[Incident]:
    """It marks a write as failed if its words may say so, and it was then made again."""
    made = [call for call in calls if writes(call.tool)]
    for call, following in pairwise(made):
        if following.repeats(call) and _sounds_failed(call.result) and not _sounds_failed(following.result):
            call.marked = True
    taken: set[Call] = set()
    for at, call in enumerate(calls):
        if call in taken or not writes(call.tool) or not call.doubt:
            continue
        later, repeats = calls[at + 1 :], []
        for repeat in (other for other in later if other not in taken and other.repeats(call)):
            repeats.append(repeat)
            if not repeat.failed:
                break
        taken.update(repeats)
        reads = ([read.args, read.result] for read in later if not writes(read.tool) and not read.failed)
        yield Incident(call, repeats, any(about_the_same(call.args, read) for read in reads))
