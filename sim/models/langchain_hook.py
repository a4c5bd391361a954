"""LangChain's adapter: routes the calls of every chat model through the episode's model port.

An agent may build its own model, so wrapping ours is not enough. LangChain's cache hook misses streams and
`cache=False`, and callbacks cannot stand in for a reply. So the six methods that every call goes through
are wrapped on the base class. Outside an episode they do nothing.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import wraps
from itertools import chain, repeat
from typing import Any

from langchain_core.caches import InMemoryCache
from langchain_core.exceptions import (
    ContextOverflowError,
    ModelAPIError,
    ModelConnectionError,
    ModelInvalidRequestError,
    ModelRateLimitError,
)
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel, llms
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import SecretStr

from sim.episode.keys import learn
from sim.models.http.server import SEGMENT
from sim.models.langchain_messages import as_message, as_reply, as_said
from sim.models.langchain_models import Canned
from sim.models.port import ModelPort, Pending, current_port, passing
from sim.models.request import (
    BrokenOff,
    ContextOverflow,
    InvalidRequest,
    ModelError,
    ModelRequest,
    RateLimited,
)
from sim.settings import SCRIPTED

_generate, _agenerate = BaseChatModel._generate_with_cache, BaseChatModel._agenerate_with_cache
_stream, _astream = BaseChatModel.stream, BaseChatModel.astream
_events, _aevents = BaseChatModel._iter_v2_events, BaseChatModel._aiter_v2_events
_resolve_cache = llms._resolve_cache
_ERRORS: dict[type[ModelError], type[Exception]] = {
    ContextOverflow: ContextOverflowError,
    InvalidRequest: ModelInvalidRequestError,
    RateLimited: ModelRateLimitError,
    BrokenOff: ModelConnectionError,
}
_generating: set[int] = set()
"""The run managers of the calls under way. One of these that streams events is routed already."""


def install() -> None:
    for wrapper in (generate, agenerate, stream, astream, events, aevents):
        setattr(BaseChatModel, wrapper.__name__, wrapper)
    # Text models are not routed, but a reply that they kept from another trial would be no new sample either.
    llms._resolve_cache = _text_cache


def _text_cache(*, cache: Any) -> Any:
    found = _resolve_cache(cache=cache)
    return InMemoryCache() if found is not None and current_port() else found


@wraps(_generate)
def generate(self: BaseChatModel, messages: Any, *args: Any, **options: Any) -> ChatResult:
    if (port := _port_for(self)) is None:
        return _generate(self, messages, *args, **options)
    with _call(port, self, messages, options) as call, _as_generating(options):
        result = _generate(_uncached(_source(self, call)), messages, *args, **options)
        _heard(call, result.generations[0].message)
    return result


@wraps(_agenerate)
async def agenerate(self: BaseChatModel, messages: Any, *args: Any, **options: Any) -> ChatResult:
    if (port := _port_for(self)) is None:
        return await _agenerate(self, messages, *args, **options)
    async with _acall(port, self, messages, options) as call:
        if call.reply and "run_manager" not in options:  # so nothing listens for its tokens
            return ChatResult(generations=[ChatGeneration(message=as_message(call.given))])
        with _as_generating(options):
            result = await _agenerate(_uncached(_source(self, call)), messages, *args, **options)
        _heard(call, result.generations[0].message)
    return result


@wraps(_stream)
def stream(self: BaseChatModel, input: Any, config: Any = None, **options: Any) -> Iterator[AIMessageChunk]:
    if (port := _port_for_stream(self, options, async_api=False)) is None:
        yield from _stream(self, input, config, **options)
        return
    with _call(port, self, self._convert_input(input).to_messages(), options) as call:
        chunks = []
        with suppress(GeneratorExit):  # what was read of a stream that is left early is its reply
            for chunk in _stream(_source(self, call), input, config, **options):
                chunks.append(chunk)
                with passing(False):  # its reader may ask another model meanwhile
                    yield chunk
        _heard(call, add_ai_message_chunks(*chunks))


@wraps(_astream)
async def astream(
    self: BaseChatModel, input: Any, config: Any = None, **options: Any
) -> AsyncIterator[AIMessageChunk]:
    if (port := _port_for_stream(self, options, async_api=True)) is None:
        async for chunk in _astream(self, input, config, **options):
            yield chunk
        return
    async with _acall(port, self, self._convert_input(input).to_messages(), options) as call:
        chunks = []
        with suppress(GeneratorExit):
            async for chunk in _astream(_source(self, call), input, config, **options):
                chunks.append(chunk)
                with passing(False):
                    yield chunk
        _heard(call, add_ai_message_chunks(*chunks))


@wraps(_events)
def events(self: BaseChatModel, messages: Any, **options: Any) -> Iterator[Any]:
    """For `stream_events(version="v3")`, whose reader asks for nothing after the last event."""
    if (port := _port_for(self)) is None or id(options["run_manager"]) in _generating:
        yield from _events(self, messages, **options)
        return
    with _call(port, self, messages, options) as call:
        for event in _events(_source(self, call), messages, **options):
            if options["stream"].done:
                break
            yield event
        _heard(call, options["stream"].output_message)
    if options["stream"].output_message is not None:
        yield event


@wraps(_aevents)
async def aevents(self: BaseChatModel, messages: Any, **options: Any) -> AsyncIterator[Any]:
    if (port := _port_for(self)) is None or id(options["run_manager"]) in _generating:
        async for event in _aevents(self, messages, **options):
            yield event
        return
    async with _acall(port, self, messages, options) as call:
        async for event in _aevents(_source(self, call), messages, **options):
            if options["stream"].done:
                break
            yield event
        _heard(call, options["stream"].output_message)
    if options["stream"].output_message is not None:
        yield event


@contextmanager
def _as_generating(options: dict[str, Any]) -> Iterator[None]:
    _generating.add(manager := id(options.get("run_manager")))
    try:
        yield
    finally:
        _generating.discard(manager)


def _port_for_stream(model: BaseChatModel, options: dict[str, Any], *, async_api: bool) -> ModelPort | None:
    # A model that cannot stream falls back on invoke, which is routed already.
    streams = model._should_stream(async_api=async_api, **{**options, "stream": True})
    return _port_for(model) if streams else None


def _port_for(model: BaseChatModel) -> ModelPort | None:
    """None for a model that is aimed at `ctx.model_url`, since its requests are routed."""
    if (port := current_port()) and not isinstance(model, Canned):
        for value in vars(model).values():
            if f"/{SEGMENT}" in (value if isinstance(value, str) else str(getattr(value, "base_url", ""))):
                return None
    return port


@contextmanager
def _call(port: ModelPort, model: BaseChatModel, messages: Any, options: Any) -> Iterator[Pending]:
    with _as_langchains_errors(), port.call(_request(port, model, messages, options)) as pending:
        if pending.spoil and pending.reply is None:
            whole = _generate(_uncached(_source(model, pending)), messages, **_unheard(options))
            _heard(pending, whole.generations[0].message)
        yield pending


@asynccontextmanager
async def _acall(
    port: ModelPort, model: BaseChatModel, messages: Any, options: Any
) -> AsyncIterator[Pending]:
    with _as_langchains_errors():
        async with port.acall(_request(port, model, messages, options)) as pending:
            if pending.spoil and pending.reply is None:
                whole = await _agenerate(_uncached(_source(model, pending)), messages, **_unheard(options))
                _heard(pending, whole.generations[0].message)
            yield pending


def _unheard(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in ("run_manager", "stream")}


@contextmanager
def _as_langchains_errors() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise _ERRORS.get(type(error), ModelAPIError)(str(error)) from None


def _request(port: ModelPort, model: BaseChatModel, messages: Any, options: Any) -> ModelRequest:
    name = SCRIPTED if port.chosen.only_script and port.role == "agent" else model_name(model)
    return ModelRequest(name, list(map(as_said, messages, chain(port.history, repeat(None)))), options)


def model_name(model: BaseChatModel) -> str:
    if model._llm_type == SCRIPTED:
        return SCRIPTED
    params = model._get_ls_params()
    return ":".join(filter(None, [params.get("ls_provider"), params.get("ls_model_name")])) or model._llm_type


def _source(model: BaseChatModel, call: Pending) -> BaseChatModel:
    """A known reply takes LangChain's usual path, so that an agent that listens for tokens hears it."""
    if call.reply is None:
        for value in vars(model).values():  # a key that was given in code, not in the environment
            if isinstance(value, SecretStr):
                learn(value.get_secret_value())
        return model
    streams = model._should_stream(async_api=True, stream=True)
    return Canned(reply=as_message(call.given), cache=False, disable_streaming=not streams)


def _heard(call: Pending, message: Any) -> None:
    if call.reply is None and isinstance(message, AIMessage):
        call.reply = as_reply(message)


class _Uncached:
    """Stands for a model without its cache. A copy would lose what the model keeps between calls."""

    cache = False

    def __init__(self, model: BaseChatModel) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def _uncached(model: BaseChatModel) -> Any:
    """Or all trials would be one sample."""
    return model if model.cache is False or model.cache is get_llm_cache() is None else _Uncached(model)
