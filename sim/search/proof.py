"""What `sim check` found out about a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "weak", "not_applicable", "error"]

_EXIT = {"ok": 0, "weak": 1, "error": 3}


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
        return _worst([test.status for test in self.tests])


def _worst(statuses: Sequence[Status]) -> Status:
    return "weak" if "weak" in statuses else "error" if "error" in statuses else "ok"


def exit_status(proofs: Sequence[Proof]) -> int:
    return _EXIT[_worst([proof.status for proof in proofs])]
