"""The options that set a DCO policy or the contribution rules, for every command that takes one."""

from functools import wraps
from typing import Any

import click

from revtrail.cli.settings import Command, add_options, define_setting
from revtrail.dco.contribution_rules import ContributionRules
from revtrail.dco.models import POLICY_CHOICES


class _ListItem(click.types.StringParamType):
    """A list item. In an environment variable, items are separated by commas, as a date can contain a space."""

    envvar_list_splitter = ","


_OPTIONS = {
    "since": define_setting(
        "--dco-since",
        "dco_since",
        type=_ListItem(),
        multiple=True,
        metavar="REV_OR_DATE",
        help="Exempt this commit and its ancestors, or what was merged before this date. Repeatable.",
    ),
    "merges": define_setting(
        "--dco-merges",
        "dco_merges",
        type=click.Choice(POLICY_CHOICES["merges"]),
        help="Exempt merges that add no changes (the default), or check them all.",
    ),
    "bots": define_setting(
        "--dco-bot",
        "dco_bots",
        type=_ListItem(),
        multiple=True,
        metavar="EMAIL",
        help="The author email of a bot that need not sign off. Repeatable.",
    ),
    "remediation": define_setting(
        "--dco-remediation",
        "dco_remediation",
        type=click.Choice(POLICY_CHOICES["remediation"]),
        help="Who may add a sign-off in a later commit: the author (the default), anyone, or nobody.",
    ),
    "mailmap": define_setting(
        "--dco-mailmap/--no-dco-mailmap",
        "dco_mailmap",
        default=None,
        help="Join identities by the tracked branch's .mailmap (the default), or not.",
    ),
    "coauthors": define_setting(
        "--dco-coauthors",
        "dco_coauthors",
        type=click.Choice(POLICY_CHOICES["coauthors"]),
        help="Warn of a co-author who has not signed off (the default), or not.",
    ),
}


# Keyed by the field of `ContributionRules` and of `RepositorySettings`.
RULE_OPTIONS = {
    "require_conventional_subject": define_setting(
        "--require-conventional-subject/--no-require-conventional-subject",
        default=None,
        help="Require a Conventional Commits subject, such as `fix: Handle empty input`. Off by default.",
    ),
    "require_single_commit": define_setting(
        "--require-single-commit/--no-require-single-commit",
        default=None,
        help="Require a contribution to be one commit, apart from merges. Off by default.",
    ),
}


def add_rule_options(command: Command) -> Command:
    """Add the options of the contribution rules, passed as `rules`."""

    @wraps(command)
    def run_command(*args: Any, **options: Any) -> Any:
        rules = ContributionRules(**{field: bool(options.pop(field)) for field in RULE_OPTIONS})
        return command(*args, rules=rules, **options)

    return add_options(run_command, RULE_OPTIONS.values())


def add_policy_options(command: Command) -> Command:
    """Add the policy options, passed as `policy_changes`: the given `Policy` fields, with `since` unresolved.

    An empty value, as in `--dco-bot ""`, gives an empty list.
    """

    @wraps(command)
    def run_command(*args: Any, **options: Any) -> Any:
        changes = {}
        for field in _OPTIONS:
            value = options.pop(f"dco_{field}")
            if isinstance(value, tuple):
                value = tuple(item.strip() for item in value if item.strip()) if value else None
            if value is not None:
                changes[field] = value
        return command(*args, policy_changes=changes, **options)

    return add_options(run_command, _OPTIONS.values())
