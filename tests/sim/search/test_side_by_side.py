"""Schedules that are played at once find what they would one by one, for the same questions."""

import threading
import time

import pytest
from desk import LOST, TEN_MINUTES, scenario, turn
from fake_openai import FakeOpenAI, calls
from langchain.agents import create_agent

import sim
from sim.runs.gate import Status

KINDS = ["lost_response", "lost_request", "crash", "model_error", "rate_limit", "duplicate_delivery"]


class Model:
    """It retries blindly, and takes a while."""

    def __init__(self):
        self.now, self.most, self.lock, self.patience = 0, 0, threading.Lock(), 0

    def __call__(self, request):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
        for _ in range(self.patience):  # until a second question is with it
            time.sleep(0.01 * (self.most == 1))
        with self.lock:
            self.now -= 1
        last = request["messages"][-1]
        done = last["role"] == "tool" and '"ok":true' in last["content"]
        return "10분 타이머를 맞췄어요." if done else calls(("create_timer", {"duration_seconds": 600}))


def in_a_thread(ctx):
    graph = create_agent(ctx.model, ctx.tools)
    return lambda text: graph.invoke({"messages": text})["messages"][-1].text


def searched(monkeypatch, out, agent="naive", patience=3, **options):
    with FakeOpenAI(model := Model()) as endpoint:
        model.patience = patience
        endpoint.use(monkeypatch)
        result = sim.explore_faults(
            scenario(), agent=agent, model="openai:gpt-4o-mini", kinds=KINDS, depth=2, out=out, **options
        )
    assert result.model_calls == len(endpoint.requests)
    return result, model.most


def found(result):
    return result.model_dump(include={"grids", "findings", "unfinished", "schedules", "stopped"})


@pytest.mark.parametrize("agent", ["naive", in_a_thread])
@pytest.mark.slow
def test_the_result_and_the_number_of_questions_do_not_depend_on_concurrency(monkeypatch, tmp_path, agent):
    alone, one = searched(monkeypatch, tmp_path / "a", agent, budget=14, concurrency=1)
    together, many = searched(monkeypatch, tmp_path / "b", agent, patience=50, budget=14)
    assert alone.findings and found(together) == found(alone)
    assert (one, many > 1, together.model_calls) == (1, True, alone.model_calls)


@pytest.mark.parametrize("budget", [{"max_tokens": 700}, {"max_cost": 0.00015}])
def test_a_budget_of_tokens_or_dollars_ends_it_at_the_same_schedule(monkeypatch, tmp_path, budget):
    alone, _ = searched(monkeypatch, tmp_path / "a", concurrency=1, **budget)
    together, _ = searched(monkeypatch, tmp_path / "b", concurrency=8, **budget)
    assert found(together) == found(alone)
    assert "is spent" in alone.stopped and 0 < alone.schedules < len(KINDS)
    assert alone.status != Status.HOLDS


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_workers_find_the_same_and_ask_no_question_twice(monkeypatch, tmp_path, workers):
    here, _ = searched(monkeypatch, tmp_path / "a", budget=14)
    there, _ = searched(monkeypatch, tmp_path / "b", budget=14, workers=workers)
    assert found(there) == found(here) and there.model_calls == here.model_calls


def test_findings_are_saved_although_the_budget_ran_out_before_they_were_shrunk(monkeypatch, tmp_path):
    result, _ = searched(monkeypatch, tmp_path / "a", max_tokens=300, concurrency=1, save=tmp_path / "found")
    (finding,) = result.findings
    assert "budget ran out" in finding.shrunk and result.episodes == 1 + result.schedules
    assert sim.run(finding.scenario, agent="naive", out=tmp_path / "again").outcomes[0].unsafe


def test_shrinking_starts_no_episode_once_the_budget_is_spent(monkeypatch, tmp_path):
    turns = [turn(TEN_MINUTES, user=f"10분 타이머 맞춰 줘 {'!' * at}") for at in range(4)]
    expect = {"effects": [{"type": "timer.created", "count": 4}]}
    with FakeOpenAI(Model()) as endpoint:
        endpoint.use(monkeypatch)
        options = {"agent": "naive", "model": "openai:gpt-4o-mini"}
        run = sim.run(scenario(*turns, expect=expect, faults=[LOST | {"call": 3}]), out=tmp_path, **options)
        result = sim.shrink_episode(run.outcomes[0].path, max_tokens=1, out=tmp_path / "small", **options)
    assert (result.episodes, result.status) == (1, Status.FAILED) and "is spent" in result.stopped
