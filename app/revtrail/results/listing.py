"""Filters and paginates the tests of one run."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Connection, select

from revtrail.results.grouping import compute_message_signature, extract_headline
from revtrail.results.models import Outcome
from revtrail.results.queries import Run
from revtrail.results.storage import (
    BLOCK_SIZE,
    Message,
    TestRecord,
    find_matching_offsets,
    group_by_block,
    load_named_tests,
    load_outcome_blocks,
    unpack_messages,
)
from revtrail.results.tables import run_blocks

OUTCOMES_BY_SEVERITY = (
    Outcome.FAILED,
    Outcome.CRASHED,
    Outcome.NOT_RUN,
    Outcome.UNKNOWN,
    Outcome.PASSED_ON_RETRY,
    Outcome.EXPECTED_FAILURE,
    Outcome.SKIPPED,
    Outcome.PASSED,
)


@dataclass(frozen=True)
class ResultFilter:
    statuses: Collection[str] = ()
    # Words that the name must contain.
    text: str = ""
    suite: str | None = None
    # The signature of the failure message. See `grouping.py`.
    signature: str | None = None


@dataclass(frozen=True, slots=True)
class Result:
    test: TestRecord
    outcome: Outcome
    message: Message | None

    @property
    def headline(self) -> str:
        return extract_headline(self.message.text) if self.message else ""


@dataclass(frozen=True)
class ResultPage:
    results: list[Result]
    total: int


class RunTests:
    """The outcomes of a run. Names and messages are loaded on demand."""

    def __init__(self, connection: Connection, run: Run, blocks: dict[int, bytes] | None = None) -> None:
        self._connection = connection
        self._run = run
        self.blocks = load_outcome_blocks(connection, [run.id])[run.id] if blocks is None else blocks

    def get_outcome(self, number: int) -> Outcome:
        block = self.blocks.get(number // BLOCK_SIZE)
        return Outcome(block[number % BLOCK_SIZE]) if block else Outcome.ABSENT

    def load_page(self, result_filter: ResultFilter, start: int, page_size: int) -> ResultPage:
        """Return `page_size` matching results from offset `start`, failures first."""
        statuses = result_filter.statuses
        outcomes = [outcome for outcome in OUTCOMES_BY_SEVERITY if not statuses or outcome.status in statuses]
        has_name_filter = result_filter.text.strip() or result_filter.suite is not None
        blocks = self._filter_by_name(result_filter) if has_name_filter else self.blocks
        numbers = iter_test_numbers(blocks, outcomes)
        if result_filter.signature is None:
            total = sum(block.count(outcome) for outcome in outcomes for block in blocks.values())
        else:
            matches = self._filter_by_signature(list(numbers), result_filter.signature)
            numbers, total = iter(matches), len(matches)
        return ResultPage(self.load_results(list(islice(numbers, start, start + page_size))), total)

    def load_results(self, numbers: Sequence[int]) -> list[Result]:
        tests = load_named_tests(self._connection, self._run.repo_id, numbers)
        messages = dict(self._load_messages(numbers))
        return [Result(tests[number], self.get_outcome(number), messages.get(number)) for number in numbers]

    def _filter_by_name(self, result_filter: ResultFilter) -> dict[int, bytes]:
        """Return the blocks, with the tests whose names do not match set to `ABSENT`."""
        blocks = {}
        matches = find_matching_offsets(self._connection, self._run.repo_id, result_filter.text, result_filter.suite)
        for block, offsets in matches.items():
            if content := self.blocks.get(block):
                filtered = bytearray(BLOCK_SIZE)
                for offset in offsets:
                    filtered[offset] = content[offset]
                blocks[block] = bytes(filtered)
        return blocks

    def _filter_by_signature(self, numbers: list[int], signature: str) -> list[int]:
        messages = self._load_messages(numbers)
        signatures = {number: compute_message_signature(message.text) for number, message in messages}
        return [number for number in numbers if signatures.get(number, "") == signature]

    def _load_messages(self, numbers: Collection[int]) -> Iterator[tuple[int, Message]]:
        by_block = group_by_block(numbers)
        query = select(run_blocks.c.block, run_blocks.c.messages).filter_by(run_id=self._run.id)
        for block, packed in self._connection.execute(query.where(run_blocks.c.block.in_(by_block))).all():
            messages = unpack_messages(packed)
            for number in by_block[block]:
                if message := messages.get(number % BLOCK_SIZE):
                    yield number, message


def iter_test_numbers(blocks: Mapping[int, bytes], outcomes: Iterable[Outcome]) -> Iterator[int]:
    for outcome in outcomes:
        for block, content in blocks.items():
            offset = -1
            while (offset := content.find(outcome, offset + 1)) >= 0:
                yield block * BLOCK_SIZE + offset
