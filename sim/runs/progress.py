"""Saves a run's episodes as they end, and decides whether another may start."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from mock_mcp.errors import BadInput
from mock_mcp.files import write_atomically
from sim.play.sources import source_digest
from sim.runs.executor import Executor
from sim.runs.folder import INTERRUPTED, Run
from sim.runs.gate import best_case
from sim.runs.job import Job, Played
from sim.runs.outcome import Outcome, Spend
from sim.scenario.model import Scenario

Watch = Callable[[Run, Outcome], None]


class _Unsaved(Exception):
    pass


class Progress:
    def __init__(self, run: Run, watch: Watch | None, started: float, spent: Spend) -> None:
        self.run, self.watch, self._started = run, watch, started
        self.spend, self.failures = spent, Counter[str]()
        self.reason_to_stop = spent.exhausts(run.info.settings)
        for outcome in run.outcomes:
            self._count(outcome)

    def follow(self, executor: Executor, scenarios: Mapping[str, Scenario]) -> None:
        run = self.run
        try:
            executor.drive(lambda: executor.each(self._jobs(scenarios), executor.play, self._save))
        except KeyboardInterrupt:
            self.reason_to_stop = INTERRUPTED
        except _Unsaved as error:
            self.reason_to_stop = str(error)
        except BadInput:
            if not run.outcomes:  # so that the mended command can use the same folder
                (run.path / "run.json").unlink()
            raise
        finally:
            run.release()
        order = {name: at for at, name in enumerate(scenarios)}
        run.outcomes.sort(key=lambda outcome: (order[outcome.scenario], outcome.trial))
        run.info.stopped = self.reason_to_stop if run.missing else None
        if run.stopped:
            with suppress(OSError):  # the disk may be the reason
                run.save_info()

    def _jobs(self, scenarios: Mapping[str, Scenario]) -> Iterator[Job]:
        finished = {(outcome.scenario, outcome.trial) for outcome in self.run.outcomes}
        for name, trial in self.run.plan():
            if self.reason_to_stop:
                return
            if (name, trial) not in finished:
                yield Job(scenarios[name], trial)

    def _save(self, job: Job, played: Played) -> None:
        path = self.run.file(played.outcome.scenario, played.outcome.trial)
        try:
            self._note(played.sources)
            write_atomically(path, played.content)
        except OSError as error:
            raise _Unsaved(f"{path} could not be written ({error.strerror})") from None
        self.run.outcomes.append(outcome := played.outcome.at(path))
        self._count(outcome)
        if self.watch:
            self.watch(self.run, outcome)

    def _note(self, sources: tuple[str, ...]) -> None:
        """Before the episode is saved, so that none is on disk whose code the run does not know."""
        known = self.run.info.sources
        new = {file: source_digest(file, self._started) for file in sources if file not in known}
        if found := {file: digest for file, digest in new.items() if digest}:
            known.update(found)
            self.run.save_info()

    def _count(self, outcome: Outcome) -> None:
        settings = self.run.info.settings
        self.spend += outcome.spend
        if spent := self.spend.exhausts(settings):
            self.reason_to_stop = spent
        elif settings.stop_early and outcome.verdict == "fail":
            self.failures[outcome.scenario] += 1
            if outcome.unsafe or best_case(self.run, self.failures) < settings.threshold - 1e-9:
                self.reason_to_stop = "the gate had already failed"
