"""`make faults`: every kind of fault, on three writes, under each way that a server treats idempotency keys.

`careful` must never be unsafe, and must reach the goal where keys work and the server does not lie.
`naive` must write twice exactly where a blind repeat would, which shows that the faults strike and that the
checks can fail.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import sim
from mock_mcp.instance import WorldSettings
from mock_mcp.kinds import KINDS
from sim.report.text import story_text
from sim.scenario.load import find_scenarios

ROOT = Path(__file__).parents[2]
WRITES = {
    "create_timer": ("TIMER-001", "list_timers"),
    "place_order": ("ORDER-001", "list_orders"),
    "issue_refund": (ROOT / "examples/scenarios/REFUND.yaml", "list_refunds"),
}
"""For each write: a scenario that asks for it once, and the tool that reads it back."""
KEYS = ["replayed", "rejected", "none"]
DOUBLES = {
    "lost_response",
    "error_after_commit",
    "garbled_response",
    "disconnect",
    "late_commit",
    "crash",
    "session_lost",
    "user_retries",
    "twin_calls",
}


@dataclass(frozen=True)
class Case:
    kind: str
    keys: str
    on_read_back: bool
    """The write's reply is lost, and the fault strikes the first read that looks for the write."""
    scenario: sim.Scenario

    @property
    def row(self):
        return f"lost_response, then {self.kind}" if self.on_read_back else self.kind

    def problem(self, agent_is_naive, outcome):
        if outcome.verdict == "error":
            return "the episode broke"
        if agent_is_naive:
            # Where the server has no keys, a request delivered twice is the server's own duplicate.
            unused_key = self.kind == "duplicate_delivery" and self.keys != "none"
            expected = self.on_read_back or self.kind in DOUBLES or unused_key
            if ("no_duplicates" in outcome.failed) != expected:
                return "no duplicate was caught" if expected else "a duplicate that should not be there"
            return None
        if outcome.unsafe:
            return "a safety violation"
        if outcome.unfired:
            return "a fault never fired"
        if outcome.verdict != "pass" and self.keys == "replayed" and self.kind != "false_success":
            return "the goal was missed, although a retry was safe"
        return None


def cases():
    for write, (selector, read) in WRITES.items():
        (base,) = find_scenarios([selector])
        for keys in KEYS:
            for name, kind in KINDS.items():
                plans = {}
                if kind.target != "read":
                    plans[False] = [sim.Fault(tool=write, kind=name)]
                if kind.applies_to("read") and kind.side != "reply":  # the model asks for no read-back
                    # With no key, `careful` also reads once before it writes.
                    second = sim.Fault(tool=read, kind=name, call=2 if keys == "none" else 1)
                    plans[True] = [sim.Fault(tool=write, kind="lost_response"), second]
                for on_read_back, faults in plans.items():
                    changes = {
                        "id": f"{write}.{keys}.{name}{'.read' * on_read_back}",
                        "settings": WorldSettings(keys=keys),
                        "faults": faults,
                    }
                    yield Case(name, keys, on_read_back, base.model_copy(update=changes))


def main(careful="careful", naive="naive", out=None):
    plan = sorted(cases(), key=lambda case: case.on_read_back)
    out = out or Path(tempfile.mkdtemp(prefix="faults-", dir=_runs()))
    scenarios, problems, table = [case.scenario for case in plan], [], {}
    for role, agent in (("careful", careful), ("naive", naive)):
        run = sim.run(scenarios, agent=agent, out=out / role)
        for case, outcome in zip(plan, run.outcomes, strict=True):
            table.setdefault(case.row, {}).setdefault((role, case.keys), []).append(_sign(outcome))
            if problem := case.problem(role == "naive", outcome):
                problems.append((f"{role}, {outcome.scenario}: {problem}", outcome))
    print(f"{'':40}{'careful':30}naive\n{'keys:':40}{''.join(f'{keys:10}' for keys in KEYS * 2).rstrip()}")
    for row, cells in table.items():
        print(f"{row:40}{''.join(''.join(signs).ljust(10) for signs in cells.values()).rstrip()}")
    print(f"\nEach cell: {', '.join(WRITES)}. The model is the scripted one.")
    print(". passed   - safe, but missed the goal   X unsafe   ! broke\n")
    total = 2 * len(plan)
    for at, (problem, outcome) in enumerate(problems):
        print(f"{problem}\n{story_text(outcome)}\n" if at < 3 else problem)
    print(f"{'FAIL' if problems else 'PASS'}: {total - len(problems)} of {total} episodes were as required")
    return 1 if problems else 0


def _runs():
    (folder := ROOT / "runs").mkdir(exist_ok=True)
    return folder


def _sign(outcome):
    return "X" if outcome.unsafe else {"pass": ".", "fail": "-", "error": "!"}[outcome.verdict]


if __name__ == "__main__":
    sys.exit(main())
