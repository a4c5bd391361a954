"""Reads one row of a hybrid or stage table, and notes each rule that it breaks."""

import re
from datetime import date
from typing import cast, get_args

from mock_mcp.errors import unknown
from sim.golden.cases import GoldenCase, GoldenTurn, Mode, Recorded
from sim.golden.layouts import KEYWORDS, LABELS, SIDES
from sim.golden.tables import Row
from sim.golden.tables.table import AS_TEXT, Dated
from sim.scenario.model import TurnExpect
from sim.text.display import shown
from sim.text.reasoning import without_reasoning

_MODES = get_args(Mode)
_NO_TOOLS = ("none", "(none)", "no_tool_call", "-", "[]", "없음", "(없음)")
_TOOL_SEPARATOR = re.compile(r"[;；,\n→]|-?>")
_TOOL_NAME = re.compile(r"[\w.:-]+")
_ARGUMENTS = re.compile(r"\([^()]*\)")
_POINTS = re.compile(r"([0-9]{1,2}(?:[.,][0-9]{1,2})?|[0-9]\.[0-9]+)(?: ?/ ?10)?")
_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?E\+[0-9]+")


def hybrid_case(row: Row, today: date) -> GoldenCase:
    mode = re.sub(r"[ -]", "_", row.word("match_mode", needed=True))
    if mode not in _MODES:
        row.problem("match_mode", unknown("match mode", mode, _MODES))
    tools = None if row.written("expected_tools") == "-" else _tools(row, "expected_tools")
    expect = _expect(row, tools=tools or [], no_tool_call=tools == [])
    if mode == "hybrid" and not expect.has_keywords:
        row.problem("match_mode", "hybrid needs a keyword; add one, or choose intent_only")
    if mode == "keyword_only" and not expect.has_keywords and tools is None:
        row.problem("match_mode", "with no keyword and no expected tool, any answer would pass; add one")
    turn = GoldenTurn(row, row.whole("turn_index") or 0, _question(row, "user_input", today), expect)
    recorded = {side: _recorded(row, side) for side in SIDES if row.table.has(f"{side}_response")}
    for side, answer in recorded.items():
        if problem := lost_zeros(expect, answer.response):
            row.problem(problem[0], problem[1].replace("the answer", f"{side}_response"))
    return GoldenCase(
        id=row.text("case_id", needed=True),
        labels=_labels(row),
        turns=[turn],
        mode=cast(Mode, mode),
        history=row.given("prior_turns_context"),
        intent=row.given("expected_intent"),
        recorded=recorded,
    )


def stage_case(row: Row, today: date) -> GoldenCase:
    """With one turn. The turns of a conversation are joined afterwards."""
    row.text("version", needed=True)
    tools = [name.removeprefix("mcp.") for name in row.items("expected_tool_calls")]
    if (no_tool_call := bool(row.flag("no_tool_call"))) and tools:
        row.problem("no_tool_call", "it contradicts expected_tool_calls; clear one of them")
    _as_typed(row, "expected_facts")
    facts, response = row.items("expected_facts"), row.given("expected_response")
    number = row.whole("turn_no", needed=True) if row.table.has("turn_no") else None
    if not row.table.has("turn_no") and not (facts or response):
        row.problem("expected_facts", "a single-turn row needs expected_facts or expected_response; give one")
    guidelines = row.items("guidelines")
    expect = _expect(
        row, tools=tools, no_tool_call=no_tool_call and not tools, facts=facts, guidelines=guidelines
    )
    turn = GoldenTurn(row, number or 0, _question(row, "question", today), expect, response)
    return GoldenCase(row.text("question_id", needed=True), _labels(row), [turn])


def lost_zeros(expect: TurnExpect, answer: str) -> tuple[str, str] | None:
    """A column and a message, if a keyword looks like a code that a spreadsheet took for a number."""
    every, synonyms, banned = KEYWORDS
    cells = [(every, expect.must_include_all), (banned, expect.must_not_include)]
    for column, group in (*cells, *((synonyms, group) for group in expect.must_include_any)):
        # Only a cell that holds nothing else can have become a number.
        if len(group) == 1 and group[0].isdecimal() and group[0][0] != "0" and f"0{group[0]}" in answer:
            found = re.findall(rf"(?<![0-9.,:])0*{group[0]}(?![0-9])", answer)
            if found and all(len(code) > max(len(group[0]), 3) for code in found):
                return column, f"{group[0]} may have lost its zeros, as the answer has {found[0]}; {AS_TEXT}"
    return None


def _expect(row: Row, **others: object) -> TurnExpect:
    groups = [part.split("|") for part in _keywords(row, "must_include_any")]
    keywords = {
        "must_include_all": _single_keywords(row, "must_include_all"),
        "must_include_any": [kept for words in groups if (kept := [word for word in words if word])],
        "must_not_include": _single_keywords(row, "must_not_include"),
    }
    return TurnExpect.model_validate({"tools": [], "facts": [], "guidelines": []} | keywords | others)


def _single_keywords(row: Row, column: str) -> list[str]:
    words = [word for word in _keywords(row, column) if word]
    if any("|" in word for word in words):
        row.problem(column, "| joins synonyms only in must_include_any; move them there, or split on ;")
    return words


def _keywords(row: Row, column: str) -> list[str]:
    if not (text := _as_typed(row, column)):
        return []
    text = "".join(map(str.strip, re.split("([;|])", text.replace("；", ";").replace("｜", "|"))))
    if "\n" in text:  # taken for one phrase, a list of banned words would never be found
        row.problem(column, "a line break may or may not end a keyword; put a ; before it, or remove it")
    return text.split(";")


def _as_typed(row: Row, column: str) -> str:
    """For a cell whose spelling matters."""
    if isinstance(cell := row.cell(column), Dated) or _EXPONENT.fullmatch(cell):
        row.problem(column, f"the spreadsheet made {cell} of what was typed; {AS_TEXT}")
    return row.listing(column)


def _tools(row: Row, column: str) -> list[str] | None:
    """None for an empty cell, which says nothing; no tools at all is written `none`."""
    if row.written(column).casefold() in _NO_TOOLS:
        return []
    if not (text := row.listing(column)):
        return None
    found = []
    for part in _TOOL_SEPARATOR.split(_ARGUMENTS.sub("", text)):
        names = [name.removeprefix("mcp.") for each in part.split("|") if (name := each.strip(" []\"'"))]
        for name in names:
            if not _TOOL_NAME.fullmatch(name):
                row.problem(
                    column, f"{shown(name, 40)} is not a tool's name; write names split on ;, or none"
                )
        found += ["|".join(names)] if names else []
    return found


def _recorded(row: Row, side: str) -> Recorded:
    written = row.word(f"{side}_rubric_score")
    points = float(found[1].replace(",", ".")) if (found := _POINTS.fullmatch(written)) else None
    if written not in ("", "-") and (points is None or points > 10):
        row.problem(f"{side}_rubric_score", f"{shown(written, 40)} is not a number from 0 to 10")
    tools = _tools(row, f"{side}_tools")
    tools = tools and [name for names in tools for name in names.split("|")]
    tokens = row.whole(f"{side}_tokens") if row.given(f"{side}_tokens") else None
    return Recorded(without_reasoning(row.text(f"{side}_response")), tools, tokens, points)


def _labels(row: Row) -> dict[str, str]:
    labels = {label: row.text(label) for label in LABELS if row.table.has(label)}
    if "requires_non_pii" in labels:  # an empty cell is no promise
        labels["requires_non_pii"] = "true" if row.flag("requires_non_pii") else "false"
    return labels


def _question(row: Row, column: str, today: date) -> str:
    return row.text(column, needed=True).replace(
        "{eval_date_kr}", f"{today.year}년 {today.month}월 {today.day}일"
    )
