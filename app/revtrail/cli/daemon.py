"""The long-running sync and notification loops of `sync --every` and `worker`."""

import os
import signal
import threading
from collections.abc import Callable
from typing import NoReturn

import click

from revtrail.cli.progress import SyncDisplay, format_sync_result
from revtrail.db.database import Database, enable_mmap
from revtrail.git.command import kill_all_processes
from revtrail.notifications.dispatcher import Dispatcher
from revtrail.server.memory import limit_malloc_arenas, trim_heap_in_background
from revtrail.sync.diffstat_backfill import DiffstatBackfill
from revtrail.sync.index_update import SyncResult
from revtrail.sync.scheduler import TICK_SECONDS, Syncer


def create_background_syncer(database: Database) -> Syncer:
    def print_result(result: SyncResult) -> None:
        if result.added_count or result.removed_count:
            click.echo(format_sync_result(result), err=True)

    return Syncer(database, SyncDisplay(quiet=True).report_progress, print_result)


def run_until_stopped(database: Database, run_syncs: Callable[[], None], parent_pid: int | None = None) -> NoReturn:
    """Call `run_syncs`, send notifications and store diffstats, until a signal arrives or `parent_pid` exits.

    Each can be interrupted at any point.
    """
    database.close()  # So that every connection uses mmap.
    enable_mmap(database.engine, cache_kibibytes=8000)
    limit_malloc_arenas()
    trim_heap_in_background()
    signals: list[int] = []
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, _: signals.append(number))
    loops = (run_syncs, Dispatcher(database).run_forever, DiffstatBackfill(database).run_forever)
    threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    while (
        (is_alive := all(map(threading.Thread.is_alive, threads)))
        and not signals
        and parent_pid in (None, os.getppid())
    ):
        threads[0].join(TICK_SECONDS)
    kill_all_processes()
    os._exit(0 if is_alive else 1)  # A normal exit would join the syncs' reader threads.
