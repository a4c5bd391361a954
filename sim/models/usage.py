"""What a model call used and cost."""

from sim.episode.record import Usage
from sim.models.request import Reply
from sim.settings import Price

_PRICE_LISTS = {"amazon_bedrock": "aws", "anthropic-bedrock": "aws", "google_genai": "google", "xai": "x-ai"}
"""Where LangChain and genai-prices call a provider differently."""


def usage_of(model: str, reply: Reply | None, seconds: float, price: Price | None) -> Usage:
    if reply is None:  # a call that failed is not charged for
        return Usage(cost_usd=0, latency_s=round(seconds, 4))
    usage = (reply.usage or Usage()).model_copy(update={"latency_s": round(seconds, 4)})
    if reply.usage:
        usage.cost_usd = _at(price, usage) if price else _listed(model, usage, reply.cache_writes)
    return usage


def _at(price: Price, usage: Usage) -> float:
    cached = usage.cache_read_tokens
    rates = (price.input, price.input if price.cache_read is None else price.cache_read, price.output)
    tokens = (usage.input_tokens - cached, cached, usage.output_tokens)
    return sum(rate * count for rate, count in zip(rates, tokens, strict=True)) / 1e6


def _listed(model: str, usage: Usage, cache_writes: int) -> float | None:
    """By the price list that ships with genai-prices, which is read from disk and never fetched."""
    import genai_prices

    provider, _, name = model.partition(":")
    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=cache_writes,
    )
    try:
        priced = genai_prices.calc_price(counted, name, provider_id=_PRICE_LISTS.get(provider, provider))
    except (LookupError, ValueError):
        return None
    return float(priced.total_price)
