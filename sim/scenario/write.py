"""Writes a scenario as YAML that reads like a hand-written one, and loads as the same scenario."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from mock_mcp.loading import file_in, with_file
from sim.scenario.model import Scenario
from sim.text.display import clipped, visible

_NOT_PLAINLY_TEXT = re.compile(r"[-+.\d\u2018\u201c]|(?:true|false|null)$|.*[\x85\u2028\u2029]", re.I | re.S)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # PyYAML would leave the ticker 005930 bare, and other readers take that for a number.
    quoted = _NOT_PLAINLY_TEXT.match(text) or re.search(r"[\s?]", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if quoted else None)


_Dumper.add_representer(str, _text)


def scenario_yaml(scenario: Scenario, folder: Path = Path(), comment: str = "") -> str:
    """For a file in `folder`, to which the paths in it are made relative."""
    world = scenario.world
    if not isinstance(world, str):
        world = world.with_paths(lambda path: _relative(path, folder))
    elif file := file_in(world):
        world = with_file(world, _relative(file, folder))
    moved = scenario.model_copy(update={"world": world})
    data = moved.model_dump(mode="json", exclude_defaults=True, by_alias=True)
    for turn in data.get("turns", ()):
        for part in (turn, *turn.get("reactions", ())):
            part["user"] = part["user"][0] if len(part["user"]) == 1 else part["user"]
    expect = data.get("expect", {})
    for effects in (expect.get("effects", ()), *expect.get("any_of", ())):
        for effect in effects:
            count = effect.get("count", {"min": 1, "max": 1})
            effect["count"] = count["max"] if count.get("min", 0) == count.get("max") else count
    heading = "".join(f"# {visible(clipped(line, 300))}\n" for line in comment.splitlines())
    return heading + yaml.dump(
        data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, default_flow_style=None, width=10_000
    )


def _relative(path: str, folder: Path) -> str:
    return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()
