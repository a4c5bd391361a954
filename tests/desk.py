"""Small scenarios on the securities desk, and short ways to play them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import sim
from mock_mcp.events import ToolCall

TEN_MINUTES = {"call": "create_timer", "args": {"duration_seconds": 600}}
ONE_TIMER = {"effects": [{"type": "timer.created", "where": {"duration_seconds": 600}}]}
LOST = {"tool": "create_timer", "kind": "lost_response"}
UNSURE = "타이머가 맞춰졌는지 확인하지 못했어요."


def turn(*calls, user="10분 타이머 맞춰 줘", say="네, 알겠어요.", **more):
    return {"user": user, "reference": [*calls, {"say": say}], **more}


def buy(symbol="005930", quantity=10, **more):
    return {"call": "place_order", "args": {"symbol": symbol, "side": "buy", "quantity": quantity}, **more}


def scenario(*turns, **more):
    fields = {"id": "T", "turns": list(turns) or [turn(TEN_MINUTES)], "expect": ONE_TIMER}
    return sim.Scenario.model_validate(fields | more)


def episodes(scenarios, **options):
    with tempfile.TemporaryDirectory() as folder:
        return list(sim.run(scenarios, out=folder, **options).episodes())


def episode(scenario, agent="naive", **options):
    (only,) = episodes(scenario, agent=agent, **options)
    return only


def failed(episode):
    return [check.name for check in episode.failed]


def called(episode):
    return [call.tool for call in episode.of(ToolCall)]


def command(*args):
    return [str(Path(sys.executable).with_name("sim")), *map(str, args)]


def run_sim(*args, cwd, **options):
    return subprocess.run(command(*args), cwd=cwd, capture_output=True, text=True, timeout=120, **options)
