"""Writes the reports that CI systems read."""

from pathlib import Path

from mock_mcp.errors import BadInput
from mock_mcp.files import write_atomically
from sim.report.junit import junit
from sim.report.markdown import markdown
from sim.runs.folder import Run


def write_reports(run: Run, junit_file: Path | None, markdown_file: Path | None) -> None:
    for path, render in ((junit_file, junit), (markdown_file, markdown)):
        if path is None:
            continue
        text = render(run)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode())
        except OSError as error:
            raise BadInput(
                f"{path}: {error.strerror}; the run is saved, so give another file to `sim report {run.path}`"
            ) from None
