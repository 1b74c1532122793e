"""Decides whether a person other than its author merged a commit. An audit can accept that, so doubt denies it."""

import re

from revtrail.dco.services import get_policy
from revtrail.history.commits import Commit
from revtrail.history.people import resolve_person
from revtrail.history.repositories import Repository
from revtrail.messages.bots import is_service_identity, is_web_flow
from revtrail.messages.identities import Identity, is_same_name
from revtrail.releases.bumps import is_release_bot
from revtrail.reviews.models import Account

# The user in an email address, without the account id of a GitHub noreply address and without a +tag.
_EMAIL_USER = re.compile(r"(?:[0-9]+\+)?([^+@]+)[^@]*@")


def is_merged_by_other(
    repo: Repository, commit: Commit, reviewed: Commit | None, merger: Account | None, owner: Account
) -> bool:
    """`reviewed` is the commit of the pull request that became `commit`, and `owner` opened that request."""
    # GitHub rarely gives the email of an account, so the owner of the request may be the author under a login.
    if not merger or merger == owner:
        return False
    identities = [Identity(name, merger.email or "") for name in (merger.name, merger.username) if name]
    if any(_is_bot(repo, identity) for identity in identities):
        return False
    if commit != reviewed and not commit.is_merge:
        identities.append(commit.committer)
    authors = [commit.author]
    if reviewed and _is_committed_by_author(reviewed):
        authors.append(reviewed.committer)
    return not any(_may_be_same_person(repo, identity, author) for identity in identities for author in authors)


def _is_bot(repo: Repository, identity: Identity) -> bool:
    is_listed = get_policy(repo).is_bot(identity.email) or is_release_bot(identity.email, repo.settings.release_bots)
    return is_listed or is_service_identity(identity)


def _is_committed_by_author(commit: Commit) -> bool:
    """A commit that was never amended or rebased has its author's git configuration as the committer."""
    is_original = commit.committer_time == commit.author_time
    return is_original and not commit.is_merge and not is_web_flow(commit.committer_email)


def _may_be_same_person(repo: Repository, first: Identity, second: Identity) -> bool:
    if resolve_person(first, repo.mailmap).key == resolve_person(second, repo.mailmap).key:
        return True
    return any(is_same_name(name, other) for name in _list_names(repo, first) for other in _list_names(repo, second))


def _list_names(repo: Repository, identity: Identity) -> set[str]:
    email_user = _EMAIL_USER.match(identity.email)
    return {identity.name, resolve_person(identity, repo.mailmap).name, *([email_user[1]] if email_user else [])}
