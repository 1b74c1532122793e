"""`revtrail query`."""

import sys
from collections.abc import Iterable

import click

from revtrail.cli.options import inject_database
from revtrail.cli.terminal import print_data
from revtrail.db.database import Database
from revtrail.errors import InvalidInputError
from revtrail.formatting import format_count, format_iso_date
from revtrail.history.repositories import Repository, RepositoryCache, choose_repository
from revtrail.pagination import MAX_TOTAL_COUNT
from revtrail.search.commits import CommitSearch
from revtrail.search.first_sync import list_unindexed, require_index
from revtrail.search.grammar import QueryError
from revtrail.shas import abbreviate_sha_for_text
from revtrail.summaries.commits import ROW_PROJECTION, STATUS_PROJECTION, CommitSummary, load_commit_summaries
from revtrail.summaries.csv_export import stream_commits_csv

_DEFAULT_TABLE_ROW_LIMIT = 100


# Unknown options are accepted, and there is no -h, so that a query can start with "-has:review".
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--repo", help="Search only this repository.")
@click.option(
    "--format", "output_format", type=click.Choice(["table", "json", "csv"]), default="table", show_default=True
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help="The maximum number of commits. By default 100 for a table on a terminal, otherwise unlimited.",
)
@inject_database
def query(database: Database, words: tuple[str, ...], repo: str | None, output_format: str, limit: int | None) -> None:
    """Search commits, as in: revtrail query 'branch:main dco:fail -has:review'"""
    if unknown_option := next((word for word in words if word.startswith("--")), None):
        raise click.NoSuchOption(unknown_option)
    query_text = " ".join(words)
    with database.open_reader() as connection:
        repos_by_name = RepositoryCache(database).get_repositories(connection)
        repos = [choose_repository(repos_by_name, repo)] if repo or not repos_by_name else list(repos_by_name.values())
        require_index(repos)
        for unindexed in list_unindexed(repos):
            click.echo(f"{unindexed.name} is not searched: its first sync has not finished.", err=True)
        try:
            search = CommitSearch(connection, repos, query_text)
        except QueryError as error:
            marker = " " * error.start + "^" * max(1, error.end - error.start)
            raise InvalidInputError(f"{error}\n  {query_text}\n  {marker}") from error
        if output_format == "table":
            _print_rows(search, repos, limit or (_DEFAULT_TABLE_ROW_LIMIT if sys.stdout.isatty() else None))
            return
        batches = (
            load_commit_summaries(connection, repos, batch) for batch in search.iter_batches(STATUS_PROJECTION, limit)
        )
        print_data(stream_commits_csv(batches) if output_format == "csv" else _stream_json_array(batches))


def _stream_json_array(batches: Iterable[list[CommitSummary]]) -> Iterable[str]:
    from revtrail.summaries.schemas.commits import CommitSchema

    yield "["
    for index, summary in enumerate(summary for batch in batches for summary in batch):
        yield (",\n" if index else "\n") + CommitSchema.from_summary(summary).model_dump_json()
    yield "\n]\n"


def _print_rows(search: CommitSearch, repos: list[Repository], limit: int | None) -> None:
    from revtrail.cli.output import print_table

    prefixes = {repo.id: f"{repo.name} " if len(repos) > 1 else "" for repo in repos}
    rows = [
        (
            prefixes[row.repo_id] + abbreviate_sha_for_text(row.sha),
            format_iso_date(row.committer_time),
            row.author_name,
            row.reviewer_names.replace("\n", ", "),
            row.dco,
            row.tests,
            row.subject,
        )
        for batch in search.iter_batches(ROW_PROJECTION, limit)
        for row in batch
    ]
    if rows:
        header = ("Commit", "Committed", "Author", "Reviewers", "DCO", "Tests", "Subject")
        print_table(header, rows, wrapped=("Author", "Reviewers", "Subject"))
    total = search.count_matches() if len(rows) == limit else len(rows)
    if total == len(rows):
        click.echo(format_count(total, "commit"), err=True)
    else:
        total_text = f"{total:,}" if total else f"over {MAX_TOTAL_COUNT:,}"
        click.echo(f"The newest {len(rows):,} of {total_text} commits; --limit gives more.", err=True)
