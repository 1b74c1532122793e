"""A sync's progress on the terminal."""

import sys
import time
from typing import TYPE_CHECKING, Self

import click

from revtrail.db.database import Database
from revtrail.formatting import format_count
from revtrail.history.repositories import Repository
from revtrail.sync.index_update import SyncResult
from revtrail.sync.pipeline import sync_repository

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_PRINT_INTERVAL_SECONDS = 2


def _create_progress_bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True)


class SyncDisplay:
    """Shows progress bars on a terminal, and periodic lines elsewhere. With `quiet`, only a slow sync prints lines."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._last_printed_at: dict[str, float] = {}
        self._tasks: dict[str, TaskID] = {}
        self._bars = _create_progress_bars() if sys.stderr.isatty() and not quiet else None

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars:
            self._bars.stop()

    def report_progress(self, name: str, stage: str, completed: int, total: int) -> None:
        if self._bars:
            if name not in self._tasks:
                self._tasks[name] = self._bars.add_task("")
            self._bars.update(
                self._tasks[name], description=f"{name}: {stage}", completed=completed, total=total or None
            )
            return
        now = time.monotonic()
        if (stage, completed, total) == ("fetching", 0, 0):
            self._last_printed_at[name] = now - (0 if self._quiet else _PRINT_INTERVAL_SECONDS)
        if total and now - self._last_printed_at[name] >= _PRINT_INTERVAL_SECONDS:
            self._last_printed_at[name] = now
            click.echo(f"{name}: {stage} {completed:,} of {total:,}", err=True)


def format_sync_result(result: SyncResult) -> str:
    counts = {"indexed": result.added_count, "removed": result.removed_count}
    changes = [f"{count:,} {label}" for label, count in counts.items() if count]
    total = format_count(result.repo.commit_count, "commit")
    summary = f"{result.repo.name}: {total} ({', '.join(changes) or 'up to date'})"
    if result.repo.lost_dco_starts:
        summary += ". The DCO policy's start point is no longer on the branch: set --dco-since again"
    return summary


def sync_with_progress(database: Database, repo: Repository, *, rebuild: bool = False) -> None:
    with SyncDisplay() as display:
        result = sync_repository(database, repo.id, display.report_progress, rebuild=rebuild)
    click.echo(format_sync_result(result))
