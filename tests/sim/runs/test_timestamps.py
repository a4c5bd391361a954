"""The current time in a prompt is no difference. A date that is data is one."""

from datetime import UTC, datetime, timedelta

import pytest
from desk import TEN_MINUTES, episode, scenario, turn
from fake_openai import FakeOpenAI, calls
from langchain.agents import create_agent

import sim
from mock_mcp.events import ToolCall
from sim.episode.normalize import Reader
from sim.episode.record import ModelCall, Said, UserMessage
from sim.play import pace

THEN, NOW = datetime(2031, 3, 9, 8, 5, 1, 77, UTC), datetime(2031, 11, 22, 23, 59, 41, 912345, UTC)
FORMS = [
    *("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S %Z", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%d", "%Y%m%dT%H%M%S"),
    *("%c", "%x %X", "%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%A, %B %d, %Y", "%a %b %d, %Y", "%d %B %Y"),
    *("%A, %B %d, %Y at %I:%M %p", "%a, %d %b %Y %H:%M:%S %z", "%H:%M on %A, %d %B %Y", "%Y-%m-%d (%A)"),
    *("%Y년 %m월 %d일", "%Y년 %m월 %d일 %H시 %M분 %S초", "%Y. %m. %d. %H:%M", "%a %b %d %H:%M:%S %Z %Y"),
    *("Current time: %H:%M:%S", "Current time: %H:%M, %Y-%m-%d", "현재 시각: %H시 %M분"),
]


def korean(at):
    half = "오전" if at.hour < 12 else "오후"
    return f"{at.year}년 {at.month}월 {at.day}일 ({'월화수목금토일'[at.weekday()]}) {half} {at.hour % 12}시"


def reads(text, role="system", *events):
    reader = Reader(scenario(), starts=[THEN, NOW])
    for event in events:
        reader.see(event)
    return reader.message(Said(role=role, text=text))["text"]


@pytest.mark.parametrize("form", [datetime.isoformat, str, datetime.ctime, korean, *FORMS])
@pytest.mark.parametrize("role", ["system", "user"])
def test_the_current_time_reads_the_same_on_any_day(form, role):
    then, now = (at.strftime(form) if isinstance(form, str) else form(at) for at in (THEN, NOW))
    assert reads(f"Be brief. {then}\nUse 3 tools.", role) == reads(f"Be brief. {now}\nUse 3 tools.", role)
    assert reads(f"Be brief. {then}\nUse 3 tools.", role).endswith("\nUse 3 tools.")


@pytest.mark.parametrize(
    ("text", "role", "events"),
    [
        ("Refunds end on 2031-06-30.", "system", []),
        ("We close at 15:30:00.", "system", []),
        ("Due 2031-11-22", "tool", []),
        ("Due 2031-11-22", "assistant", []),
        ("Question: Book 2031-11-22", "user", [UserMessage(text="Book 2031-11-22")]),
        (
            "Paid 2031-11-22T09:00",
            "system",
            [ToolCall(call=1, tool="t", nth=1, args={}, write=False, result={"at": "2031-11-22T09:00"})],
        ),
    ],
)
def test_a_date_that_is_data_is_kept(text, role, events):
    assert reads(text, role, *events) == text


def stamped(earlier=timedelta()):
    def make(ctx):
        now = datetime.now(UTC)
        prompt = f"Offers end on {now:%Y-%m-%d}.\nSystem time: {(now - earlier).isoformat()}"
        return create_agent(ctx.model, ctx.tools, system_prompt=prompt)

    return make


@pytest.mark.parametrize("age", [timedelta(), timedelta(40)])
def test_a_recording_replays_whatever_its_age(age):
    recorded = episode(scenario(), stamped(age))
    recorded.started_at -= age
    replayed = sim.replay_episode(recorded, agent=stamped())
    assert (replayed.diverged_at, replayed.reused) == (None, len(recorded.of(ModelCall)))


def test_a_recording_replays_after_earlier_episodes_have_skipped_days(monkeypatch):
    monkeypatch.setattr(pace, "_FURTHEST", dict(pace._FURTHEST))  # so that later tests keep their date

    def reads_the_date_each_turn(ctx):
        async def reply(text):
            now = datetime.now(UTC)
            await ctx.model.ainvoke([("system", f"It is {now.isoformat()}."), ("user", text)])
            return "네."

        return reply

    waits = scenario(turn(say="네."), turn(say="네.", wait="5d", expect={"no_tool_call": True}), expect={})
    _, second = (episode(waits, reads_the_date_each_turn) for _ in range(2))
    assert second.date_ahead >= 5 * 86400
    replayed = sim.replay_episode(second, agent=reads_the_date_each_turn)
    assert (replayed.diverged_at, replayed.reused) == (None, 2)


def test_a_search_shares_as_many_replies_as_it_would_with_no_time_in_the_prompt(tmp_path, monkeypatch):
    def model(request):
        done = request["messages"][-1]["role"] == "tool"
        return "맞췄어요." if done else calls(("create_timer", TEN_MINUTES["args"]))

    with FakeOpenAI(model) as endpoint:
        endpoint.use(monkeypatch)
        timed, plain = (
            sim.explore_faults(
                scenario(), agent=agent, model="openai:m", kinds=["lost_request"], out=tmp_path / name
            )
            for name, agent in {"a": stamped(), "b": lambda ctx: create_agent(ctx.model, ctx.tools)}.items()
        )
    assert timed.model_calls_reused == plain.model_calls_reused > 0
