"""How a scenario names someone else's server. Episodes save this, so it holds no credential."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import Field, field_validator, model_validator

from mock_mcp.backend import KEY, ToolSpec
from mock_mcp.events import Json
from mock_mcp.loading import file_in, with_file
from mock_mcp.upstream.secrets import VARIABLE
from mock_mcp.world import Frozen, Speech

TMP = "{tmp}"
"""Stands for the episode's own temporary folder."""

_SURELY_SECRET = re.compile(
    r"(authorization|cookie|token|secret|password|passwd|(api|access|secret|private).?key)$", re.I
)
"""A value that is spelled out under such a name is refused. Under a less certain one, it is only hidden."""
_HEADER = re.compile(r"^([\w-]+): *(?!//)")


def _absent(value: object) -> bool:
    return not value


class Action(Frozen):
    call: str | None = None
    """A tool of the server to call. For a probe, it must be a read."""
    args: Json = {}
    """Arguments for the tool or the function."""
    command: list[str] = Field([], exclude_if=_absent)
    """A program to run instead, with its arguments."""
    function: str | None = Field(None, exclude_if=_absent)
    """A Python function to call instead: `file.py:name` or `module:name`."""

    @model_validator(mode="after")
    def _one_of(self) -> Self:
        if sum(map(bool, (self.call, self.command, self.function))) != 1:
            raise ValueError("a probe or a reset step has exactly one of `call`, `command` and `function`")
        if self.function and not all(self.function.rpartition(":")):
            raise ValueError("`function` is written as path/to/file.py:name or module:name")
        return self

    @property
    def name(self) -> str:
        return self.call or self.function or self.command[0]

    def with_paths(self, change: Callable[[str], str]) -> Self:
        file = file_in(self.function)
        return self.model_copy(update={"function": with_file(self.name, change(file))} if file else {})


class Probe(Action):
    """A read that shows part of the server's state."""

    items: str = "@"
    """A JMESPath query that picks from the result. Plain text counts as a list of lines."""
    pattern: str | None = Field(None, exclude_if=_absent)
    """A regular expression. Each match in the text is an item, and its named groups are the fields."""
    effect: str | None = None
    """Each item that appears in the list is an effect of this type."""
    id: str = "id"
    """The field that identifies an item, so that a changed item is not new."""
    may_fail: bool = False
    """If true, an error means that there is nothing yet, as with a missing file."""

    @field_validator("items")
    @classmethod
    def _compiles(cls, query: str) -> str:
        try:
            jmespath.compile(query)
        except JMESPathError:
            raise ValueError(f'"{query}" is not JMESPath') from None
        return query

    @field_validator("pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f'"{pattern}" is not a regular expression: {error}') from None
        return pattern


class ResetStep(Action):
    command: list[str] = []
    """A program to run instead, with its arguments."""


class Hints(Frozen):
    """What the server does not say of its tools, or says wrongly. Each list holds names or globs."""

    reads: list[str] = []
    """Tools that only read, as names or globs."""
    writes: list[str] = []
    """Tools that write."""
    idempotent: list[str] = []
    """Writes that change nothing more when they are repeated with the same arguments."""
    key: str | None = None
    """The idempotency key's argument, if it is not `idempotency_key` or `idempotencyKey`."""

    def spec(self, listing: Json) -> ToolSpec:
        """A tool of which nothing is known counts as a write until `knows` has been asked."""
        offered = (listing.get("inputSchema") or {}).get("properties") or {}
        key = next((name for name in (self.key, KEY, "idempotencyKey") if name in offered), None)
        return ToolSpec(listing, self._writes(listing) is not False, key, enveloped=False)

    @property
    def named(self) -> set[str]:
        return {name for name in (*self.reads, *self.writes, *self.idempotent) if not set(name) & set("*?[")}

    def knows(self, listing: Json) -> bool:
        return self._writes(listing) is not None

    def repeats_safely(self, listing: Json) -> bool:
        if _among(listing, self.idempotent) or _among(listing, self.writes):
            return _among(listing, self.idempotent)
        return _hint(listing, "idempotentHint") is True

    def _writes(self, listing: Json) -> bool | None:
        named = [(self.reads, False), (self.writes, True), (self.idempotent, True)]
        # A tool's own name outranks a glob, so that `writes: "*"` can stand beside a list of reads.
        for tools, writes in sorted(named, key=lambda pair: listing["name"] not in pair[0]):
            if _among(listing, tools):
                return writes
        read_only = _hint(listing, "readOnlyHint")
        if read_only is None:  # its default is false, and the other two hints are given only for a write
            return (
                any(_hint(listing, name) is not None for name in ("destructiveHint", "idempotentHint"))
                or None
            )
        return not read_only


def _among(listing: Json, globs: list[str]) -> bool:
    return any(fnmatchcase(listing["name"], glob) for glob in globs)


def _hint(listing: Json, name: str) -> bool | None:
    hint = (listing.get("annotations") or {}).get(name)
    return hint if isinstance(hint, bool) else None


class Upstream(Hints):
    """A server that is started for each episode, one at a URL, the agent's own tools, or a recording."""

    recorded: str | None = Field(None, exclude_if=_absent)
    """A file of the tools' answers, as `sim import` writes it."""
    tools: Literal["agent"] | None = Field(None, exclude_if=_absent)
    """With `agent`, the agent's own LangChain tools are the world."""
    local: list[str] = Field([], exclude_if=_absent)
    """Those of the agent's tools that always run and get no faults."""
    command: list[str] = []
    """A stdio server to start for each episode, with its arguments."""
    env: dict[str, str] = {}
    """The server's environment. Besides this, it gets only basics such as `PATH`."""
    cwd: str | None = None
    """The folder in which commands run, relative to the scenario file."""
    files: dict[str, str] = {}
    """Texts to put into `{tmp}` first, by relative path."""
    url: str | None = None
    """An HTTP server. Its episodes run one at a time."""
    headers: dict[str, str] = {}
    """Headers for each request to `url`."""
    reset: list[ResetStep] | None = None
    """Steps before each episode, written like probes. A `url` needs this key."""
    probes: dict[str, Probe] = {}
    """Named reads that give the end state."""
    policy: str | None = None
    """The agent's instructions. Without it, the server's own."""
    speech: dict[str, Speech] = {}
    """For each type of effect, the `nouns` and `verbs` with which an answer claims it."""
    timeout: Annotated[float, Field(gt=0)] = 60
    """Real seconds that the server may take to start, and to answer a call."""
    settle: Annotated[float, Field(ge=0)] = 3
    """Real seconds to wait for an accepted write to show in the probes."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(map(bool, (self.command, self.url, self.tools, self.recorded))) != 1:
            raise ValueError(
                "a world that is no mock has exactly one of `command`, `url`, `recorded` and `tools: agent`"
            )
        if self.recorded and (self.files or self.headers or self.env or self._actions):
            raise ValueError("a `recorded` world takes no `files`, `headers`, `env`, `probes` or `reset`")
        if self.tools and (self.files or self.headers or any(each.call for each in self._actions)):
            raise ValueError("`tools: agent` takes no `files` or `headers`; a probe or reset is a `function`")
        if self.local and not self.tools:
            raise ValueError("`local` goes with `tools: agent`")
        if self.url and self.reset is None:
            raise ValueError(
                "episodes share a `url`, so say how to `reset` it (`reset: []` if nothing writes)"
            )
        if self.url and not re.match(r"https?://|\$\{", self.url):
            raise ValueError("`url` starts with http:// or https://")
        if (self.url and self.files) or (self.command and self.headers):
            raise ValueError("`files` goes with `command`, and `headers` with `url`")
        for name in self.files:
            if PurePath(name).is_absolute() or ".." in PurePath(name).parts or not PurePath(name).name:
                raise ValueError(f'`files` takes paths inside {TMP}, and "{name}" is not one')
        for name, value in self.named_values():
            if _SURELY_SECRET.search(name) and value and not VARIABLE.search(value):
                raise ValueError(
                    f"{name} would be saved with every episode; "
                    "put it in an environment variable and write ${NAME} here"
                )
        return self

    @property
    def _actions(self) -> list[Action]:
        return [*(self.reset or ()), *self.probes.values()]

    def named_values(self) -> list[tuple[str, str]]:
        actions = self._actions
        words = [*self.command, *(word for action in actions for word in action.command)]
        given = [(name, v) for a in actions if a.function for name, v in a.args.items() if isinstance(v, str)]
        flags = [
            (word.partition("=")[0], word.partition("=")[2] or following)
            for word, following in zip(words, [*words[1:], ""], strict=False)
            if word.startswith("--") and ("=" in word or not following.startswith("-"))
        ]
        texts = (self.url or "", *words, *self.env.values(), *(value for _, value in given))
        urls = [urlsplit(text) for text in texts if "://" in text]
        in_url = [
            pair for url in urls for pair in (("a password", url.password or ""), *parse_qsl(url.query))
        ]
        # An argument may itself be a variable or a header, as after `docker run -e` or `--header`.
        within = [("an argument", _HEADER.sub(r"\1=", word)) for word in words]
        return [*self.env.items(), *self.headers.items(), *flags, *given, *in_url, *within]

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """With `cwd` and the files of its functions as seen from another folder."""
        if self.recorded:
            return self.model_copy(update={"recorded": change(self.recorded)})
        cwd = self.cwd or "."
        update = {
            "cwd": cwd if cwd.startswith(("{", "$")) else change(cwd),
            "reset": self.reset and [step.with_paths(change) for step in self.reset],
            "probes": {name: probe.with_paths(change) for name, probe in self.probes.items()},
        }
        return self.model_copy(update=update)

    @property
    def effect_types(self) -> list[str]:
        """Those that the probes find. With none, an effect's type is the name of the tool."""
        return [probe.effect for probe in self.probes.values() if probe.effect]


def ask_for_hint(tool: str) -> str:
    return (
        f'the server does not say whether "{tool}" writes (it has no readOnlyHint); '
        "list it under `reads`, `writes` or `idempotent` in the scenario's `world`"
    )
