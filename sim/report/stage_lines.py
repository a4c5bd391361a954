"""The stage table in the terminal, and the remarks that say where to look when a stage is low."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from sim.checks.stages import STAGES
from sim.report.style import new_table, plain
from sim.runs.stages import Row, StageTable
from sim.text.display import clipped, counted

MOST_FLAGS = 5


def print_stages(console: Console, table: StageTable) -> None:
    rows = [row for row in table.rows if row.judged or row.errors]
    grid = new_table("Stage", "Scorer", tight=True)
    if table.judge:
        grid.padding = 0  # the judges' long names must fit in 80 columns
    for heading in ("Rate", "Judged", "Floor", *(["Change"] if table.previous else [])):
        grid.add_column(heading, justify="right")
    for row in rows:
        cells: list[str | Text] = [
            row.stage,
            row.scorer,
            Text(rate_of(row), "bold red" if row.low else "bold"),
            f"{row.judged:,}",
            "" if row.floor is None else percent(row.floor),
        ]
        if table.previous:
            cells.append("" if row.change is None else f"{row.change * 100:+.1f}" if row.change else "0")
        grid.add_row(*cells)
    if rows:
        console.print(grid)
    for line, style in remarks(table):
        console.print(plain(line, style))


def remarks(table: StageTable) -> Iterable[tuple[str, str]]:
    for row in table.rows:
        if row.low:
            yield f"{row.scorer} is low. Look at {row.look_at}.", ""
        if row.errors:
            yield f"{row.scorer}: {counted(row.errors, 'error')}, not counted in its rate.", "yellow"
    if table.to_confirm:
        yield f"For a person to confirm, {counted(len(table.to_confirm), 'compliance finding')}:", "bold"
        for flag in table.to_confirm[:MOST_FLAGS]:
            yield f'  {flag.where}: "{clipped(flag.answer, 100)}" ({clipped(flag.reason)})', ""
        if len(table.to_confirm) > MOST_FLAGS:
            yield "  --json lists them all.", "dim"
    if table.confirmed:
        yield f"A person has confirmed {counted(table.confirmed, 'compliance violation')}.", "red"
    if table.could_rise:
        yield f"Above the floor twice running; --floor could go to 90%: {', '.join(table.could_rise)}", "dim"
    if "input_tokens" in table.operations:
        figures = (
            f"{name} {value:,.{4 if value < 1 else 1 if value < 100 else 0}f}"
            for name, value in table.operations.items()
        )
        yield f"Mean for one answer: {', '.join(figures)}", "dim"
    if table.judge:
        yield f"Judge: {table.judge}", "dim"
    elif not any(row.judged for row, stage in zip(table.rows, STAGES, strict=True) if stage.judged):
        yield "Not scored, without --judge: correctness, relevance, compliance, conversation.", "dim"


def rate_of(row: Row) -> str:
    """Rules that find no advice prove nothing, so they get no 100%."""
    if row.rate is None:
        return ""
    return "none found" if row.scorer == "no_trade_advice" and row.rate == 1 else percent(row.rate)


def percent(rate: float) -> str:
    """Never 100% for less than all."""
    return "100%" if rate == 1 else f"{min(rate, 0.999):.1%}".replace(".0%", "%")
