"""The storage format of runs and test names.

Every test of a repository has a permanent number, and its name is stored once. A row holds BLOCK_SIZE consecutive
numbers. So a run stores no names, two runs compare byte by byte, and a test's history reads one small row per run.
"""

import json
import struct
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from revtrail.db.bulk import split_into_batches, upsert_rows
from revtrail.db.prepared import PreparedQuery
from revtrail.history.repositories import Repository
from revtrail.results.grouping import get_suite_name
from revtrail.results.models import Outcome, Report, Timing
from revtrail.results.queries import build_run_filter
from revtrail.results.tables import run_blocks, runs, test_names

BLOCK_SIZE = 1024  # Part of the stored format.

# One binary can run two tests of the same name. The second is stored as NAME, a tab, and 2.
_OCCURRENCE_SEPARATOR = "\t"

_OUTCOMES_BY_RUNS = PreparedQuery(
    select(*run_blocks.c["run_id", "block", "outcomes"]).where(
        run_blocks.c.run_id.in_(bindparam("run_ids", expanding=True))
    )
)


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    # The index of its report in the run. Shards have different seeds.
    report: int


class PackedBlock(NamedTuple):
    """A row of `run_blocks` without its run id, in column order."""

    block: int
    outcomes: bytes
    messages: bytes | None
    timings: bytes | None


@dataclass
class _Block:
    outcomes: bytearray = field(default_factory=lambda: bytearray(BLOCK_SIZE))
    messages: dict[int, tuple[str, int]] = field(default_factory=dict)
    timings: list[int] = field(default_factory=list)


def pack_run(reports: Sequence[Report], numbers: Sequence[Sequence[int]]) -> Iterator[PackedBlock]:
    """Yield the packed blocks of a run. `numbers` contains the test numbers of each report."""
    blocks: dict[int, _Block] = defaultdict(_Block)
    for index, (report, report_numbers) in enumerate(zip(reports, numbers, strict=True)):
        for number, outcome in zip(report_numbers, report.outcomes, strict=True):
            blocks[number // BLOCK_SIZE].outcomes[number % BLOCK_SIZE] = outcome
        for test_index, text in report.messages.items():
            block, offset = divmod(report_numbers[test_index], BLOCK_SIZE)
            blocks[block].messages[offset] = (text, index)
        for entry, test_index in enumerate(report.timings.tests):
            block, offset = divmod(report_numbers[test_index], BLOCK_SIZE)
            blocks[block].timings.append(offset << 48 | index << 32 | entry)  # Compact, and sorts by test.
    for block, content in sorted(blocks.items()):
        messages = _pack_json(content.messages) if content.messages else None
        timings = _pack_timings(reports, sorted(content.timings)) if content.timings else None
        yield PackedBlock(block, zlib.compress(content.outcomes), messages, timings)


def _pack_json(value: object) -> bytes:
    return zlib.compress(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(), 3)


def unpack_outcomes(packed: bytes) -> bytes:
    return zlib.decompress(packed, bufsize=BLOCK_SIZE)


def load_outcome_blocks(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[int, bytes]]:
    """Return the outcomes of each of `run_ids` by block, in ascending order."""
    blocks_by_run: dict[int, dict[int, bytes]] = {run_id: {} for run_id in run_ids}
    for batch in split_into_batches(run_ids):
        for run_id, block, packed in sorted(map(tuple, _OUTCOMES_BY_RUNS.fetch_rows(connection, {"run_ids": batch}))):
            blocks_by_run[run_id][block] = unpack_outcomes(packed)
    return blocks_by_run


def build_mask(outcomes: bytes, selected: frozenset[Outcome]) -> int:
    """Return the block `outcomes` as an integer, with a byte of 0xFF for each outcome in `selected`."""
    return int.from_bytes(outcomes.translate(_build_mask_table(selected)))


@cache
def _build_mask_table(selected: frozenset[Outcome]) -> bytes:
    return bytes(0xFF * (value in selected) for value in range(256))


def unpack_messages(packed: bytes | None) -> dict[int, Message]:
    stored = json.loads(zlib.decompress(packed)) if packed else {}
    return {int(offset): Message(text, report) for offset, (text, report) in stored.items()}


def _pack_timings(reports: Sequence[Report], entries: list[int]) -> bytes:
    """Pack the timer names, the entry count of each test, and then the entries, column by column."""
    entries_per_test = [0] * BLOCK_SIZE
    timer_numbers: dict[str, int] = {}
    timers, means, spreads, samples = [], [], [], []
    for key in entries:
        timings, entry = reports[key >> 32 & 0xFFFF].timings, key & 0xFFFFFFFF
        entries_per_test[key >> 48] += 1
        timers.append(timer_numbers.setdefault(timings.timers[entry], len(timer_numbers)))
        means.append(timings.means[entry])
        spreads.append(round(timings.spreads[entry] * 1000))
        samples.append(timings.samples[entry])
    count = len(entries)
    layout = f"<{BLOCK_SIZE}I{count}H{count}f{count}H{count}B"
    columns = struct.pack(layout, *entries_per_test, *timers, *means, *spreads, *samples)
    return zlib.compress(json.dumps(list(timer_numbers)).encode() + b"\n" + columns, 3)


def unpack_timings(packed: bytes | None, offset: int) -> list[Timing]:
    """Return the timings of the test at `offset` in the block."""
    if not packed:
        return []
    names, _, columns = zlib.decompress(packed).partition(b"\n")
    *preceding_counts, entry_count = struct.unpack_from(f"<{offset + 1}I", columns)
    count = (len(columns) - 4 * BLOCK_SIZE) // struct.calcsize("<HfHB")
    start, first, values = 4 * BLOCK_SIZE, sum(preceding_counts), []
    for type_code in "HfHB":
        width = struct.calcsize(type_code)
        values.append(struct.unpack_from(f"<{entry_count}{type_code}", columns, start + first * width))
        start += count * width
    timers = json.loads(names)
    return [
        Timing(timers[timer], float(f"{mean:.7g}"), float(f"{mean * spread / 1000:.4g}"), samples)
        for timer, mean, spread, samples in zip(*values, strict=True)
    ]


@dataclass(frozen=True, slots=True)
class TestRecord:
    number: int
    name: str
    occurrence: int = 1


@dataclass(frozen=True)
class Numbering:
    # For each list of names.
    numbers: Sequence[Sequence[int]]
    changed_blocks: dict[int, bytes]


def assign_test_numbers(connection: Connection, repo_id: int, name_lists: Sequence[Sequence[str]]) -> Numbering:
    """Assign a number to each test in `name_lists`. The caller must hold the runs lock until it saves the result."""
    indexes_by_key = _index_keys(name for names in name_lists for name in names)
    numbers = array("I", [0]) * len(indexes_by_key)
    existing_count = 0
    last_keys: list[str] = []
    for first, text in _iter_name_blocks(connection, repo_id):
        last_keys = text.split("\n")
        existing_count = first + len(last_keys)
        for number, key in enumerate(last_keys, first):
            if (index := indexes_by_key.pop(key, None)) is not None:
                numbers[index] = number
    for number, index in enumerate(indexes_by_key.values(), existing_count):
        numbers[index] = number

    changed = {}
    if indexes_by_key:
        partial_block_keys = last_keys if existing_count % BLOCK_SIZE else []
        batches = split_into_batches([*partial_block_keys, *indexes_by_key], BLOCK_SIZE)
        for block, keys in enumerate(batches, existing_count // BLOCK_SIZE):
            changed[block] = zlib.compress("\n".join(keys).encode(), 3)
    lists, start = [], 0
    for names in name_lists:
        lists.append(numbers[start : start + len(names)])
        start += len(names)
    return Numbering(lists, changed)


def save_names(connection: Connection, repo_id: int, numbering: Numbering) -> None:
    rows = [{"repo_id": repo_id, "block": block, "names": names} for block, names in numbering.changed_blocks.items()]
    upsert_rows(connection, test_names, rows)


def group_by_block(numbers: Iterable[int]) -> dict[int, list[int]]:
    return {block: list(group) for block, group in groupby(sorted(numbers), lambda number: number // BLOCK_SIZE)}


def load_named_tests(connection: Connection, repo_id: int, numbers: Collection[int]) -> dict[int, TestRecord]:
    numbers_by_block = group_by_block(numbers)
    query = select(test_names.c.block, test_names.c.names).filter_by(repo_id=repo_id)
    tests = {}
    for block, packed in connection.execute(query.where(test_names.c.block.in_(numbers_by_block))):
        keys = zlib.decompress(packed).split(b"\n")
        for number in numbers_by_block[block]:
            if number % BLOCK_SIZE < len(keys):
                tests[number] = _parse_key(number, keys[number % BLOCK_SIZE].decode())
    return tests


def load_duplicate_numbers(connection: Connection, repo_id: int) -> dict[str, list[int]]:
    """Return the numbers of the second and later occurrences of each name."""
    duplicates = defaultdict(list)
    for first, text in _iter_name_blocks(connection, repo_id):
        if _OCCURRENCE_SEPARATOR in text:
            for number, key in enumerate(text.split("\n"), first):
                if _OCCURRENCE_SEPARATOR in key:
                    duplicates[_parse_key(number, key).name].append(number)
    return duplicates


def find_member_tests(connection: Connection, repo_id: int, modules: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield (number, module) for each test named `module.member`. A dot before a digit is a decimal point."""
    lengths = {len(module) for module in modules}
    if not lengths:
        return
    for first, text in _iter_name_blocks(connection, repo_id):
        for number, key in enumerate(text.split("\n"), first):
            dot = -1
            while (dot := key.find(".", dot + 1)) >= 0:
                if dot in lengths and key[:dot] in modules and not key[dot + 1 : dot + 2].isdigit():
                    yield number, key[:dot]


def find_matching_offsets(
    connection: Connection, repo_id: int, text: str, suite: str | None
) -> dict[int, Sequence[int]]:
    """Return, by block, the offsets of the tests in `suite` whose name contains every word of `text`, ignoring case."""
    matches = {}
    for first, names, offsets in _search_names(connection, repo_id, [*text.split(), suite or ""]):
        if suite is not None:
            keys = names.split("\n")
            offsets = [offset for offset in offsets if get_suite_name(keys[offset]) == suite]
        matches[first // BLOCK_SIZE] = offsets
    return matches


def search_tests(
    connection: Connection, repo: Repository, text: str, start: int, page_size: int
) -> tuple[list[TestRecord], int]:
    """Return a page of the visible runs' tests whose name contains every word of `text`, and the total count."""
    page, total = [], 0
    for first, names, matching in _search_names(connection, repo.id, text.split()):
        offsets = _filter_visible_offsets(connection, repo, first // BLOCK_SIZE, matching)
        if on_page := offsets[max(start - total, 0) : max(start + page_size - total, 0)]:
            keys = names.split("\n")
            page += [_parse_key(first + offset, keys[offset]) for offset in on_page]
        total += len(offsets)
    return page, total


def find_test(connection: Connection, repo: Repository, number: int) -> TestRecord | None:
    """Return the test `number`, or None if no visible run contains it."""
    block, offset = divmod(number, BLOCK_SIZE)
    if not _filter_visible_offsets(connection, repo, block, [offset]):
        return None
    return load_named_tests(connection, repo.id, [number])[number]


def _filter_visible_offsets(connection: Connection, repo: Repository, block: int, offsets: Sequence[int]) -> list[int]:
    """Return the `offsets` that occur in a visible run, so that names reveal no hidden or deleted run.

    Runs are read oldest first, so the search ends at those that added the names, even if later runs lack the tests.
    """
    query = select(run_blocks.c.outcomes).join(runs).where(run_blocks.c.block == block, build_run_filter(repo))
    unseen = set(offsets)
    with connection.scalars(query.order_by(run_blocks.c.run_id).execution_options(yield_per=50)) as packed:
        for outcomes in map(unpack_outcomes, packed):
            if not (unseen := {offset for offset in unseen if not outcomes[offset]}):
                break
    return [offset for offset in offsets if offset not in unseen]


def _search_names(
    connection: Connection, repo_id: int, words: Sequence[str]
) -> Iterator[tuple[int, str, Sequence[int]]]:
    """Yield the first number, the keys and the matching offsets of each block that contains all `words`."""
    lowered = {word.lower() for word in words if word}
    for first, text in _iter_name_blocks(connection, repo_id):
        searched = text.lower()
        if all(word in searched for word in lowered):
            keys = searched.split("\n")
            offsets: Sequence[int] = range(len(keys))
            for word in lowered:
                offsets = [offset for offset in offsets if word in keys[offset]]
            yield first, text, offsets


def _index_keys(names: Iterable[str]) -> dict[str, int]:
    indexes: dict[str, int] = {}
    repeat_counts: Counter[str] = Counter()
    for index, name in enumerate(names):
        if indexes.setdefault(name, index) != index:
            repeat_counts[name] += 1
            indexes[f"{name}{_OCCURRENCE_SEPARATOR}{repeat_counts[name] + 1}"] = index
    return indexes


def _iter_name_blocks(connection: Connection, repo_id: int) -> Iterator[tuple[int, str]]:
    """Yield the first number and the newline-separated keys of each block, in order."""
    query = select(test_names.c.block, test_names.c.names).filter_by(repo_id=repo_id).order_by(test_names.c.block)
    for block, packed in connection.execute(query).all():
        yield block * BLOCK_SIZE, zlib.decompress(packed).decode()


def _parse_key(number: int, key: str) -> TestRecord:
    name, _, occurrence = key.partition(_OCCURRENCE_SEPARATOR)
    return TestRecord(number, name, int(occurrence or 1))
