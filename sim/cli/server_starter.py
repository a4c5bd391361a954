"""The scenario that `sim init --server` writes, from what the server says of its tools."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2.sandbox import SandboxedEnvironment
from pydantic import ValidationError

from mock_mcp.backend import ProtocolError, ToolSpec, accepted, fits, says_error
from mock_mcp.credentials import credentials
from mock_mcp.errors import BadInput
from mock_mcp.events import Json, Log
from mock_mcp.upstream.backend import UpstreamBackend
from mock_mcp.upstream.items import items_in
from mock_mcp.upstream.live import open_upstream
from mock_mcp.upstream.spec import TMP, Probe, Upstream
from sim.cli.server import run
from sim.cli.starter import create_new, template
from sim.scenario.explain import explain
from sim.scenario.schema import scenario_schema
from sim.settings import is_endpoint

_READS = re.compile(r"(?:^|[_.-])(get|list|read|search|find|show|describe|status|log|diff)(?![a-z])")
_SHOWS_ITEMS = re.compile(r"list|log|query|read_text")
_SAMPLES: Json = {"integer": 1, "number": 1, "boolean": True}


def write_scenario(server: str, folder: Path) -> tuple[Path, bool]:
    """The file, and whether it is new."""
    try:
        spec = Upstream.model_validate(_described(server))
    except ValidationError as error:
        raise BadInput(f"--server: {explain(error, Upstream)[1]}") from None
    if any(any(credentials(*named)) for named in spec.named_values()):
        raise BadInput(
            "--server: a credential in its command or address would be written into the scenario; "
            "put it in an environment variable, and write ${NAME} in its place, within single quotes"
        )
    folder = folder / "scenarios"

    async def look() -> tuple[str, dict[str, ToolSpec], dict[str, Json]]:
        async with open_upstream(spec, Log()) as backend:
            return backend.name, dict(backend.tools), await _probes(backend)

    name, tools, probes = run(look)
    if spec.command:
        spec = spec.with_paths(lambda path: Path(os.path.relpath(path, folder)).as_posix())
    name = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] or "server"
    create_new(folder / "scenario.schema.json", scenario_schema())
    path = folder / f"{name}.yaml"
    return path, create_new(path, _text(name, spec, tools, probes))


def _described(server: str) -> Json:
    if is_endpoint(server):
        return {"url": server, "reset": []}
    file, _, name = server.partition("#")
    try:
        if not file.endswith(".json") or (" " in file and not Path(file).is_file()):
            return {"command": shlex.split(server)}
        config = json.loads(Path(file).read_text("utf-8-sig").replace("${env:", "${"))
        servers = config.get("mcpServers") or config.get("servers") or {}
        if (name := name or (next(iter(servers)) if len(servers) == 1 else "")) not in servers:
            raise BadInput(
                f"{file}: write {file}#NAME, with one of {', '.join(servers) or 'its `mcpServers`'}"
            )
        entry = servers[name]
        if "url" in entry:
            return {"url": entry["url"], "headers": _unspelled(entry.get("headers", {})), "reset": []}
        if "command" not in entry:
            raise BadInput(f'{file}: "{name}" has no `command` or `url`')
        command = [entry["command"], *entry.get("args", ())]
        return {"command": command, "env": _unspelled(entry.get("env", {})), "cwd": entry.get("cwd")}
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise BadInput(f"--server takes a command, a URL or an `mcpServers` file ({error})") from None


def _unspelled(values: dict[str, str]) -> dict[str, str]:
    """Each credential moves into this process's environment, and the scenario gets only its name."""
    for name, value in values.items():
        found = sorted(dict.fromkeys(credentials(name, value)), key=len, reverse=True)  # one may hold another
        for number, secret in enumerate((each for each in found if each in values[name]), 1):
            variable = re.sub(r"\W", "_", name).upper() + (f"_{number}" if number > 1 else "")
            os.environ[variable], values[name] = secret, values[name].replace(secret, f"${{{variable}}}")
    return values


async def _probes(backend: UpstreamBackend) -> dict[str, Json]:
    """The lists in the results of those reads that need no arguments."""
    probes: dict[str, Json] = {}
    for tool, spec in dict(backend.tools).items():
        if not spec.write and fits({}, spec.listing["inputSchema"]):
            with suppress(ProtocolError):
                result = await backend.request("tools/call", {"name": tool, "arguments": {}})
                if accepted(result) and not says_error(result):
                    probes |= dict(_lists(tool, spec, result))
    return probes


def _lists(tool: str, spec: ToolSpec, result: Json) -> Iterator[tuple[str, Json]]:
    content = items_in(result, Probe(call=tool, items="[@]"))[0]
    for key, value in content.items() if isinstance(content, dict) else [("@", content)]:
        if isinstance(value, list) and re.fullmatch(r"@|[A-Za-z_]\w*", key, re.ASCII):
            name = tool if key in ("@", "result") else key
            probe = {"call": tool, "items": key, "effect": f"{name}.added"}
            listed = (spec.listing.get("outputSchema") or {}).get("properties", {}).get(key, {})
            fields = value[0] if value and isinstance(value[0], dict) else _sample(listed.get("items"), "")
            by_name = isinstance(fields, dict) and "name" in fields and "id" not in fields
            yield name, probe | ({"id": "name"} if by_name else {})


def _sample(schema: Any, name: str, depth: int = 0) -> Any:
    schema = schema if isinstance(schema, dict) and depth < 6 else {}
    if schema.get("enum"):
        return schema["enum"][0]
    if schema.get("type") == "array":
        return [_sample(schema.get("items"), name, depth + 1)]
    if schema.get("type") == "object":
        fields = schema.get("properties", {})
        return {key: _sample(fields.get(key), key, depth + 1) for key in schema.get("required", ())}
    return _SAMPLES.get(str(schema.get("type")), f"{TMP}/example" if name.endswith("path") else "example")


def _text(name: str, spec: Upstream, tools: dict[str, ToolSpec], probes: dict[str, Json]) -> str:
    unhinted = [tool for tool in tools if not spec.knows(tools[tool].listing)]
    likely_reads = [tool for tool in unhinted if _READS.search(tool)]
    writes = [tool for tool in tools if tools[tool].write and tool not in likely_reads]
    # One that does no harm when it is repeated has nothing to show.
    tool = min(writes, key=lambda tool: spec.repeats_safely(tools[tool].listing), default=None)
    tool = tool or next(iter(tools), None)
    if tool is None:
        raise BadInput("the server has no tools, so there is nothing for a fault to strike")
    jinja = SandboxedEnvironment(trim_blocks=True, keep_trailing_newline=True)
    jinja.filters["flow"] = _flow
    return jinja.from_string(template("server.yaml")).render(
        name=name,
        world=spec.model_dump(exclude_defaults=True),
        reads=[tool for tool in tools if not tools[tool].write],
        writes=[tool for tool in writes if tool not in unhinted],
        likely_reads=likely_reads,
        likely_writes=[tool for tool in writes if tool in unhinted],
        probes=probes,
        guesses=[
            {"call": read, "args": _sample(tools[read].listing["inputSchema"], ""), "effect": "item.added"}
            for read in tools
            if read not in writes and _SHOWS_ITEMS.search(read)
        ][:4],
        tool=tool,
        args=_sample(tools[tool].listing["inputSchema"], ""),
        effect=tool in writes and next((probe["effect"] for probe in probes.values()), tool),
    )


def _flow(value: Any) -> str:
    """YAML on one line. The server's words are quoted, unless they are plainly names."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z][\w./-]*", value)
    return str(value) if plain else json.dumps(value, ensure_ascii=not str(value).isprintable())
