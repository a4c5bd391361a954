"""What the commands that grade share: the judge, the floors, and logging to MLflow."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from sim.cli.options import Output
    from sim.runs.folder import Run

JudgeModel = Annotated[
    str | None,
    typer.Option(
        "--judge",
        metavar="PROVIDER:/MODEL",
        help="The language model that judges answers.",
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option("--rule", help="A rule for the compliance judge, in place of the defaults."),
]
Floors = Annotated[
    list[str] | None,
    typer.Option("--floor", metavar="SCORER=RATE", help="Set a scorer's floor, its lowest acceptable rate."),
]
EnforceFloors = Annotated[
    bool | None,
    typer.Option(
        "--enforce-floors/--no-enforce-floors",
        help="Fail if a scorer is below its floor.",
    ),
]
Logging = Annotated[
    Literal["auto", "all", "off"], typer.Option(help="auto logs up to 100 episodes, failures first.")
]


class Scoring:
    """Made before any work, so that a wrong option costs nothing."""

    def __init__(
        self, judge: str | None, rules: list[str] | None, floors: list[str] | None, enforce: bool | None
    ) -> None:
        from sim.judges import RULES, open_judge
        from sim.runs.stages import parse_floors

        self.floors, self.enforce, self.rules = parse_floors(floors or ()), enforce, rules or RULES
        self.judge = open_judge(judge) if judge else None

    def score(self, show: "Output", run: "Run", may_change: bool = True) -> None:
        """Before the report: judges the run, and saves its stage table."""
        from sim.judges.doubts import settle
        from sim.judges.runs import judge_run, with_rulings
        from sim.runs.stages import save_stages

        if self.judge and not run.interrupted:
            with show.log.status(f"Asking {self.judge.model}…"):
                settle(run, self.judge)
                judge_run(run, self.judge, self.rules)
            for at, episode in with_rulings(run) if may_change else ():
                run.replace(at, episode)
        save_stages(run, self.floors, self.enforce)

    def conclude(self, show: "Output", run: "Run", mode: Logging) -> int:
        """After the report: leaves the HTML one, logs to MLflow, and returns the exit status."""
        from sim.cli.html import EPISODES_AFTER_A_RUN, FILE, leave_report
        from sim.report.html.run import run_page
        from sim.runs.gate import decide, run_objection

        leave_report(show, lambda: run_page(run, run_objection(run), EPISODES_AFTER_A_RUN), run.path / FILE)
        if not run.interrupted:
            _log(show, run, mode)
        return decide(run).status


@contextmanager
def unless_down(show: "Output", loss: str = "Not logged", remedy: str = "") -> Iterator[None]:
    """MLflow's failure costs a note, and never changes the exit status."""
    from sim.text.display import visible
    from sim.tracking import Unavailable

    show.stdout.flush()
    try:
        yield
    except Unavailable as error:
        show.log.print(visible(f"{loss}: {error}."), style="yellow")
        if remedy:
            show.log.print(visible(remedy), style="yellow", soft_wrap=True)


def fetch_rulings(show: "Output", run: "Run", mode: Logging) -> None:
    """Saves what people have said in MLflow of the run's compliance findings."""
    from sim.runs.judged import flags_of

    if mode != "off" and flags_of(run):
        from sim.tracking.runs import fetch_rulings

        with unless_down(show, "People's rulings were not read"):
            fetch_rulings(run)


def _log(show: "Output", run: "Run", mode: Logging) -> None:
    from sim.text.display import counted, visible
    from sim.tracking import log_run

    again = f"sim score {shlex.quote(str(run.path))}"
    with unless_down(show, remedy=f"No episode is lost; log them later with: {again}"):
        if logged := log_run(run, mode):
            note = f"MLflow: {counted(logged.episodes, 'episode')} logged; see them with `sim ui`."
            if logged.left_out:
                note += (
                    f"\n{logged.left_out:,} were left out (failures go first). Add them: {again} --mlflow all"
                )
            (show.log if show.console.quiet else show.console).print(
                visible(note), style="dim", soft_wrap=True
            )
