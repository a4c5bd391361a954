"""Runs k trials of each scenario, and saves each episode as it ends."""

import asyncio
import hashlib
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Unpack

from mock_mcp.errors import BadInput
from mock_mcp.faults import Fault
from mock_mcp.loading import file_in
from sim.runs.executor import Executor
from sim.runs.folder import Run, RunInfo
from sim.runs.outcome import NOTHING, Spend
from sim.runs.pool import Pool
from sim.runs.progress import Progress, Watch
from sim.runs.resume import resumed
from sim.scenario.load import Selectors, find_scenarios
from sim.scenario.model import Scenario
from sim.scenario.validate import fault_problem, known_tools
from sim.settings import SCRIPTED, Options, Settings, make_settings


def run(
    scenarios: Selectors,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    watch: Watch | None = None,
    spent: Spend = NOTHING,
    **options: Unpack[Options],
) -> Run:
    """Runs scenarios, named as on the command line or given as objects. `options` are those of `Settings`.

    `watch` is told of each episode as it ends. `spent` is what is already gone of the budget.
    """
    started, settings = time.time(), make_settings(**options)
    with open_executor(settings) as executor:
        found = find_scenarios(scenarios)
        by_id = {scenario.id: scenario for scenario in with_faults(found, settings.faults)}
        _need_a_user_model(found, settings)
        info = RunInfo(
            started_at=datetime.now(UTC),
            settings=settings,
            scenarios={name: digest(scenario) for name, scenario in by_id.items()},
            agent_code=executor.ready(),
        )
        result = (resumed if resume else Run.create)(info, Path(out) if out else None)
        Progress(result, watch, started, spent).follow(executor, by_id)
    return result


async def arun(scenarios: Selectors, *, out: str | Path | None = None, **options: Unpack[Options]) -> Run:
    """`run` in a thread, so that the caller's event loop goes on. Cancelling it does not stop the run."""
    return await asyncio.to_thread(lambda: run(scenarios, out=out, **options))


def open_executor(settings: Settings, with_input: bool = False) -> Executor:
    if not settings.workers and not settings.ray:
        from sim.runs.local import InProcess

        return InProcess(settings)
    parts = (settings.agent, settings.model, settings.user_model or "", *settings.checks)
    if not all(isinstance(part, str) for part in parts):
        raise BadInput("workers load the agent, models and checks themselves; name each by a string")
    if settings.ray:
        from sim.runs.cluster import Cluster

        return Cluster(settings)
    return Pool(settings, with_input)


def _need_a_user_model(scenarios: Iterable[Scenario], settings: Settings) -> None:
    if (settings.user_model or settings.model) == SCRIPTED:
        for scenario in (scenario for scenario in scenarios if scenario.user):
            raise BadInput(f"{scenario.id}: a language model plays its `user`; name one with --user-model")


def with_faults(scenarios: Sequence[Scenario], faults: Sequence[Fault]) -> list[Scenario]:
    """Adds each fault to the scenarios whose world it can strike. It must fit at least one."""
    added: dict[str, list[Fault]] = {scenario.id: [] for scenario in scenarios}
    for fault in faults:
        problems = {s.id: (tools := known_tools(s)) and fault_problem(fault, tools) for s in scenarios}
        if all(problems.values()):
            raise BadInput(f'fault "{fault}": {next(iter(problems.values()))}')
        for name in (name for name, problem in problems.items() if not problem):
            added[name].append(fault)
    # First, so that one given for this run wins where two strike the same call.
    return [s.model_copy(update={"faults": [*added[s.id], *s.faults]}) for s in scenarios]


def digest(scenario: Scenario) -> str:
    """Of its content and, if its world is a file of the user's, of that too."""
    file = file_in(scenario.world) or getattr(scenario.world, "recorded", None)
    world = Path(file).read_bytes() if file else b""
    return hashlib.sha256(scenario.model_dump_json(exclude_defaults=True).encode() + world).hexdigest()[:16]
