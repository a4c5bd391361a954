"""Searches scenarios, or cuts down an episode that has already failed."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from mock_mcp.errors import BadInput, unknown
from mock_mcp.upstream.spec import Upstream
from sim.checks.verdict import CHECKS
from sim.episode.files import save_record
from sim.episode.normalize import marks_keys
from sim.episode.record import Episode
from sim.runs.folder import INTERRUPTED, fresh_path, make_folder
from sim.runs.job import Played, Replies
from sim.runs.replay import open_recording, refusal
from sim.runs.run import open_executor
from sim.runs.trust import trusted_agent, trusted_scenario
from sim.scenario.load import Selectors, find_scenarios
from sim.scenario.model import Scenario, Turn
from sim.search.exploration import FILE, Exploration
from sim.search.pinning import changed
from sim.search.runner import Runner, Watch
from sim.search.saving import MOST_RUNS, conclude, save_as_found
from sim.search.schedules import Search
from sim.search.sites import ORDER
from sim.settings import SCRIPTED, Settings, is_endpoint, make_settings, name_of

MOST_DEPTH = 3
FREE_BUDGET, PAID_BUDGET = 10_000, 100
"""Schedules, unless a budget is given: with the scripted model or none, and with a language model."""
PAID_CONCURRENCY = 8
"""Without a language model there is nothing to wait for, and episodes are played one at a time."""


def scenario_of(said: Sequence[str], writes: Sequence[str] = (), world: str | None = None) -> Scenario:
    """With `writes`, the agent's own tools are the world."""
    if not all(text.strip() for text in (*said, *writes)):
        raise BadInput("--say and --write take a text that is not empty")
    scenario = Scenario(id="SAID", turns=[Turn(user=[text]) for text in said])
    return changed(
        scenario, world=Upstream(tools="agent", writes=list(writes)) if writes else world or scenario.world
    )


def explore_faults(
    scenarios: Selectors,
    *,
    depth: int = 1,
    budget: int | None = None,
    kinds: Sequence[str] | None = None,
    save: str | Path | None = None,
    out: str | Path | None = None,
    share: bool = True,
    watch: Watch | None = None,
    **options: Any,
) -> Exploration:
    """`options` are those of `Settings`. Without `share`, each schedule asks the model everything anew."""
    if not 1 <= depth <= MOST_DEPTH:
        raise BadInput(f"depth {depth}: a schedule has from 1 to {MOST_DEPTH} faults")
    for kind in set(kinds or ()) - set(ORDER):
        raise BadInput(unknown("fault", kind, ORDER))
    found = find_scenarios(scenarios, needs_checks=False)
    settings = make_settings(**options)
    if settings.faults or settings.k != 1:
        raise BadInput(
            "a search chooses its own faults, and plays each schedule once; use `sim.run` for these"
        )

    async def work(search: Search) -> None:
        result, executor = search.result, search.runner.executor
        search.runner.share, result.kinds = share, [kind for kind in ORDER if not kinds or kind in kinds]
        given = options.get("concurrency")
        executor.concurrency = given or (1 if settings.model == SCRIPTED else PAID_CONCURRENCY)
        await search.begin(found)
        paid = result.spend.calls or result.spend.unseen or is_endpoint(settings.agent)
        result.budget = budget or (PAID_BUDGET if paid else FREE_BUDGET)
        if result.spend.calls:  # as by a model that the agent built
            executor.concurrency = given or PAID_CONCURRENCY
        await search.run()
        await conclude(search.runner, search.leads, Path(save) if save else None)

    return _searched(settings, work, depth, budget, save, out, watch)


def shrink_episode(
    episode: Episode | str | Path,
    *,
    budget: int | None = None,
    save: str | Path | None = None,
    out: str | Path | None = None,
    world: str | None = None,
    watch: Watch | None = None,
    **options: Any,
) -> Exploration:
    """`budget` bounds the runs. As in a replay, the file's word starts no server and calls no model."""
    recorded, source = open_recording(episode)
    if not recorded.failed:
        raise BadInput(f"{source}: its verdict is {recorded.verdict}; only a failed episode can be shrunk")
    if not isinstance(recorded.scenario.world, str) and not recorded.scenario.world.recorded:
        raise BadInput(
            f"{source}: shrinking would need its live server; run `sim explore` on its scenario file"
        )
    named = options.get("model") not in (None, SCRIPTED)
    if not named and set(recorded.models) - {SCRIPTED}:
        raise BadInput(
            f"{source}: shrinking asks questions that it has no replies to; name a model with --model"
        )
    recorded = changed(recorded, scenario=trusted_scenario(recorded, source, world))
    options["agent"] = options.get("agent") or trusted_agent(recorded, source)
    options["only_script"] = options.get("model") == SCRIPTED or (recorded.only_script and not named)
    settings = make_settings(
        **options | {"seed": recorded.seed, "transport": recorded.transport, "offline": None if named else ()}
    )
    check = min(recorded.failed, key=lambda check: check.kind != "safety")
    if not settings.checks and check.name not in {known.name for known in CHECKS}:
        raise BadInput(f"{source}: it fails {check.name}, which is not built in; name that with --check")

    async def work(search: Search) -> None:
        runner, result = search.runner, search.result
        result.budget = budget or MOST_RUNS
        runner.trial, name, original = recorded.trial, recorded.scenario.id, Played.of(recorded)
        runner.replies[name] = Replies(
            name,
            pinned=True,
            recording=original.content,
            keyed=marks_keys(recorded),
            refusal=None if named else partial(refusal, (), True),
        )
        search.file_as_it_is(recorded, check, runner.keep(original, f"{name}-original"))
        await conclude(runner, search.leads, Path(save) if save else None, result.budget)

    return _searched(settings, work, 0, budget, save, out, watch)


def _searched(
    settings: Settings,
    work: Callable[[Search], Awaitable[None]],
    depth: int,
    budget: int | None,
    save: str | Path | None,
    out: str | Path | None,
    watch: Watch | None,
) -> Exploration:
    if budget is not None and budget < 1:
        raise BadInput(f"budget {budget}: give at least 1")
    with open_executor(settings) as executor:
        executor.ready()
        now = datetime.now(UTC)
        folder = Path(out) if out else fresh_path(now, "-explore")
        if save:
            make_folder(Path(save))
        if not make_folder(folder / "episodes"):
            raise BadInput(f"{folder} already holds episodes; name another folder")
        result = Exploration(
            started_at=now, agent=name_of(settings.agent), seed=settings.seed, depth=depth, path=folder
        )
        search = Search(Runner(executor, result, watch))
        try:
            executor.drive(lambda: work(search))
        except KeyboardInterrupt:
            result.stopped = INTERRUPTED
            if save:
                save_as_found(search.leads, Path(save))
        except BadInput:
            with suppress(OSError):  # if it is empty, so that the mended command can use the same folder
                (folder / "episodes").rmdir()
            raise
    save_record(result, result.path / FILE)
    return result
