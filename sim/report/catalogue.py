"""What there is to run: scenarios, agents, worlds and faults."""

import textwrap

from rich.console import Console
from rich.text import Text

from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import Json
from mock_mcp.kinds import KINDS
from mock_mcp.loading import registered
from sim.scenario.load import library, parse_scenario
from sim.text.display import visible


def catalogue(only: str | None = None, tag: str | None = None) -> dict[str, list[Json]]:
    lists = {
        "scenarios": _scenarios(tag) if only in (None, "scenarios") else [],
        "agents": [
            {"name": name, "about": entry.value} for name, entry in sorted(registered("agent").items())
        ],
        "worlds": [
            {"name": name, "about": entry.value} for name, entry in sorted(registered("world").items())
        ],
        "faults": [{"name": name, "about": kind.summary} for name, kind in KINDS.items()],
    }
    return {only: lists[only]} if only else lists


def _scenarios(tag: str | None) -> list[Json]:
    scenarios = [parse_scenario(document) for document in library()]
    tags = {name for scenario in scenarios for name in scenario.tags}
    if tag and tag not in tags:
        raise BadInput(unknown("tag", tag, tags))
    return [
        {"name": s.id, "title": s.title, "about": s.looks_for or s.title, "tags": s.tags}
        for s in scenarios
        if not tag or tag in s.tags
    ]


def print_catalogue(console: Console, lists: dict[str, list[Json]]) -> None:
    # Plain wrapping, since a table takes longer to lay out than all else that this command does.
    text = Text()
    for heading, items in lists.items():
        text.append(
            f"{heading.capitalize()}{', and what each looks for' * (heading == 'scenarios')}\n", "bold"
        )
        width = max((len(item["name"]) for item in items), default=0) + 4
        for item in items:
            about = item["about"] + (f" [{', '.join(item['tags'])}]" if item.get("tags") else "")
            lines = textwrap.wrap(visible(about), max(20, console.width - width))
            text.append(f"  {item['name']}".ljust(width), "cyan").append(
                f"\n{' ' * width}".join(lines) + "\n"
            )
        text.append("\n")
    text.rstrip()
    console.print(text, soft_wrap=True)
