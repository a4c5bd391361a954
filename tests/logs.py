"""Invented conversations, as OpenAI's chat format logs them."""

import itertools
import json
from pathlib import Path

import sim

SLOT = {"slot": "mon-9", "guest": "Ada"}
BOOKED = {"booking": "B-17", "status": "booked"}
_ids = itertools.count()


def user(text):
    return [{"role": "user", "content": text}]


def says(text):
    return [{"role": "assistant", "content": text}]


def calls(*made, text=None, **marks):
    """One message that makes these calls, each (tool, args, result), and then the results."""
    asked, results = [], []
    for tool, args, result in made:
        key = f"call{next(_ids)}"
        asked.append(
            {"id": key, "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
        )
        content = result if isinstance(result, str) else json.dumps(result)
        results.append({"role": "tool", "tool_call_id": key, "content": content, **marks})
    return [{"role": "assistant", "content": text, "tool_calls": asked}, *results]


def booking(*before, args=SLOT):
    """`before` comes just before the write that works."""
    return [
        *user("What is free on Monday?"),
        *calls(("list_slots", {"day": "mon"}, ["mon-9", "mon-10"])),
        *says("Both morning slots are free."),
        *user("Book the first for Ada."),
        *before,
        *calls(("book_slot", args, BOOKED)),
        *says("I've booked it for Ada."),
    ]


def imported(record, writes=("book_*",)):
    """In the current folder."""
    Path("chat.json").write_text(json.dumps(record))
    result = sim.import_conversations(["chat.json"], "out", writes)
    assert result.problems == []
    (file,) = result.scenarios
    return sim.load_scenario(file)
