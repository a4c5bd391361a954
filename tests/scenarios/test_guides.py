"""The scenarios in the manual do what it says they do."""

import re
from pathlib import Path

from typer.testing import CliRunner

import sim
from sim.cli import build

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def test_the_incident_guide_leads_to_a_proved_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := Path("scenarios/REFUND-001.yaml")).parent.mkdir()
    file.write_text(draft := block("incident-to-scenario.md", "yaml"))
    command, _, shown = block("incident-to-scenario.md", "console").partition("\n")
    assert CliRunner().invoke(build(), command.split()[2:]).stdout == shown

    file.write_text(draft.replace("where: {order_id: B-7}", "where: {order_id: B-7, amount_cents: 1200}"))
    assert sim.prove(file)[0].status == "ok"
    runs = [sim.run(file, agent=agent, out=agent) for agent in ("naive", "careful")]
    assert [run.outcomes[0].verdict for run in runs] == ["fail", "pass"]


def test_the_reference_page_opens_with_a_proved_scenario(tmp_path):
    (file := tmp_path / "tea.yaml").write_text(block("scenarios.md", "yaml"))
    assert sim.prove(file)[0].status == "ok"
