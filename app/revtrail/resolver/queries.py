"""Resolves a reference to its visible targets."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from revtrail.history.columns import COMMIT
from revtrail.history.commits import COMMIT_COLUMNS, Commit, build_hex_prefix_filter, normalize_change_id
from revtrail.history.expressions import build_indexed_filter
from revtrail.history.queries import select_commits
from revtrail.history.refs import find_ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.revisions import find_revision
from revtrail.releases.queries import find_release
from revtrail.resolver.files import find_file_targets
from revtrail.resolver.models import (
    BareReference,
    ChangeIdReference,
    ChangeTarget,
    CommitTarget,
    PageReference,
    PageTarget,
    PullReference,
    RefTarget,
    ReviewReference,
    ShaReference,
    Target,
    TicketReference,
    TicketTarget,
)
from revtrail.resolver.parser import TICKET_KEY, parse_reference, strip_punctuation
from revtrail.resolver.projects import find_project_repositories, is_other_fork
from revtrail.reviews.models import Change, build_pull_key
from revtrail.reviews.queries import (
    CHANGE_NUMBER,
    find_changes_by_change_id,
    find_changes_by_link,
    find_changes_by_number,
    find_changes_by_sha,
    list_changes,
)
from revtrail.reviews.tables import changes
from revtrail.search.commit_operators import CHANGE_ID, MIN_BARE_ID_LENGTH
from revtrail.search.commits import CommitSearch
from revtrail.search.compiler import Condition
from revtrail.search.file_names import MAX_INDEXED_REPOSITORIES
from revtrail.search.free_text import has_only_operator_terms
from revtrail.search.subjects import find_commits_by_subject
from revtrail.shas import SHA_PREFIX
from revtrail.tickets.status import load_ticket_commits

_MAX_COMMIT_COUNT = 100
# A shorter prefix is too often a word or a number.
_MIN_EXACT_SHA_LENGTH = 6
_TICKET_KEY = re.compile(TICKET_KEY, re.IGNORECASE)
# The output of `git describe`, and a line of `git log --oneline` or `--pretty=reference`.
_EMBEDDED_SHA = re.compile(r"\S+-[0-9]+-g(?P<described>[0-9a-f]{4,40})(?:-dirty)?|(?:\* )?(?P<sha>[0-9a-f]{7,40}) .+")
_QUERY_TERM = re.compile(r" (?:OR |-?[a-z]+:\S)")
_PULL_SUFFIX = re.compile(r".+ \(?#(?P<number>[0-9]{1,9})\)?")


def resolve_reference(connection: Connection, repos: Sequence[Repository], text: str) -> list[Target]:
    """Return what `text` names in `repos`, best first, or nothing. Either all the targets are exact, or none is."""
    resolver = _Resolver(connection, repos)
    match reference := parse_reference(text):
        case ShaReference(prefix, project):
            targets = resolver.resolve_sha(prefix, project)
        case ChangeIdReference(prefix):
            targets = resolver.resolve_change_id(prefix)
        case PullReference(number, project, may_be_issue):
            targets = resolver.resolve_pull(number, project)
            if may_be_issue and not any(target.is_exact for target in targets):
                targets += resolver.resolve_issue(number, project)
        case ReviewReference():
            targets = resolver.resolve_review(reference)
        case TicketReference(key):
            targets = resolver.resolve_ticket(key)
        case PageReference():
            targets = resolver.resolve_page(reference)
        case BareReference(bare_text):
            targets = resolver.resolve_bare_text(bare_text)
        case None:
            targets = []
    return [target for target in targets if target.is_exact] or targets


def _mark_inexact(targets: list[Target]) -> list[Target]:
    return [replace(target, is_exact=False) for target in targets]


class _Resolver:
    def __init__(self, connection: Connection, repos: Sequence[Repository]) -> None:
        self._connection, self._repos = connection, repos
        self._repos_by_id = {repo.id: repo for repo in repos}

    def _build_change_targets(
        self, matched_changes: Sequence[Change], subpath: str = "", fragment: str = ""
    ) -> list[Target]:
        return [
            ChangeTarget(repo=self._repos_by_id[change.repo_id], change=change, subpath=subpath, fragment=fragment)
            for change in matched_changes
        ]

    def _build_commit_targets(self, commits: Sequence[Commit]) -> list[Target]:
        return [CommitTarget(repo=self._repos_by_id[commit.repo_id], commit=commit) for commit in commits]

    def _find_commits(self, condition: Condition) -> list[Commit]:
        query = select_commits(self._repos, *COMMIT_COLUMNS, by_key=True).where(build_indexed_filter(condition))
        rows = self._connection.execute(query.order_by(COMMIT.id.desc()).limit(_MAX_COMMIT_COUNT))
        return list(map(Commit._make, rows))

    def _filter_merged(self, commits: Sequence[Commit]) -> list[Commit]:
        return [
            commit
            for commit in commits
            if commit.number in load_ref_set(self._connection, self._repos_by_id[commit.repo_id]).merged_numbers
        ]

    def _find_repositories(self, project: str) -> list[Repository]:
        return find_project_repositories(self._connection, self._repos, project) if project else list(self._repos)

    def resolve_sha(self, prefix: str, project: str = "") -> list[Target]:
        commits = self._find_commits(build_hex_prefix_filter(COMMIT.sha, prefix.lower()))
        if project and commits[1:]:
            repo_ids = {repo.id for repo in self._find_repositories(project)}
            commits = [commit for commit in commits if commit.repo_id in repo_ids] or commits
        if commits or len(prefix) < MIN_BARE_ID_LENGTH:
            return self._build_commit_targets(commits)
        # A patch set is on record even if its commit was never fetched.
        return self._build_change_targets(find_changes_by_sha(self._connection, self._repos, prefix))

    def resolve_change_id(self, prefix: str) -> list[Target]:
        """Return the commits on the tracked branch or, if the change is not merged, its reviews or other commits."""
        commits = self._find_commits(build_hex_prefix_filter(COMMIT.change_id, normalize_change_id(prefix)))
        if merged := self._filter_merged(commits):
            return self._build_commit_targets(merged)
        reviews = find_changes_by_change_id(self._connection, self._repos, prefix)
        return self._build_change_targets(reviews) or self._build_commit_targets(commits)

    def resolve_pull(self, number: int, project: str = "") -> list[Target]:
        is_pull = changes.c.repo_id.in_(self._repos_by_id), changes.c.key == build_pull_key(number)
        targets = self._build_change_targets(list_changes(self._connection, self._repos, *is_pull))
        if not (project and targets):
            return targets
        named = [repo for repo in self._find_repositories(project) if not is_other_fork(repo, project)]
        return [replace(target, is_exact=target.repo in named) for target in targets]

    def resolve_review(self, reference: ReviewReference) -> list[Target]:
        number, location = reference.number, (reference.subpath, reference.fragment)
        named = self._find_repositories(reference.project)
        # A number is unique on its server, so a Reviewed-on link to that host identifies the change.
        if reference.host and (
            linked := find_changes_by_link(self._connection, named or self._repos, number, reference.host)
        ):
            return self._build_change_targets(linked, *location)
        targets = self._build_change_targets(find_changes_by_number(self._connection, named, number), *location)
        if reference.project or not reference.host:
            return targets
        return [replace(target, is_exact=_is_served_by(target.repo, reference.host)) for target in targets]

    def resolve_ticket(self, key: str) -> list[Target]:
        repos = (repo for repo in self._repos if load_ticket_commits(self._connection, repo, [key]))
        return [TicketTarget(repo=repo, key=key) for repo in repos]

    def resolve_issue(self, number: int, project: str) -> list[Target]:
        named = [repo for repo in self._find_repositories(project) if not (project and is_other_fork(repo, project))]
        own_issues = [target for target in self.resolve_ticket(f"#{number}") if target.repo in named]
        return own_issues or (self.resolve_ticket(f"{project.lower()}#{number}") if project else [])

    def resolve_page(self, page: PageReference) -> list[Target]:
        if not page.project:
            return []
        repos = self._find_repositories(page.project)
        if not repos and (sha := SHA_PREFIX.match(page.rest)) and len(sha[0]) >= MIN_BARE_ID_LENGTH:
            repos = [target.repo for target in self.resolve_sha(sha[0])]
        is_revision_page = page.command in ("", "show") and not page.query
        return [
            (self._find_revision_target(repo, page.rest) if is_revision_page else None)
            or PageTarget(repo=repo, page=page)
            for repo in repos
        ]

    def _find_revision_target(self, repo: Repository, name: str) -> Target | None:
        if not (revision := find_revision(self._connection, repo, name)):
            return None
        if (ref := revision.ref) and ref.name in load_ref_set(self._connection, repo).by_name:
            is_release = ref.is_tag and find_release(self._connection, repo, ref.name) is not None
            return RefTarget(repo=repo, ref=ref, is_release=is_release)
        return CommitTarget(repo=repo, commit=revision.commit)

    def resolve_bare_text(self, text: str) -> list[Target]:
        word = strip_punctuation(text)
        if " " in word:
            return [] if has_only_operator_terms(text) else self._resolve_line(text)
        if _QUERY_TERM.match(f" {word}"):
            return []
        targets = [*self._resolve_identifier(word), *self._resolve_revision(word)] if word else []
        if any(target.is_exact for target in targets):
            return targets
        return [*targets, *self._resolve_file(word), *self._resolve_subject(text)]

    def _resolve_identifier(self, word: str) -> list[Target]:
        targets: list[Target] = []
        if CHANGE_NUMBER.fullmatch(word):
            targets += self._build_change_targets(find_changes_by_number(self._connection, self._repos, int(word)))
            targets += [target for target in self.resolve_pull(int(word)) if target not in targets]
        if SHA_PREFIX.fullmatch(word):
            commits = self.resolve_sha(word)
            targets += _mark_inexact(commits) if commits and self._may_be_text(word) else commits
        if CHANGE_ID.fullmatch(word.capitalize()) and len(word) >= MIN_BARE_ID_LENGTH:
            targets += self.resolve_change_id(word)
        if _TICKET_KEY.fullmatch(word):
            targets += self.resolve_ticket(word.upper())
        if (embedded := _EMBEDDED_SHA.fullmatch(word)) and embedded["described"]:
            targets += self.resolve_sha(embedded["described"])
        return targets

    def _may_be_text(self, sha_prefix: str) -> bool:
        if len(sha_prefix) == _MIN_EXACT_SHA_LENGTH and sha_prefix.isalpha():  # As `facade` is.
            return CommitSearch(self._connection, list(self._repos), f"message:{sha_prefix}").has_matches()
        return len(sha_prefix) < _MIN_EXACT_SHA_LENGTH

    def _resolve_revision(self, word: str) -> list[Target]:
        targets: list[Target] = []
        for repo in self._repos:
            old, dots, new = word.partition("..." if "..." in word else "..")
            if dots and all(find_revision(self._connection, repo, end) for end in (old, new)):
                targets.append(PageTarget(repo=repo, page=PageReference(repo.name, "log", word)))
            elif "~" in word or "^" in word or find_ref(self._connection, repo, word):
                if target := self._find_revision_target(repo, word):
                    # A ref such as `main` or `latest` is also a word to search for.
                    targets.append(replace(target, is_exact=not word.isalpha() or word == "HEAD"))
            elif word[0].isdigit() and (target := self._find_revision_target(repo, f"refs/tags/v{word}")):
                targets.append(replace(target, is_exact=not word.isdigit()))
        return targets

    def _resolve_file(self, text: str) -> list[Target]:
        if len(self._repos) > MAX_INDEXED_REPOSITORIES:
            return []
        return [target for repo in self._repos for target in find_file_targets(self._connection, repo, text)]

    def _resolve_subject(self, text: str) -> list[Target]:
        commits = find_commits_by_subject(self._connection, self._repos, text, _MAX_COMMIT_COUNT)
        return _mark_inexact(self._build_commit_targets(self._filter_merged(commits) or commits))

    def _resolve_line(self, text: str) -> list[Target]:
        embedded = _EMBEDDED_SHA.fullmatch(text)
        if embedded and (targets := self.resolve_sha(embedded["sha"])):
            # Otherwise the sha is one term of a query.
            quoting = [target for target in targets if _is_subject_quoted(target, text)]
            return quoting or ([] if _QUERY_TERM.search(text) else _mark_inexact(targets))
        if targets := self._resolve_subject(text):
            return targets
        if suffix := _PULL_SUFFIX.fullmatch(text):
            return _mark_inexact(self.resolve_pull(int(suffix["number"])))
        return self._resolve_file(text) if "." in text else []


def _is_subject_quoted(target: Target, text: str) -> bool:
    return isinstance(target, CommitTarget) and " ".join(target.commit.subject.split())[:20] in text


def _is_served_by(repo: Repository, host: str) -> bool:
    return repo.is_mirror and host in repo.public_source.lower()
