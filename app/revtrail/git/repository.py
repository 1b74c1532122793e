"""Locates a repository and its common directory, which linked work trees share, and lists its refs."""

from pathlib import Path
from typing import NamedTuple

from revtrail.errors import InvalidInputError
from revtrail.git.command import Git, GitError

_FORMAT = "--format=%(refname) %(objectname) %(creatordate:unix) %(objecttype) %(*objectname) %(*objecttype)"


def resolve_git_paths(git: Git, *names: str) -> list[Path]:
    options = [word for name in names for word in ("--git-path", name)]
    output = git.run_command("rev-parse", "--path-format=absolute", *options)
    return [Path(line) for line in output.decode(errors="surrogateescape").split("\n")[:-1]]


def get_common_directory(git: Git) -> Path:
    """Return the directory that contains the objects. For a linked work tree, it differs from the git directory."""
    output = git.run_command("rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(output.decode(errors="surrogateescape").removesuffix("\n"))


def open_local_repository(path: Path, *, search_parents: bool = False) -> Git:
    """Open the repository at `path`, bare or not; with `search_parents`, the one that contains `path`."""
    path = path.expanduser().resolve()
    if not path.exists():
        raise InvalidInputError(f"{path} does not exist. Give the path or URL of a git repository.")
    for directory in (path, *path.parents) if search_parents else (path,):
        git_dir = directory / ".git" if (directory / ".git").exists() else directory
        if git_dir.name != ".git" and not (git_dir / "HEAD").is_file():
            continue
        try:
            output = Git(git_dir).run_command("rev-parse", "--show-object-format", "--absolute-git-dir")
        except GitError:
            continue
        object_format, absolute_git_dir = output.decode(errors="surrogateescape").rstrip("\n").split("\n", 1)
        if object_format != "sha1":
            raise InvalidInputError(f"{directory} uses SHA-256 object ids. Revtrail reads only SHA-1 repositories.")
        return Git(Path(absolute_git_dir))
    raise InvalidInputError(f"{path} is not a git repository.")


class RawRef(NamedTuple):
    name: str
    target: str
    # The object that an annotated tag points to; otherwise the target.
    peeled: str
    peeled_type: str
    time: int


def decode_name(raw: bytes) -> str:
    r"""Decode a ref or file name for storage: a byte that is not UTF-8 becomes `\\xNN`."""
    return raw.decode(errors="backslashreplace")


def list_refs(git: Git, *prefixes: str) -> list[RawRef]:
    refs = []
    for line in git.run_command("for-each-ref", _FORMAT, *prefixes).splitlines():
        name, target, time, object_type, peeled, peeled_type = decode_name(line).split(" ")
        if peeled_type == "tag":  # Git peels only one level here.
            output = git.run_command("cat-file", "--batch-check", stdin=f"{target}^{{}}\n".encode())
            peeled, peeled_type = output.decode().split()[:2]
        refs.append(RawRef(name, target, peeled or target, peeled_type or object_type, int(time or 0) % 2**63))
    return refs


def read_origin_url(git: Git) -> str:
    """Return the URL of the remote `origin`, which may contain credentials, or "" if there is none."""
    return decode_name(git.run_command("config", "--local", "--get", "remote.origin.url", success_codes=(0, 1))).strip()


def read_head_branch(git: Git) -> str | None:
    """Return the full name of HEAD's branch, which need not exist, or None if HEAD is detached."""
    return decode_name(git.run_command("symbolic-ref", "--quiet", "HEAD", success_codes=(0, 1))).strip() or None
