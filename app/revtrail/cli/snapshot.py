"""`revtrail snapshot`."""

import click

from revtrail.cli.audit_options import as_option, resolve_actor_name
from revtrail.cli.options import inject_database, repo_option
from revtrail.cli.output import print_table
from revtrail.cli.terminal import print_text
from revtrail.db.database import Database
from revtrail.errors import NotFoundError
from revtrail.formatting import format_utc_time
from revtrail.history.repositories import Repository, choose_repository, load_repositories, resolve_repository
from revtrail.releases.catalog import load_catalog
from revtrail.releases.mappings import (
    SnapshotMapping,
    list_former_mappings,
    list_snapshots,
    map_by_name,
    unmap_snapshot,
)
from revtrail.releases.models import Release
from revtrail.releases.similarity import suggest_development_commits
from revtrail.shas import abbreviate_sha_for_text

_fork_option = click.option(
    "--fork", metavar="NAME", help="The repository that has the tag, if it differs from --repo."
)


@click.group()
def snapshot() -> None:
    """Map a squashed release to its development commit."""


@snapshot.command("list")
@repo_option
@inject_database
def list_mappings(database: Database, name: str | None) -> None:
    """List the mappings, and the other tags that share no history with the tracked branch."""
    repo = resolve_repository(database, name)
    with database.open_reader() as connection:
        releases = load_catalog(connection, repo).by_sha
        rows = [
            (
                tag,
                abbreviate_sha_for_text(sha),
                *(_format_mapping(mapping) if mapping else _format_base(releases.get(sha))),
            )
            for tag, sha, mapping in list_snapshots(connection, repo)
        ]
        former_rows = [
            (mapping.name, *_format_mapping(mapping), ended_by, format_utc_time(ended_at))
            for mapping, ended_by, ended_at in list_former_mappings(connection, repo)
        ]
    print_table(("Snapshot", "Commit", "Stands for", "Mapped by", "On"), rows)
    if former_rows:
        click.echo()
        print_table(("Snapshot", "Stood for", "Mapped by", "On", "Ended by", "On"), former_rows)


def _format_base(release: Release | None) -> tuple[str, str, str]:
    if release is None or release.base is None:
        return "not mapped", "", ""
    return abbreviate_sha_for_text(release.base), "(probable)" if release.contents.is_probable else "(inferred)", ""


def _format_mapping(mapping: SnapshotMapping) -> tuple[str, str, str]:
    return abbreviate_sha_for_text(mapping.sha), mapping.mapped_by, format_utc_time(mapping.mapped_at)


@snapshot.command("suggest")
@click.argument("tag")
@click.option("--branch", help="The branch to search. By default the tracked branch.")
@repo_option
@_fork_option
@inject_database
def suggest_commits(database: Database, tag: str, branch: str | None, name: str | None, fork: str | None) -> None:
    """List the development commits whose files are most similar to those of TAG, closest first."""
    repo, containing_repo = _select_repositories(database, name, fork)
    with database.open_reader() as connection:
        candidates = suggest_development_commits(connection, repo, containing_repo, tag, branch).candidates
    if not candidates:
        raise NotFoundError(f"No commit was found that shares a file with {tag}. Try another --branch.")
    rows = [
        (
            abbreviate_sha_for_text(candidate.commit.sha),
            candidate.commit.authored.date().isoformat(),
            *(f"{count:,}" for count in (candidate.same, candidate.changed, candidate.missing, candidate.extra)),
            candidate.commit.subject,
        )
        for candidate in candidates
    ]
    header = ("Commit", "Date", "Same", "Changed", "Only in commit", "Only in snapshot", "Subject")
    print_table(header, rows, wrapped=("Subject",))


@snapshot.command("map")
@click.argument("tag")
@click.argument("commit")
@repo_option
@_fork_option
@as_option
@inject_database
def map_tag(
    database: Database, tag: str, commit: str, name: str | None, fork: str | None, user_name: str | None
) -> None:
    """Record that the snapshot TAG was cut from COMMIT."""
    actor_name = resolve_actor_name(database, user_name, "map a snapshot")
    mapping = map_by_name(database, *_select_repositories(database, name, fork), tag, commit, actor_name)
    print_text(f"{mapping.name} stands for {mapping.sha}.")


@snapshot.command()
@click.argument("tag")
@repo_option
@as_option
@inject_database
def unmap(database: Database, tag: str, name: str | None, user_name: str | None) -> None:
    """End the mapping of TAG. It stays on record."""
    actor_name = resolve_actor_name(database, user_name, "unmap a snapshot")
    repo = resolve_repository(database, name)
    with database.open_transaction() as connection:
        mapping = unmap_snapshot(connection, repo, tag, actor_name)
    print_text(f"{mapping.name} no longer stands for {mapping.sha}.")


def _select_repositories(database: Database, name: str | None, fork: str | None) -> tuple[Repository, Repository]:
    repos_by_name = load_repositories(database)
    repo = choose_repository(repos_by_name, name)
    return repo, choose_repository(repos_by_name, fork or repo.name)
