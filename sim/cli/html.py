"""Where commands leave their HTML report."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import Output

FILE = "report.html"
EPISODES_AFTER_A_RUN = 100
"""Reading an episode back costs more than the harness adds to playing it, so a run's own report holds few."""

Html = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write the HTML report here.")
]


def leave_report(show: Output, draw: Callable[[], str], path: Path, *, asked: bool = False) -> None:
    """A report that nobody `asked` for never changes the exit status."""
    from mock_mcp.errors import BadInput
    from mock_mcp.files import write_atomically
    from sim.text.display import visible

    try:
        page = draw()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, page.encode())
    except (OSError, BadInput) as error:
        problem = str(error)
        if isinstance(error, OSError):
            problem = (
                f"{path}: {error.strerror}; name another file with --html on `sim report` or `sim compare`"
            )
        if asked:
            raise BadInput(problem) from None
        show.log.print(visible(f"No HTML report: {problem}"), style="yellow", soft_wrap=True)
    else:
        (show.log if show.console.quiet else show.console).print(visible(f"Report: {path}"), soft_wrap=True)
