"""Writes commits and tags with a fixed clock, so that the sample's shas are the same everywhere."""

from collections.abc import Mapping
from datetime import UTC, datetime

from revtrail.git.command import Process
from revtrail.messages.identities import Identity

Files = Mapping[str, str | bytes | None]

_START_TIME = int(datetime(2024, 1, 8, 9, 30, tzinfo=UTC).timestamp())
_HOUR_SECONDS = 3600


def _encode_data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(raw), raw)


class FastImportWriter:
    """Writes objects through a running `git fast-import` process."""

    def __init__(self, fast_import: Process) -> None:
        self._git = fast_import
        # Until it exits, fast-import can reference its commits only by mark.
        self._marks: dict[str, int] = {}
        self.clock = _START_TIME
        self.tips: dict[str, str] = {}

    def write_commit(
        self,
        ref: str,
        message: str,
        files: Files,
        author: Identity,
        committer: Identity | None = None,
        *,
        parents: list[str] | None = None,
        hours_later: float = 170,
    ) -> str:
        """Write a commit and return its sha. None in `files` deletes a path. `parents` defaults to the tip of `ref`."""
        self.clock += int(hours_later * _HOUR_SECONDS)
        if parents is None:
            parents = [self.tips[ref]] if ref in self.tips else []
        authored = self.clock - (5 * _HOUR_SECONDS if committer else 0)
        mark = len(self._marks) + 1
        script = [
            f"reset {ref}\ncommit {ref}\nmark :{mark}\n".encode(),
            f"author {author} {authored} +0000\ncommitter {committer or author} {self.clock} +0000\n".encode(),
            _encode_data(message),
        ]
        for index, parent in enumerate(parents):
            script.append(f"{'merge' if index else 'from'} :{self._marks[parent]}\n".encode())
        for path, content in files.items():
            script.append(
                f"D {path}\n".encode() if content is None else f"M 644 inline {path}\n".encode() + _encode_data(content)
            )
        self._git.stdin.write(b"".join([*script, b"\nget-mark :%d\n" % mark]))
        self._git.stdin.flush()
        sha = self.tips[ref] = self._git.stdout.readline().decode().strip()
        self._marks[sha] = mark
        return sha

    def set_ref(self, ref: str, sha: str) -> None:
        self._git.stdin.write(f"reset {ref}\nfrom :{self._marks[sha]}\n\n".encode())

    def write_tag(self, name: str, sha: str, tagger: Identity) -> None:
        header = f"tag {name}\nfrom :{self._marks[sha]}\ntagger {tagger} {self.clock + _HOUR_SECONDS} +0000\n"
        self._git.stdin.write(header.encode() + _encode_data(f"Release {name}\n"))
