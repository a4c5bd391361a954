"""Reads anyone's trace as an Episode: ours, hand-made spans, or MLflow's LangChain and OpenAI autologs."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Span, Trace
from mlflow.tracing.utils import parse_trace_id_v4

from mock_mcp.events import Json, ToolCall
from sim.episode.conversations.messages import messages_in, policy_in, role_in, text_in
from sim.episode.record import Answer, AnyEvent, Episode, ModelCall, Said, Score, Usage, UserMessage
from sim.episode.traces.spans import CHECKS, INJECTED, SESSION
from sim.scenario.model import Message, Scenario, Turn, TurnExpect
from sim.text.reasoning import without_reasoning

MOST_EARLIER = 100
_BLOCK = re.compile("(input_|output_)?text|(redacted_)?thinking|reasoning|tool_use|image(_url)?")
_QUESTION_KEYS = ("question", "query", "input", "request", "prompt", "message", "user_input", "text")
_ANSWER_KEYS = ("final_response", "response", "answer", "output", "result", "content", "text")


def episode_of(
    trace: Trace | None,
    inputs: Any = None,
    outputs: Any = None,
    earlier: Sequence[Trace] = (),
) -> Episode:
    """The trace is the last exchange. What is known of earlier turns comes before it, with no answer.

    `inputs` and `outputs`, as `mlflow.genai.evaluate` passes them, win over the trace's own.
    """
    spans = trace.data.spans if trace else []
    if root := _root(spans):
        inputs = root.inputs if inputs is None else inputs
        outputs = root.outputs if outputs is None else outputs
    question, answer = question_of(inputs), answer_of(outputs)
    history, evidence = _before(inputs, outputs, spans, earlier)
    prompts = [_instructions(turn) for turn in (*earlier, trace) if turn]
    events: list[AnyEvent] = [UserMessage(text=""), *evidence, *prompts]
    start = len(events)
    events += [UserMessage(turn=1, text=question), *(calls_of(trace) if trace else [])]
    if trace and (usage := _usage(trace)):
        events.append(ModelCall(turn=1, model="", usage=usage))
    if answer is not None:
        events.append(Answer(turn=1, text=answer))
    duration = trace.info.execution_duration if trace else None
    turn = Turn.model_construct(user=[question])
    return Episode(
        scenario=Scenario.model_construct(id="trace", turns=[turn], history=history),
        events=events,
        times=[] if duration is None else [0.0] * (start + 1) + [duration / 1000] * (len(events) - start),
    )


def earlier_turns(trace: Trace, client: MlflowClient | None = None) -> list[Trace]:
    """The last MOST_EARLIER traces before this one in its session, from the tracking store.

    A `client` is for traces that are already stored. With none, any experiment that holds this very turn will
    do: `evaluate` may hand over a copy in another experiment, before it has copied the earlier turns.
    """
    session, own = trace.info.trace_metadata.get(SESSION), _home(trace)
    if not session or not own or {"'", '"'} <= set(session):
        return []
    literal = f'"{session}"' if "'" in session else f"'{session}'"
    store = client or MlflowClient()
    alone = client or store.tracking_uri.startswith("databricks")  # whose experiments are a whole company's
    others = [] if alone else store.search_experiments(max_results=99, order_by=["last_update_time DESC"])
    found = store.search_traces(
        locations=list({own, *(experiment.experiment_id for experiment in others)}),
        filter_string=f"metadata.`{SESSION}` = {literal} AND timestamp_ms <= {trace.info.request_time}",
        order_by=["timestamp_ms DESC"],
        max_results=MOST_EARLIER + 1,
    )
    now = started(trace)
    homes = {own, *(_home(other) for other in found if started(other) == now)}
    turns = {started(other): other for other in found if _home(other) in homes}
    return [turns[start] for start in sorted(turns) if start < now][-MOST_EARLIER:]


def _home(trace: Trace) -> str:
    """Where to search for its like. A trace in Unity Catalog has no experiment; its id names its tables."""
    return trace.info.experiment_id or parse_trace_id_v4(trace.info.trace_id)[0] or ""


def case_texts(trace: Trace) -> tuple[str, str]:
    """Its question and its answer."""
    root = _root(trace.data.spans)
    return (question_of(root.inputs), answer_of(root.outputs) or "") if root else ("", "")


def recorded_checks(trace: Trace | None) -> list[Score]:
    root = trace and _root(trace.data.spans)
    return [Score.model_validate(check) for check in (root and root.get_attribute(CHECKS)) or []]


def started(trace: Trace) -> int:
    """In nanoseconds: turns that a script plays can share a millisecond."""
    root = _root(trace.data.spans)
    return root.start_time_ns if root else trace.info.request_time * 10**6


def expectations_of(trace: Trace | None, given: Json | None = None) -> Json:
    logged = trace.info.assessments if trace else []
    found = {a.name: a.expectation.value for a in logged if a.expectation and a.valid is not False}
    return found | (given or {})


def question_of(inputs: Any) -> str:
    asked = [text for role, text, _ in _messages(inputs) if role == "user"]
    if asked:
        return asked[-1]
    if isinstance(inputs, dict):
        for key in _QUESTION_KEYS if len(inputs) != 1 else inputs:
            if key in inputs:
                return question_of(inputs[key])
    return "" if inputs is None else _text(inputs)


def answer_of(outputs: Any) -> str | None:
    """None when there is none, as when the agent raised or paused."""
    if messages := list(_messages(outputs)):
        role, text, _ = messages[-1]
        return without_reasoning(text) if role == "assistant" and text else None
    if isinstance(outputs, dict):
        if outputs.get("choices"):
            return answer_of(outputs["choices"][0].get("message"))
        for key in _ANSWER_KEYS if len(outputs) != 1 else outputs:  # a streamed graph: {node: update}
            if key in outputs:
                return answer_of(outputs[key])
    return None if outputs is None else without_reasoning(_text(outputs))


def _root(spans: Sequence[Span]) -> Span | None:
    return next((span for span in spans if span.parent_id is None), None)


def _messages(value: Any) -> Iterator[tuple[str, str, Json]]:
    """The role, text and whole of each chat message in it."""
    if isinstance(value, dict):
        value = value.get("messages", [value])
    for message in value if isinstance(value, list) else []:
        if isinstance(message, list) and len(message) == 2 and isinstance(message[0], str):
            message = {"role": message[0], "content": message[1]}
        if isinstance(message, list):  # a batch of prompts
            yield from _messages(message)
        elif isinstance(message, dict) and "content" in message and (role := role_in(message)):
            yield role, text_in(message["content"], between=""), message


def _text(value: Any) -> str:
    """Of what is no message, so that a list may as well be data."""
    data = isinstance(value, list) and not all(isinstance(part, str) or _is_block(part) for part in value)
    return json.dumps(value, ensure_ascii=False, default=str) if data else text_in(value, between="")


def _is_block(block: Any) -> bool:
    return isinstance(block, dict) and bool(_BLOCK.fullmatch(str(block.get("type"))))


def _before(
    inputs: Any, outputs: Any, spans: Sequence[Span], earlier: Sequence[Trace]
) -> tuple[list[Message], list[ToolCall]]:
    """What was said, and what was looked up, other than by this turn's tool calls."""
    history: list[Message] = []
    calls: list[ToolCall] = []
    results = [span.outputs for span in spans if span.span_type == "RETRIEVER"]
    for trace in earlier:
        question, answer = case_texts(trace)
        history += [Message(role="user", text=question), Message(role="assistant", text=answer)]
        calls += [call.model_copy(update={"turn": 0}) for call in calls_of(trace)]
    # A graph with a checkpointer shows the conversation in its outputs; one without, in its inputs.
    messages = max(list(_messages(outputs)), list(_messages(inputs)), key=len)
    asked = max((at for at, (role, _, _) in enumerate(messages) if role == "user"), default=0)
    for role, text, message in messages[:asked]:
        if role == "tool" and not earlier:
            results.append(_unwrap(message)[0])
        elif text and not earlier and role in ("user", "assistant"):
            history.append(Message(role="user" if role == "user" else "assistant", text=text))
    return history, calls + [
        ToolCall(call=0, tool="earlier", nth=0, args={}, write=False, outcome="result", result=result)
        for result in results
    ]


def _instructions(trace: Trace) -> ModelCall:
    """The system prompts, which are evidence too."""
    requests = [span.inputs for span in model_spans(trace)]
    texts = [policy_in(request) for request in requests if isinstance(request, dict)]
    texts += [text for each in requests for role, text, _ in _messages(messages_in(each)) if role == "system"]
    return ModelCall(model="", adds=[Said(role="system", text=text) for text in dict.fromkeys(texts) if text])


def model_spans(trace: Trace) -> list[Span]:
    return [span for span in trace.data.spans if span.span_type in ("CHAT_MODEL", "LLM")]


def served_calls(trace: Trace) -> list[ToolCall]:
    """Those whose results speak of a server. A local function may well return nothing."""
    return calls_of(
        trace,
        lambda s: (
            not s.get_attribute(INJECTED)
            and (s.outputs is not None or _is_mcp(s) or s.status.status_code == "ERROR")
        ),
    )


def expected_calls(trace: Trace, expect: TurnExpect) -> list[ToolCall]:
    """Those to hold to `expect`. Local tools do not count against `no_tool_call`."""
    return calls_of(trace, lambda span: not expect.no_tool_call or _is_mcp(span))


def _is_mcp(span: Span) -> bool:
    """By its name or, as an autolog gives bare names, by MCP's content blocks in its result."""
    content = span.outputs.get("content") if isinstance(span.outputs, dict) else span.outputs
    return span.name.startswith("mcp.") or bool(
        isinstance(content, list) and content and all(map(_is_block, content))
    )


def tool_spans(trace: Trace) -> list[Span]:
    """Without a framework's span around the same MCP call."""
    tools = sorted((s for s in trace.data.spans if s.span_type == "TOOL"), key=lambda s: s.start_time_ns)
    wrappers = {(span.parent_id, tool_name(span.name)) for span in tools}
    return [span for span in tools if (span.span_id, tool_name(span.name)) not in wrappers]


def calls_of(trace: Trace, wanted: Callable[[Span], bool] = lambda span: True) -> list[ToolCall]:
    calls: list[ToolCall] = []
    for span in filter(wanted, tool_spans(trace)):
        result, is_error = _unwrap(span.outputs)
        raised = span.status.status_code == "ERROR"
        calls.append(
            ToolCall(
                turn=1,
                call=len(calls) + 1,
                tool=tool_name(span.name),
                nth=0,
                args=span.inputs if isinstance(span.inputs, dict) else {},
                write=span.get_attribute("sim.write") is True,
                outcome=span.get_attribute("sim.outcome") or "result",
                result=span.status.description if raised and result is None else result,
                is_error=is_error or raised,
            )
        )
    return calls


def tool_name(name: str) -> str:
    return name.removeprefix("mcp.")


def _unwrap(output: Any) -> tuple[Any, bool]:
    """The result inside a LangChain tool message or an MCP result, and whether that was marked an error."""
    is_error = False
    if isinstance(output, dict) and "ok" not in output:
        is_error = bool(output.get("isError") or output.get("is_error"))
        if "tool_call_id" in output:
            is_error, output = output.get("status") == "error", output.get("content")
        elif structured := output.get("structuredContent") or output.get("structured_content"):
            output = structured
        elif isinstance(output.get("content"), list):
            output = output["content"]
    if isinstance(output, dict) and list(output) == ["result"]:  # how MCP servers wrap what is no object
        output = output["result"]
    if isinstance(output, list) and output and all(map(_is_block, output)):
        blocks = [_parsed(block.get("text", "")) for block in output]  # joined, two numbers would become one
        return blocks[0] if len(blocks) == 1 else blocks, is_error
    return _parsed(output), is_error


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _usage(trace: Trace) -> Usage | None:
    if not (tokens := trace.info.token_usage):
        return None
    return Usage(
        input_tokens=tokens.get("input_tokens") or 0,
        output_tokens=tokens.get("output_tokens") or 0,
        cache_read_tokens=tokens.get("cache_read_input_tokens") or 0,
        cost_usd=(trace.info.cost or {}).get("total_cost"),
    )


def listed(expectations: Json, key: str) -> list[Any]:
    value = expectations.get(key)
    values = value if isinstance(value, list | tuple) else [value] if isinstance(value, str) else []
    return list(filter(None, values))


def expect_of(trace: Trace | None, given: Json | None = None) -> TurnExpect:
    """The tools that it should have called."""
    expected = expectations_of(trace, given)
    names = [
        call["name"] if isinstance(call, dict) else call for call in listed(expected, "expected_tool_calls")
    ]
    if (no_tool_call := str(expected.get("no_tool_call")).lower() in ("true", "1")) and names:
        raise ValueError("no_tool_call contradicts expected_tool_calls; clear one of them")
    tools = ["|".join(map(tool_name, name.split("|"))) for name in names]
    return TurnExpect(tools=tools, no_tool_call=no_tool_call)
