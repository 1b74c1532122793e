import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.errors import InvalidInputError, TooLargeError
from revtrail.results import models
from revtrail.results.models import Counts, Outcome
from revtrail.sample import result_generator
from revtrail.sample.result_generator import SyntheticTest, build_header, format_acl_json, format_junit, format_pretty
from tests.support.result_helpers import SHA, get_messages, get_outcomes, parse_run, parse_status

PASSING_TESTS = [SyntheticTest(f"NEON/Add/RunSmall@Shape={size}") for size in range(3)]
TESTS_WITH_FAILURE = [*PASSING_TESTS, SyntheticTest("NEON/Sub/RunSmall", Outcome.FAILED)]
WRITERS = {
    "pretty": lambda tests: format_pretty(build_header(SHA), tests),
    "json": lambda tests: format_acl_json(build_header(SHA), tests),
    "junit": format_junit,
}
parametrize_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)

acl_tests = st.lists(
    st.builds(
        SyntheticTest,
        name=st.text("ab/@=,:;~{}[] '\\é", min_size=1, max_size=20).map("CL/{}.".format),
        outcome=st.sampled_from(
            [Outcome.PASSED, Outcome.FAILED, Outcome.CRASHED, Outcome.EXPECTED_FAILURE, Outcome.NOT_RUN]
        ),
        message=st.text('ab"\\[]{},: \n', max_size=20).map("in {}.".format),
    ),
    max_size=8,
)


@given(acl_tests, st.sampled_from([format_pretty, format_acl_json]))
def test_read_run_round_trips_names_with_unescaped_messages(tests, write):
    run = parse_run(write(build_header(SHA), tests))
    assert get_outcomes(run) == [(test.name, test.outcome) for test in tests]
    assert run.is_complete == bool(tests)


@parametrize_format
def test_truncated_passing_run_never_passes(write):
    text = write(PASSING_TESTS).rstrip()
    assert parse_status(text) == "passed"
    assert "passed" not in {parse_status(text[:offset]) for offset in range(len(text))}
    packed = gzip.compress(text.encode())
    assert "passed" not in {parse_status(packed[:offset]) for offset in range(len(packed))}


@given(st.data(), st.sampled_from(list(WRITERS.values())))
def test_corrupt_input_is_parsed_or_rejected(data, write):
    text = write(TESTS_WITH_FAILURE).encode()
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(st.binary(max_size=4)) + text[start + data.draw(st.integers(0, 30)) :]
    assert parse_status(text) in ("passed", "failed", "incomplete", "rejected")


@parametrize_format
def test_read_run_parses_report_across_blocks(write):
    tests = [
        SyntheticTest(f"Suite.case_{n}", Outcome.FAILED if n % 7 == 0 else Outcome.PASSED, f"bad {n}\nmore é")
        for n in range(9_000)
    ]
    log = "".join(f"12:00:01 {line}\r\n" for line in write(tests).splitlines())
    run = parse_run(log)
    assert get_outcomes(run) == [(test.name, test.outcome) for test in tests]
    assert get_messages(run) == {test.name: test.message for test in tests[::7]}
    assert not run.problems


@parametrize_format
@pytest.mark.parametrize("second", WRITERS.values(), ids=WRITERS)
def test_read_run_parses_every_report_in_log(write, second):
    assert parse_status(write(PASSING_TESTS) + "\n+ next step\n" + second(TESTS_WITH_FAILURE)) == "failed"
    assert parse_status(write(PASSING_TESTS) + second(TESTS_WITH_FAILURE[:2])[:-30]) == "incomplete"
    assert parse_status(write(PASSING_TESTS)[:-30] + "\n" + second(PASSING_TESTS[:2])) == "incomplete"


def test_json_reader_skips_rerun_lines():
    rerun = "Rerun command: ./arm_compute_validation --filter='^NEON/Sub/RunSmall$' --seed=1\n"
    text = (
        format_acl_json(build_header(SHA), TESTS_WITH_FAILURE).removesuffix("}}\n")
        + rerun
        + "}"
        + result_generator.format_summary(TESTS_WITH_FAILURE)
        + "}\n"
    )
    run = parse_run(text.replace('}}},"NEON', "}}}" + rerun + ',"NEON', 1))
    assert (run.counts, run.problems) == (Counts(passed=3, failed=1), [])


@pytest.mark.parametrize("indent", [None, 2])
def test_json_reader_parses_reserialized_json(indent):
    payload = json.loads(format_acl_json(build_header(SHA), TESTS_WITH_FAILURE))
    payload["tests"]["NEON/Sub/RunSmall"]["errors"] = ['ERROR: "é" is wrong; ']
    run = parse_run(json.dumps(payload, indent=indent, sort_keys=True))
    assert (run.counts, run.problems, run.commits) == (Counts(passed=3, failed=1), [], [SHA])
    assert get_messages(run) == {"NEON/Sub/RunSmall": '"é" is wrong'}


def test_printed_failure_overrides_summary():
    run = parse_run(
        format_pretty(build_header(SHA), TESTS_WITH_FAILURE)
        .replace("3 passed", "4 passed")
        .replace("1 failed", "0 failed")
    )
    assert (run.status, run.counts) == ("failed", Counts(passed=3, failed=1))
    assert "disagrees" in run.problems[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (format_acl_json(build_header(SHA, "--log-level=errors"), PASSING_TESTS), "did not run looks like"),
        (format_acl_json(build_header(SHA, "--log-level=TESTS"), PASSING_TESTS), "hides failures"),
        (format_pretty(build_header(SHA, "--configure-only"), PASSING_TESTS), "neither run nor checked"),
        (format_pretty(build_header(SHA), []), "No test was selected"),
        (result_generator.format_summary(PASSING_TESTS), "Only the totals"),
        (format_junit([SyntheticTest("a.b", Outcome.SKIPPED)]), "Every test was skipped"),
        ("<testsuites/>", "No test was selected"),
        ('<testsuite tests="2"><testcase name="a"/></testsuite>', "counts 2 tests, but contains 1"),
        ('<testsuite failures="1"><testcase name="a"/></testsuite>', "none of its tests shows one"),
        ('<testsuite><testcase name="a"/><testcase time="0"/></testsuite>', "interrupted"),
        ('<testsuite><testcase name="a"/><testcase name="&x;"/></testsuite>', "XML is corrupt"),
    ],
    ids=lambda value: value[:25],
)
def test_run_with_insufficient_evidence_is_incomplete(text, reason):
    run = parse_run(text)
    assert run.status == "incomplete"
    assert reason in run.problems[0]


@pytest.mark.parametrize(
    "version", [SHA, f"arm_compute_version=v1 Git hash={SHA}", f"arm_compute_version=v1 Git hash=b'{SHA}'"]
)
def test_read_run_extracts_commit_from_version_formats(version):
    assert parse_run(format_pretty(build_header(SHA) | {"Version": version}, PASSING_TESTS)).commits == [SHA]


@pytest.mark.parametrize(
    ("attributes", "status"),
    [
        ('status="PASSED"', "passed"),
        ('status="run" result="completed"', "passed"),
        ('status="notrun" result="suppressed"', "passed"),
        ('status="FAILED"', "failed"),
        ('status="timeout"', "failed"),
        ('status="run" result="failed"', "failed"),
        ('status="run" result="interrupted"', "incomplete"),
        ('status="aborted"', "incomplete"),
    ],
)
def test_junit_status_attributes_determine_outcome(attributes, status):
    for name in ("a", "b"):
        assert (
            parse_status(f'<testsuite><testcase name="a"/><testcase name="{name}" {attributes}/></testsuite>') == status
        )


def test_junit_reader_ignores_embedded_acl_output():
    output = format_pretty(build_header(SHA), TESTS_WITH_FAILURE)
    run = parse_run(f'<testsuite><testcase name="a&amp;b"><system-out>{output}</system-out></testcase></testsuite>')
    assert get_outcomes(run) == [("a&b", Outcome.PASSED)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"make: *** [all] Error 1\n", "holds no test results"),
        (b'{"Version": "2012-10-17", "Statement": []}', "holds no test results"),
        (b'<?xml version="1.0"?><coverage/>', "holds no test results"),
        (b"PK\x03\x04", "is an archive"),
        (b'<!DOCTYPE a [<!ENTITY x SYSTEM "file:///nowhere">]><testsuite>&x;</testsuite>', "XML entities"),
    ],
)
def test_read_run_error_names_file_and_cause(content, cause):
    with pytest.raises(InvalidInputError, match=f"file0 .*{cause}"):
        parse_run(content)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (gzip.compress(bytes(models.MB)) * 257, "once unpacked"),
        (b"<testsuite>" * 101, "nested"),
        (b"<testsuite/>" * 5_001, "reports"),
        (b"Running [1] '" + b"a" * 4_097 + b"'\n", "test name is longer"),
    ],
    ids=["size", "depth", "reports", "name"],
)
@pytest.mark.slow
def test_read_run_rejects_input_over_limit(content, limit):
    with pytest.raises(TooLargeError, match=limit):
        parse_run(content)


@parametrize_format
def test_failure_message_is_truncated_to_limit(write):
    run = parse_run(write([SyntheticTest("a.b", Outcome.FAILED, "wrong\n" * 100_000)]))
    assert run.status == "failed"
    assert 3_000 < len(get_messages(run)["a.b"]) <= models.MAX_MESSAGE_LENGTH


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_read_file_rejects_utf_16_console_log(encoding):
    payload = "\ufeff" + format_pretty(build_header(SHA), PASSING_TESTS)
    with pytest.raises(InvalidInputError, match="is UTF-16"):
        parse_run(payload.encode(encoding))
