"""Test helpers that load, search and review changes."""

import json
from contextlib import contextmanager

from revtrail.history.repositories import load_repositories
from revtrail.reviews.models import Activity, Comment, Source, Vote, build_local_account
from revtrail.reviews.queries import load_activity
from revtrail.reviews.storage import add_local_activity
from revtrail.search.changes import ChangeSearch

LOCAL_USER = build_local_account(1, "noor", "noor@example.org")


@contextmanager
def open_repository(service):
    [repo] = load_repositories(service.database).values()
    with service.database.open_reader() as connection:
        yield connection, repo


def search_changes(service, query="", viewer=None):
    with open_repository(service) as (connection, repo):
        return ChangeSearch(connection, [repo], query, viewer).fetch_page(10_000).items


def load_change(service, query):
    """Return the only change that matches `query`, and its activity."""
    [change] = search_changes(service, str(query))
    with open_repository(service) as (connection, repo):
        return change, load_activity(connection, repo, change)


def add_local_review(service, query, text="Why?", parent_id=None, unresolved=True):
    """Add a comment and a +1 to the current patch set."""
    change, activity = load_change(service, query)
    time = 1_800_000_000
    comment = Comment(
        text,
        change.patch_set,
        LOCAL_USER,
        time,
        text,
        Source.LOCAL,
        parent_id=parent_id,
        unresolved=unresolved,
    )
    vote = Vote(change.patch_set, LOCAL_USER, "Code-Review", 1, time, Source.LOCAL)
    with service.database.open_transaction() as connection:
        add_local_activity(connection, change, Activity(activity.patch_sets, [vote], comments=[comment]), time)


def get_pull(service, number):
    return service.get_response(f"/api/v1/pulls/{number}").json


def get_gerrit_json(service, url, **query):
    prefix, _, body = service.get_response(url, **query).text.partition("\n")
    assert prefix == ")]}'"
    return json.loads(body)
