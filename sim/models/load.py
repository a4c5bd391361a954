"""Makes the chat model that `--model` names."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel

from mock_mcp.errors import BadInput, describe, unknown
from sim.episode.keys import learn
from sim.models.langchain_hook import model_name
from sim.models.langchain_models import Canned, ScriptedModel
from sim.models.offline import NO_KEY
from sim.models.request import Chosen
from sim.settings import RECORDED, SCRIPTED

RETRIES = 5
"""For rate limits and server errors. The providers' own clients back off, and honour Retry-After."""


@dataclass(frozen=True)
class Provider:
    extra: str
    key: str | None = None
    options: dict[str, Any] = field(default_factory=dict)


PROVIDERS = {
    "openai": Provider("openai", "OPENAI_API_KEY", {"max_retries": RETRIES, "stream_usage": True}),
    "anthropic": Provider("anthropic", "ANTHROPIC_API_KEY", {"max_retries": RETRIES}),
    "bedrock": Provider("bedrock"),
    "bedrock_converse": Provider("bedrock"),
    "ollama": Provider("ollama"),
}


_SDK_CLIENTS = {"openai": ("root_client", "root_async_client"), "anthropic": ("_client", "_async_client")}
"""Where LangChain's models keep them."""
_BUILT_OFFLINE = ("openai", "anthropic", "ollama")
"""Providers whose models can be made without fetching weights or credentials."""


def load_model(model: str | BaseChatModel) -> BaseChatModel:
    """`scripted`, `provider:name`, or `provider:name@URL` for another address that speaks the same API."""
    if not isinstance(model, str):
        return model
    if model == SCRIPTED:
        return ScriptedModel()
    if model.startswith(RECORDED):
        return _stand_in(model.removeprefix(RECORDED).partition("@")[0])
    from langchain.chat_models import init_chat_model

    name, at, address = model.partition("@http")
    prefix = name.partition(":")[0]
    provider = PROVIDERS.get(prefix)
    options = dict(provider.options) if provider else {}
    if at:
        options["base_url"] = f"http{address}"
    if provider and provider.key and not os.environ.get(provider.key):
        if not (
            at or os.environ.get(f"{prefix.upper()}_BASE_URL") or os.environ.get(f"{prefix.upper()}_API_BASE")
        ):
            raise BadInput(f'model "{name}" needs a key; set {provider.key}')
        options["api_key"] = NO_KEY  # a local server needs none, but the client insists
    try:
        return init_chat_model(name, **options)  # type: ignore[no-any-return]
    except ImportError as error:
        remedy = f"install the extra: pip install '.[{provider.extra}]'" if provider else str(error)
        raise BadInput(f'model "{name}" needs its provider\'s package; {remedy}') from None
    except Exception as error:
        if "model provider" in str(error):
            hint = unknown("model provider", prefix, [*PROVIDERS, SCRIPTED])
            raise BadInput(f"{hint} (write provider:name, as in openai:gpt-4o-mini)") from None
        raise BadInput(f'model "{name}" cannot be set up: {describe(error)}') from None


def chosen(model: BaseChatModel, only_script: bool) -> Chosen:
    name = model_name(model)
    for provider, attributes in _SDK_CLIENTS.items():
        if type(getattr(model, attributes[0], None)).__module__.partition(".")[0] == provider:
            clients = tuple(getattr(model, attribute) for attribute in attributes)
            learn(clients[0].api_key or "")
            return Chosen(name, only_script, (provider,), clients)
    return Chosen(name, only_script, tuple(_SDK_CLIENTS) if type(model) is Canned else ())


def _stand_in(name: str) -> BaseChatModel:
    """The recorded model's own class where that is safe, since it shapes tools and structured output."""
    if name == SCRIPTED or name.partition(":")[0] in _BUILT_OFFLINE:
        with suppress(BadInput):  # its package is not installed here
            return load_model(name)
    return Canned()
