"""MLflow scorers, for `mlflow.genai.evaluate` on any trace. One that does not apply returns None.

Those of `code` are ready to use. Those of `judged` are made with a model: `Correctness("openai:/MODEL")`.
"""

import sim.episode.traces  # noqa: F401
from sim.scorers.code import (
    CODE,
    OPERATIONS,
    cache_read_tokens,
    cost_usd,
    expected_tools_called,
    goal_completion,
    input_tokens,
    latency_s,
    no_duplicates,
    no_trade_advice,
    numeric_grounding,
    output_tokens,
    tool_response_ok,
)
from sim.scorers.judged import (
    ConversationalToolCallEfficiency,
    Correctness,
    ExpectationsGuidelines,
    KnowledgeRetention,
    RelevanceToQuery,
    ToolCallEfficiency,
    compliance,
    conversation_guidelines,
    grounding_opinion,
    judges,
    rubric,
)

__all__ = [
    "CODE",
    "OPERATIONS",
    "ConversationalToolCallEfficiency",
    "Correctness",
    "ExpectationsGuidelines",
    "KnowledgeRetention",
    "RelevanceToQuery",
    "ToolCallEfficiency",
    "cache_read_tokens",
    "compliance",
    "conversation_guidelines",
    "cost_usd",
    "expected_tools_called",
    "goal_completion",
    "grounding_opinion",
    "input_tokens",
    "judges",
    "latency_s",
    "no_duplicates",
    "no_trade_advice",
    "numeric_grounding",
    "output_tokens",
    "rubric",
    "tool_response_ok",
]
