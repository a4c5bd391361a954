"""Writes conversations as scenario files, each with its recorded world beside it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import ValidationError

from mock_mcp.errors import BadInput, describe
from mock_mcp.files import create
from sim.episode.conversations.draft import Draft, draft_of
from sim.episode.conversations.files import Found, conversations_in, fit_to_save
from sim.episode.conversations.log import Conversation
from sim.episode.keys import safe_text
from sim.scenario.load import parse_scenario
from sim.scenario.model import Scenario
from sim.scenario.write import scenario_yaml
from sim.scenario.yaml_reader import MAX_BYTES, parse_yaml

Source = str | Path | Callable[[], Iterable[Found]]
"""A file, or what finds conversations elsewhere."""

WARNING = "It holds a real conversation; read it before you share it."


class WhichWrite(BadInput):
    """Nothing says which of the tools write."""

    def __init__(self, tools: list[str]) -> None:
        super().__init__(
            f"which of these tools write? {', '.join(tools)}\n"
            "Name them with --write NAME or --write 'GLOB', once for each. If none does: --write none"
        )
        self.tools = tools


@dataclass
class Imported:
    scenarios: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """For each conversation that was not imported, its place and the cause."""
    guesses: dict[str, list[str]] = field(default_factory=dict)
    """By scenario file."""
    tools: dict[str, bool] = field(default_factory=dict)
    """Each tool, and whether it was taken to write."""


def import_conversations(
    sources: Source | Iterable[Source], out: str | Path, writes: Sequence[str] = ()
) -> Imported:
    """`writes` are names or globs. They may be left out where the logs say of each tool whether it writes."""
    sources = [sources] if isinstance(sources, str | Path) or callable(sources) else list(sources)
    writes = names_in([writes] if isinstance(writes, str) else writes)
    if not writes and (unknown := sorted(set(_unhinted(sources)))):
        raise WhichWrite(unknown)
    result, names = Imported(), Counter[str]()
    for place, read in _found(sources):
        with _noting(result.problems, place):
            log = read()
            tools = {
                tool: log.writes.get(tool) or any(fnmatchcase(tool, glob) for glob in writes)
                for tool in (*log.tools, *(call.tool for call in log.calls))
                if not log.is_local(tool)
            }
            _refuse_misspelt(writes, tools)
            draft = draft_of(log, [tool for tool in tools if tools[tool]])
            file = str(_save(draft, _name(log, place), Path(out), names))
            result.scenarios.append(file)
            result.guesses |= {file: draft.guesses} if draft.guesses else {}
            result.tools |= tools
    return result


def names_in(options: Iterable[str]) -> list[str]:
    """No tool's name has a comma or a space."""
    return [name for option in options for name in option.replace(",", " ").split()]


def _refuse_misspelt(writes: Sequence[str], tools: dict[str, bool]) -> None:
    """A write that is taken for a read passes every search. `get_x` is no slip for `set_x`."""
    for name in (name for name in writes if name not in tools and not set(name) & set("*?[")):
        reads = [tool for tool in tools if not tools[tool] and tool[:3].lower() == name[:3].lower()]
        for near in get_close_matches(name, reads, 1, 0.9):
            raise ValueError(f'it has no tool "{name}"; did you mean --write {near}? If not, give "{name}*"')


def _found(sources: Sequence[Source]) -> Iterator[Found]:
    for source in sources:
        yield from source() if callable(source) else conversations_in(Path(source))


def _unhinted(sources: Sequence[Source]) -> Iterator[str]:
    for place, read in _found(sources):
        with _noting([], place):
            log = read()
            yield from (call.tool for call in log.served if call.tool not in log.writes)


@contextmanager
def _noting(problems: list[str], place: str) -> Iterator[None]:
    """One odd conversation must not stop the others. A full disk does."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        problems.append(safe_text(f"{place}: {'.'.join(map(str, first['loc']))}: {first['msg']}"))
    except OSError:
        raise
    except Exception as error:
        cause = error if isinstance(error, ValueError | BadInput) else describe(error)
        problems.append(safe_text(f"{place}: {cause}"))


def _name(log: Conversation, place: str) -> str:
    name = fit_to_save(log.name) or Path(re.sub(r":\d+(: item \d+)?$", "", place)).name.partition(".")[0]
    return re.sub(r"[^\w.-]+", "-", name).strip(".-").encode()[:60].decode(errors="ignore") or "conversation"


def _save(draft: Draft, name: str, folder: Path, names: Counter[str]) -> Path:
    """Never over a file that says something else. `names` counts how often each name was tried."""
    answers = draft.world.model_dump_json(indent=1, exclude_defaults=True).encode() + b"\n"
    comment = "\n".join([f"Made by `sim import`. {WARNING}", *(f"A guess: {each}" for each in draft.guesses)])
    while True:
        names[name] += 1
        own = name if names[name] == 1 else f"{name}-{names[name]}"
        file, beside = folder / f"{own}.yaml", folder / f"{own}.world.json"
        world = draft.scenario["world"] | {"recorded": str(beside)}
        scenario = Scenario.model_validate(draft.scenario | {"id": own, "world": world})
        files = {beside: answers, file: scenario_yaml(scenario, folder, comment).encode()}
        if all(not path.exists() or path.read_bytes() == content for path, content in files.items()):
            break
    if len(files[file]) > MAX_BYTES:
        raise ValueError(f"its scenario would have more than {MAX_BYTES:,} bytes, which is the limit")
    parse_scenario(parse_yaml(files[file], file))
    folder.mkdir(parents=True, exist_ok=True)
    for path in (path for path in files if not path.exists()):
        create(path, files[path])
    return file
