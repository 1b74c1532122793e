"""The command line. Command modules are imported lazily, which keeps hooks and `--help` fast."""

import atexit
import gc
from functools import cache
from importlib import import_module
from typing import Any

import click

from revtrail.cli.terminal import print_text
from revtrail.errors import InvalidInputError, RevtrailError, translate_disk_full_errors

# Each key names both a module of this package and the command in it.
_COMMANDS = {
    "serve": "Serve the pages and the API, and keep every repository in sync.",
    "add": "Track a repository, and index it.",
    "sync": "Bring the index up to date.",
    "repo": "List, configure, remove or reindex repositories.",
    "query": "Search commits.",
    "check": "Check the sign-offs in a local clone, or of a commit message.",
    "notes": "Write the release notes of a release or a range.",
    "audit": "Audit a range: is every commit signed off, reviewed and tested?",
    "waiver": "Waive findings of an audit, or list or withdraw waivers.",
    "snapshot": "Map a squashed release to its development commit.",
    "compare": "Compare a fork with its upstream.",
    "upload": "Send test results to a server.",
    "user": "Add, list, change or disable users.",
    "token": "Create, list or revoke API tokens.",
    "subscription": "Add, list, remove or test notifications.",
    "mail": "Set, unset or test the mail server for users' email.",
    "backup": "Write all data to one file.",
    "restore": "Restore a backup, into SQLite or PostgreSQL.",
    "worker": "Share the syncs with workers on other machines.",
}
_USAGE_EXIT_CODE = 2
_GC_THRESHOLD = 100_000


@cache
def _import_command(name: str) -> click.Command:
    """Import a command with the garbage collector off: imported objects are never freed, and a pass costs 50 ms."""
    gc.disable()
    try:
        command: click.Command = getattr(import_module(f"revtrail.cli.{name}"), name)
    finally:
        gc.freeze()
        gc.enable()
    return command


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _import_command(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # Imports and indexing allocate millions of objects but few cycles: at the default threshold, collection took
        # 10% of the time.
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
        try:
            with translate_disk_full_errors():
                return super().invoke(ctx)
        except RevtrailError as error:
            print_text(f"Error: {error}", err=True)
            ctx.exit(_USAGE_EXIT_CODE if isinstance(error, InvalidInputError) else 1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="revtrail")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Who wrote a commit, who reviewed it, is it signed off, and did its tests pass?"""
    # `check` logs nothing, and importing `logging` would add a tenth to the time of a hook.
    if ctx.invoked_subcommand != "check":
        from revtrail.cli.log_output import sanitize_default_log_output

        sanitize_default_log_output()
