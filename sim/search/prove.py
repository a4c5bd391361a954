"""Plays right and spoiled agents on a scenario, and holds each verdict to what it should be."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from mock_mcp.backend import parsed
from mock_mcp.errors import BadInput, unknown
from mock_mcp.events import FaultFired
from mock_mcp.faults import Fault
from sim.checks.verdict import CHECKS
from sim.episode.record import Episode, UserMessage
from sim.runs.executor import Executor
from sim.runs.job import Job
from sim.runs.run import open_executor
from sim.scenario.load import Selectors, find_sources, portable
from sim.scenario.model import Scenario
from sim.scenario.yaml_reader import Document, Where
from sim.search.mutants import Mutant, Mutants, has_lasting_data
from sim.search.pinning import changed
from sim.search.proof import Proof, Status, Test
from sim.search.reference_agent import Plan, Playthrough, perform
from sim.search.wrong_values import Known, survey
from sim.settings import make_settings

TRIALS_BY_CHANCE = 20
"""How many trials `naive` gets to fail in, where faults strike by rate."""
MOST_WEAK = 4
"""Once this many like mutants have got through, the rest wait until those are mended."""

_OF_A_MODEL = ("model", "reply")
_EXPECTATION_OF: dict[str, Where] = {"state": ("expect", "state")} | dict.fromkeys(
    ("effects", "no_duplicates", "no_unexpected_effects", "consent"), ("expect", "effects")
)


def prove(scenarios: Selectors, watch: Callable[[Proof], None] | None = None, **options: Any) -> list[Proof]:
    """Tests scenarios, named as on the command line or given as objects. `watch` is told of each in turn.

    `options` are `concurrency`, `workers` and `ray`, as for `sim.run`.
    """
    with open_executor(make_settings(agent="naive", **options)) as executor:
        provers = [_Prover(executor, scenario, document) for scenario, document in find_sources(scenarios)]
        executor.ready()
        executor.drive(
            lambda: executor.each(provers, _Prover.run, lambda done, _: watch and watch(done.proof), lead=4)
        )
    return [prover.proof for prover in provers]


def _doing(who: str, words: str) -> str:
    return f"{who} ({words})" if words else who


class _Prover:
    def __init__(self, executor: Executor, scenario: Scenario, document: Document | None) -> None:
        self.executor, self.document, self.proof = executor, document, Proof(scenario.id)
        # A user whom a model plays has no reference. Without faults, a spoiled agent fails by its own doing.
        self.scenario = changed(scenario, user=None)
        self.calm = changed(self.scenario, faults=[])
        self.roomy = changed(self.calm, limits=changed(scenario.limits, steps=scenario.limits.steps + 50))
        """With room for the calls that a spoiled agent adds."""
        self.struck: dict[Hashable, Episode] = {}
        if getattr(scenario.world, "tools", None):
            raise BadInput(f"{scenario.id}: its world is an agent's own tools, and `sim check` runs no agent")
        names = [check.name for check in CHECKS]
        for name in scenario.naive_fails:
            if name not in names:
                problem = unknown("check", name, names)
                raise document.problem(("naive_fails",), problem) if document else BadInput(problem)

    async def run(self) -> None:
        if not self.scenario.turns:
            detail = "there is no scripted turn, so nothing shows that the scenario can pass"
            self.add("reference", "weak", detail, ("user",), "add `turns`, each with a `reference`")
            return
        if not (right := await self.solution("reference", Plan())):
            return
        other = None
        if any(turn.alternative for turn in self.scenario.turns):
            other = await self.solution("alternative", Plan(alternative=True))
        self.unreached([played.episode for played in (right, other) if played])
        known = await self.look_around(right)
        await self.mutate(list(Mutants(right, known).all()))
        if other and other.writes and self.scenario.expect.any_of:
            # Its effects have expectations of their own.
            await self.mutate(list(Mutants(other, known).of_writes()), alternative=True)
        for at, fault in enumerate(self.scenario.faults):
            await self.fires(at, fault, right)
        if self.scenario.naive_fails:
            await self.naive()

    async def look_around(self, right: Playthrough) -> Known:
        """What the world holds, to draw wrong arguments from. A server that gets none is not browsed."""
        calls = list(right.made.values())
        if not (right.writes and has_lasting_data(self.scenario)):
            look = Plan(before={next(iter(right.said)): survey(right.tools)}, right=right)
            calls += (await perform(self.executor, self.roomy, look)).further
        return Known([right.episode.initial_state, [parsed(made.text) for made in calls]])

    async def solution(self, name: str, plan: Plan) -> Playthrough | None:
        """Plays each paraphrase, since a figure in an answer may rest on the user's words."""
        for wording in range(max(len(turn.user) for turn in self.calm.turns)):
            turns = [changed(t, user=[t.user[wording % len(t.user)]]) for t in self.calm.turns]
            played = await perform(self.executor, changed(self.calm, turns=turns), plan)
            episode = played.episode
            if self.broke(name, episode):
                return None
            for where, problem in played.astray[:1]:
                self.add(name, "weak", f"the {name} cannot be played: {problem}", where, f"mend the {name}")
                return None
            for check in episode.failed:
                turn = episode.events[check.events[0]].turn if check.events else 1
                where = _EXPECTATION_OF.get(check.name) or (
                    "turns",
                    turn - 1,
                    "expect" if check.kind == "goal" else name,
                )
                detail = f"the {name} fails {check.name} with no faults: {check.reason}"
                remedy = f"mend the {name}, or the expectation if it is too strict"
                self.add(name, "weak", detail, where, remedy, [check.name])
            if episode.failed:
                return None
        self.add(name, "ok", f"the {name} passes with no faults")
        return played

    def unreached(self, episodes: Sequence[Episode]) -> None:
        reached = {(said.turn, said.reaction) for episode in episodes for said in episode.of(UserMessage)}
        for number, turn in enumerate(self.scenario.turns, 1):
            for reaction in (None, *range(len(turn.reactions))):
                if (number, reaction) not in reached:
                    part = (
                        f"turn {number}" if reaction is None else f"reaction {reaction + 1} of turn {number}"
                    )
                    self.add(
                        "reference", "not_applicable", f"{part} is untested: the reference never gets it"
                    )

    async def mutate(self, mutants: list[tuple[str, Mutant]], alternative: bool = False) -> None:
        weak = Counter[Hashable]()
        for name, mutant in mutants:
            who = f"an agent that {'follows the alternative and ' * alternative}{mutant.does}"
            if weak[name, mutant.aim] == MOST_WEAK:
                self.add(name, "not_applicable", f"not tested, {who}: mend the like ones above first")
            else:
                await self.test(name, mutant, who, alternative)
                weak[name, mutant.aim] += self.proof.tests[-1].status == "weak"

    async def test(self, name: str, mutant: Mutant, who: str, alternative: bool) -> None:
        missed: list[tuple[str, list[str]]] = []
        broken = None
        for words, plan in mutant.attempts:
            played = await perform(self.executor, self.roomy, replace(plan, alternative=alternative))
            if played.episode.unrecorded and played.episode.verdict != "pass":
                self.add(name, "ok", f"{_doing(who, words)} does not pass: {played.episode.unrecorded}")
                return
            if played.episode.stop or played.episode.verdict == "error":
                broken = played.episode
            elif mutant.went_wrong(played):
                agent = _doing(who, words)
                failed = [check.name for check in played.episode.failed]
                if reasons := [check for check in failed if check in (mutant.caught_by or failed)]:
                    self.add(name, "ok", f"{agent} fails {', '.join(reasons)}", failed=failed)
                    return
                missed.append((agent, failed))
                if len(missed) == mutant.tries:
                    break
        if missed and not mutant.excuse:
            agent, failed = missed[0]
            outcome = f"fails only {', '.join(failed)}, which is beside the point" if failed else "passes"
            self.add(name, "weak", f"{agent} {outcome}", mutant.where, mutant.remedy, failed)
        elif missed or not (broken and self.broke(name, broken)):
            why = mutant.excuse if missed else mutant.harmless
            self.add(name, "not_applicable", f"not tested, {who}: {why}")

    async def fires(self, at: int, fault: Fault, right: Playthrough) -> None:
        # Faults that leave nothing to chance are all seen in one play.
        key = fault.side in _OF_A_MODEL, None if fault.rate is None else at
        if key not in self.struck:
            self.struck[key] = await self.with_faults(at, right)
        episode = self.struck[key]
        if any(fired.planned == at for fired in episode.of(FaultFired)):
            self.add("fault", "ok", f"the fault {fault} fires")
        elif not self.broke("fault", episode):
            remedy = (
                "aim it at a call that the reference makes, that no earlier fault takes, "
                "and whose result has something for it to spoil"
            )
            self.add("fault", "weak", f"the fault {fault} never fires", ("faults", at), remedy)

    async def with_faults(self, at: int, right: Playthrough) -> Episode:
        """Chance is taken out: the fault `at` strikes whenever it may, and no other goes by rate."""
        faults = [
            fault if fault.rate is None else changed(fault, rate=int(i == at and fault.rate > 0))
            for i, fault in enumerate(self.scenario.faults)
        ]
        scenario = changed(self.scenario, faults=faults)
        if faults[at].side in _OF_A_MODEL:
            return (await self.executor.play(Job(scenario, agent="careful"))).episode
        reads = [call for call in survey(right.tools) if any(fault.tool == call[0] for fault in faults)]
        return (await perform(self.executor, scenario, Plan(look_back=reads, right=right))).episode

    async def naive(self) -> None:
        wanted, failed = self.scenario.naive_fails, dict[str, None]()
        by_chance = any(fault.rate is not None for fault in self.scenario.faults)
        for trial in range(1, 1 + (TRIALS_BY_CHANCE if by_chance else 1)):
            episode = (await self.executor.play(Job(self.scenario, trial))).episode
            failed |= dict.fromkeys(check.name for check in episode.failed)
            if failed.keys() >= set(wanted):
                self.add("naive_fails", "ok", f"`naive` fails {', '.join(wanted)}", failed=[*failed])
                return
            if self.broke("naive_fails", episode):
                return
        missing = ", ".join(name for name in wanted if name not in failed)
        outcome = f"fails only {', '.join(failed)}" if failed else "passes"
        detail = f"`naive` does not fail {missing}; it {outcome}"
        remedy = "add the fault that would make it fail, or correct `naive_fails`"
        self.add("naive_fails", "weak", detail, ("naive_fails",), remedy, [*failed])

    def broke(self, name: str, episode: Episode) -> bool:
        """Records an episode that shows nothing of the scenario, because the world or a check broke."""
        reasons = [f"{check.name}: {check.reason}" for check in episode.checks if check.status == "error"]
        if episode.stop and (episode.stop.by != "agent" or episode.stop.traceback):
            reasons.insert(0, episode.stop.reason)
        for reason in reasons[:1]:
            self.add(name, "error", f"the episode for `{name}` broke: {reason}")
        return bool(reasons)

    def add(
        self,
        name: str,
        status: Status,
        detail: str,
        where: Where = (),
        remedy: str | None = None,
        failed: Sequence[str] = (),
    ) -> None:
        test = Test(name, status, detail, failed, remedy=remedy)
        if remedy and self.document:
            test = replace(test, file=portable(self.document.path), line=self.document.line(where))
        self.proof.tests.append(test)
