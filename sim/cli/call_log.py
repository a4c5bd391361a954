"""Shows calls, faults and effects as they happen, and adds each to a file of JSON lines at once."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from rich.color import ColorSystem
from rich.console import Console
from rich.style import Style

from mock_mcp.backend import without_key
from mock_mcp.credentials import without_passwords
from mock_mcp.errors import BadInput
from mock_mcp.events import Effect, Event, FaultFired, Log, ToolCall
from mock_mcp.faults import Fault
from mock_mcp.files import append_line
from mock_mcp.injector import Injector
from mock_mcp.upstream.backend import identity
from mock_mcp.upstream.secrets import Secrets
from sim.runs.folder import fresh_path
from sim.text.display import clipped, counted, pairs, visible

_ENDINGS = {
    "timeout": "no reply; the client gave up",
    "closed": "no reply; the connection was closed",
    "garbled": "half a reply",
}


class CallLog:
    def __init__(self, console: Console, out: Path | None, command: str) -> None:
        self.secrets, self._screen = Secrets(), console.file
        self._colours = ColorSystem.STANDARD if console.color_system and not console.no_color else None
        self.path = out or fresh_path(datetime.now(), f"-{command}.jsonl")
        self.log = Log(self._happened)
        self.log.turn = 1
        self.inferred = command == "proxy"
        """Effects are only the writes that a server was sent and accepted."""
        self._new: list[Event] = []
        self._said: set[str] = set()
        self._calls: dict[int, ToolCall] = {}
        self._latest: dict[str, ToolCall] = {}
        self._delivered_twice: set[int | None] = set()

    @contextmanager
    def over(self, injector: Injector, faults: Sequence[Fault]) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Appended to, because a client starts a stdio server again after a disconnect.
            self._file = self.path.open("ab", buffering=0)
        except OSError as error:
            raise BadInput(f"{self.path}: {error.strerror}; name another file with --out") from None

        def ended(call: ToolCall) -> None:
            self._ended(call)
            if injector.broken:
                self.note(injector.broken)

        injector.on_end, self._tools = ended, injector.backend.tools
        with self._file:
            yield
            self._catch_up()
        if injector.broken:
            self.note(injector.broken)
        fired = {event.planned for event in self.log.events if isinstance(event, FaultFired)}
        for at, fault in enumerate(faults):
            if at not in fired and fault.rate is None:
                self.note(f"the fault {fault} never fired")
        count = sum(isinstance(event, Effect) for event in self.log.events)
        effects = counted(count, "inferred effect" if self.inferred else "effect")
        self.say(f"{counted(injector.calls, 'call')} and {effects} are saved in {self.path}")

    def say(self, line: str, style: str = "") -> None:
        # Not `Console.print`, whose layout would be a quarter of the time that a call takes.
        styled = Style.parse(style).render(
            visible(without_passwords(self.secrets.hide(line))), color_system=self._colours
        )
        self._screen.write(f"{styled}\n")

    def note(self, line: str) -> None:
        """Says it once."""
        if line not in self._said:
            self._said.add(line)
            self.say(f"Note: {line}", "yellow")

    def _happened(self, event: Event) -> None:
        # A moment later, when the injector has said whose doing a second delivery's effect is.
        self._new.append(event)
        asyncio.get_running_loop().call_soon(self._catch_up)

    def _catch_up(self) -> None:
        new, self._new = self._new, []
        for event in new:
            if isinstance(event, ToolCall):
                self._calls[event.call] = event
                tool, args = self.secrets.hide([event.tool, event.args])
                self._line(event.call, "call", f"{clipped(tool)} {pairs(args)}", "bold")
            elif isinstance(event, FaultFired):
                if event.fault == "duplicate_delivery":
                    self._delivered_twice.add(event.call)
                self._save(event)
                self._line(event.call, "fault", event.fault, "yellow")
            elif isinstance(event, Effect):
                self._effect(event)

    def _effect(self, effect: Effect) -> None:
        original = self._repeats(effect)
        self._save(effect, duplicate_of=original, **({"inferred": True} if self.inferred else {}))
        words = f"{effect.type} {pairs(self.secrets.hide(effect.data))}"
        words += "" if effect.by == "agent" else f" (by the {effect.by})"
        words += (
            f" {'SENT TWICE, first as' if self.inferred else 'DUPLICATE of'} #{original}" if original else ""
        )
        self._line(
            effect.call, "sent" if self.inferred else "effect", words, "bold red" if original else "green"
        )

    def _repeats(self, effect: Effect) -> int | None:
        """The other call with these arguments and this effect, if the client was not told that it worked.

        With no scenario to say how many were asked for, a repeat of a confirmed write may be meant.
        """
        if not (call := self._calls.get(effect.call or 0)):
            return None
        mark = identity([effect.type, call.tool, without_key(call.args, self._tools.get(call.tool))])
        earlier, self._latest[mark] = self._latest.get(mark), call
        if earlier is None or earlier is call:
            return call.call if earlier and call.call in self._delivered_twice else None
        return None if earlier.ok and call.call > earlier.call else earlier.call

    def _ended(self, call: ToolCall) -> None:
        self._catch_up()
        self._save(call)
        words = _ENDINGS.get(call.outcome) or clipped(self.secrets.as_json(call.result))
        self._line(call.call, "reply", words, "dim" if call.ok else "red")

    def _line(self, call: int | None, label: str, words: str, style: str) -> None:
        self.say(f"{f'#{call}' if call else '':>4} {label:<6} {words}", style)

    def _save(self, event: Event, **more: object) -> None:
        line = without_passwords(self.secrets.as_json(event.model_dump() | more))
        append_line(self._file, line.encode(errors="replace"))
