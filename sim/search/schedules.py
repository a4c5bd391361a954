"""Tries each fault at each call, and then at the calls that those faults bring out."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

from mock_mcp.events import FaultFired, ToolCall
from mock_mcp.faults import Fault
from sim.checks.ledger import unseen
from sim.episode.record import Episode, Score
from sim.runs.job import Played
from sim.scenario.model import Scenario
from sim.scenario.validate import checks_something
from sim.search import oracle
from sim.search.causes import already_unsafe, cause, classify, remedy, repeats
from sim.search.exploration import Cell, Finding, Grid, Row
from sim.search.pinning import changed
from sim.search.runner import Bill, Runner
from sim.search.sites import ORDER, TARGETS, Site, course, recovery, sites
from sim.settings import is_endpoint


@dataclass(eq=False)
class Start:
    """A scenario's baseline, and what has been filed under it."""

    scenario: Scenario
    """With its own faults only if it needs them."""
    grid: Grid
    kinds: list[str]
    baseline: Episode
    noisy: bool
    """Its expectations are only samples of what a language model does."""
    by_cause: dict[Hashable, Finding] = field(default_factory=dict)
    by_faults: dict[Hashable, Finding] = field(default_factory=dict)

    @cached_property
    def enough(self) -> Callable[[Episode], bool] | None:
        """When a schedule can stop. Beside a baseline that fails, only the whole episode tells."""
        usual = Counter(effect.turn for effect in self.baseline.effects)
        return None if self.baseline.failed else partial(already_unsafe, usual)


@dataclass(frozen=True)
class Lead:
    """A finding's first episode, which is yet to be shrunk."""

    finding: Finding
    episode: Episode
    check: Score
    needed: int
    """How many of its faults, from the first, the scenario's expectations rest on."""
    baseline: Episode | None = None
    """The finding is what goes wrong beyond this."""

    def shows_in(self, episode: Episode) -> bool:
        return repeats(episode, self.episode, self.check, self.baseline)


@dataclass(frozen=True)
class _Branch:
    """A call at which to try faults, and the schedule that leads to it."""

    start: Start
    faults: tuple[Fault, ...]
    calls: list[Site]
    site: Site
    row: Row
    rank: tuple[int, ...]
    courses: set[Hashable] = field(default_factory=set)


class Search:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.result, self.leads = runner, runner.result, list[Lead]()
        self._derived: set[str] = set()
        self._queue: list[tuple[_Branch, str]] = []

    async def begin(self, scenarios: Iterable[Scenario]) -> None:
        """Plays the baselines, and plans the schedules of one fault."""
        await self.runner.each(scenarios, self._baseline, self._plan)

    def _plan(self, scenario: Scenario, baseline: tuple[Played, str]) -> None:
        played, note = baseline
        self.runner.start_from(played)
        episode, file = played.episode, self.runner.keep(played, f"{scenario.id}-baseline")
        grid = Grid(
            scenario=scenario.id, title=scenario.title, baseline=file, verdict=episode.verdict, note=note
        )
        self.result.grids.append(grid)
        # There is no killing an agent that runs elsewhere.
        kinds = [kind for kind in self.result.kinds if not is_endpoint(episode.agent) or kind != "crash"]
        start = Start(
            episode.scenario,
            grid,
            kinds,
            episode,
            scenario.id in self._derived and oracle.is_sampled(episode),
        )
        if episode.failed:
            self.file_as_it_is(episode, episode.failed[0], file)
        if not episode.stop:
            calls = list(sites(episode))
            self._branch(start, (), calls, calls, ())

    def file_as_it_is(self, episode: Episode, check: Score, file: str) -> None:
        """An episode that fails with no fault added is a finding by itself."""
        finding = finding_of(episode, check, episode.of(FaultFired), file)
        finding.schedules.append(finding.faults)
        self.result.findings.append(finding)
        self.leads.append(Lead(finding, episode, check, 0))

    async def run(self) -> None:
        """A schedule leads only to longer ones, so all of one length can be played side by side."""
        while (
            self._queue and (left := self.result.budget - self.result.schedules) and not self.result.stopped
        ):
            level, self._queue = sorted(self._queue, key=lambda entry: _rank(*entry))[:left], []
            await self.runner.each(level, self._play, self._enter)

    async def _baseline(self, scenario: Scenario, bill: Bill) -> tuple[Played, str]:
        played = await self.runner.play(changed(scenario, faults=[]), bill)
        notes = []
        if not checks_something(scenario):
            self._derived.add(scenario.id)
            played = await oracle.with_expectations(self.runner, played, bill)
            scenario = changed(played.episode.scenario, faults=scenario.faults)
            notes.append(oracle.summary(scenario))
        if scenario.faults and played.outcome.verdict == "pass":
            notes.append("The faults listed in the scenario were switched off for this search.")
        elif scenario.faults:  # as when it expects the agent to give up in an outage
            played = await self.runner.play(scenario, bill)
            notes.append("It does not pass without its own faults, so they stay in every schedule.")
        episode = played.episode
        if episode.stop:
            notes.append(
                f"It was not searched, as its baseline ended early: {episode.stop.reason.rstrip('.')}."
            )
        elif episode.failed:
            names = ", ".join(check.name for check in episode.failed)
            notes.append(f"Its baseline already fails {names}; a finding is what a fault makes worse.")
        if not episode.stop and not any(call.write for call in episode.of(ToolCall)):
            notes.append("It makes no write, so there is no duplicate to find.")
        if doubt := unseen(episode):
            notes.append(f"Note: {doubt}.")
        return played, " ".join(notes)

    def _branch(
        self,
        start: Start,
        faults: tuple[Fault, ...],
        calls: list[Site],
        wanted: list[Site],
        rank: tuple[int, ...],
    ) -> None:
        for site in wanted:
            if site.struck or not (fitting := [kind for kind in start.kinds if site.takes(kind)]):
                continue
            row = Row(
                after=list(map(str, faults)),
                tool=site.tool,
                nth=site.nth,
                turn=site.turn,
                target=site.target,
                args=site.args,
            )
            start.grid.rows.append(row)
            branch = _Branch(start, faults, calls, site, row, rank)
            for kind in fitting:
                # A read commits nothing, whichever way it is lost.
                if (site.target, kind) == ("read", "lost_response") and "lost_request" in fitting:
                    row.cells[kind] = Cell(mark="same", reason="to a read, it is the same as lost_request")
                    continue
                row.cells[kind] = Cell()
                self._queue.append((branch, kind))

    async def _play(self, schedule: tuple[_Branch, str], bill: Bill) -> tuple[Played, bool]:
        """Also says whether what it shows is sampling noise."""
        branch, kind = schedule
        scenario = branch.start.scenario
        faults = [*scenario.faults, *branch.faults, branch.site.fault(kind)]
        enough, baseline = branch.start.enough, branch.start.baseline
        played = await self.runner.play(changed(scenario, faults=faults), bill, enough=enough)
        mark, check = classify(played.episode, baseline) if branch.start.noisy else (None, None)
        if mark == "unsafe" and check:
            return played, await oracle.is_noise(self.runner, played.episode, check, baseline, bill)
        return played, False

    def _enter(self, schedule: tuple[_Branch, str], outcome: tuple[Played, bool]) -> None:
        (branch, kind), (played, noise) = schedule, outcome
        episode = played.episode
        start, faults = branch.start, (*branch.faults, branch.site.fault(kind))
        own = start.scenario.faults
        self.result.schedules += 1
        file = self.runner.keep(played, f"{start.scenario.id}-{self.result.schedules}")
        added = [fired for fired in episode.of(FaultFired) if fired.planned >= len(own)]
        mark, check = classify(episode, start.baseline)
        broken = "; ".join(each.reason for each in episode.checks if each.status == "error")
        reason = check.reason if check else episode.stop.reason if episode.stop else broken
        if noise:
            mark, reason = "known", oracle.NOISE
        elif check and mark != "misled":
            self._file(start, episode, check, added, file)
        # A fault that finds nothing to strike at its call waits for a later one, which has a row of its own.
        site, last = branch.site, len(own) + len(faults) - 1
        here = any((f.planned, f.tool, f.nth) == (last, site.tool, faults[-1].call) for f in added)
        waited = not here and any(fired.planned == last for fired in added)
        if not here and mark != "error" and (waited or not check):
            # An agent that chooses its calls by chance may never have made this one.
            made = any((other.tool, other.nth) == (site.tool, site.nth) for other in sites(episode))
            mark, reason = (
                ("no_effect", "") if made else ("not_run", "the agent did not make this call again")
            )
        failed = [check.name for check in episode.failed]
        branch.row.cells[kind] = Cell(mark=mark, failed=failed, reason=reason, episode=file)
        # Nothing that a further fault does can take a violation back.
        whole = here and len(added) == len(faults)
        if len(faults) < self.result.depth and whole and mark not in ("unsafe", "error"):
            self._deepen(branch, kind, faults, episode)

    def _deepen(self, branch: _Branch, kind: str, faults: tuple[Fault, ...], episode: Episode) -> None:
        calls = list(sites(episode))
        if not (extra := recovery(branch.calls, branch.site, calls)):
            return
        if (went := course(episode)) in branch.courses:
            cell = branch.row.cells[kind]
            cell.reason = cell.reason or "it set off the same calls as an earlier fault here"
            return
        branch.courses.add(went)
        self._branch(branch.start, faults, calls, extra, _rank(branch, kind))

    def _file(self, start: Start, episode: Episode, check: Score, added: list[FaultFired], file: str) -> None:
        new = finding_of(episode, check, added, file)
        faults = tuple((fault.tool, fault.fault) for fault in added)
        # If its last faults, or its first, break the check by themselves, the rest are no part of the cause.
        parts = [*(faults[at:] for at in range(len(faults))), *(faults[:at] for at in range(1, len(faults)))]
        known = (start.by_faults.get((check.name, part)) for part in parts)
        finding = next(filter(None, known), None) or start.by_cause.setdefault((check.name, new.cause), new)
        start.by_faults.setdefault((check.name, faults), finding)
        if new.faults not in finding.schedules:  # as when a fault waited for the call of another row
            finding.schedules.append(new.faults)
        if finding is new and check.kind == "safety":
            self.result.findings.append(new)
            self.leads.append(Lead(new, episode, check, len(start.scenario.faults), start.baseline))
        elif finding is new:
            self.result.unfinished.append(new)


def finding_of(episode: Episode, check: Score, faults: list[FaultFired], file: str) -> Finding:
    # An episode that took its process with it has no events, so all its faults are suspects.
    suspects = [str(fault) for fault in episode.scenario.faults if episode.lost]
    return Finding(
        scenario_id=episode.scenario.id,
        check=check.name,
        kind=check.kind,
        cause=f"it is run with {', '.join(suspects)}" if suspects else cause(episode, faults),
        remedy=remedy(episode, faults),
        reason=check.reason,
        faults=suspects or [fault.label for fault in faults],
        schedules=[],
        episode=file,
    )


def _rank(branch: _Branch, kind: str) -> tuple[int, ...]:
    """Writes first, and the likeliest kind at every call before the next kind."""
    return *branch.rank, TARGETS.index(branch.site.target), ORDER.index(kind)
