"""An Episode as MLflow traces: one for each exchange, all in one session."""

import json
import time
from collections.abc import Sequence

from mlflow.entities import Assessment, AssessmentSource, Expectation, Trace

from mock_mcp.events import Effect, FaultFired, Json, ToolCall
from sim.checks.responses import injected_calls
from sim.checks.stages import expectations, operations
from sim.episode.record import Approval, Episode, Exchange, LocalCall, ModelCall, Said
from sim.episode.traces.spans import CHECKS, INJECTED, ROOT, Draft
from sim.scenario.model import TurnExpect


def traces_of(episode: Episode, session: str, experiment: str, run_id: str) -> list[Trace]:
    began = int((episode.started_at.timestamp() if episode.started_at else time.time()) * 1e9)
    seconds = episode.times or [0.0] * (len(episode.events) + 1)
    tags = {"scenario": episode.scenario.id, "trial": str(episode.trial), "verdict": episode.verdict}
    traces: list[Trace] = []
    lag = previous = 0
    exchanges = episode.exchanges()
    for exchange, expect in zip(exchanges, expectations(episode, exchanges), strict=True):
        ticks = [began + int(s * 1e9) for s in seconds[exchange.start :][: len(exchange.events) + 2]]
        # MLflow orders a session by the millisecond, and scripted turns can be quicker than that.
        lag = max(lag, previous + 10**6 - ticks[0])
        ticks = [tick + lag + at for at, tick in enumerate(ticks)]
        previous = ticks[0]
        draft = _draft(episode, exchange, ticks, run_id, last=exchange is exchanges[-1])
        used = _usage(operations(episode, exchange), "mlflow.trace.tokenUsage", "mlflow.trace.cost")
        metadata = {"mlflow.sourceRun": run_id} | {key: json.dumps(value) for key, value in used.items()}
        faults = ", ".join(f"{fault.tool}:{fault.fault}" for fault in exchange.of(FaultFired))
        trace = draft.trace(
            session,
            experiment,
            tags | episode.labels.get(exchange.user.turn, {}) | ({"faults": faults[:1000]} if faults else {}),
            metadata,
            previews=(exchange.user.text, exchange.answer or ""),
        )
        trace.info.assessments = _expectations(expect, trace.info.trace_id)
        traces.append(trace)
    return traces


def _draft(episode: Episode, exchange: Exchange, ticks: Sequence[int], run_id: str, last: bool) -> Draft:
    """`ticks` has the start of the user's message, of each event, and of whatever follows."""
    answer, stop = exchange.answer, episode.stop
    draft = Draft(
        f"{episode.name} turn {exchange.user.turn}",
        {"question": exchange.user.text},
        None if answer is None else {"final_response": answer},
        key=f"{run_id} {episode.name} {episode.started_at} {exchange.start}",
        start=ticks[0],
        end=ticks[-1],
        error=f"stopped by the {stop.by}: {stop.reason}" if stop and answer is None else None,
        attributes={
            CHECKS: [
                check.model_dump(include={"name", "kind", "status", "reason"}) for check in episode.checks
            ]
            if last
            else None,
            "sim.stop": stop.model_dump(include={"by", "reason"}) if stop and last else None,
            "sim.waited_s": exchange.user.waited or None,
        },
    )
    ends = list(ticks[2:])
    for at in reversed(range(len(ends) - 1)):  # a call lasts through the faults and effects that it caused
        if isinstance(exchange.events[at + 1], FaultFired | Effect):
            ends[at] = ends[at + 1]
    injected = injected_calls(episode)
    span_of_call: dict[int | None, int] = {}
    for event, start, end in zip(exchange.events, ticks[1:], ends, strict=False):
        match event:
            case ModelCall(role="agent"):
                _add_model_call(draft, event, start, end)
            case ToolCall():
                span_of_call[event.call] = draft.add(
                    f"mcp.{event.tool}",
                    "TOOL",
                    event.args,
                    event.result,
                    start=start,
                    end=end,
                    error=event.error_code,
                    attributes={
                        "sim.outcome": event.outcome,
                        "sim.write": event.write,
                        INJECTED: event.call in injected or None,
                    },
                )
            case LocalCall():
                draft.add(event.tool, "CHAIN", event.args, event.result, start=start, end=end)
            case FaultFired():
                plan = episode.scenario.faults[event.planned].model_dump(mode="json", exclude_defaults=True)
                parent = span_of_call.get(event.call, ROOT)
                draft.add(f"fault: {event.fault}", "FAULT", plan, None, start=start, end=start, parent=parent)
            case Effect():
                name = f"{'sent' if episode.inferred else 'effect'}: {event.type}" + (
                    "" if event.by == "agent" else f" (by the {event.by})"
                )
                parent = span_of_call.get(event.call, ROOT)
                draft.add(name, "EFFECT", None, event.data, start=start, end=start, parent=parent)
            case Approval():
                decision = {"decision": event.decision, "args": event.args}
                draft.add(
                    f"approval: {event.decision}", "GUARDRAIL", event.request, decision, start=start, end=end
                )
    return draft


def _add_model_call(draft: Draft, call: ModelCall, start: int, end: int) -> None:
    """Its input is what the prompt added to the last one, or a session would grow with its square."""
    attributes: Json = {
        "mlflow.llm.model": call.model,
        "mlflow.message.format": "openai",
        "sim.earlier_messages": call.keeps,
    }
    if call.usage:
        attributes |= _usage(call.usage.model_dump(), "mlflow.chat.tokenUsage", "mlflow.llm.cost")
    draft.add(
        f"model: {call.model}",
        "CHAT_MODEL",
        {"messages": [_message(said) for said in call.adds]},
        {"choices": [{"message": _message(call.reply)}]} if call.reply else None,
        start=start,
        end=end,
        attributes=attributes,
        error=call.error,
    )


def _usage(used: Json, tokens_key: str, cost_key: str) -> Json:
    found: Json = {}
    if "input_tokens" in used:
        found[tokens_key] = {
            "input_tokens": used["input_tokens"],
            "output_tokens": used["output_tokens"],
            "total_tokens": used["input_tokens"] + used["output_tokens"],
            "cache_read_input_tokens": used["cache_read_tokens"],
        }
    if used.get("cost_usd") is not None:
        found[cost_key] = {"total_cost": used["cost_usd"]}
    return found


def _message(said: Said) -> Json:
    message: Json = {"role": said.role, "content": said.text}
    if said.calls:
        message["tool_calls"] = [
            {
                "id": call.id or "",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.args, ensure_ascii=False)},
            }
            for call in said.calls
        ]
    return message


def _expectations(expect: TurnExpect, trace_id: str) -> list[Assessment]:
    values = {
        "expected_tool_calls": [{"name": f"mcp.{tool}"} for tool in expect.tools],
        "no_tool_call": expect.no_tool_call,
        "expected_facts": expect.facts,
        "guidelines": expect.guidelines,
    }
    source = AssessmentSource("HUMAN", "scenario")  # MLflow's judges read no other kind of expectation
    return [Expectation(name, value, source, trace_id) for name, value in values.items() if value]
