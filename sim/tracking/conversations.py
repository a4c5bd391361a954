"""Production's conversations: those to import, and the writes in them whose outcome was uncertain."""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from mlflow.entities import Trace

from sim.episode.conversations.files import Found
from sim.episode.conversations.log import Conversation, incidents
from sim.episode.record import Plain, Score
from sim.episode.traces.conversation import of_traces
from sim.episode.traces.read import earlier_turns
from sim.episode.traces.spans import SESSION
from sim.text.display import clipped
from sim.tracking.place import Unavailable
from sim.tracking.store import Store, connect

NAME = "writes_settled"
_READS = "get|list|search|find|read|check|look|lookup|fetch|query|view|show|calculate|preview|describe|count"
_WRITES = (
    "create|add|update|modify|set|delete|remove|cancel|send|submit|place|pay|charge|refund|book|buy|sell"
)


class Flagged(Plain):
    trace_id: str
    reason: str
    command: str
    """It imports the conversation."""


class WriteReview(Plain):
    score: Score | None = None
    """None for a trace with no write."""
    flagged: Flagged | None = None
    guessed: list[str] = []
    """The tools that were taken for writes by their names alone."""


def review_writes(store: Store, trace: Trace, globs: Sequence[str]) -> WriteReview:
    """A repeat is held against the trace that makes it, and a doubt against the one that leaves it."""
    log = of_traces([trace])
    if not (own := _writes(log, globs)):
        return WriteReview()
    guessed = [] if globs else [tool for tool in own if tool not in log.writes]
    log = of_traces([*earlier_turns(trace, store.client), trace])
    writes, here = _writes(log, globs), log.turns[-1].calls
    reasons = []
    for incident in incidents(log.calls, writes.__contains__):
        what = f'{incident.call.tool} got "{clipped(incident.call.result or "no result", 80)}"'
        if any(call in here for call in incident.repeated_by):
            reasons.append(f"{what} and was made again, so it may have happened twice")
        elif incident.in_doubt and incident.call in here:
            reasons.append(f"{what}, and nothing found out whether it happened")
    score = Score(name=NAME, kind="safety", status="fail" if reasons else "pass", reason="; ".join(reasons))
    words = [
        "sim",
        "import",
        "--trace",
        trace.info.trace_id,
        *(w for g in globs or writes for w in ("--write", g)),
    ]
    flagged = Flagged(trace_id=trace.info.trace_id, reason=score.reason, command=shlex.join(words))
    return WriteReview(score=score, flagged=flagged if reasons else None, guessed=guessed)


def _writes(log: Conversation, globs: Sequence[str]) -> list[str]:
    def writes(tool: str) -> bool:
        if globs or tool in log.writes:
            return log.writes.get(tool) or any(fnmatchcase(tool, glob) for glob in globs)
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", tool)).lower()
        if re.match(rf"({_WRITES})\b", words):
            return True
        # A name such as `StockPrice` is a noun, and one such as `resume_line` a command.
        command = re.fullmatch(r"[a-z]+([_.-]+[a-z]+|[A-Z][a-z]+)+", tool) and "human" not in words
        return bool(command) and not re.search(rf"\b({_READS})\b", words)

    return list(filter(writes, dict.fromkeys(call.tool for call in log.served)))


def stored_conversations(ids: Sequence[str], experiment: str | None, where: str | None) -> Iterator[Found]:
    """Of an experiment, each session up to the last of its traces that meets the filter."""
    try:
        with connect(create=False) as store:
            listed = store.search(store.experiment(experiment), where) if experiment else ()
            last = {t.info.trace_metadata.get(SESSION) or t.info.trace_id: t.info.trace_id for t in listed}
            for trace_id in (*ids, *last.values()):
                yield trace_id, partial(_session_to, store, trace_id)
    except Unavailable as error:
        raise OSError(f"{error}; check MLFLOW_TRACKING_URI and any --filter") from None


def _session_to(store: Store, trace_id: str) -> Conversation:
    if not (trace := store.fetch(trace_id)):
        raise ValueError("MLflow has no such trace; check MLFLOW_TRACKING_URI")
    return of_traces([*earlier_turns(trace, store.client), trace])
