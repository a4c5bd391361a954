"""The traces of one session as a logged conversation."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from mlflow.entities import Span, Trace

from mock_mcp.events import Json
from sim.episode.conversations.log import Call, Conversation, LoggedTurn
from sim.episode.conversations.messages import as_history, call_of, learn_tools, of_messages
from sim.episode.traces.read import calls_of, case_texts, model_spans, started, tool_name, tool_spans

_RESUME = re.compile(r'Command\(|\{"graph": .*"resume":')


def of_traces(given: Sequence[Trace | Json]) -> Conversation:
    """Calls are read from the tools' spans, which also show a retry that the model never saw."""
    traces = sorted(
        (Trace.from_dict(each) if isinstance(each, dict) else each for each in given), key=started
    )
    log = Conversation(traces[-1].info.trace_id)
    for trace in traces:
        asked = model_spans(trace)
        prompt = _prompt(asked)
        for span in asked:
            learn_tools(log, span.get_attribute("mlflow.chat.tools"))
        log.policy = log.policy or prompt.policy
        if not log.turns:
            log.history = [*prompt.history, *as_history(prompt.turns[:-1])]
        log.local |= set(_around_tools(trace))
        question, answer = case_texts(trace)
        turn, before = LoggedTurn(question, answer=answer), 0
        for span, call in zip(tool_spans(trace), calls_of(trace), strict=True):
            if (
                not asked
                or not turn.steps
                or any(before < each.start_time_ns < span.start_time_ns for each in asked)
            ):
                turn.steps.append([])
            turn.steps[-1].append(_with_exception(call_of(call), span))
            before = span.start_time_ns
            if span.get_attribute("sim.write") is not None:
                log.writes[call.tool] = call.write
        if not turn.steps and prompt.turns:  # only the model's calls were traced
            turn.steps = prompt.turns[-1].steps
        # There each model call may be a trace of its own, whose prompt holds the turn so far.
        if (
            log.turns
            and log.turns[-1].user == question
            and not log.turns[-1].answer
            and not tool_spans(trace)
        ):
            log.turns.pop()
        if log.turns and _RESUME.match(question):  # after an approval
            paused = log.turns.pop()
            turn.user, turn.steps = paused.user, paused.steps + turn.steps
        log.turns.append(turn)
    return log


def _around_tools(trace: Trace) -> Iterator[str]:
    """The tools within which another tool ran."""
    spans, tools = {span.span_id: span for span in trace.data.spans}, tool_spans(trace)
    names = {span.span_id: tool_name(span.name) for span in tools}
    for span in tools:
        above = span.parent_id
        while above in spans:
            yield from [names[above]] if above in names else ()
            above = spans.pop(above).parent_id


def _prompt(asked: Sequence[Span]) -> Conversation:
    with suppress(ValueError):
        return of_messages(max(asked, key=lambda span: span.start_time_ns).inputs)
    return Conversation()


def _with_exception(call: Call, span: Span) -> Call:
    for about in (event.attributes for event in span.events if "exception.type" in event.attributes):
        name = str(about["exception.type"])
        in_full = re.findall(rf"^([\w.]*{re.escape(name)})\b", str(about.get("exception.stacktrace")), re.M)
        call.raised, call.result = [name, *in_full][-1], str(about.get("exception.message") or name)
    return call
