"""Separates what a model says from the reasoning that some models write inline before it."""

import re

_NAME = r"(?:\w+:)?(?:think(?:ing)?|thought|reasoning)"
_TAG = re.compile(rf"(?<!`)(?:<(/?){_NAME}>|\[(/?)(?-i:THINK)\]|◁(/?)think▷)(?!`)", re.IGNORECASE)


def without_reasoning(text: str) -> str:
    """The text outside `<think>…</think>` and its like.

    A chat template may have written the opening tag, and a token limit may have cut off the closing one.
    """
    kept: list[str] = []
    at, opened = 0, False
    for tag in _TAG.finditer(text):
        if any(tag.groups()):
            kept, at, opened = kept if opened else [], tag.end(), False
        elif not opened:
            kept.append(text[at : tag.start()])
            at, opened = tag.start(), True
    if not kept and not at:
        return text
    # An unclosed tag inside a sentence is being spoken of.
    cut_off = opened and not kept[-1].rpartition("\n")[2].strip()
    return "".join([*kept, "" if cut_off else text[at:]]).strip()
