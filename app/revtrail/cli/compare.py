"""`revtrail compare`."""

import json

import click

from revtrail.cli.options import inject_database
from revtrail.cli.settings import define_setting
from revtrail.cli.terminal import print_data, print_text
from revtrail.db.database import Database
from revtrail.forks.comparison import compare_with_upstream
from revtrail.forks.schemas import ForkCommit, ForkReport
from revtrail.forks.services import (
    build_fork_report,
    build_rebase_todo,
    group_fork_commits,
    serialize_fork_commits,
)
from revtrail.history.repositories import RepositoryCache, choose_repository
from revtrail.matching.models import EVIDENCE_NAMES
from revtrail.shas import abbreviate_sha_for_text

_PATCH_LABELS = {False: "same", True: "differs", None: "unknown"}
_MAX_FOLLOW_UPS = 3


@click.command()
@click.argument("base")
@click.argument("head")
@define_setting("--repo", help="The repository of BASE. May be left out when there is only one.")
@click.option("--head-repo", help="The repository of HEAD, if it differs from --repo.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "picks"]),
    default="table",
    show_default=True,
    help="picks is a to-do list for `git rebase -i`.",
)
@inject_database
def compare(
    database: Database, base: str, head: str, repo: str | None, head_repo: str | None, output_format: str
) -> None:
    """Compare the fork HEAD with its upstream BASE, as in: revtrail compare main vendor-24.02"""
    with database.open_reader() as connection:
        repos_by_name = RepositoryCache(database).get_repositories(connection)
        upstream = choose_repository(repos_by_name, repo)
        fork = choose_repository(repos_by_name, head_repo or upstream.name)
        comparison = compare_with_upstream(connection, upstream, base, fork, head)
        if output_format == "picks":
            print_data([build_rebase_todo(connection, comparison)])
            return
        report = build_fork_report(connection, comparison)
        fork_commits = serialize_fork_commits(connection, comparison, group_fork_commits(comparison)["own"])
    if output_format == "json":
        items = [commit.model_dump() for commit in fork_commits]
        click.echo(json.dumps({"items": items, "total": len(items), **report.model_dump()}))
    else:
        _print_tables(report, fork_commits)
        _print_summary(report)


def _build_commit_row(commit: ForkCommit) -> tuple[str, ...]:
    sha = abbreviate_sha_for_text(commit.sha)
    if not (match := commit.upstream):
        return sha, "merge" if commit.is_merge else "local", "", "", "", commit.subject
    evidence = EVIDENCE_NAMES[match.matched_by] + (" (probably)" if match.probable else "")
    upstream_sha = abbreviate_sha_for_text(match.sha)
    return sha, upstream_sha, evidence, _PATCH_LABELS[match.differs], match.since or "", commit.subject


def _print_tables(report: ForkReport, fork_commits: list[ForkCommit]) -> None:
    from revtrail.cli.output import print_table

    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("Commit", "Upstream", "Matched by", "Patch", "Since", "Subject"): [
            _build_commit_row(commit) for commit in fork_commits
        ],
        ("Commit", "Reverted by", "Restored by", "Subject"): [
            (
                abbreviate_sha_for_text(entry.taken_as or entry.sha),
                abbreviate_sha_for_text(entry.reverted_by.sha),
                abbreviate_sha_for_text(entry.restored_by.sha) if entry.restored_by else "",
                entry.subject,
            )
            for entry in report.reverted
        ],
        ("Commit", "Follow-up", "Evidence", "Shared paths", "Subject"): [
            (
                abbreviate_sha_for_text(entry.taken_as or entry.sha),
                abbreviate_sha_for_text(follow_up.sha),
                "fixes it" if follow_up.fixes_it else "names it" if follow_up.names_it else "ticket",
                str(len(follow_up.shared_paths)),
                follow_up.subject,
            )
            for entry in report.followed_up
            for follow_up in entry.follow_ups[:_MAX_FOLLOW_UPS]
            if follow_up.is_likely
        ],
    }
    for header, rows in tables.items():
        if rows:
            print_table(header, rows, wrapped=("Subject",))
            click.echo()


def _print_summary(report: ForkReport) -> None:
    counts = {group: f"{selection.commits:,}" for group, selection in report.counts.items()}
    print_text(
        f"{report.head.name} has {counts['own']} of its own: {counts['upstream']} upstream, {counts['probable']} "
        f"probably upstream, {counts['local']} local, {counts['merges']} merges. "
        f"It lacks {report.missing.commits:,} from {report.base.name}."
    )
    for mapping in report.mappings:
        print_text(f"The snapshot {mapping.name} stands for {abbreviate_sha_for_text(mapping.sha)}.")
    if report.counts["uncompared"].commits or report.counts["unchecked"].commits:
        click.echo(
            f"File contents are absent or too large: {counts['uncompared']} upstream could not be compared with "
            f"their upstream matches, and {counts['unchecked']} could not be looked up by patch-id."
        )
    for caution in report.cautions:
        print_text(caution)
