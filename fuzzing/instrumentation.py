"""The source files that atheris instruments for each target, as glob patterns relative to the `revtrail` package.

Their string literals also form the target's dictionary, as atheris cannot trace regexes.
"""

from pathlib import Path

import revtrail

PACKAGE_DIRECTORY = Path(revtrail.__file__).parent
PATTERNS_BY_TARGET = {
    "urls": ("web/**/*.py", "api/**/*.py", "http/*.py", "browse/**/*.py"),
    "queries": ("search/*.py",),
    "references": ("resolver/*.py", "search/completion.py", "search/free_text.py", "search/suggestions.py"),
    "trailers": ("messages/*.py", "dco/*.py", "matching/pull_numbers.py", "release_notes/markdown.py"),
    "results": ("results/**/*.py",),
    "notedb": ("reviews/notedb/*.py",),
    "github": ("reviews/github/*.py", "reviews/threads.py"),
    "markdown": ("browse/markdown.py", "browse/headings.py", "browse/html_filter.py"),
    "diffs": ("browse/diffs/hunks.py", "web/diffs/rows.py", "reviews/evidence/patch_differences.py"),
    "names": (
        "*/versions.py",
        "releases/bumps.py",
        "browse/submodules.py",
        "browse/tags_and_notes.py",
        "messages/issues.py",
        "reviews/importers/account_names.py",
    ),
    "filters": ("results/invocation.py", "results/rerun.py"),
}


def list_instrumented_files(target_name: str) -> list[Path]:
    return [file for pattern in PATTERNS_BY_TARGET[target_name] for file in PACKAGE_DIRECTORY.glob(pattern)]
