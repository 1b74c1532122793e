"""The options that configure a repository, for `serve`, `add` and `repo set`."""

from functools import wraps
from typing import Any

import click

from revtrail.cli.policy_options import RULE_OPTIONS, add_policy_options
from revtrail.cli.settings import Command, add_options, define_setting
from revtrail.sync.services import SettingsUpdate

_OPTIONS = {
    "description": define_setting("--description", help="A line about the repository."),
    "branch": define_setting("--branch", help="The tracked branch. By default the source's HEAD."),
    "excluded_refs": define_setting(
        "--exclude-ref",
        "excluded_refs",
        multiple=True,
        metavar="PATTERN",
        help="Exclude the branches and tags that match, such as gh-pages. Repeatable.",
    ),
    "ticket_url": define_setting(
        "--ticket-url", metavar="URL", help="Where tickets link to: {key} is ABC-123, and {number} is 123."
    ),
    "ticket_projects": define_setting(
        "--ticket-project",
        "ticket_projects",
        multiple=True,
        metavar="PREFIX",
        help="Recognize only ticket keys with this project prefix. Repeatable.",
    ),
    "review_evidence": define_setting(
        "--review-evidence",
        type=click.Choice(["approval", "merge"]),
        help="What the audit accepts as a review: an approval (default), or also a merge by someone else.",
    ),
    "test_checks": define_setting(
        "--test-check",
        "test_checks",
        multiple=True,
        metavar="PATTERN",
        help="Count the GitHub checks whose names match as tests. Repeatable.",
    ),
    "release_tags": define_setting(
        "--release-tag",
        "release_tags",
        multiple=True,
        metavar="PATTERN",
        help="The tags that match are the releases. By default the version tags. Repeatable.",
    ),
    "release_bots": define_setting(
        "--release-bot",
        "release_bots",
        multiple=True,
        metavar="EMAIL",
        help="Exempt this author's tagged version bumps from review and tests in audits. Repeatable.",
    ),
    "github": define_setting(
        "--github",
        metavar="OWNER/NAME",
        help="Its repository on GitHub, if the source is not that URL.",
    ),
    "maintainers": define_setting(
        "--maintainer",
        "maintainers",
        multiple=True,
        metavar="LOGIN",
        help="Count this GitHub account's reviews as a maintainer's. Repeatable.",
    ),
    **RULE_OPTIONS,
}


def add_repository_options(command: Command) -> Command:
    """Add the repository options, passed as `changes`. An empty value restores a setting's default."""

    @wraps(command)
    def run_command(policy_changes: dict[str, Any], **options: Any) -> Any:
        settings = {}
        for field in _OPTIONS:
            value = options.pop(field)
            if value not in (None, ()):
                settings[field] = [item for item in value if item] if isinstance(value, tuple) else value
        return command(changes=SettingsUpdate(settings, policy_changes), **options)

    return add_options(add_policy_options(run_command), _OPTIONS.values())
