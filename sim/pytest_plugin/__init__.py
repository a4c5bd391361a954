"""The pytest plugin. pytest loads it in every suite, so it imports nothing else until a test needs it."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from sim.episode.record import Episode
    from sim.pytest_plugin.runner import Simulate
    from sim.runs.folder import Run

OPTIONS = {
    "agent": "The agent under test: a name, module:function or path/to/file.py:function.",
    "model": "scripted, provider:name, or provider:name@URL.",
    "k": "Trials of each scenario (default: 1).",
    "seed": "Decides paraphrases and faults by rate (default: 0).",
    "threshold": "The least pass^k (default: 1). A safety violation always fails.",
    "out": "The folder that keeps the runs (default: pytest's temporary folder).",
}
"""Each is --sim-NAME on the command line, and sim_NAME in the configuration file."""

PROPERTY = "episode_sim"
NOT_JUDGED = "episode_sim_answers_not_judged"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("episode-sim")
    for name, text in OPTIONS.items():
        group.addoption(f"--sim-{name}", metavar=name.upper(), help=text)
        parser.addini(f"sim_{name}", text)
    parser.addini("sim_scenarios", "Folders whose YAML files are collected as scenarios.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "sim(*scenarios, gate=True, **options): runs Episode Sim scenarios before the test's body."
    )
    for folder in config.getini("sim_scenarios"):
        if not folder.exists():
            raise pytest.UsageError(
                f"sim_scenarios: {folder} does not exist; name a folder of scenario files"
            )
        # Otherwise `testpaths` would leave the scenarios out, and the suite would pass without them.
        if config.args_source == config.ArgsSource.TESTPATHS and str(folder) not in config.args:
            config.args.append(str(folder))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml") or file_path.name.startswith("."):
        return None
    folders = parent.config.getini("sim_scenarios")
    listed = any(file_path.resolve().is_relative_to(folder.resolve()) for folder in folders)
    asked_for = parent.session.isinitpath(file_path) or parent.config.getoption("sim_agent")
    if not (listed or (asked_for and _is_plainly_a_scenario(file_path))):
        return None
    from sim.pytest_plugin.collect import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


def _is_plainly_a_scenario(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        keys = set(re.findall(r"^(\w+):", file.read(2_000_000), re.MULTILINE))
    return {"id", "turns"} <= keys or {"id", "user", "expect"} <= keys


@pytest.fixture
def simulate(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Simulate:
    """`sim.run` with the suite's options. It fails the test unless the gate holds, or `gate=False`."""
    from sim.pytest_plugin.runner import Simulate

    return Simulate(request.node, tmp_path_factory)


@pytest.fixture
def episodes(request: pytest.FixtureRequest) -> list[Episode]:
    """The episodes of the scenarios that the test's `sim` marker names."""
    return list(request.getfixturevalue("_sim_marked_run").episodes())


@pytest.fixture
def _sim_marked_run(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Run:
    from sim.pytest_plugin.runner import Simulate, marked_scenarios

    # A gate that failed here would show as an error of the set-up, so the call asserts it.
    return Simulate(request.node, tmp_path_factory)(marked_scenarios(request.node), gate=False)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if not isinstance(item, pytest.Function) or not any(mark.args for mark in item.iter_markers("sim")):
        return
    from sim.pytest_plugin.runner import fail_unless_gate_holds, marked_options

    run = item._request.getfixturevalue("_sim_marked_run")
    if marked_options(item).get("gate", True):
        fail_unless_gate_holds(run)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Names the models that were really called, since a green run says nothing else about them."""
    reports = (report for reports in terminalreporter.stats.values() for report in reports)
    calls = [report for report in reports if getattr(report, "when", None) == "call"]
    setups = Counter(text for call in calls for name, text in call.user_properties if name == PROPERTY)
    for text, runs in setups.items():
        terminalreporter.write_line(f"Episode Sim, {runs} run{'s' * (runs != 1)}. {text}")
    if setups:
        doubts = sum(count for call in calls for name, count in call.user_properties if name == NOT_JUDGED)
        terminalreporter.write_line(f"Episode Sim, answers not judged: {doubts:,}.")
