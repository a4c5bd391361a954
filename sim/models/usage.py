"""What a model call used and cost."""

from langchain_core.messages import AIMessage

from sim.episode.record import Usage


def usage_of(model: str, reply: AIMessage | None, seconds: float) -> Usage:
    counted = reply.usage_metadata if reply else None
    if not counted:
        return Usage(latency_s=round(seconds, 4))
    return Usage(
        input_tokens=counted["input_tokens"],
        output_tokens=counted["output_tokens"],
        cache_read_tokens=counted.get("input_token_details", {}).get("cache_read") or 0,
        latency_s=round(seconds, 4),
    )
