"""How a test binary was built and invoked, and which tests its shards selected.

The build options and hardware in a run's headers are part of its configuration, whatever its label.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from revtrail.results.models import ReportMetadata
from revtrail.shas import SHA_PATTERN

_HASH = re.compile(rf"(?:^|Git hash=(?:b?')?)({SHA_PATTERN})\b")
_BUILD_OPTION = re.compile(r"'(\w+)': u?'([^']*)'")
# The line is printed without the shell's quotes, so only the next option ends a filter with spaces in it.
_OPTION_START = re.compile(r"\s+(?=--[a-z])")
_TRAILING_PATH = re.compile(r"\s(?=[/~]|\.\.?/|\.$)")
_TRUE_VALUES = {"1", "y", "yes", "true", "on"}


# SCons prints a Python dict. Any other text is compared word by word.
_BUILD_OPTIONS = re.compile(r"Build options:(.*?)(?:Git hash=|$)")
_DICT_ITEM = re.compile(r"""'(\w+)': u?(?:'([^']*)'|"([^"]*)")""")
# These vary between CI jobs, and have no effect on the binary.
_IGNORED_OPTIONS = frozenset({"build_dir", "install_dir", "compiler_cache"})
_CPU_MODEL_KEY = re.compile(r"CPU\d+")


_ID_LIST = re.compile(r"(?:[0-9]{1,9}|\.\.\.)(?:,(?:[0-9]{1,9}|\.\.\.))*")
_DESCRIBED_IDS = re.compile(r"(?:(.*) )?ids ([0-9]{1,9}(?:-[0-9]{0,9})?(?:,[0-9]{1,9}(?:-[0-9]{0,9})?)*)")

IdRange = tuple[int, float]


@dataclass(frozen=True)
class Invocation:
    header: dict[str, str]
    program: str
    options: dict[str, str]
    assets: str

    @classmethod
    def from_origin(cls, origin: ReportMetadata) -> Invocation:
        start, *words = _OPTION_START.split(origin.header.get("CommandLine", "").strip())
        program, _, assets = start.partition(" ")
        options = {}
        for word in words:
            separator = _TRAILING_PATH if word.startswith("--filter=") else re.compile(r"\s")
            option, *positional = separator.split(word, maxsplit=1)
            name, _, value = option.removeprefix("--").partition("=")
            options[name] = value
            assets = positional[0] if positional else assets
        return cls(origin.header, program, options, assets.strip())

    @property
    def commit_sha(self) -> str | None:
        match = _HASH.search(self.header.get("Version", ""))
        return match[1] if match else None

    @property
    def seed(self) -> str | None:
        seed = self.header.get("Seed", "")
        return seed if seed.isdecimal() else None

    @property
    def dataset_mode(self) -> str:
        return (self.header.get("Dataset mode") or self.options.get("mode", "")).lower()

    @property
    def mode(self) -> str:
        """The dataset mode, with a suffix for the benchmark binary so that its passes close no validation failure."""
        is_benchmark = "benchmark" in self.program.rpartition("/")[2]
        return f"{self.dataset_mode} benchmark".strip() if is_benchmark else self.dataset_mode

    @property
    def name_filter(self) -> str:
        pattern = self.options.get("filter", "")
        return "" if pattern == ".*" else pattern

    @property
    def log_level(self) -> str:
        return self.options.get("log-level", "all").lower()

    @property
    def hides_errors(self) -> bool:
        return self.log_level in ("none", "config", "tests")

    @property
    def hides_skips(self) -> bool:
        """The framework prints a skip at `warnings` (before v52.8.0, which lacks that level, at `debug`)."""
        return self.hides_errors or self.log_level == "errors"

    @property
    def build_name(self) -> str:
        """A name for the build, such as linux-arm64-v8a-neon."""
        options = dict(_BUILD_OPTION.findall(self.header.get("Version", "")))
        platform = [options[key] for key in ("os", "arch") if options.get(key)]
        features = [key for key in ("neon", "opencl", "debug") if options.get(key, "").lower() in _TRUE_VALUES]
        return "-".join(platform + features)

    @property
    def has_mixed_units(self) -> bool:
        """Whether one timer ran in several units, whose samples the binary then mixes under one label."""
        instruments = set(self.options.get("instruments", "").upper().split(","))
        timers = {re.sub(r"_M?S$", "", instrument) for instrument in instruments}
        return "ALL" in instruments or len(timers) < len(instruments)


def build_environment(invocations: Sequence[Invocation]) -> str:
    """Return sorted `name=value` lines, or "" without a header. Per-shard settings include the shard's filter."""
    settings = [frozenset(_extract_settings(invocation.header)) for invocation in invocations]
    if not settings:
        return ""
    lines = set(frozenset.intersection(*settings))
    for invocation, specific in zip(invocations, [shard - lines for shard in settings], strict=True):
        selection = f"{invocation.name_filter} {invocation.options.get('filter-id', '')}".strip()
        lines.update(f"{setting} ({selection})" if selection else setting for setting in specific)
    return "\n".join(sorted(lines))


def describe_difference(environment: str, others: Iterable[str]) -> str:
    """Return the settings that distinguish `environment` from `others`, or "" if all are equal to it."""
    settings = set(environment.splitlines())
    other_settings = [set(other.splitlines()) for other in others if other != environment]
    if not other_settings:
        return ""
    if extra := settings - set.intersection(*other_settings):
        return ", ".join(sorted(extra))
    return "without " + ", ".join(sorted(set.union(*other_settings) - settings))


def _extract_settings(header: dict[str, str]) -> Iterable[str]:
    if match := _BUILD_OPTIONS.search(header.get("Version", "")):
        items = _DICT_ITEM.findall(match[1])
        yield from (f"{name}={single or double}" for name, single, double in items if name not in _IGNORED_OPTIONS)
        if not items:
            yield from match[1].split()
    for key, value in header.items():
        # Absent features are omitted, so that a release which prints one more keeps its history.
        if (key.startswith("cpu_has_") and value not in ("false", "0")) or key == "CL_DEVICE_VERSION":
            yield f"{key}={value}"
        elif _CPU_MODEL_KEY.fullmatch(key):
            yield f"CPU={value}"


def describe_filter(invocations: Iterable[Invocation]) -> str:
    """Return the combined filter of `invocations`, or "" for none. Ranges that cover all ids are omitted."""
    ranges_by_pattern: dict[str, list[IdRange]] = defaultdict(list)
    for invocation in invocations:
        ranges_by_pattern[invocation.name_filter] += _parse_id_ranges(invocation.options.get("filter-id", ""))
    selections = [f"{pattern} {_describe_ids(ranges)}".strip() for pattern, ranges in sorted(ranges_by_pattern.items())]
    return "" if "" in selections else " + ".join(selections)


def find_shard_gap(invocations: Sequence[Invocation]) -> str | None:
    """Return a problem if several shards' --filter-id ranges leave a gap. A single one may select any ids."""
    filters = {describe_filter([invocation]) for invocation in invocations}
    shard_filters = [text for text in filters if _DESCRIBED_IDS.fullmatch(text)]
    return describe_id_gap(shard_filters, filters) if len(shard_filters) > 1 else None


def is_shard_selection(text: str) -> bool:
    """Return whether the stored filter `text` selects a range of ids, as opposed to single tests."""
    return any(start < end and (start, end) != (0, math.inf) for _, (start, end) in _parse_filter(text))


def is_final_shard(text: str) -> bool:
    """Return whether the stored filter `text` selects all ids from one above 0, which implies an earlier shard."""
    return any(start > 0 and end == math.inf for _, (start, end) in _parse_filter(text))


def describe_id_gap(shard_filters: Iterable[str], all_filters: Iterable[str]) -> str | None:
    """Return a problem that lists the ids below the highest in `shard_filters` that none of `all_filters` selects."""
    max_ids: dict[str, float] = {}
    for text in shard_filters:
        for pattern, (_, end) in _parse_filter(text):
            max_ids[pattern] = max(end, max_ids.get(pattern, 0))
    selected = _group_ranges(all_filters)
    missing = [gap for pattern, end in max_ids.items() for gap in _subtract_ranges((0, end), selected, pattern)]
    return f"The shards' --filter-id ranges leave a gap: none selects {_describe_ids(missing)}." if missing else None


def is_selection_covered(filters: Iterable[str], text: str) -> bool:
    """Return whether `filters` together select every test that the stored filter `text` selects."""
    selected = _group_ranges(filters)
    return not any(_subtract_ranges(id_range, selected, pattern) for pattern, id_range in _parse_filter(text))


def _parse_filter(text: str) -> list[tuple[str, IdRange]]:
    """Return each name pattern of `text` with each of its id ranges. The inverse of `describe_filter`."""
    selections: list[tuple[str, IdRange]] = []
    for part in text.split(" + "):
        if not (match := _DESCRIBED_IDS.fullmatch(part)):
            selections.append((part, (0, math.inf)))
            continue
        for range_text in match[2].split(","):
            start, dash, end = range_text.partition("-")
            selections.append((match[1] or "", (int(start), math.inf if dash and not end else int(end or start))))
    return selections


def _group_ranges(filters: Iterable[str]) -> dict[str, list[IdRange]]:
    ranges_by_pattern: dict[str, list[IdRange]] = defaultdict(list)
    for text in filters:
        for pattern, id_range in _parse_filter(text):
            ranges_by_pattern[pattern].append(id_range)
    return ranges_by_pattern


def _subtract_ranges(id_range: IdRange, selected: dict[str, list[IdRange]], pattern: str) -> list[IdRange]:
    """Return the parts of `id_range` that are selected neither with `pattern` nor without a pattern."""
    next_id, last_id = id_range
    gaps: list[IdRange] = []
    for start, end in sorted(selected.get(pattern, []) + selected.get("", [])):
        if start > next_id:
            gaps.append((next_id, min(start - 1, last_id)))
        if end >= last_id:
            return gaps
        next_id = max(next_id, int(end) + 1)
    return [*gaps, (next_id, last_id)]


def _parse_id_ranges(text: str) -> list[IdRange]:
    """Parse --filter-id as the binary does: "1,4,...,9" is 1 and 4 to 9, and either end may be open."""
    if not _ID_LIST.fullmatch(text):
        return [(0, math.inf)]
    ranges: list[IdRange] = []
    for word in text.split(","):
        if word == "...":
            start = ranges.pop()[0] if ranges else 0
            ranges.append((start, math.inf))
        elif ranges and ranges[-1][1] == math.inf:
            ranges[-1] = (ranges[-1][0], int(word))
        else:
            ranges.append((int(word), int(word)))
    return ranges


def _describe_ids(ranges: list[IdRange]) -> str:
    merged: list[IdRange] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    if merged == [(0, math.inf)]:
        return ""
    range_texts = [str(start) if start == end else f"{start}-{'' if end == math.inf else end}" for start, end in merged]
    return "ids " + ",".join(range_texts)
