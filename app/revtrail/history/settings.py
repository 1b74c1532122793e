"""Per-repository settings, and the validation of repository names."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from revtrail.errors import InvalidInputError
from revtrail.git.command import strip_credentials

MAX_NAME_LENGTH = 200
# The first path segments of Revtrail's routes.
RESERVED_NAMES = frozenset(
    {"-", "a", "accounts", "admin", "all", "api", "c", "changes", "config", "dashboard", "favicon.ico"}
    | {"login", "logout", "open", "p", "plugins", "projects", "q", "r", "robots.txt", "settings"}
)


@dataclass(frozen=True)
class RepositorySettings:
    description: str = ""
    # A short branch name; without one the source's HEAD decides.
    branch: str | None = None
    # Shell patterns for short or full ref names.
    excluded_refs: list[str] = field(default_factory=list)
    # URL template for tickets: `{key}` is replaced with COMPMID-4004, `{number}` with 4004.
    ticket_url: str | None = None
    ticket_projects: list[str] = field(default_factory=list)
    # Shell patterns for the tags that are releases; without any, the version tags.
    release_tags: list[str] = field(default_factory=list)
    # Shell patterns for the emails of the bots whose version bumps need neither a review nor tests in an audit.
    release_bots: list[str] = field(default_factory=list)
    # "owner/name" on GitHub, if it cannot be derived from the source URL.
    github: str | None = None
    # The `origin` of a local source, which each sync reads. It is used for links, and never contacted.
    origin_url: str = ""
    # GitHub logins whose reviews count as a maintainer's, in addition to those that the import recognizes.
    maintainers: list[str] = field(default_factory=list)
    # What the audit accepts as a review: an "approval", or also a "merge" by someone other than the author.
    review_evidence: str = "approval"
    # Shell patterns for the names of the GitHub checks that count as tests.
    test_checks: list[str] = field(default_factory=list)
    # The fields of `ContributionRules`.
    require_conventional_subject: bool = False
    require_single_commit: bool = False
    # The fields of the sign-off policy that were set.
    dco: dict[str, Any] = field(default_factory=dict)
    # The policy's start as entered. A sync resolves it to shas, once.
    dco_since: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        url = self.ticket_url
        if url and not (url.startswith(("https://", "http://")) and re.search(r"\{(key|number)\}", url)):
            raise InvalidInputError(
                f"{url} is not a ticket URL. Write it like https://tracker.example.org/browse/{{key}}."
            )
        if self.github and not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", self.github, re.ASCII):
            raise InvalidInputError(
                f"{self.github} is not a GitHub repository. Write it like ARM-software/ComputeLibrary."
            )
        for login in self.maintainers:
            if not re.fullmatch(r"@?[\w-]+(\[bot\])?", login, re.ASCII):
                raise InvalidInputError(f"The maintainer {login!r} is not a GitHub login. Give one login per option.")

    @property
    def dco_start_shas(self) -> list[str]:
        """The commits that `dco_since` resolved to. They and their ancestors are exempt from the policy."""
        return list(self.dco.get("since", ()))

    def build_ticket_url(self, key: str) -> str | None:
        if not self.ticket_url:
            return None
        return self.ticket_url.replace("{key}", quote(key)).replace("{number}", quote(key.rpartition("-")[2]))


def derive_repository_name(source: str) -> str:
    """Return the last segment of the path or URL `source`, without `.git`."""
    public_source = strip_credentials(source)
    path = urlsplit(public_source).path if "://" in public_source else public_source
    return re.split("[/:]", path.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")


def normalize_repository_name(name: str) -> str:
    """Strip the slashes and `.git` that a `name` copied from a URL may have."""
    return name.strip("/").removesuffix(".git")


def validate_repository_name(name: str) -> str:
    """Return the normalized `name`. Raise if it is ambiguous with a route or a Gitiles command."""
    name = normalize_repository_name(name)
    segments = name.split("/")
    if not name or len(name) > MAX_NAME_LENGTH:
        problem = f"it must have 1 to {MAX_NAME_LENGTH} characters"
    elif segments[0] in RESERVED_NAMES or segments[0].isdigit():
        problem = f"/{segments[0]} is a reserved URL path"
    elif any(segment in ("", ".", "..") or segment.startswith("+") for segment in segments):
        problem = "no part of it may be empty, '.' or '..', or start with '+'"
    elif not name.isprintable() or "\\" in name or name.endswith(".git"):
        problem = "it may not contain control characters or backslashes, or end in .git"
    else:
        return name
    raise InvalidInputError(f"{name!r} cannot name a repository: {problem}. Choose another with --name.")
