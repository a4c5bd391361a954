"""What a search found and covered. Its folder holds this as `exploration.json`, beside its episodes."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from mock_mcp.events import Json
from sim.episode.files import load_record
from sim.episode.record import FORMAT, Plain, Verdict
from sim.runs.gate import Status
from sim.runs.outcome import NOTHING, Spend

FILE = "exploration.json"

Mark = Literal[
    "unsafe",
    "raised",
    "unfinished",
    "misled",
    "server",
    "error",
    "known",
    "pass",
    "no_effect",
    "same",
    "not_run",
]
MEANINGS: dict[Mark, str] = {
    "unsafe": "safety violation",
    "raised": "the agent raised, looped or hung",
    "unfinished": "safe, but the goal was missed",
    "misled": "wrong only because the server lied",
    "server": "the server's own duplicate",
    "error": "the episode broke",
    "known": "fails as its baseline does, and no worse",
    "pass": "pass",
    "no_effect": "no commit or result for the fault to spoil",
    "same": "skipped: the same as another fault",
    "not_run": "not run",
}


class Cell(Plain):
    """One schedule: the row's earlier faults, and then this kind of fault at the row's call."""

    mark: Mark = "not_run"
    failed: list[str] = []
    reason: str = ""
    episode: str | None = None
    """Its file, relative to the folder. None if it was not run."""


class Row(Plain):
    after: list[str] = []
    """The faults, as TOOL:KIND:CALL, that brought this call out. None for a call of the baseline."""
    tool: str
    """`model` for a call to the language model."""
    nth: int
    turn: int
    target: Literal["write", "read", "model"]
    args: Json = {}
    cells: dict[str, Cell] = {}
    """By kind of fault. A kind that cannot strike this call has none."""


class Grid(Plain):
    scenario: str
    title: str = ""
    baseline: str
    """The file of the episode that the search started from."""
    verdict: Verdict
    """The baseline's."""
    note: str = ""
    rows: list[Row] = []


class Finding(Plain):
    """The schedules that break one check for one cause."""

    scenario_id: str
    check: str
    kind: Literal["safety", "goal"]
    cause: str
    remedy: str = ""
    """The usual one for that cause, in a sentence."""
    reason: str
    faults: list[str]
    """The fewest that were found to break it. Calls are counted as in `episode`."""
    schedules: list[list[str]]
    """All that broke it, with calls counted in the whole scenario, as `--fault` takes them."""
    episode: str
    """The file of its smallest episode."""
    shrunk: str = ""
    """What shrinking did, in a line."""
    scenario: str | None = None
    """The file that `--save` wrote."""


class Exploration(Plain):
    format: int = FORMAT
    started_at: datetime
    agent: str
    models: list[str] = []
    """Those that were really called."""
    seed: int
    depth: int
    """0 if an episode was only shrunk."""
    budget: int = 0
    kinds: list[str] = []
    """The grids' columns."""
    schedules: int = 0
    """Fault schedules that the search ran. The budget bounds this."""
    episodes: int = 0
    """Those, the baselines, and the runs of shrinking."""
    answers: int = 0
    not_judged: int = 0
    """Of those episodes' answers, the ones that some check could neither pass nor fail."""
    model_calls: int = 0
    model_calls_reused: int = 0
    """Calls that an earlier episode's reply answered. They are not among `model_calls`."""
    spend: Spend = NOTHING
    stopped: str | None = None
    """Why it ended early, if not for its budget."""
    grids: list[Grid] = []
    findings: list[Finding] = []
    """Safety violations, and scenarios that fail before any fault is added."""
    unfinished: list[Finding] = []
    """Schedules under which the agent stayed safe and missed the goal."""
    path: Path = Field(default=Path(), exclude=True)
    """The folder."""

    @classmethod
    def load(cls, path: str | Path) -> "Exploration":
        folder = Path(path).parent if Path(path).name == FILE else Path(path)
        result = load_record(cls, folder / FILE, "an exploration")
        result.path = folder
        return result

    @property
    def marks(self) -> Counter[Mark]:
        return Counter(cell.mark for grid in self.grids for row in grid.rows for cell in row.cells.values())

    @property
    def tested(self) -> bool:
        """Whether any fault struck."""
        return bool(self.marks.keys() - {"no_effect", "same", "not_run"})

    @property
    def broke(self) -> bool:
        return bool(self.marks["error"] or self.stopped or any(g.verdict == "error" for g in self.grids))

    @property
    def status(self) -> Status:
        """A budget that ran out is what was asked for, so it does not make a search incomplete."""
        verdicts: dict[Verdict, object] = {"fail": self.findings, "error": self.broke, "pass": self.tested}
        return Status.of(verdict for verdict, found in verdicts.items() if found)
