"""Options that are also REVTRAIL_* variables. Imports no database code, so that `revtrail check` starts fast."""

from collections.abc import Callable, Reversible
from typing import Any

import click

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def define_setting(flag: str, *names: str, **option_kwargs: Any) -> Decorator:
    """Return a click option that also reads the REVTRAIL_* variable derived from `flag`."""
    variable = "REVTRAIL_" + flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, **option_kwargs)


def add_options(command: Command, options: Reversible[Decorator]) -> Command:
    """Add `options` to `command`, in the order that `--help` lists them."""
    for option in reversed(options):
        command = option(command)
    return command


poll_option = define_setting(
    "--poll", type=click.FloatRange(min=0.1), default=60, show_default=True, help="Seconds between syncs."
)
