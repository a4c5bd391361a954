"""An episode as a short story for the terminal."""

from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from mock_mcp.backend import KEY
from mock_mcp.events import Effect, FaultFired, ToolCall
from sim.checks.ledger import done_word
from sim.episode.record import Answer, Approval, Episode, LocalCall, ModelCall, UserMessage
from sim.report.lanes import Row, objections, rows, seen
from sim.report.style import badge, new_table, plain
from sim.report.summary import replay_line
from sim.text.display import clipped, pairs, shown

MOST_ROWS = 24


def print_story(console: Console, episode: Episode, path: Path | None = None, *, whole: bool = False) -> None:
    """The `whole` story has every row, with its step number."""
    title = f" {episode.scenario.id} trial {episode.trial}  {episode.scenario.title}".rstrip()
    console.print(Text.assemble(badge(episode.verdict), plain(title, "bold")))
    console.print(_lanes(episode, whole))
    console.print(_findings(episode))
    if path:
        console.print(plain(replay_line(path, episode)), soft_wrap=True)


def _lanes(episode: Episode, whole: bool) -> Table:
    table = new_table(tight=True)
    table.expand = True
    table.add_column("", style="dim", no_wrap=True)
    table.add_column("What the agent saw", ratio=3, overflow="fold")
    table.add_column("What the world did", ratio=2, overflow="fold")
    marks, all_rows = objections(episode), rows(episode)
    kept = range(len(all_rows)) if whole else _most_telling(episode, all_rows)
    last = -1
    for index in kept:
        if index > last + 1:
            table.add_row("", Text(f"… {index - last - 1} more", "dim"), "")
        row, last = all_rows[index], index
        who, saw = _agent_lane(row)
        did = Group(*(_world_line(event, done_word(episode), marks.get(at)) for at, event in row.world))
        table.add_row(f"{row.at + 1:>2} {who}" if whole else who, saw, did)
    if last < len(all_rows) - 1:
        table.add_row("", Text(f"… {len(all_rows) - 1 - last} more", "dim"), "")
    return table


def _most_telling(episode: Episode, all_rows: list[Row]) -> list[int]:
    """The rows nearest to what the failed checks point at, or else to the end."""
    cited = {at for check in episode.failed for at in check.events}
    pointed = [i for i, row in enumerate(all_rows) if cited & {row.at, *(at for at, _ in row.world)}]
    pointed = pointed[:3] or [0, len(all_rows) - 1]
    return sorted(sorted(range(len(all_rows)), key=lambda i: min(abs(i - p) for p in pointed))[:MOST_ROWS])


def _agent_lane(row: Row) -> tuple[str, RenderableType]:
    match row.event:
        case UserMessage(text=text, waited=waited, fault=fault):
            pause = f"({waited:,g} s later) " if waited else "(delivered again) " if fault else ""
            return "user", Text.assemble((pause, "dim"), plain(clipped(text, 300), "bold"))
        case Answer(text=text):
            return "agent", plain(clipped(text, 400) or "(nothing)")
        case ToolCall() as call:
            args = {
                name: clipped(str(value), 9) if name == KEY else value for name, value in call.args.items()
            }
            result = plain(f"→ {seen(call)}", "dim" if call.ok else "yellow")
            return "call", Group(plain(f"{call.tool} {pairs(args, 120)}", "cyan"), result)
        case LocalCall(tool=tool, args=args, result=outcome, failed=failed):
            own = plain(f"→ {clipped(outcome or '', 90)}", "yellow" if failed else "dim")
            return "local", Group(plain(f"{tool} {pairs(args, 120)}", "cyan"), own)
        case Approval(decision=decision, tool=tool, args=args, request=request):
            return "user", plain(f"{decision}s {f'{tool} {pairs(args)}' if tool else shown(request)}", "bold")
        case ModelCall(error=error):
            return "model", plain(f"→ {clipped(error or '')}", "yellow")
    return "", ""


def _world_line(event: FaultFired | Effect, done: str, objection: str | None) -> Text:
    if isinstance(event, FaultFired):
        return plain(f"fault: {event.fault}", "yellow")
    line = plain(f"{'by itself' if event.by == 'world' else done}: {event.type} ")
    line.append(plain(pairs(event.data, 100), "dim"))
    return line.append(f"\n↑ {objection.upper()}", "bold red") if objection else line


def _findings(episode: Episode) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    signs = {"fail": ("✗", "red"), "error": ("!", "yellow"), "note": ("note", "yellow")}
    signs["not_judged"] = ("not judged", "cyan")
    for check in episode.checks:
        if check.status in signs:
            sign, colour = signs[check.status]
            name = plain(f"{check.name} ({check.kind}): ", f"bold {colour}")
            table.add_row(Text(sign, colour), Text.assemble(name, plain(clipped(check.reason, 600))))
    if episode.stop and episode.stop.by != "agent":
        table.add_row(Text("!", "yellow"), plain(f"{episode.stop.by}: {clipped(episode.stop.reason, 600)}"))
    for at in episode.unfired:
        table.add_row(Text("note", "yellow"), plain(f"the fault {episode.scenario.faults[at]} never fired"))
    return table
