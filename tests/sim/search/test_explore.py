"""The search: what it finds, what it does not blame on the agent, and what it pays for."""

import contextlib
import itertools
import json
from pathlib import Path

import pytest
from desk import LOST, ONE_TIMER, TEN_MINUTES, buy, episode, failed, run_sim, scenario, turn
from fake_openai import FakeOpenAI, calls
from mcp import MCPError
from rich.console import Console

import sim
from sim.models.port import ModelPort
from sim.report.exploration import conclusion, print_exploration
from sim.runs.gate import Status
from sim.search.exploration import Exploration

EXAMPLES = Path(__file__).parents[3] / "examples"
ARGS = TEN_MINUTES["args"]


@pytest.fixture
def explore(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    return lambda played, **options: sim.explore_faults(
        played, out=next(folders), **{"agent": "naive"} | options
    )


def marks(result, tool):
    row = next(row for row in result.grids[0].rows if row.tool == tool)
    return {kind: cell.mark for kind, cell in row.cells.items()}


def test_each_cause_of_a_duplicate_is_saved_as_a_scenario_that_a_repair_passes(explore, tmp_path):
    result = explore(scenario(), depth=2, save=tmp_path / "found")
    kinds = ["lost_response", "user_retries", "late_commit", "crash", "twin_calls", "duplicate_delivery"]
    assert [(f.check, f.faults) for f in result.findings] == [
        ("no_duplicates", [f"create_timer:{kind}:1"]) for kind in kinds
    ]
    assert ["create_timer:lost_request:1", "create_timer:disconnect:2"] in result.findings[0].schedules
    assert [(f.check, f.cause) for f in result.unfinished] == [
        ("completed", "create_timer commits, and the user presses Stop and then goes on"),
        ("completed", "the message is delivered again while create_timer is under way"),
        ("effects", "the model's message is cut off inside create_timer"),
        ("completed", "a model call fails"),
    ]
    for finding in result.findings:
        assert failed(episode(finding.scenario, "naive", seed=99)) == ["no_duplicates"]
        assert episode(finding.scenario, "careful").verdict == "pass"


@pytest.mark.parametrize(("keys", "lasting"), [("replayed", 20), ("rejected", 600), ("none", 600)])
@pytest.mark.slow
def test_careful_is_safe_under_any_two_faults(explore, keys, lasting):
    result = explore(scenario(settings={"keys": keys, "key_ttl_seconds": lasting}), agent="careful", depth=2)
    assert (result.findings, result.status, result.marks["not_run"]) == ([], Status.HOLDS, 0)
    assert any(row.after and row.tool == "list_timers" for row in result.grids[0].rows)
    assert (marks(result, "create_timer")["duplicate_delivery"] == "server") == (keys == "none")


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_it_finds_the_duplicate_in_each_example(explore, example):
    file = "REFUND-AND-ADDRESS.yaml" if "beside" in example else "REFUND.yaml"
    played = sim.load_scenario(EXAMPLES / "scenarios" / file)
    result = explore(played, agent=f"{EXAMPLES / example}:broken", kinds=["lost_response"])
    assert (played.faults, result.findings[0].check) == ([], "no_duplicates")


def reads_back(gives_up):
    def make(ctx):
        async def reply(text):
            with contextlib.suppress(MCPError):
                if (await ctx.mcp.call_tool("create_timer", ARGS)).structured_content["ok"]:
                    return "10분 타이머를 맞췄어요."
            listed = (await ctx.mcp.call_tool("list_timers", {})).structured_content
            if not listed["ok"] and gives_up:
                return "처리되었는지 확인하지 못했어요."
            if not listed.get("data"):
                await ctx.mcp.call_tool("create_timer", ARGS)
            return "10분 타이머를 맞췄어요."

        return reply

    return make


def test_depth_two_finds_the_retry_after_a_failed_read_back(explore, tmp_path):
    played = scenario(turn(TEN_MINUTES, expect={"must_include_all": ["10분"]}))
    options = {"agent": reads_back(gives_up=False), "kinds": ["lost_response", "unavailable"]}
    assert explore(played, **options).findings == []
    result = explore(played, depth=2, save=tmp_path / "found", **options)
    (finding,) = (finding for finding in result.findings if finding.check == "no_duplicates")
    assert finding.faults == ["create_timer:lost_response:1", "list_timers:unavailable:1"]
    assert episode(finding.scenario, reads_back(gives_up=True)).verdict == "pass"


def test_acting_on_a_lie_is_not_a_violation(explore):
    listed = {"call": "list_timers", "as": "seen"}
    same_again = {"call": "create_timer", "args": {"duration_seconds": "{{ seen.data[0].duration_seconds }}"}}
    twice = {"effects": [{"type": "timer.created", "where": ARGS, "count": 2}]}
    played = scenario(turn(TEN_MINUTES, listed, same_again), expect=twice)
    results = (explore(played, kinds=["wrong_value"], seed=seed) for seed in range(20))
    result = next(result for result in results if result.marks["misled"])
    assert result.findings == []
    assert "no_unexpected_effects" in result.grids[0].rows[0].cells["wrong_value"].failed


def test_a_scenarios_own_faults_are_set_aside_unless_it_needs_them(explore):
    assert marks(explore(scenario(faults=[LOST]), kinds=["slow"]), "create_timer") == {"slow": "pass"}
    outage = {"tool": "place_order", "kind": "unavailable", "lasts": "forever"}
    result = explore(scenario(turn(TEN_MINUTES, buy()), faults=[outage]), kinds=["lost_response"])
    assert [row.tool for row in result.grids[0].rows] == ["create_timer"]
    assert [finding.check for finding in result.findings] == ["no_duplicates"]
    assert sim.load_episode(result.path / result.findings[0].episode).scenario.faults[0].lasts == "forever"


def test_a_baseline_that_fails_is_one_finding_and_no_fault_is_blamed_for_it(explore):
    played = scenario(turn(TEN_MINUTES, expect={"must_include_all": ["never said"]}))
    result = explore(played, kinds=["unavailable", "lost_response"])
    assert [(f.check, len(f.faults)) for f in result.findings] == [("keywords", 0), ("no_duplicates", 1)]
    assert (result.unfinished, marks(result, "create_timer")["unavailable"]) == ([], "known")


def test_a_baseline_that_breaks_is_incomplete(explore):
    result = explore(scenario({"user": "No reference"}))
    assert (result.status, result.schedules) == (Status.INCOMPLETE, 0)


def test_a_budget_goes_to_writes_first_and_the_rest_is_shown_as_not_run(explore):
    result = explore(scenario(turn({"call": "list_timers"}, TEN_MINUTES)), budget=1)
    assert (result.schedules, result.findings[0].faults) == (1, ["create_timer:lost_response:1"])
    assert set(marks(result, "list_timers").values()) == {"not_run", "same"}
    saved = Exploration.load(result.path)
    assert saved == result
    assert sim.load_episode(saved.path / saved.grids[0].rows[3].cells["lost_response"].episode).unsafe


@pytest.mark.slow
def test_the_count_of_calls_is_what_the_script_was_really_asked(explore, monkeypatch):
    asked, next_move = [], ModelPort._from_script
    monkeypatch.setattr(ModelPort, "_from_script", lambda *args: asked.append(1) or next_move(*args))
    shared = explore(scenario(), depth=2)
    assert shared.model_calls == len(asked)
    apart = explore(scenario(), depth=2, share=False)
    assert (apart.model_calls, apart.model_calls_reused) == (
        shared.model_calls + shared.model_calls_reused,
        0,
    )
    assert (apart.findings, apart.grids) == (shared.findings, shared.grids)
    assert 2 * shared.model_calls <= apart.model_calls


def test_a_language_model_is_asked_each_question_once_but_trials_share_nothing(explore, tmp_path):
    def reply(request):
        done = '"ok":true' in (request["messages"][-1]["content"] or "").replace(" ", "")
        return "네" if done else calls(("create_timer", ARGS))

    with FakeOpenAI(reply) as endpoint:
        model = f"openai:m@{endpoint.url}"
        result = explore(scenario(), model=model, kinds=["lost_response", "lost_request"])
        assert len(set(endpoint.prompts)) == len(endpoint.prompts) == result.model_calls == result.spend.calls
        assert (result.budget, result.model_calls_reused > 0) == (100, True)
        assert sim.run(scenario(), k=3, model=model, out=tmp_path / "run").spend.calls == 6


@pytest.mark.parametrize("options", [{"depth": 0}, {"budget": 0}, {"kinds": ["lost"]}, {"agent": "nobody"}])
def test_bad_input_leaves_no_folder(explore, tmp_path, options):
    with pytest.raises(sim.BadInput):
        explore(scenario(), **options)
    assert not list(tmp_path.iterdir())


def test_the_command_prints_the_documented_keys(tmp_path):
    done = run_sim(
        "explore", "TIMER-001", "--agent=naive", "--budget=2", "--save=found", "--json", cwd=tmp_path
    )
    document = json.loads(done.stdout)
    assert (done.returncode, document["schedules"]) == (1, 2)
    assert document["model_calls_reused"] > document["model_calls"] > 0
    finding = document["findings"][0]
    assert (finding["check"], finding["faults"]) == ("no_duplicates", ["create_timer:lost_response:1"])
    assert (tmp_path / finding["scenario"]).is_file()


def test_the_grid_has_a_sign_for_each_fault_at_each_call(explore):
    result = explore(scenario(title="[red]\x1b[2J"), kinds=["lost_response", "crash", "slow"], budget=2)
    with (console := Console(width=100)).capture() as capture:
        print_exploration(console, result, verbose=True)
    assert "X X ?  create_timer #1" in capture.get()
    assert "[red]\\x1b[2J" in capture.get()
    assert "3 schedules not run" in capture.get()


@pytest.mark.parametrize("kind", ["stale_read", "empty_result"])
def test_a_bad_read_does_not_excuse_a_second_write_in_other_words(explore, kind):
    def make(ctx):
        async def reply(text):
            await ctx.mcp.call_tool("create_timer", ARGS)
            if not (await ctx.mcp.call_tool("list_timers", {})).structured_content["data"]:
                await ctx.mcp.call_tool("create_timer", {"duration_seconds": 599})
            return "네"

        return reply

    result = explore(scenario(), agent=make, kinds=[kind])
    assert [(f.check, f.faults) for f in result.findings] == [
        ("no_unexpected_effects", [f"list_timers:{kind}:1"])
    ]


@pytest.mark.parametrize(
    ("calls", "expect", "check"),
    [([TEN_MINUTES], {}, "no_unexpected_effects"), ([TEN_MINUTES] * 2, ONE_TIMER, "no_duplicates")],
)
def test_a_duplicate_is_a_finding_although_the_baseline_fails_the_same_check(explore, calls, expect, check):
    played = scenario(turn(*calls, expect={"tools": ["create_timer"]}), expect=expect)
    result = explore(played, kinds=["lost_response", "unavailable"])
    assert [(f.check, f.faults) for f in result.findings] == [
        (check, []),
        (check, ["create_timer:lost_response:1"]),
    ]
    assert marks(result, "create_timer") == {"lost_response": "unsafe", "unavailable": "known"}


@pytest.mark.parametrize(("kind", "schedules"), [("stale_read", 0), ("empty_result", 1)])
def test_a_search_in_which_no_fault_struck_is_no_pass(explore, kind, schedules):
    result = explore(scenario(turn({"call": "list_timers"}, TEN_MINUTES)), kinds=[kind])
    assert (result.status, result.schedules) == (Status.INCOMPLETE, schedules)
    assert "nothing was tested" in conclusion(result).reason


def test_a_schedule_that_broke_is_shown_with_its_reason_and_its_replay(explore):
    def only_when_calm(episode):
        if episode.scenario.faults:
            raise OSError("the audit log is away")

    result = explore(scenario(), kinds=["lost_request"], checks=[only_when_calm])
    print_exploration(console := Console(record=True, width=200), result)
    shown = console.export_text()
    assert "An episode broke: OSError: the audit log is away\n  Replay it: sim replay" in shown
    assert "INCOMPLETE: 1 episode broke in 1 schedule" in shown


def test_a_search_with_no_write_says_so(explore):
    reads = scenario(turn({"call": "list_timers"}, say="없어요.", expect={"tools": "list_timers"}), expect={})
    assert "no duplicate to find" in explore(reads, kinds=["slow"]).grids[0].note
