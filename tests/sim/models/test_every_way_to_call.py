"""Each way in which LangChain calls a chat model is recorded, and its whole reply is given back."""

import inspect
import re

import pytest
from desk import episode, scenario
from langchain_core.language_models import BaseChatModel, chat_models
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

import sim
from sim.episode.record import ModelCall
from sim.models.langchain_messages import as_reply
from sim.models.usage import usage_of

THOUGHT = {"type": "reasoning", "reasoning": "hm", "extras": {"signature": "signed"}, "index": 0}
ASKED = []


class Thinker(BaseChatModel):
    _llm_type = "thinker"

    def _generate(self, *args, **options):
        ASKED.append(1)
        content = [THOUGHT, {"type": "text", "text": "One two"}]
        message = AIMessage(content, response_metadata={"stop_reason": "end_turn"})
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, *args, **options):
        ASKED.append(1)
        yield ChatGenerationChunk(message=AIMessageChunk([THOUGHT]))
        for word in ("One", " two"):
            yield ChatGenerationChunk(message=AIMessageChunk([{"type": "text", "text": word, "index": 1}]))
        yield ChatGenerationChunk(message=AIMessageChunk([], response_metadata={"stop_reason": "end_turn"}))


def told(message):
    kinds = [block["type"] for block in message.content]
    why = message.response_metadata["stop_reason"]
    return f"{message.text} {kinds} {'signed' in str(message.content)} {why}"


async def invoked(text):
    return told(await Thinker().ainvoke(text))


def streamed(text):
    first, *rest = Thinker().stream(text)
    return told(sum(rest, first))


def as_events(text):
    return told(Thinker().stream_events(text, version="v3").output)


async def as_async_events(text):
    return told(await (await Thinker().astream_events(text, version="v3")))


def left_early(text):
    return next(chunk.text for chunk in Thinker().stream(text) if chunk.text)


async def left_early_async(text):
    async for chunk in Thinker().bind(stop=["x"]).astream(text):
        if chunk.text:
            return chunk.text
    return None


@pytest.mark.parametrize(
    "reply", [invoked, streamed, as_events, as_async_events, left_early, left_early_async]
)
def test_a_replay_gives_the_whole_reply_and_asks_nothing(reply):
    played = episode(scenario(), lambda ctx: reply)
    whole = "One two ['reasoning', 'text'] True end_turn"
    assert (played.events[-1].text, len(played.of(ModelCall))) == (
        "One" if "early" in reply.__name__ else whole,
        1,
    )
    ASKED.clear()
    again = sim.replay_episode(played, agent=lambda ctx: reply)
    assert (again.diverged_at, again.reused, ASKED) == (None, 1, [])


def test_langchain_has_no_other_way_to_reach_a_provider():
    """If this fails, wrap the new method in sim/models/patch.py."""
    source = inspect.getsource(chat_models.BaseChatModel)
    methods = re.split(r"\n    (?:async )?def ", source)[1:]
    reaches = re.compile(r"self\._a?(generate|stream)\b(?!_)|_a?stream_chat_model_events\", None\),")
    callers = {method.partition("(")[0] for method in methods if reaches.search(method)}
    fall_back_on_sync = {"_agenerate", "_astream"}
    assert callers - fall_back_on_sync == {
        *("stream", "astream", "_generate_with_cache", "_agenerate_with_cache"),
        *("_iter_v2_events", "_aiter_v2_events"),
    }


def test_cache_writes_cost_the_same_streamed_or_not():
    def cost(**details):
        used = {"input_tokens": 10_100, "output_tokens": 50, "total_tokens": 10_150}
        reply = AIMessage("", usage_metadata=used | {"input_token_details": details})
        return usage_of("anthropic:claude-sonnet-4-5", as_reply(reply), 1, None).cost_usd

    unstreamed = cost(cache_creation=0, ephemeral_5m_input_tokens=10_000, ephemeral_1h_input_tokens=0)
    assert (
        unstreamed == cost(cache_creation=10_000) == pytest.approx((100 * 3 + 10_000 * 3.75 + 50 * 15) / 1e6)
    )
