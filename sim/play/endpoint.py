"""A deployed agent behind an OpenAI-style chat endpoint. Each request tells it the episode's addresses."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import httpx2
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages

from mock_mcp.errors import describe
from sim.episode.record import Stop
from sim.models.load import RETRIES
from sim.models.port import passing
from sim.play.context import Context
from sim.play.session import INSTANCE
from sim.text.display import clipped

KEY_VARIABLE = "SIM_AGENT_API_KEY"
"""Its own variable, so that a provider's key is never sent to an address that is not the provider's."""

_tls = cache(httpx2.create_ssl_context)


def endpoint_agent(address: str) -> Callable[[Context], Any]:
    """A fragment, as in `https://host/v1#support-bot`, is sent as the request's `model`."""
    url = httpx2.URL(address)
    path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    target, model = url.copy_with(path=path, fragment=None), url.fragment or "agent"

    @asynccontextmanager
    async def make(ctx: Context) -> AsyncIterator[Callable[[str], Awaitable[str]]]:
        headers = {"X-MCP-URL": ctx.mcp_url, "X-Model-URL": ctx.model_url}
        if key := os.environ.get(KEY_VARIABLE):
            headers["Authorization"] = f"Bearer {key}"
        metadata = {"mcp_url": ctx.mcp_url, "model_url": ctx.model_url, "thread_id": ctx.thread_id}
        transcript = INSTANCE.get().session.transcript

        async def reply(text: str) -> str:
            messages = convert_to_openai_messages([*transcript.before, HumanMessage(text)])
            about = metadata | {"message_id": ctx.message_id}
            answer = await _ask(client, target, {"model": model, "messages": messages, "metadata": about})
            transcript.answered(text, answer)
            return answer

        async with httpx2.AsyncClient(headers=headers, timeout=None, verify=_tls()) as client:
            yield reply

    return make


async def _ask(client: httpx2.AsyncClient, url: httpx2.URL, body: dict[str, Any]) -> str:
    # Only a 429 is sent again: after anything else the agent may have acted, and a retry would write twice.
    for attempt in range(RETRIES + 1):
        try:
            with passing():  # it looks like a model call
                response = await client.post(url, json=body)
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            raise _broken(f"cannot be reached ({describe(error)})") from None
        if response.status_code != 429 or attempt == RETRIES:
            break
        asked = response.headers.get("Retry-After", "")
        await asyncio.sleep(min(int(asked) if asked.isdecimal() else 0.5 * 2**attempt, 30))
    if response.status_code == 409 and INSTANCE.get().session.redelivered:
        return ""  # it has turned the second delivery away
    problem = f"answered HTTP {response.status_code}: {clipped(response.text)}"
    if response.status_code == 500:
        raise RuntimeError(f"its endpoint {problem}")  # the agent's own exception, seen from outside
    if not response.is_success:
        raise _broken(problem)
    try:
        return str(AIMessage(response.json()["choices"][0]["message"]["content"] or "").text)
    except (ValueError, LookupError, TypeError):
        raise _broken(f"did not send a chat completion: {clipped(response.text)}") from None


def _broken(problem: str) -> Exception:
    stop = Stop(by="provider", reason=f"the agent's endpoint {problem}")
    INSTANCE.get().session.halt(stop)
    return RuntimeError(stop.reason)
