"""The scenarios in the manual do what it says they do."""

import re
from pathlib import Path

import sim

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def test_the_reference_page_opens_with_a_proved_scenario(tmp_path):
    (file := tmp_path / "tea.yaml").write_text(block("scenarios.md", "yaml"))
    assert sim.prove(file)[0].status == "ok"
