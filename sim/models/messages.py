"""Between LangChain's messages and the plain ones that an episode records."""

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call

from sim.episode.record import Request, Said

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def as_said(message: BaseMessage, likely: Said | None = None) -> Said:
    """Returns `likely` itself if it says the same, as most of a prompt does from one call to the next."""
    role = _ROLES.get(message.type, message.type)
    text = message.content if isinstance(message.content, str) else str(message.text)
    calls = [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
    asked = [(call["name"] or "", call["args"] or {}, call["id"]) for call in calls]
    if likely and (likely.role, likely.text, [(c.name, c.args, c.id) for c in likely.calls]) == (
        role,
        text,
        asked,
    ):
        return likely
    return Said(
        role=role, text=text, calls=[Request(name=name, args=args, id=key) for name, args, key in asked]
    )


def as_reply(said: Said) -> AIMessage:
    return AIMessage(
        said.text,
        tool_calls=[
            tool_call(name=c.name, args=c.args, id=c.id) for c in said.calls if isinstance(c.args, dict)
        ],
        invalid_tool_calls=[
            invalid_tool_call(name=c.name, args=c.args, id=c.id)
            for c in said.calls
            if isinstance(c.args, str)
        ],
    )
