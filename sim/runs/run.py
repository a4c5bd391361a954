"""Runs k trials of each scenario, and saves each episode as it ends."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Unpack

from mock_mcp.errors import BadInput
from mock_mcp.faults import Fault
from sim.runs.folder import Run, RunInfo
from sim.runs.outcome import Outcome
from sim.scenario.load import Selector, find_scenarios
from sim.scenario.model import Scenario
from sim.scenario.validate import fault_problem, known_tools
from sim.settings import Options, make_settings

Watch = Callable[[Run, Outcome], None]


def run(
    scenarios: Selector | Iterable[Selector],
    *,
    out: str | Path | None = None,
    watch: Watch | None = None,
    **options: Unpack[Options],
) -> Run:
    """Runs scenarios, named as on the command line or given as objects. `options` are those of `Settings`.

    `watch` is told of each episode as it ends.
    """
    from sim.play.stage import preflight
    from sim.runs.local import play_all

    settings = make_settings(**options)
    found = with_faults(
        find_scenarios([scenarios] if isinstance(scenarios, Selector) else scenarios), settings.faults
    )
    preflight(settings)
    digests = {scenario.id: digest(scenario) for scenario in found}
    info = RunInfo(started_at=datetime.now(UTC), settings=settings, scenarios=digests)
    result = Run.create(info, Path(out) if out else None)

    def record(outcome: Outcome) -> None:
        result.outcomes.append(outcome)
        if watch:
            watch(result, outcome)

    by_id = {scenario.id: scenario for scenario in found}
    try:
        play_all(settings, ((by_id[name], trial) for name, trial in result.plan()), result.path, record)
    except KeyboardInterrupt:
        result.stopped = "interrupted"
    order = {name: at for at, name in enumerate(digests)}
    result.outcomes.sort(key=lambda outcome: (order[outcome.scenario], outcome.trial))
    return result


async def arun(
    scenarios: Selector | Iterable[Selector], *, out: str | Path | None = None, **options: Unpack[Options]
) -> Run:
    """`run` in a thread, so that the caller's event loop goes on. Cancelling it does not stop the run."""
    return await asyncio.to_thread(lambda: run(scenarios, out=out, **options))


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
    return hashlib.sha256(scenario.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]
