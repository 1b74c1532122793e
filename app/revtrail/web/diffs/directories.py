"""The links that narrow a diff to a directory, or widen it again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NamedTuple

from revtrail.browse.trees import to_display_path

# A generated tree can have thousands of sibling directories; those with the most changed files are listed.
_MAX_SUBDIRECTORIES = 60


class DirectoryLink(NamedTuple):
    label: str
    url: str
    file_count: int = 0


class DirectoryLinks(NamedTuple):
    # The URL of the diff without a path filter.
    root_url: str
    # The directories above the path filter, outermost first.
    parents: list[DirectoryLink]
    # The last component of the path filter, or an empty string without one.
    current: str
    subdirectories: list[DirectoryLink]


def build_directory_links(changed_paths: Iterable[str], path: str, build_url: Callable[[str], str]) -> DirectoryLinks:
    """Build the links of a diff that is filtered by `path`. `build_url` maps a path to the URL of its diff."""
    names = path.split("/") if path else []
    parents = [
        DirectoryLink(to_display_path(name), build_url("/".join(names[:depth])))
        for depth, name in enumerate(names[:-1], 1)
    ]
    subdirectories = [
        DirectoryLink(to_display_path(directory.removeprefix(f"{path}/")), build_url(directory), file_count)
        for directory, file_count in count_files_by_subdirectory(changed_paths)
    ]
    return DirectoryLinks(build_url(""), parents, to_display_path(names[-1]) if names else "", subdirectories)


def _get_common_names(directories: list[list[str]]) -> list[str]:
    pairs = zip(min(directories, default=[]), max(directories, default=[]), strict=False)
    return [name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def count_files_by_subdirectory(paths: Iterable[str]) -> list[tuple[str, int]]:
    """Group `paths` at the first level at which they differ, and return each group's deepest common directory."""
    file_counts = Counter(path.rpartition("/")[0] for path in paths)
    directories = [directory.split("/") if directory else [] for directory in file_counts]
    depth = len(_get_common_names(directories))
    groups, group_sizes = defaultdict(list), Counter[str]()
    for names, file_count in zip(directories, file_counts.values(), strict=True):
        if len(names) > depth:
            groups[names[depth]].append(names)
            group_sizes[names[depth]] += file_count
    largest_groups = group_sizes.most_common(_MAX_SUBDIRECTORIES)
    return sorted(("/".join(_get_common_names(groups[name])), file_count) for name, file_count in largest_groups)
