"""Agents on other frameworks, written as their users would, with clients of default settings."""

import json
import sys
import sysconfig
from contextlib import asynccontextmanager
from unittest.mock import patch

import anthropic
import openai


async def _call(ctx, name, args):
    try:
        result = await ctx.mcp.call_tool(name, args)
    except Exception as error:
        return json.dumps({"ok": False, "error": {"message": str(error)}}), True
    return result.content[0].text, result.is_error


async def _schemas(ctx, key):
    return [{"name": tool.name, key: tool.input_schema} for tool in (await ctx.mcp.list_tools()).tools]


async def chat_loop(ctx, stream=False, **built_with):
    client, messages = openai.AsyncOpenAI(_strict_response_validation=True, **built_with), []
    tools = [{"type": "function", "function": each} for each in await _schemas(ctx, "parameters")]

    async def ask(**request):
        if not stream:
            return (await client.chat.completions.create(**request)).choices[0].message
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        async for chunk in await client.chat.completions.create(stream=True, **request):
            assert chunk.choices  # it has not asked for a last chunk of usage
            state.handle_chunk(chunk)
        return state.get_final_completion().choices[0].message

    async def reply(text):
        messages.append({"role": "user", "content": text})
        while True:
            message = await ask(model="gpt-4o-mini", messages=messages, tools=tools)
            messages.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                result, _ = await _call(ctx, call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return reply


async def responses_loop(ctx, stream=False, **built_with):
    """It leaves the history with the provider."""
    client, last = openai.AsyncOpenAI(_strict_response_validation=True, **built_with), openai.omit
    tools = [{"type": "function", **each} for each in await _schemas(ctx, "parameters")]

    async def ask(**request):
        if not stream:
            return await client.responses.create(**request)
        async with client.responses.stream(**request) as events:
            return await events.get_final_response()

    async def reply(given):
        nonlocal last
        while True:
            response = await ask(
                model="gpt-4o-mini", instructions="Help.", input=given, tools=tools, previous_response_id=last
            )
            last, given = response.id, []
            for call in (item for item in response.output if item.type == "function_call"):
                result, _ = await _call(ctx, call.name, json.loads(call.arguments))
                given.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
            if not given:
                return response.output_text

    return reply


async def messages_loop(ctx, stream=False, **built_with):
    client, messages = anthropic.AsyncAnthropic(_strict_response_validation=True, **built_with), []
    tools = await _schemas(ctx, "input_schema")

    async def ask(**request):
        if not stream:
            return await client.messages.create(**request)
        async with client.messages.stream(**request) as events:
            return await events.get_final_message()

    async def reply(content):
        while True:
            messages.append({"role": "user", "content": content})
            message = await ask(
                model="claude-haiku-4-5", max_tokens=99, system="Help.", messages=messages, tools=tools
            )
            messages.append({"role": "assistant", "content": message.content})
            content = []
            for call in (block for block in message.content if block.type == "tool_use"):
                result, failed = await _call(ctx, call.name, call.input)
                content.append(
                    {"type": "tool_result", "tool_use_id": call.id, "content": result, "is_error": failed}
                )
            if not content:
                return message.content[-1].text

    return reply


@asynccontextmanager
async def agents_sdk(ctx):
    # The checkout, which is on the path in tests, has a folder of the same name.
    with patch.object(sys, "path", [sysconfig.get_path("purelib"), *sys.path]):
        from agents.mcp import MCPServerStreamableHttp

        from agents import Agent, Runner

    async def reply(text):
        result = Runner.run_streamed(agent, text)
        async for _ in result.stream_events():
            pass
        return result.final_output

    async with MCPServerStreamableHttp({"url": ctx.mcp_url}) as server:
        agent = Agent(name="Desk", instructions="Help.", mcp_servers=[server])
        yield reply


def pydantic_ai(ctx):
    from pydantic_ai import Agent, ModelRetry

    agent = Agent("openai:gpt-4o-mini", instructions="Help.", retries=3)

    @agent.tool_plain
    async def create_timer(duration_seconds: int) -> str:
        result, failed = await _call(ctx, "create_timer", {"duration_seconds": duration_seconds})
        if failed:
            raise ModelRetry(result)
        return result

    async def reply(text):
        return (await agent.run(text)).output

    return reply
