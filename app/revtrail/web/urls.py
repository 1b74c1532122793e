"""Builds the URLs of all pages. `gitiles/urls.py` parses Gitiles URLs."""

import re
from collections.abc import Mapping
from typing import Protocol
from urllib.parse import quote

from flask import request

from revtrail.history.people import resolve_person
from revtrail.history.repositories import Repository
from revtrail.messages.identities import Identity
from revtrail.reviews.models import Change
from revtrail.search.grammar import quote_value
from revtrail.web.assets import get_asset_path
from revtrail.web.gitiles.urls import quote_path

type QueryValue = str | int | None

_URL_SAFE_PATTERN = re.compile(r"[A-Za-z0-9._:/@-]*")


class PersonLike(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def email(self) -> str: ...


def _quote_parameter(text: str) -> str:
    return text if _URL_SAFE_PATTERN.fullmatch(text) else quote(text, safe=":/@")


def encode_query(parameters: Mapping[str, QueryValue]) -> str:
    """Return `?name=value&...` for the `parameters` that are not None, or an empty string if there are none."""
    pairs = [
        f"{_quote_parameter(name)}={_quote_parameter(str(value))}"
        for name, value in parameters.items()
        if value is not None
    ]
    return f"?{'&'.join(pairs)}" if pairs else ""


class UrlBuilder:
    """Builds the URLs of `repo`, or of the site if it is None. Arguments are unescaped text.

    `root` is the site's path prefix. `mount`, such as `/plugins/gitiles`, applies only to the URLs of Gitiles pages.
    """

    def __init__(self, root: str, repo: Repository | None, mount: str = "") -> None:
        self.root, self.repo = root, repo
        self._repo_name = repo.name if repo else None
        self._quoted_name = quote_path(self._repo_name or "")
        self._gitiles_prefix = f"{root}{mount}/{self._quoted_name}"
        self.host = f"{root}{mount}/"
        self.repository = f"{self._gitiles_prefix}/"

    # Gitiles pages

    def build_directory_url(self, prefix: str) -> str:
        """Return the URL that lists the repositories whose names start with `prefix/`."""
        return f"{self.host}{quote_path(prefix)}/"

    def build_command_url(self, command: str, revision: str = "", path: str | None = None) -> str:
        """Return `/+command/revision/path`. An empty `path` keeps its slash, and so names the root tree."""
        url = f"{self._gitiles_prefix}/+{command}"
        if revision:
            url = f"{url}/{quote_path(revision)}"
        return url if path is None else f"{url}/{quote_path(path)}"

    def build_commit_url(self, revision: str) -> str:
        return f"{self._gitiles_prefix}/+/{quote_path(revision)}"

    def build_path_url(self, revision: str, path: str = "") -> str:
        """Return the URL of a file or directory, at which Markdown is rendered."""
        return self.build_command_url("", revision, path)

    def build_source_url(self, revision: str, path: str) -> str:
        return self.build_command_url("show", revision, path)

    def build_raw_url(self, revision: str, path: str) -> str:
        return self.build_command_url("raw", revision, path)

    def build_blame_url(self, revision: str, path: str) -> str:
        return self.build_command_url("blame", revision, path)

    def build_log_url(self, revision: str = "", path: str = "") -> str:
        return self.build_command_url("log", revision, path or None)

    def build_diff_url(self, revision: str, path: str = "", *, base: str | None = None) -> str:
        """Return the URL of the diff against `base`, by default the first parent."""
        return self.build_command_url("", f"{base}..{revision}" if base else f"{revision}^!", path)

    def build_archive_url(self, revision: str, path: str = "", suffix: str = ".tar.gz") -> str:
        return self.build_command_url("archive", revision, path or None) + suffix

    # Other pages, and the API

    def build_site_url(self, path: str, /, **query: QueryValue) -> str:
        """Return the URL of `path`, which is already escaped, with the name of `repo` as a query parameter."""
        return self.root + path + encode_query({"repo": self._repo_name, **query})

    def build_page_url(self, command: str, /, **query: QueryValue) -> str:
        """Return `/<repo>/+command`. `command` is already escaped."""
        return f"{self.root}/{self._quoted_name}/+{command}{encode_query(query)}"

    def build_api_url(self, resource: str, /, **query: QueryValue) -> str:
        return self.build_site_url(f"/api/v1/{resource}", **query)

    def build_asset_url(self, name: str) -> str:
        return self.root + get_asset_path(name)

    def build_search_url(self, query: str) -> str:
        return f"{self.root}/-/search{encode_query({'q': query, 'repo': self._repo_name})}"

    def build_all_commits_url(self) -> str:
        return self.build_search_url(f"repo:{quote_value(self._repo_name or '')}")

    def build_person_url(self, role: str, person: PersonLike) -> str:
        """Return the profile URL of `person`. Without `repo`, return a search for their commits in `role`."""
        if self.repo is None:
            return self.build_search_url(f"{role}:{quote_value(person.email or person.name)}")
        return self.build_profile_url(resolve_person(Identity(person.name, person.email), self.repo.mailmap).key)

    def build_profile_url(self, key: str) -> str:
        return self.build_page_url("person", id=key)

    def build_ticket_url(self, key: str) -> str:
        return self.build_page_url(f"ticket/{quote(key)}") if self.repo else self.build_search_url(f"ticket:{key}")

    def build_release_url(self, tag: str) -> str:
        return self.build_page_url(f"release/{quote_path(tag)}")

    # Test results

    def build_branch_health_url(self, revision: str = "", /, **query: QueryValue) -> str:
        return self.build_page_url(f"tests/{quote_path(revision)}" if revision else "tests", **query)

    def build_run_url(self, run_id: int, /, **query: QueryValue) -> str:
        return self.build_page_url(f"run/{run_id}", **query)

    def build_run_comparison_url(self, run_id: int, /, **query: QueryValue) -> str:
        return self.build_page_url(f"run/{run_id}/comparison", **query)

    def build_test_url(self, number: int, /, **query: QueryValue) -> str:
        return self.build_page_url(f"test/{number}", **query)

    # Changes

    def build_change_list_url(self, query: str = "", offset: int = 0, **terms: str) -> str:
        """Return the URL of a change list. `terms` maps search operators to values."""
        query = " ".join([query, *(f"{name}:{quote_value(value)}" for name, value in terms.items())]).strip()
        url = self.build_page_url("changes") if self.repo else f"{self.root}/q/"
        return url + encode_query({"q": query or None, "S": offset or None})

    def build_review_url(self, change_id: str) -> str:
        """Return a URL that redirects to the change with `change_id`, or lists the changes if several match."""
        return self.build_page_url("changes", q=change_id) if self.repo else f"{self.root}/q/{change_id}"

    def build_change_url(self, change: Change) -> str:
        if page_name := change.page_name:
            return self.build_page_url(quote_path(page_name))
        return f"{self.root}/c/{self._quoted_name}/+/{change.number}"

    def build_patch_set_url(self, change: Change, number: int, base: int | None = None, path: str = "") -> str:
        url = self.build_change_url(change) + (f"/{base}..{number}" if base else f"/{number}")
        return f"{url}/{quote_path(path)}" if path else url

    def build_comment_url(self, change: Change, comment_id: str) -> str:
        return f"{self.build_change_url(change)}/comment/{quote(comment_id, safe='')}"

    def build_change_form_url(self, change: Change, action: str) -> str:
        return self.build_page_url(f"change/{quote_path(change.url_name)}/{action}")


def get_urls(repo: Repository | None, mount: str = "") -> UrlBuilder:
    return UrlBuilder(request.script_root, repo, mount)
