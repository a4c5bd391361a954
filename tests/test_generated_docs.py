"""The manual's generated tables say what the code says now."""

import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
regenerated = runpy.run_path(str(DOCS / "generate.py"))["regenerated"]
PAGES = [page for page in sorted(DOCS.glob("*.md")) if "<!-- generated:" in page.read_text(encoding="utf-8")]


def test_options_faults_and_keys_are_generated():
    assert {"commands.md", "faults.md", "scenarios.md"} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_table_is_stale(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("<!-- generated:") == text.count("<!-- end -->")
    assert text == regenerated(text), "run `make docs`"


@pytest.mark.parametrize(
    ("region", "row"),
    [
        ("commands", "| `--depth` | The most faults in one schedule, up to 3. Default: 1 |"),
        ("faults", "| `stale_read` | reads | The read misses the latest write. |"),
        ("keys Expect effects state", "| `effects.type` | The type of the effect. Required. |"),
    ],
)
def test_a_stale_table_is_replaced_and_the_prose_is_kept(region, row):
    page = regenerated(f"Before\n<!-- generated: {region} -->\n| outdated |\n<!-- end -->\nAfter")
    lines = page.splitlines()
    assert (lines[0], lines[-1], row in lines, "outdated" in page) == ("Before", "After", True, False)
