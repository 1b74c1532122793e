"""Reads commits in bulk: either all their fields, or a stream of only those that a sign-off check needs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from revtrail.git.command import SINGLE_PASS_CONFIG, Git, format_id_lines

# Only the message can contain a line break, and no field can contain the NUL that terminates a commit.
_SIGNOFF_FORMAT = "--format=%H%n%T%n%P%n%an%n%ae%n%cn%n%ce%n%B"
_CHUNK_BYTES = 1 << 14


class RawCommit(NamedTuple):
    """Times are Unix timestamps; offsets are minutes east of UTC."""

    sha: str
    tree: str
    parents: list[str]
    author_name: str
    author_email: str
    author_time: int
    author_offset: int
    committer_name: str
    committer_email: str
    committer_time: int
    committer_offset: int
    message: str
    # Status letter (A, M, D or T) by changed path, against the only parent, without rename detection. Empty in a merge.
    paths: dict[bytes, str]


# NUL cannot occur in a name, message or path. The leading "/" marks a commit, as no status letter does.
_FORMAT = "--format=/%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%cn%x00%ce%x00%cd%x00%B"
_COMMIT_MARKER = ord("/")
_FIELD_COUNT = 10
_LOG_OPTIONS = ("-z", "--encoding=UTF-8", "--date=raw", "--no-show-signature", "--no-notes", "--no-mailmap")
_PATH_OPTIONS = ("--name-status", "--no-renames", "--root", "--diff-merges=off", "--ignore-submodules=none")
# 9999-12-30: datetime cannot represent later times in every time zone.
_MAX_TIMESTAMP = 253_402_128_000
_MINUTES_PER_DAY = 24 * 60


def read_log(git: Git, revisions: Iterable[str], *options: str, paths: bool = False) -> list[RawCommit]:
    """Return the commits that `git log` lists for `revisions`: ids, each with an optional `^` prefix."""
    revision_lines = format_id_lines(revisions)
    if not revision_lines:
        return []
    path_options = _PATH_OPTIONS if paths else ()
    output = git.run_command("log", _FORMAT, *_LOG_OPTIONS, *path_options, *options, "--stdin", stdin=revision_lines)
    return _parse_commits(output.split(b"\0")[:-1])


def list_commits(git: Git, tips: Iterable[str], excluded_tips: Iterable[str]) -> bytes:
    """Return the ids reachable from `tips` but not from `excluded_tips`, parents first, 20 bytes each.

    Git uses commit dates to stop early, so the result can include a few ids that `excluded_tips` reach.
    """
    revisions = format_id_lines(tips, excluded_tips)
    ids = bytearray()
    single_pass = git.copy_with_config(SINGLE_PASS_CONFIG)
    with single_pass.stream_output("rev-list", "--topo-order", "--reverse", "--stdin", stdin=revisions) as output:
        while lines := output.readlines(1 << 20):
            ids += bytes.fromhex(b"".join(lines).decode())
    return bytes(ids)


def _parse_commits(fields: list[bytes]) -> list[RawCommit]:
    commits = []
    start, field_count = 0, len(fields)
    while start < field_count:
        end = first_path = start + _FIELD_COUNT
        while end < field_count and fields[end][0] != _COMMIT_MARKER:
            end += 2
        statuses = b"".join(fields[first_path:end:2]).decode().lstrip("\n")
        paths = dict(zip(fields[first_path + 1 : end : 2], statuses, strict=True))
        text = b"\0".join(fields[start:first_path]).decode(errors="replace").split("\0")
        sha, tree, parents, author, author_email, author_date, committer, committer_email, commit_date, message = text
        commits.append(
            RawCommit(
                sha[1:],
                tree,
                parents.split(),
                author,
                author_email,
                *_parse_date(author_date),
                committer,
                committer_email,
                *_parse_date(commit_date),
                message,
                paths,
            )
        )
        start = end
    return commits


def _parse_date(raw: str) -> tuple[int, int]:
    """Return (timestamp, offset). Git prints nothing for an unparsable date, and does not validate offsets."""
    if not raw:
        return 0, 0
    seconds, zone = raw.split()
    hours, minutes = divmod(abs(int(zone)), 100)
    offset = (hours * 60 + minutes) * (-1 if zone[0] == "-" else 1)
    return min(int(seconds), _MAX_TIMESTAMP), offset if abs(offset) < _MINUTES_PER_DAY else 0


def stream_signoff_fields(git: Git, revisions: Iterable[str], *options: str) -> Iterator[list[str]]:
    """Yield each commit's id, tree, parents, author name and email, committer name and email, and message.

    `revisions` are ids, each with an optional `^` prefix.
    """
    arguments = ("log", _SIGNOFF_FORMAT, *_LOG_OPTIONS, *options, "--stdin")
    # Git would otherwise flush the pipe after every commit.
    buffered = Git(git.git_dir, {**git.env, "GIT_FLUSH": "0"})
    with buffered.stream_output(*arguments, stdin=format_id_lines(revisions)) as output:
        partial_record: list[bytes] = []
        while chunk := output.read(_CHUNK_BYTES):
            complete_records, terminator, rest = chunk.rpartition(b"\0")
            if terminator:
                for record in b"".join([*partial_record, complete_records]).decode(errors="replace").split("\0"):
                    yield record.split("\n", 7)
                partial_record = []
            partial_record.append(rest)
