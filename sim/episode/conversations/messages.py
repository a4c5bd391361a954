"""Lists of messages as OpenAI, Anthropic and LangChain write them, and our own episodes."""

import json
from collections.abc import Iterator
from typing import Any

from mock_mcp.backend import parsed
from mock_mcp.events import Json, ToolCall
from mock_mcp.upstream.logged import LoggedTool
from sim.episode.conversations.log import Call, Conversation, LoggedTurn
from sim.episode.record import ROLES, Answer, Episode, LocalCall, ModelCall, UserMessage
from sim.scenario.model import Message
from sim.text.reasoning import without_reasoning

_ROLES = ROLES | {"developer": "system", "function": "tool", "function_call": "assistant"}
_ROLES |= {"function_call_output": "tool", "aimessage": "assistant", "humanmessage": "user"}
_ROLES |= {"aimessagechunk": "assistant", "systemmessage": "system", "toolmessage": "tool"}
_HOLDERS = ("messages", "values", "channel_values", "checkpoint", "conversation", "input", "request", "body")
_NO_REPLY = {
    "timeout": "The call timed out with no reply.",
    "closed": "The connection closed before the reply.",
}


def is_message(value: Any) -> bool:
    if isinstance(value, list):  # LangChain's pair
        return len(value) == 2 and value[0] in ("user", "human", "assistant", "ai", "system")
    return isinstance(value, dict) and bool(value.keys() & {"role", "type"}) and messages_in(value) is None


def messages_in(record: Any) -> list[Any] | None:
    """Also within a thread's state, a checkpoint or a request."""
    if not isinstance(record, dict):
        return record if isinstance(record, list) else None
    return next(filter(None, (messages_in(record.get(key)) for key in _HOLDERS)), None)


def of_messages(record: Any) -> Conversation:
    if not (messages := messages_in(record)):
        raise ValueError("it is no list of messages, and has no `messages`")
    about = record if isinstance(record, dict) else {}
    name = next(filter(None, map(about.get, ("id", "thread_id", "conversation_id", "session_id"))), "")
    reader = _Reader(Conversation(str(name), policy_in(about)))
    learn_tools(reader.log, about.get("tools") or about.get("functions"))
    for number, message in enumerate(messages, 1):
        try:
            reader.read(_unwrapped(message))
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
        except (KeyError, TypeError, AttributeError) as error:
            problem = f"it has no {error}" if isinstance(error, KeyError) else "a part has the wrong type"
            raise ValueError(f"message {number}: {problem}") from None
    return reader.finished()


def policy_in(request: Json) -> str:
    """The system prompt, where it stands beside the messages."""
    return text_in(request.get("system") or request.get("instructions"))


def role_in(message: Json) -> str:
    named = str(message.get("role") or message.get("type") or "").strip().lower()
    return _ROLES.get(named, named)


def learn_tools(log: Conversation, tools: Any) -> None:
    for given in tools if isinstance(tools, list) else ():
        if isinstance(given, dict) and (tool := given.get("function") or given).get("name"):
            schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema") or {}
            log.tools[tool["name"]] = LoggedTool(
                name=tool["name"],
                description=tool.get("description") or "",
                parameters={"type": "object"} | schema,
            )
            if isinstance(reads := (tool.get("annotations") or {}).get("readOnlyHint"), bool):
                log.writes[tool["name"]] = not reads


def text_in(content: Any, between: str = "\n") -> str:
    """Without reasoning, calls and images. A result that was logged as data becomes its JSON."""
    if isinstance(content, str | None):
        return content or ""
    if isinstance(content, list) and all(isinstance(b, str) or _kind(b) for b in content):
        spoken = (block for block in content if not _kind(block).startswith(("reasoning", "thinking")))
        texts = (b if isinstance(b, str) else b.get("text") or b.get("refusal") for b in spoken)
        return between.join(text for text in texts if isinstance(text, str))
    return json.dumps(content, ensure_ascii=False, default=str)


def result_text(result: Any) -> str:
    in_blocks = isinstance(result, list) and result and any(_kind(block) == "text" for block in result)
    return (
        text_in(result)
        if in_blocks or not isinstance(result, list)
        else json.dumps(result, ensure_ascii=False)
    )


def _kind(block: Any) -> str:
    return str(block.get("type") or "") if isinstance(block, dict) else ""


def _unwrapped(message: Any) -> Json:
    """LangChain stores a message in three ways."""
    if isinstance(message, list) and is_message(message):
        return {"role": message[0], "content": message[1]}
    if not isinstance(message, dict):
        raise ValueError("it is no JSON object")
    if "lc" in message:
        return {"role": message["id"][-1], **message["kwargs"]}
    return (
        {"type": message.get("type"), **message["data"]} if isinstance(message.get("data"), dict) else message
    )


class _Reader:
    def __init__(self, log: Conversation) -> None:
        self.log = log
        self.turns = [LoggedTurn("")]
        """The first is what came before the user spoke."""
        self.open: list[tuple[Any, Call]] = []
        """Calls that wait for their result, with their ids."""

    def read(self, message: Json) -> None:
        role, content = role_in(message), message.get("content", message.get("output"))
        blocks = [block for block in content if _kind(block)] if isinstance(content, list) else []
        if role == "tool":
            self._answer(message, content)
        elif role == "system":
            self.log.policy = self.log.policy or text_in(content)
        elif role == "user":
            results = [block for block in blocks if _kind(block) == "tool_result"]
            for block in results:
                self._answer(block, block.get("content"))
            if text := text_in(content).strip():
                self._hear(text)
            elif not results:
                self._hear("(The message has no text.)")
        elif role == "assistant":
            self._speak(without_reasoning(text_in(content)).strip(), list(_calls(message, blocks)))
        elif role not in ("reasoning", "remove"):
            raise ValueError(f'its role is "{role:.40}", not system, user, assistant or tool')

    def _hear(self, text: str) -> None:
        if (turn := self.turns[-1]).user and not turn.steps and not turn.answer:
            turn.user += f"\n\n{text}"
        else:
            self.turns.append(LoggedTurn(text))

    def _speak(self, text: str, calls: list[tuple[Any, Call]]) -> None:
        turn = self.turns[-1]
        if not calls:
            turn.answer = f"{turn.answer}\n\n{text}".strip()
            return
        turn.answer = ""  # what is said on the way is no answer
        if not turn.steps or any(call.result is not None for call in turn.steps[-1]):
            turn.steps.append([])
        turn.steps[-1] += [call for _, call in calls]
        self.open += calls

    def _answer(self, message: Json, content: Any) -> None:
        named = next(filter(None, map(message.get, ("tool_call_id", "tool_use_id", "call_id"))), None)
        fitting = [
            (key, call)
            for key, call in self.open
            if (key == named if named and key else message.get("name") in (None, call.tool))
        ]
        if not fitting:
            raise ValueError("it is the result of a call that no earlier message makes")
        self.open.remove(
            found := next((each for each in fitting if each[1] in self.turns[-1].calls), fitting[0])
        )
        found[1].result = result_text(content)
        found[1].marked = (
            bool(message.get("is_error") or message.get("isError")) or message.get("status") == "error"
        )

    def finished(self) -> Conversation:
        before, *self.log.turns = self.turns
        self.log.history = as_history([before])
        # A call that the log ends on may never have been made, as when it waits for approval.
        if (last := self.turns[-1]).steps and not last.answer:
            last.steps[-1] = [call for call in last.steps[-1] if call.result is not None]
        return self.log


def _calls(message: Json, blocks: list[Json]) -> Iterator[tuple[Any, Call]]:
    extra = message.get("additional_kwargs") or {}
    calls = message.get("tool_calls") or extra.get("tool_calls")
    calls = calls or [block for block in blocks if _kind(block) in ("tool_use", "tool_call")]
    alone = message if _kind(message) == "function_call" else message.get("function_call")
    for call in [*calls, *(message.get("invalid_tool_calls") or ()), *filter(None, [alone])]:
        inner = call.get("function") or call
        args: Any = next(filter(None, map(inner.get, ("arguments", "args", "input"))), {})
        args = parsed(args) if isinstance(args, str) else args
        if not (inner["name"] and isinstance(inner["name"], str)):
            raise ValueError("a call has no name")
        yield (
            call.get("call_id") or call.get("id"),
            Call(inner["name"], args if isinstance(args, dict) else {}),
        )


def as_history(turns: list[LoggedTurn]) -> list[Message]:
    history = []
    for turn in turns:
        history += [Message(role="user", text=turn.user)] if turn.user else []
        history += [Message(role="tool", call=c.tool, args=c.args, text=c.result or "") for c in turn.calls]
        history += [Message(role="assistant", text=turn.answer)] if turn.answer else []
    return history


def call_of(call: ToolCall) -> Call:
    lost = _NO_REPLY.get(call.outcome, "No reply could be read.")
    answered = call.outcome in ("result", "protocol_error")
    return Call(call.tool, call.args, result_text(call.result) if answered else lost, marked=not call.ok)


def of_episode(episode: Episode) -> Conversation:
    log = Conversation(episode.name, history=episode.scenario.history)
    learn_tools(log, [spec.listing for spec in episode.upstream.tools] if episode.upstream else [])
    asked = 0
    for event in episode.events:
        if isinstance(event, UserMessage):
            log.turns.append(LoggedTurn(event.text))
        elif isinstance(event, ModelCall) and event.role == "agent":
            log.policy = log.policy or next((said.text for said in event.adds if said.role == "system"), "")
            if log.turns and (asked := len(event.reply.calls) if event.reply else 0):
                log.turns[-1].steps.append([])
        elif isinstance(event, Answer):
            log.turns[-1].answer = event.said
        elif isinstance(event, ToolCall | LocalCall) and log.turns:
            if not (steps := log.turns[-1].steps) or len(steps[-1]) >= max(asked, 1):
                steps.append([])
            if isinstance(event, ToolCall):
                steps[-1].append(call_of(event))
                log.writes[event.tool] = event.write
            else:
                steps[-1].append(Call(event.tool, event.args, event.result or ""))
                log.local.add(event.tool)
    return log
