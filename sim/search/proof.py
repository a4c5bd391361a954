"""What `sim check` found out about a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sim.episode.record import Verdict
from sim.runs import gate

Status = Literal["ok", "weak", "not_applicable", "error"]

_VERDICTS: dict[Status, Verdict] = {"ok": "pass", "weak": "fail", "error": "error"}


@dataclass(frozen=True)
class Test:
    name: str
    """`reference`, `alternative`, `fault`, `naive_fails`, or the name of a spoiled agent."""
    status: Status
    detail: str
    failed: Sequence[str] = ()
    """The checks that the episode failed."""
    file: str | None = None
    line: int | None = None
    remedy: str | None = None


@dataclass(frozen=True)
class Proof:
    scenario: str
    tests: list[Test] = field(default_factory=list)

    @property
    def status(self) -> Status:
        found = {test.status for test in self.tests}
        return "weak" if "weak" in found else "error" if "error" in found else "ok"


def exit_status(proofs: Sequence[Proof]) -> gate.Status:
    return gate.Status.of(_VERDICTS[proof.status] for proof in proofs)
