"""Errors that a user can act on. Messages are displayed verbatim, so they name the cause and the fix."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class RevtrailError(Exception):
    """`status` is the HTTP status of the error response."""

    status = 500

    @property
    def public_text(self) -> str:
        """The message for unauthenticated clients."""
        return str(self)


class InvalidInputError(RevtrailError):
    status = 400


class NotSignedInError(RevtrailError):
    status = 401


class NotAllowedError(RevtrailError):
    status = 403


class NotFoundError(RevtrailError):
    status = 404


class ConflictError(RevtrailError):
    status = 409


class TooLargeError(RevtrailError):
    status = 413


class UnavailableError(RevtrailError):
    """A dependency is unreachable, busy or timed out; a retry may succeed."""

    status = 503


def to_disk_full_error(error: OSError) -> UnavailableError | None:
    """Convert ENOSPC and EDQUOT to a user error. Return None for any other `error`."""
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return None
    return UnavailableError(f"The disk is full: {error.strerror}. Free some space, and try again.")


@contextmanager
def translate_disk_full_errors(git_directory: Path | None = None) -> Iterator[None]:
    """Report a full disk as such. Git may omit the cause, so the free space of `git_directory` is checked."""
    try:
        yield
    except OSError as error:
        if disk_full_error := to_disk_full_error(error):
            raise disk_full_error from error
        raise
    except RevtrailError as error:
        import shutil  # Lazy import, for startup time.

        if git_directory and git_directory.exists() and not shutil.disk_usage(git_directory).free:
            raise UnavailableError(f"The disk is full. {error}") from error
        raise
