"""What a request lets a model reply with, and the replies that its schemas leave no doubt about."""

import re
from collections.abc import Callable, Collection
from itertools import filterfalse
from typing import Any

from mock_mcp.backend import fits
from mock_mcp.events import Json
from sim.episode.record import Request
from sim.models.request import ModelRequest

_HAND_OFF = re.compile(
    r"transfer_(back_)?to|hand.?off|delegat|agent|assistant|specialist|expert|'(task|request)'\]$", re.I
)
_FINISH = re.compile(r"_*(done|end|finish|final|respond|response|answer|complete)(?-i:(?![a-z]))", re.I)
_WORDS = re.compile("text|answer|response|reply|message|content|summary|result|output", re.I)
_SUMMARY = re.compile("summar|condense|compact|recap|요약", re.I)


class Offer:
    def __init__(self, request: ModelRequest) -> None:
        options, self._request = request.options, request
        choice = options.get("tool_choice") or "auto"
        if isinstance(choice, dict):  # OpenAI's, Anthropic's or Bedrock's
            named = choice.get("function") or choice.get("tool") or choice
            choice = named.get("name") or choice.get("mode") or choice.get("type") or next(iter(choice))
        self.tools = (
            [] if choice == "none" else list(filter(None, request.tools))
        )  # a provider's own has no name
        self.tools = [choice] if choice in self.tools else self.tools
        self._forced = bool(self.tools) and choice != "auto"
        form = options.get("response_format") or (options.get("output_config") or {}).get("format")
        self._format = None if form == {"type": "text"} else form
        self.structured = self._forced or bool(self._format)
        self.text_only = not (self.tools or self._format)

    @property
    def wants_summary(self) -> bool:
        asking = (m.text for m in self._request.messages if m.role not in ("tool", "assistant"))
        return self.text_only and any(map(_SUMMARY.search, asking))

    def arguments(self, tool: str, task: str) -> Json | None:
        """For a tool that takes a task in words, or nothing."""
        return _plain(self._schema(tool), task, done=False)

    def hand_offs(self, task: str, wanted: str, ruled_out: Callable[[str], bool]) -> list[Request]:
        """The tools that say they pass a task to another agent: if any name the `wanted` tool, those."""
        ways = []
        for name in filterfalse(ruled_out, self.tools):
            about, args = f"{name} {self._definition(name).get('description')}", self.arguments(name, task)
            if args is not None and "human" not in name and _HAND_OFF.search(f"{about} {list(args)}"):
                ways.append((Request(name=name, args=args), wanted in about))
        return [way for way, names_it in ways if names_it] or [way for way, _ in ways]

    def carrying(self, value: Json) -> str | None:
        """The tool that takes this structured output: "" for the reply's own text, and None if none does."""
        for name in self._forms():
            schema = self._schema(name)
            if value.keys() <= schema.get("properties", value).keys() and fits(value, schema):
                return name
        return None

    def only_output(self, answer: str | None, others: Collection[str]) -> tuple[str, Json] | None:
        """The one possible structured reply, with work left to do or with this `answer` to give."""
        forms = [name for name in self._forms() if name not in others]
        if len(self._forms()) > 1:  # any other tool may do something real
            forms = [n for n in forms if not n or _FINISH.match(n) or n[0].isupper()] if answer else []
        plain = {name: _plain(self._schema(name), answer, done=bool(answer)) for name in forms}
        found = [(name, value) for name, value in plain.items() if value is not None]
        found = [each for each in found if _FINISH.match(each[0])] or found
        return found[0] if len(found) == 1 else None

    def _forms(self) -> list[str]:
        return self.tools if self._forced else [""] * self.structured

    def _definition(self, tool: str) -> Json:
        found = self._request.options["tools"][self._request.tools.index(tool)]
        found = found.definition() if hasattr(found, "definition") else found
        return dict(found.get("function") or found.get("toolSpec") or found)

    def _schema(self, tool: str) -> Json:
        form: Any = self._definition(tool) if tool else self._format
        if hasattr(form, "model_json_schema"):
            return dict(form.model_json_schema())
        form = form.get("json_schema") or form.get("inputSchema") or form
        found = (form[key] for key in ("parameters", "input_schema", "schema", "json") if key in form)
        return next(found, None) or ({"properties": {}} if tool else {})


def _plain(schema: Json, text: str | None, *, done: bool) -> Json | None:
    """The value, if each field that is required has only one that makes sense. One field may take `text`."""
    value = {}
    for name in schema.get("required", ()):
        field = schema.get("properties", {}).get(name, {})
        field = schema.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], field)
        choices = [field["const"]] if "const" in field else field.get("enum", [])
        if len(choices) > 1:  # a router's: to go on, or to finish
            choices = [each for each in choices if bool(_FINISH.match(str(each))) == done]
        if len(choices) == 1:
            value[name] = choices[0]
        elif field.get("type") == "boolean" and _FINISH.match(name):
            value[name] = done
        elif field.get("type") != "string" or "enum" in field:
            return None
        elif re.match("reason|thought|rationale|explanation", name):
            value[name] = "The reference says so."
        elif text and (not done or _WORDS.search(name)):
            value[name], text = text, None
        else:
            return None
    # With optional fields alone, as in an extraction, leaving all out would be a choice.
    return value if value or schema.get("properties") == {} else None
