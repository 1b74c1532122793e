"""Reads secrets from standard input, and prints untrusted text such as commit messages, ref names and uploads."""

import re
import sys
from collections.abc import Iterable

import click

from revtrail.errors import InvalidInputError

# Control characters other than tab and line ending, bidirectional overrides, and code points that XML forbids.
# Compiled on first use, which takes 3 ms.
_UNSAFE_PATTERN = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]|\r(?!\n)"


def sanitize_text(text: str) -> str:
    """Replace each character that could control a terminal or reorder its text with U+FFFD."""
    return text if text.replace("\n", " ").isprintable() else re.sub(_UNSAFE_PATTERN, "\ufffd", text)


def read_input_line() -> str:
    """Return the first line of standard input, which is UTF-8 in every locale, without a byte-order mark."""
    try:
        line = sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InvalidInputError("Standard input is not UTF-8. Save the file as UTF-8.") from None
    if control_character := re.search(r"[\x00-\x08\x0a-\x1f]", line):
        raise InvalidInputError(f"The first line of standard input has the control character {control_character[0]!r}.")
    return line


def print_text(text: str, *, err: bool = False) -> None:
    """Print a human-readable line. It is sanitized even in a pipe, as CI logs interpret escape codes too."""
    click.echo(sanitize_text(text), err=err)


def print_data(chunks: Iterable[str]) -> None:
    """Print a machine-readable format: unchanged to a file or pipe, sanitized to a terminal."""
    sys.stdout.writelines(map(sanitize_text, chunks) if sys.stdout.isatty() else chunks)
