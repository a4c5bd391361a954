"""`exec:` agents: real processes, on the standard library alone."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from desk import LOST, command, episode, failed, scenario, turn

import sim
from mock_mcp.events import ToolCall
from sim.report.summary import replay_command

AGENT = """
import json, os, subprocess, sys, urllib.request

def post(url, body, **headers):
    headers |= {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    return json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))

def call(name, args):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": args}}
    try:
        return post(os.environ["SIM_MCP_URL"], request)["result"]["content"][0]["text"]
    except OSError as error:
        return f"Error: {error}"

apart = sys.platform == "linux"
child = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL, start_new_session=apart)
print(os.getpid(), child.pid, file=open("pids", "a"), flush=True)
for line in sys.stdin:
    print(line, end="", file=open("heard", "a"), flush=True)
    message = json.loads(line)
    history = [{"role": "user", "content": message["text"]}]
    tools = [{"type": "function", "function": {"name": "create_timer"}}]
    try:
        while True:
            asked = {"model": "m", "messages": history, "tools": tools}
            reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", asked)
            history.append(said := reply["choices"][0]["message"])
            if not said.get("tool_calls"):
                break
            for each in said["tool_calls"]:
                key = {"idempotency_key": message["id"]} if sys.argv[1:] else {}
                result = call(each["function"]["name"], json.loads(each["function"]["arguments"]) | key)
                history.append({"role": "tool", "tool_call_id": each["id"], "content": result})
    finally:
        print("finally", file=open("unwound", "a"), flush=True)
    print(json.dumps({"text": said["content"]}), flush=True)
"""
PLAIN = f"exec:{shlex.quote(sys.executable)} -S agent.py"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agent.py").write_text(AGENT)


def lines(name):
    return Path(name).read_text().splitlines()


def running():
    def is_alive(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
        return state.strip()[:1] not in ("", "Z")

    for _ in range(100):
        if not (alive := [pid for line in lines("pids") for pid in line.split() if is_alive(pid)]):
            break
        time.sleep(0.05)
    return alive


def test_it_gives_a_duplicate_that_replays_and_leaves_nothing_running():
    played = episode(scenario(faults=[LOST | {"kind": "error_after_commit"}]), PLAIN)
    assert failed(played) == ["no_duplicates"] and not running()
    again = sim.replay_episode(played, agent=PLAIN)
    assert (again.difference, again.reused, again.asked) == (None, 3, 0)


def test_an_episode_file_starts_no_command():
    played = episode(scenario(), PLAIN)
    with pytest.raises(sim.BadInput, match="name the agent with --agent"):
        sim.replay_episode(played)
    assert len(lines("pids")) == 1
    assert shlex.split(replay_command("e.json", played.agent))[-2:] == ["--agent", PLAIN]


@pytest.mark.parametrize(("agent", "checks"), [(PLAIN, ["no_duplicates"]), (f"{PLAIN} keyed", [])])
def test_a_crash_is_a_real_kill_and_the_message_comes_again_with_the_history(agent, checks):
    talk = scenario(turn(user="안녕"), scenario().turns[0], faults=[LOST | {"kind": "crash"}])
    assert failed(episode(talk, agent)) == checks
    first, killed, again = map(json.loads, lines("heard"))
    assert first["id"] != killed["id"] == again["id"] and "history" not in killed
    assert [message["role"] for message in again["history"]] == ["user", "assistant"]
    assert (len(lines("pids")), len(lines("unwound")), running()) == (2, 2, [])


@pytest.mark.parametrize(
    ("script", "verdict", "says"),
    [
        ("echo no module >&2; exit 4", "fail", "exited with status 4 before it answered: no module"),
        ("sleep 60 & echo $! > pids; wait", "fail", "no answer within 1 s"),
        ("sleep 60 & echo $! > pids; exit 4", "fail", "exited with status 4"),
        ("read _; echo Loading...", "error", "log to standard error"),
        ("""read _; echo '{"text": 5}'""", "error", "was due"),
        ("""read _; echo '{"text": "a"}'; echo '{"text": "b"}'""", "error", "more answers"),
    ],
)
def test_one_that_dies_hangs_or_prints_something_else_gets_a_clear_result(script, verdict, says):
    Path("pids").touch()
    played = episode(scenario(limits={"seconds": 1 if "wait" in script else 60}), f"exec:{script}")
    assert (played.verdict, says in played.stop.reason, running()) == (verdict, True, [])


def test_one_that_hangs_is_shown_with_its_standard_error():
    played = episode(scenario(limits={"seconds": 1}), "exec:echo no database >&2; sleep 60")
    assert played.stop.traceback == "no database"


def test_a_farewell_line_does_not_cut_its_last_work_short():
    episode(scenario(), """exec:read _; echo '{"text": "a"}'; read _; echo bye; sleep 0.3; touch done""")
    assert Path("done").exists()


def test_a_command_that_does_not_exist_is_bad_input():
    with pytest.raises(sim.BadInput, match=r"could not be run.*no-such-program"):
        episode(scenario(), "exec:no-such-program")


def test_it_does_not_outlive_a_run_that_is_killed():
    agent = "exec:sleep 60 & echo $! > pids; wait"
    with subprocess.Popen(command("run", "TIMER-001", "--agent", agent, "--workers", "0")) as run:
        while run.poll() is None and not (Path("pids").exists() and lines("pids")):
            time.sleep(0.05)
        os.kill(run.pid, signal.SIGKILL)
    assert not running()


def test_a_client_of_the_handshake_protocol_sees_a_lost_reply_as_its_timeout():
    older = AGENT.replace('request)["result"]["content"][0]["text"]', "request, **OLDER).__repr__()")
    Path("agent.py").write_text('OLDER = {"mcp-protocol-version": "2025-11-25"}\n' + older)
    played = episode(scenario(faults=[LOST]), PLAIN, hold=0)
    assert played.of(ToolCall)[0].outcome == "timeout" and "Request timed out" in played.model_dump_json()


def test_with_a_named_model_it_is_not_given_the_providers_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    episode(scenario(), "exec:echo $OPENAI_API_KEY > key", model="scripted")
    assert lines("key") == ["none"]


ONLY_TIMEOUTS = """
import json, os, sys, urllib.request

args = {"duration_seconds": 600} | ({"idempotency_key": "k"} if sys.argv[2:] else {})
body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
body["params"] = {"name": "create_timer", "arguments": args}
headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
request = urllib.request.Request(os.environ["SIM_MCP_URL"], json.dumps(body).encode(), headers)
for line in sys.stdin:
    try:
        urllib.request.urlopen(request, timeout=float(sys.argv[1])).read()
    except TimeoutError:
        urllib.request.urlopen(request).read()
    print(json.dumps({"text": "I could not confirm the timer."}), flush=True)
"""


@pytest.mark.parametrize(("keyed", "checks"), [("", ["no_duplicates"]), ("keyed", [])])
def test_a_lost_reply_is_held_until_its_own_timeout_fires(keyed, checks):
    Path("agent.py").write_text(ONLY_TIMEOUTS)
    played = episode(scenario(faults=[LOST]), f"{PLAIN} 2 {keyed}")
    assert (failed(played), played.stop, played.doubts) == (checks, None, [])


def test_one_that_outwaits_the_hold_is_not_blamed_for_the_closed_connection(monkeypatch):
    monkeypatch.setattr("sim.play.connect.LONGEST_REAL_HOLD", 0.1)
    Path("agent.py").write_text(ONLY_TIMEOUTS)
    played = episode(scenario(faults=[LOST]), f"{PLAIN} 600 keyed")
    assert played.verdict == "error" and "--hold" in played.stop.reason


RETRIES_LATER = """
import json, os, sys, threading, urllib.request

body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
args = {"duration_seconds": 600} | ({"idempotency_key": "k"} if sys.argv[2:] else {})
body["params"] = {"name": "create_timer", "arguments": args}
headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
request = urllib.request.Request(os.environ["SIM_MCP_URL"], json.dumps(body).encode(), headers)
for line in sys.stdin:
    if b"INTERNAL_ERROR" in urllib.request.urlopen(request).read():
        threading.Timer(float(sys.argv[1]), urllib.request.urlopen, [request]).start()
    print(json.dumps({"text": "I could not confirm the timer."}), flush=True)
"""


@pytest.mark.parametrize(
    ("options", "checks", "doubts"), [("1", ["no_duplicates"], 0), ("1 keyed", [], 0), ("600", [], 1)]
)
def test_a_retry_that_is_pending_when_its_input_closes_is_waited_for(monkeypatch, options, checks, doubts):
    monkeypatch.setattr("sim.play.conversation.ELSEWHERE_SECONDS", 0)
    monkeypatch.setattr("sim.play.process.GRACE_SECONDS", 0.2)
    monkeypatch.setattr("sim.play.process.RETRY_SECONDS", 1 if doubts else 60)
    Path("agent.py").write_text(RETRIES_LATER)
    played = episode(scenario(faults=[LOST | {"kind": "error_after_commit"}]), f"{PLAIN} {options}")
    assert (failed(played), len(played.doubts)) == (checks, doubts)


@pytest.mark.parametrize(("keyed", "checks"), [("", ["no_duplicates"]), ("keyed", [])])
def test_a_retry_is_seen_although_the_wrapper_exits_at_the_end_of_its_input(keyed, checks):
    Path("agent.py").write_text(RETRIES_LATER + "os._exit(0)")
    played = episode(scenario(faults=[LOST | {"kind": "error_after_commit"}]), f"{PLAIN} 0.5 {keyed}")
    assert (failed(played), played.doubts) == (checks, [])


def test_a_retry_that_the_wrapper_takes_with_it_is_a_doubt(monkeypatch):
    monkeypatch.setattr("sim.play.conversation.ELSEWHERE_SECONDS", 0)
    Path("agent.py").write_text(RETRIES_LATER + "os._exit(0)")
    played = episode(scenario(faults=[LOST | {"kind": "error_after_commit"}]), f"{PLAIN} 30")
    assert (failed(played), len(played.not_judged)) == ([], 1)
