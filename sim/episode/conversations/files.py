"""Finds the conversations in a file. JSON Lines are read one line at a time."""

import gzip
import io
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from mock_mcp.backend import parsed
from mock_mcp.upstream.secrets import in_texts
from sim.episode.conversations.log import Conversation
from sim.episode.conversations.messages import is_message, messages_in, of_episode, of_messages
from sim.episode.keys import without_keys
from sim.episode.record import Episode

MAX_CHARACTERS = 64_000_000
"""Of a JSON file, or of one line of JSON Lines."""
MAX_DEPTH = 40

Found = tuple[str, Callable[[], Conversation]]
"""A place, and what reads the conversation there. That raises a `ValueError` with the cause, if it cannot."""


def conversations_in(path: Path) -> Iterator[Found]:
    loose: list[Any] = []
    sessions: dict[str, list[Any]] = defaultdict(list)
    for place, record in _records(path):
        if isinstance(record, ValueError):
            yield place, partial(_raise, record)
        elif is_message(record):  # a file of one conversation, with a message on each line
            loose.append(record)
        elif trace := _trace_in(record):
            about = trace["info"].get("trace_metadata") or trace["info"].get("request_metadata") or {}
            sessions[about.get("mlflow.trace.session") or place].append(trace)
        else:
            yield place, partial(_read, record)
    if loose:
        yield str(path), partial(_read, loose)
    for traces in sessions.values():
        yield str(path), partial(_read_traces, traces)


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as raw:
            file = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), "surrogateescape")
            yield from _values(path, file)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        yield str(path), ValueError(getattr(error, "strerror", None) or str(error))


def _values(path: Path, file: TextIO) -> Iterator[tuple[str, Any]]:
    by_line, empty = None, True
    for number, line in enumerate(iter(partial(file.readline, MAX_CHARACTERS + 1), ""), 1):
        if not line.strip():
            continue
        place, value = _value(path, number, line)
        if by_line is None:
            named = {".jsonl", ".ndjson"} & set(path.suffixes) and line.strip() not in ("[", "{")
            by_line, empty = bool(named) or not isinstance(value, ValueError), False
        if not by_line:
            place, value = _value(path, number, line + file.read(MAX_CHARACTERS))
        if isinstance(value, dict) and not messages_in(value):
            value = value.get("conversations") or value.get("traces") or value
        if isinstance(value, list) and value and not any(map(is_message, value)):
            yield from ((f"{place}: item {at}", each) for at, each in enumerate(value, 1))
        else:
            yield place, value
        if not by_line or len(line) > MAX_CHARACTERS:
            return
    if empty:
        yield str(path), ValueError("the file is empty")


def _value(path: Path, line: int, text: str) -> tuple[str, Any]:
    if len(text) > MAX_CHARACTERS:
        problem = (
            f"more than {MAX_CHARACTERS:,} characters, which is the limit; put each conversation on a line"
        )
    elif bad := re.search("[\udc80-\udcff]", text):
        line, problem = line + text.count("\n", 0, bad.start()), "this is not UTF-8; save the file as that"
    else:
        try:
            return f"{path}:{line}", json.loads(text.rstrip(), parse_constant=str)
        except json.JSONDecodeError as error:
            line, problem = line + error.lineno - 1, f"this is not JSON ({error.msg}: column {error.colno})"
        except RecursionError:
            problem = f"nested more than {MAX_DEPTH} deep, which is the limit"
        except ValueError as error:
            problem = str(error)
    return f"{path}:{line}", ValueError(problem)


def _trace_in(record: Any) -> Any:
    """A row of `mlflow.search_traces` has its trace as text."""
    if isinstance(record, dict) and isinstance(record.get("trace"), str):
        record = parsed(record["trace"])
    return isinstance(record, dict) and isinstance(record.get("info"), dict) and "data" in record and record


def _raise(error: ValueError) -> Conversation:
    raise error


def _read(record: Any) -> Conversation:
    if isinstance(record, dict) and {"format", "scenario", "events"} <= record.keys():
        return of_episode(Episode.model_validate(record))
    return of_messages(record)


def _read_traces(traces: list[Any]) -> Conversation:
    from sim.episode.traces.conversation import of_traces  # MLflow is slow to import

    return of_traces(traces)


def fit_to_save(data: Any) -> Any:
    """With credentials hidden, and without the half of a character that a cut-off emoji leaves."""
    level = [data]
    for _ in range(MAX_DEPTH):
        level = [
            i for v in level if isinstance(v, dict | list) for i in (v.values() if isinstance(v, dict) else v)
        ]
    if level:
        raise ValueError(f"nested more than {MAX_DEPTH} deep, which is the limit")
    return in_texts(without_keys(data), lambda text: text.encode(errors="replace").decode())
