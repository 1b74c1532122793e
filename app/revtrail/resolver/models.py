"""The references that text can contain, and the targets that they resolve to. No I/O."""

from dataclasses import dataclass

from revtrail.history.commits import Commit
from revtrail.history.refs import Ref
from revtrail.history.repositories import Repository
from revtrail.reviews.models import Change


@dataclass(frozen=True)
class ShaReference:
    prefix: str
    # The project in a URL. It only chooses among repositories that share the commit.
    project: str = ""


@dataclass(frozen=True)
class ChangeIdReference:
    prefix: str


@dataclass(frozen=True)
class PullReference:
    number: int
    project: str = ""
    # GitHub numbers issues and pull requests together, so `#12` and /issues/12 can be either.
    may_be_issue: bool = False


@dataclass(frozen=True)
class ReviewReference:
    """A Gerrit change by its number. `subpath` is what follows the number in a URL, such as `5/src/main.c`."""

    number: int
    project: str = ""
    host: str = ""
    subpath: str = ""
    fragment: str = ""


@dataclass(frozen=True)
class TicketReference:
    key: str


@dataclass(frozen=True)
class PageReference:
    """A Gitiles page, `/project/+command/rest?query#fragment`, or its equivalent on GitHub."""

    project: str
    command: str = ""
    rest: str = ""
    query: str = ""
    fragment: str = ""


@dataclass(frozen=True)
class BareReference:
    """Text without a label or URL around it, which may be a number, a sha, a ref, a ticket, a file or a subject."""

    text: str


type Reference = (
    ShaReference | ChangeIdReference | PullReference | ReviewReference | TicketReference | PageReference | BareReference
)


@dataclass(frozen=True, kw_only=True)
class _BaseTarget:
    repo: Repository
    # False if the text may well mean something else, as a file name or a subject may. Offer it, and do not open it.
    is_exact: bool = True


@dataclass(frozen=True, kw_only=True)
class CommitTarget(_BaseTarget):
    commit: Commit


@dataclass(frozen=True, kw_only=True)
class ChangeTarget(_BaseTarget):
    """A Gerrit change, or a pull request if `change.pull_number` is set."""

    change: Change
    subpath: str = ""
    fragment: str = ""


@dataclass(frozen=True, kw_only=True)
class TicketTarget(_BaseTarget):
    key: str


@dataclass(frozen=True, kw_only=True)
class RefTarget(_BaseTarget):
    """A tag if `ref.is_tag`, otherwise a branch."""

    ref: Ref
    is_release: bool = False


@dataclass(frozen=True, kw_only=True)
class FileTarget(_BaseTarget):
    """A file or directory of the tracked branch."""

    path: str
    line: int | None = None
    # The file is only in the branch's history.
    is_deleted: bool = False


@dataclass(frozen=True, kw_only=True)
class PageTarget(_BaseTarget):
    """Any other page of a repository, such as a log, a diff, or a file at a revision."""

    page: PageReference


type Target = CommitTarget | ChangeTarget | TicketTarget | RefTarget | FileTarget | PageTarget
