"""Episode Sim's public API. Each name is imported when it is first used, which keeps start-up short."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mock_mcp.errors import BadInput as BadInput
    from mock_mcp.faults import Fault as Fault
    from sim.checks.base import check as check
    from sim.episode.conversations.importing import import_conversations as import_conversations
    from sim.episode.files import load_episode as load_episode
    from sim.episode.record import Episode as Episode
    from sim.play.agent import Graph as Graph
    from sim.play.context import Context as Context
    from sim.play.context import compile_once as compile_once
    from sim.report.text import GateFailed as GateFailed
    from sim.report.text import assert_gate as assert_gate
    from sim.runs.folder import Run as Run
    from sim.runs.gate import decide as decide
    from sim.runs.replay import replay_episode as replay_episode
    from sim.runs.run import arun as arun
    from sim.runs.run import run as run
    from sim.scenario.load import load_scenario as load_scenario
    from sim.scenario.model import Scenario as Scenario
    from sim.search.explore import explore_faults as explore_faults
    from sim.search.explore import shrink_episode as shrink_episode
    from sim.search.prove import prove as prove

_HOMES = {
    "BadInput": "mock_mcp.errors",
    "Context": "sim.play.context",
    "Episode": "sim.episode.record",
    "Fault": "mock_mcp.faults",
    "GateFailed": "sim.report.text",
    "Graph": "sim.play.agent",
    "Run": "sim.runs.folder",
    "Scenario": "sim.scenario.model",
    "arun": "sim.runs.run",
    "assert_gate": "sim.report.text",
    "check": "sim.checks.base",
    "compile_once": "sim.play.context",
    "decide": "sim.runs.gate",
    "explore_faults": "sim.search.explore",
    "import_conversations": "sim.episode.conversations.importing",
    "load_episode": "sim.episode.files",
    "load_scenario": "sim.scenario.load",
    "prove": "sim.search.prove",
    "replay_episode": "sim.runs.replay",
    "run": "sim.runs.run",
    "shrink_episode": "sim.search.explore",
}


if not TYPE_CHECKING:  # a type checker would take it to mean that any misspelt name exists

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'sim' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)


# With no `__dir__`: freezegun reads all that it lists, which would import everything under a frozen clock.
__all__ = sorted(_HOMES)
