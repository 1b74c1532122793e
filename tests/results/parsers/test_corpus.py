"""The readers against the real output of ComputeLibrary's binaries and of four JUnit writers."""

import gzip
import json
import random
import re
from collections import Counter

import pytest

from revtrail.errors import InvalidInputError
from revtrail.results.models import FAILING, Counts, Outcome
from tests.support.result_helpers import get_messages, get_outcomes, parse_run, parse_status

# Files that do not identify their non-passing tests.
FILES_WITHOUT_OUTCOMES = ("level-config", "level-tests", "summary-only", "missing-asset-silent")
# expected.json has the runner's totals, which count a test with this message as passed.
SKIP_MESSAGE = b"Test SKIPPED"


@pytest.fixture(scope="module")
def corpus_directory(shared):
    return shared / "corpus/test-results"


@pytest.fixture(scope="module")
def samples(corpus_directory):
    """(file name, content, expected values) of every run."""
    metadata_by_name = json.loads((corpus_directory / "expected.json").read_text())["files"]
    return [
        (name, (corpus_directory / name).read_bytes(), metadata)
        for name, metadata in metadata_by_name.items()
        if metadata["kind"] == "run"
    ]


@pytest.fixture(scope="module")
def acl_samples(samples):
    return [sample for sample in samples if sample[2]["format"] != "junit-xml"]


def test_read_run_passes_only_successful_complete_runs(samples):
    passed = {name for name, content, _ in samples if parse_run(content).status == "passed"}
    good = {name for name, _, metadata in samples if metadata["exit_code"] == 0 and metadata["tests_selected"]}
    assert passed == good
    assert len(good) > 10


def test_read_run_lists_every_non_passing_test(acl_samples):
    for name, content, metadata in acl_samples:
        actual = get_outcomes(parse_run(content))
        if name.startswith(FILES_WITHOUT_OUTCOMES):
            assert {outcome for _, outcome in actual} <= {Outcome.UNKNOWN}, name
            continue
        expected = Counter(
            (test["name"], status)
            for status, tests in metadata["non_passing"].items()
            for test in tests
            if status != "disabled"
        )
        if SKIP_MESSAGE in content:
            expected["CPP/TopKV/NeedsFp16", "skipped"] = 1
        assert (
            Counter((test, outcome.status) for test, outcome in actual if outcome.status not in ("passed", "unknown"))
            == expected
        ), name


def test_read_run_matches_expected_counts_and_commit(acl_samples):
    for name, content, metadata in acl_samples:
        run = parse_run(content)
        assert run.commits == ([] if name == "summary-only.txt" else [metadata["commit"]]), name
        if not metadata["run_complete"]:
            assert run.counts.total == metadata["names_in_file"], name
            assert run.counts.unknown <= 1, name
            assert not run.is_complete, name
        elif metadata["summary_in_file"] or not name.startswith(FILES_WITHOUT_OUTCOMES):
            counts = dict(metadata["counts"])
            del counts["executed"]
            disabled = counts.pop("disabled")
            skip_count = content.count(SKIP_MESSAGE)
            counts["passed"] -= skip_count
            if name == "level-errors.json":  # Without a summary, this level cannot tell a pass from a missing asset.
                counts["unknown"] = counts.pop("passed")
            assert run.counts == Counts(**counts, skipped=disabled * metadata["summary_in_file"] + skip_count), name


@pytest.mark.parametrize(
    ("writer", "counts"),
    [
        ("pytest", Counts(passed=4, failed=3, crashed=1, expected_failure=1, skipped=1)),
        ("ctest", Counts(passed=3, failed=4, skipped=2)),
        ("googletest", Counts(passed=2, failed=3, skipped=2)),
        ("surefire", Counts(passed=3, failed=1, crashed=1, skipped=1)),
    ],
)
def test_read_run_parses_each_junit_writer(samples, writer, counts):
    [(content, metadata)] = [(content, metadata) for name, content, metadata in samples if writer in name]
    run = parse_run(content)
    assert (run.counts, run.problems) == (counts, [])
    assert run.reports[0].origin.runner.lower() == writer
    expected_failures = {*metadata["non_passing"]["failed"], *metadata["non_passing"].get("error", [])}
    assert {name for name, outcome in get_outcomes(run) if outcome in FAILING} == expected_failures
    assert [name for name, outcome in get_outcomes(run) if outcome is Outcome.PASSED_ON_RETRY] == metadata.get(
        "flaky", []
    )[::-1]


@pytest.mark.parametrize("name", ["list-tests.txt", "list-tests.json"])
def test_read_run_rejects_list_tests_output(corpus_directory, name):
    with pytest.raises(InvalidInputError, match="--list-tests listing"):
        parse_run((corpus_directory / name).read_bytes())
    assert (
        parse_run((corpus_directory / name).read_bytes() + (corpus_directory / "nightly-good.txt").read_bytes()).status
        == "passed"
    )


def test_text_and_json_have_equal_messages_and_timings(corpus_directory):
    for stem in ("all-statuses", "bench-scheduler", "v52.3.0-per-iteration"):
        text, from_json = (
            parse_run((corpus_directory / f"{stem}.{suffix}").read_bytes()) for suffix in ("txt", "json")
        )
        assert get_messages(text) == get_messages(from_json)
        text_timings, json_timings = text.reports[0].timings, from_json.reports[0].timings
        assert (text_timings.tests, text_timings.timers, text_timings.samples) == (
            json_timings.tests,
            json_timings.timers,
            json_timings.samples,
        )
        assert list(text_timings.means) == pytest.approx(list(json_timings.means), rel=0.01)
        assert list(text_timings.spreads) == pytest.approx(list(json_timings.spreads), abs=0.001)


def test_read_run_drops_timings_in_mixed_units(corpus_directory):
    run = parse_run((corpus_directory / "bench-mixed-units.json").read_bytes())
    assert not run.reports[0].timings.tests
    assert "different units" in run.warnings[0]


def test_read_run_attaches_stdout_summary_to_log_file(corpus_directory):
    run = parse_run(
        (corpus_directory / "summary-only.txt").read_bytes(), (corpus_directory / "log-file.txt").read_bytes()
    )
    assert (run.counts, run.problems) == (Counts(passed=40, failed=8, crashed=4), [])


@pytest.mark.parametrize(
    "prefix",
    [
        "2024-03-01T10:00:{n:02}.1234567Z ",
        "[2024-03-01T10:00:{n:02}.123Z] ",
        "10:00:{n:02}  ",
        "Mar {n:2} 10:00:00 ",
        "test\tRun the suite\t2024-03-01T10:00:{n:02}.1234567Z ",
        "runner-1  | ",
        "[{n:5}.000123] ",
        "{n}: ",
    ],
)
def test_read_run_strips_console_line_prefixes(samples, prefix):
    for name, content, _ in samples:
        if len(content) > 20_000 or not content.rstrip().endswith((b")", b"}", b">")):
            continue
        lines = [
            b"+ ./build.sh",
            b"Version = 3",
            b'{"Version": "1.0"}',
            *content.splitlines(),
            b"Finished: SUCCESS",
        ]
        log = b"".join(prefix.format(n=n % 60).encode() + line + b"\r\n" for n, line in enumerate(lines))
        plain_run, log_run = parse_run(content), parse_run(gzip.compress(log))
        assert (log_run.status, log_run.counts, log_run.commits) == (
            plain_run.status,
            plain_run.counts,
            plain_run.commits,
        ), name
        assert (get_outcomes(log_run), get_messages(log_run)) == (get_outcomes(plain_run), get_messages(plain_run)), (
            name
        )


@pytest.mark.slow
def test_truncated_corpus_file_never_passes(samples):
    rng = random.Random(1)
    for name, content, _ in samples:
        length = len(content.rstrip())
        if length < 1_700:
            offsets = range(length)
        else:
            offsets = [*range(length - 6, length), *rng.sample(range(length), 40 if length < 20_000 else 2)]
        for offset in offsets:
            assert parse_status(content[:offset]) != "passed", (name, offset)


def test_text_with_deleted_test_never_passes(acl_samples):
    rng = random.Random(2)
    for name, content, metadata in acl_samples:
        if metadata["format"] == "acl-pretty" and len(content) < 20_000:
            for _ in range(40):
                start, end = sorted(rng.sample(range(len(content)), 2))
                rest = content[:start] + content[end:]
                if metadata["exit_code"] or len(re.findall(rb"Running \[", rest)) < content.count(b"Running ["):
                    assert parse_status(rest) != "passed", (name, start, end)


def test_json_corrupted_by_deletion_never_passes(corpus_directory):
    content = (corpus_directory / "bench-scheduler.json").read_bytes()
    rng = random.Random(3)
    for _ in range(1500):
        start, end = sorted(rng.sample(range(len(content)), 2))
        rest = content[:start] + content[end:]
        if parse_status(rest) == "passed":
            assert json.loads(rest)["tests"], (start, end)
