"""What the commands that grade a run share: the judge, the floors, and logging to MLflow."""

import shlex
from pathlib import Path

from sim.checks.verdict import custom_check
from sim.cli.compare import fetch_rulings
from sim.cli.options import REPORT, Logging, Output
from sim.judges import open_judge
from sim.judges.doubts import has_doubts, settle
from sim.judges.runs import judge_run, with_rulings
from sim.report.document import run_document
from sim.report.html.run import run_page
from sim.report.terminal import print_run
from sim.runs.folder import Run
from sim.runs.gate import decide, run_objection
from sim.runs.judged import rule_on
from sim.runs.rescore import rescore
from sim.runs.stages import parse_floors, save_stages
from sim.text.display import counted
from sim.tracking import log_run

EPISODES_AFTER_A_RUN = 100
"""Reading an episode back costs more than the harness adds to playing it, so a run's own report holds few."""


class Scoring:
    """Made before any work, so that a wrong option costs nothing."""

    def __init__(
        self, judge: str | None, rules: list[str] | None, floors: list[str] | None, enforce: bool | None
    ) -> None:
        self.floors, self.enforce, self.rules = parse_floors(floors or ()), enforce, rules or ()
        self.judge = open_judge(judge) if judge else None

    def score(self, show: Output, run: Run, may_change: bool = True) -> None:
        """Before the report: judges the run, and saves its stage table."""
        if self.judge and not run.interrupted:
            with show.log.status(f"Asking {self.judge.model}…"):
                settle(run, self.judge)
                judge_run(run, self.judge, self.rules)
            for at, episode in with_rulings(run) if may_change else ():
                run.replace(at, episode)
        save_stages(run, self.floors, self.enforce)

    def again(
        self,
        show: Output,
        source: Path,
        checks: list[str],
        rulings: dict[str, bool],
        out: Path | None,
        mode: Logging,
        verbose: bool,
    ) -> int:
        """Scores a saved run, in a copy if any episode changes. Returns the exit status."""
        saved = Run.load(source)
        fetch_rulings(show, saved, mode)
        rule_on(saved, rulings)
        to_change = self.judge is not None and any(map(has_doubts, saved.outcomes))
        if self.judge and not (to_change or out):
            judge_run(saved, self.judge, self.rules)
            to_change = any(
                episode.verdict != saved.outcomes[at].verdict for at, episode in with_rulings(saved)
            )
        run = rescore(saved, [custom_check(check) for check in checks], out, to_change=to_change)
        self.score(show, run, may_change=run is not saved)
        changed = sum(
            old.verdict != new.verdict for old, new in zip(saved.outcomes, run.outcomes, strict=True)
        )
        show.result(run, lambda run: run_document(run) | {"verdicts_changed": changed}, print_run, verbose)
        if run is not saved:
            note = f"Verdicts changed: {changed:,}. The scored copy is {run.path}; {source} is as it was."
            show.console.print(note, soft_wrap=True)
        return conclude(show, run, mode)


def conclude(show: Output, run: Run, mode: Logging) -> int:
    """After the report: leaves the HTML one, logs to MLflow, and returns the exit status."""
    show.leave_report(lambda: run_page(run, run_objection(run), EPISODES_AFTER_A_RUN), run.path / REPORT)
    again = f"sim score {shlex.quote(str(run.path))}"
    with show.unless_down(remedy=f"No episode is lost; log them later with: {again}"):
        if not run.interrupted and (logged := log_run(run, mode)):
            show.say(f"MLflow: {counted(logged.episodes, 'episode')} logged; see them with `sim ui`.", "dim")
            if left := logged.left_out:
                show.say(f"{left:,} were left out (failures go first). Add them: {again} --mlflow all", "dim")
    return decide(run).status
