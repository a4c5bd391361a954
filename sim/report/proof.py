"""What `sim check` found, in the terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from rich.console import Console
from rich.text import Text

from mock_mcp.events import Json
from sim.search.proof import Proof, Test, exit_status
from sim.text.display import counted, visible

_MARKS = {
    "ok": ("✓", "green"),
    "weak": ("✗", "red"),
    "not_applicable": ("–", "dim"),
    "error": ("!", "yellow"),
}


def proof_document(proofs: Sequence[Proof]) -> Json:
    scenarios = [{"scenario": proof.scenario, "status": proof.status} | asdict(proof) for proof in proofs]
    return {"ok": exit_status(proofs) == 0, "scenarios": scenarios}


def print_proof(console: Console, proof: Proof, *, verbose: bool) -> None:
    text = Text().append(proof.status.upper().ljust(5), _MARKS[proof.status][1])
    text.append(f" {proof.scenario}  ", "bold").append(_tally(proof.tests), "dim")
    for test in proof.tests:
        if verbose or test.status in ("weak", "error"):
            mark, style = _MARKS[test.status]
            detail = Text(visible(test.detail), "dim" * (style == "dim")).wrap(console, console.width - 4)
            text.append(f"\n  {mark} ", style).append(Text("\n    ").join(detail))
            if test.remedy:
                place = f"{test.file}:{test.line}: " if test.file else ""
                text.append(visible(f"\n    {place}{test.remedy}"), "bold")
    console.print(text, soft_wrap=True)


def print_total(console: Console, proofs: Sequence[Proof]) -> None:
    statuses: Counter[str] = Counter(proof.status for proof in proofs)
    words = {"ok": "proved", "weak": "weak", "error": "not checked, because an episode broke"}
    console.print(f"\n{counted(len(proofs), 'scenario')}: {_counts(statuses, words)}", style="bold")


def _tally(tests: Sequence[Test]) -> str:
    statuses: Counter[str] = Counter(test.status for test in tests)
    words = {"ok": "held", "weak": "did not", "error": "broke", "not_applicable": "did not apply"}
    return f"{counted(len(tests), 'test')}: {_counts(statuses, words)}"


def _counts(statuses: Counter[str], words: dict[str, str]) -> str:
    return ", ".join(f"{statuses[status]} {word}" for status, word in words.items() if statuses[status])
