"""Rewrites the manual's tables of options, faults and scenario keys from the code: `make docs`.

A table stands between `<!-- generated: NAME ARGUMENT… -->` and `<!-- end -->`, where NAME is in `WRITERS`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from typer.main import get_command

from mock_mcp.kinds import KINDS
from sim.cli import build
from sim.scenario.schema import scenario_schema

REGION = re.compile(r"(<!-- generated: ([^>]*) -->\n).*?(<!-- end -->)", re.DOTALL)
TARGETS = {"any": "any tool", "read": "reads", "write": "writes", "model": "the model"}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |"
        for row in (header, *rows)
    )
    return "\n".join([head, "|---" * len(header) + "|", *body])


def faults() -> str:
    rows = [(f"`{name}`", TARGETS[kind.target], kind.summary) for name, kind in KINDS.items()]
    return table(["Kind", "Strikes", "What happens"], rows)


def keys(model: str, *opened: str) -> str:
    """The keys of a part of the JSON Schema. A key in `opened` gives way to its own, like `limits.steps`."""
    schema = json.loads(scenario_schema())
    parts = schema["$defs"] | {"Scenario": schema}

    def rows(part: str, prefix: str = "") -> Iterator[tuple[str, str]]:
        for key, field in parts[part]["properties"].items():
            if not prefix and key in opened:
                yield from rows(re.findall(r"#/\$defs/(\w+)", json.dumps(field))[0], f"{key}.")
                continue
            meaning, default = field["description"], field.get("default")
            if key in parts[part].get("required", ()):
                meaning += " Required."
            elif default and not isinstance(default, dict):
                meaning += f" Default: `{default if isinstance(default, str) else json.dumps(default)}`"
            yield f"`{prefix}{key}`", meaning

    return table(["Key", "Meaning"], rows(model))


def _described(command: Any, parameter: Any) -> tuple[tuple[str, str], str]:
    """How a parameter is written and what it means, as `--help` has them, and then its default."""
    usage, text = parameter.get_help_record(command.context_class(command))
    usage = re.sub(r" <[^|]*>$", "", usage).replace("<", "").replace(">", "")
    default = re.search(r"default: (.*?)(; [^ ]*[<>]=[^ ]*)?\]", text)
    meaning = text.partition("  [")[0] + " Repeatable." * parameter.multiple
    return (f"`{usage}`", meaning), default[1] if default else ""


def commands() -> str:
    found = get_command(build()).commands
    defaults: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name, command in found.items():
        for parameter in command.params:
            option, default = _described(command, parameter)
            defaults[option][name] = default

    def row(option: tuple[str, str]) -> tuple[str, str]:
        given = {name: default for name, default in defaults[option].items() if default}
        if len(set(defaults[option].values())) == 1:
            default = next(iter(given.values()), "")
        else:
            default = ", ".join(f"{value} for `sim {name}`" for name, value in given.items())
        return option[0], option[1] + f" Default: {default}" * bool(default)

    shared = [option for option, takers in defaults.items() if len(takers) > 1 and option[0].startswith("`-")]
    rows = [(*row(option), ", ".join(defaults[option])) for option in shared]
    sections = ["## Shared options", table(["Option", "Meaning", "Commands"], rows)]
    for name, command in found.items():
        options = [_described(command, parameter)[0] for parameter in command.params]
        own = table(["Argument", "Meaning"], [row(option) for option in options if option not in shared])
        sections += [f"## `sim {name}`", command.help.partition("\n")[0], own]
    return "\n\n".join(sections)


WRITERS: dict[str, Callable[..., str]] = {"commands": commands, "faults": faults, "keys": keys}


def regenerated(page: str) -> str:
    def filled(region: re.Match[str]) -> str:
        name, *arguments = region[2].split()
        return f"{region[1]}\n{WRITERS[name](*arguments)}\n\n{region[3]}"

    return REGION.sub(filled, page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
