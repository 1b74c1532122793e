"""Tables on the terminal."""

import re
from collections.abc import Iterable, Sequence

import click
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from revtrail.cli.terminal import sanitize_text

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, wrapped: Sequence[str] = ()) -> None:
    """Print a table with markup and escape codes disabled. Only the `wrapped` columns wrap in a narrow terminal."""
    sanitized_rows = [[sanitize_text(_CONTROL_CHARACTER.sub(" ", cell)) for cell in row] for row in rows]
    if not (console := Console()).is_terminal:
        _print_unwrapped([header, *sanitized_rows])
        return
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, no_wrap=title not in wrapped, overflow="fold")
    for row in sanitized_rows:
        table.add_row(*map(Text, row))
    console.print(table)


def _print_unwrapped(rows: Sequence[Sequence[str]]) -> None:
    """Print the layout of a `Table` of unlimited width, which would take milliseconds for each row."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)))
