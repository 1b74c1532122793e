"""The JUnit reader, on synthetic documents with the structures that real writers produce."""

import gzip
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from revtrail.errors import InvalidInputError, TooLargeError
from revtrail.results.models import Counts, Outcome
from tests.support.result_helpers import get_messages, get_outcomes, parse_run, parse_status

FAILURE = '<failure message="got 3"/>'
PASSED, FAILED = Outcome.PASSED, Outcome.FAILED


def build_case(name, body="", attributes=""):
    return f"<testcase name={quoteattr(name)} {attributes}>{body}</testcase>"


def build_suite(*children, name="pool", attributes=""):
    return f"<testsuite name={quoteattr(name)} {attributes}>{''.join(children)}</testsuite>"


def build_root(*children, attributes=""):
    return f"<testsuites {attributes}>{''.join(children)}</testsuites>"


def get_names(run):
    return [name for name, _ in get_outcomes(run)]


@pytest.fixture
def read_corpus_case(shared):
    directory = shared / "corpus" / "junit-cases"
    if not directory.is_dir():
        pytest.skip("The corpus has no junit-cases directory.")
    return lambda file_name: parse_run((directory / file_name).read_bytes())


@pytest.mark.parametrize(
    ("file_name", "status", "counts"),
    [
        ("same-name-full.xml", "failed", Counts(failed=1, passed=1)),
        ("rerun-pass.xml", "failed", Counts(failed=1, passed=2)),
        ("escape-reference.xml", "failed", Counts(failed=1, passed=2)),
        ("latin1.xml", "failed", Counts(failed=1)),
        ("comment-names-root.xml", "passed", Counts(passed=2)),
        ("nameless-test.xml", "passed", Counts(passed=2)),
    ],
)
def test_corpus_case_gives_expected_counts(read_corpus_case, file_name, status, counts):
    run = read_corpus_case(file_name)
    assert (run.status, run.counts, run.problems) == (status, counts, [])


def test_corpus_rerun_keeps_both_attempts(read_corpus_case):
    expected = [("pool.TestDial", FAILED), ("pool.TestClose", PASSED), ("pool.TestDial", PASSED)]
    assert get_outcomes(read_corpus_case("rerun-pass.xml")) == expected


def test_corpus_latin_1_name_is_decoded(read_corpus_case):
    assert get_names(read_corpus_case("latin1.xml")) == ["größe"]


def test_corpus_googletest_environment_skip_is_incomplete(read_corpus_case):
    run = read_corpus_case("gtest-environment-skip.xml")
    assert (run.status, run.counts) == ("incomplete", Counts(unknown=1))
    assert "never started" in run.problems[0]


def test_corpus_wrong_encoding_declaration_is_rejected(read_corpus_case):
    with pytest.raises(InvalidInputError, match='file0 declares encoding="utf-16"'):
        read_corpus_case("declared-utf16.xml")


CHILDREN = {"passed": "", "failed": FAILURE, "crashed": "<error/>", "skipped": "<skipped/>"}
cases = st.lists(
    st.tuples(
        st.sampled_from(["", "a", "b[1]", "é & <c>"]),
        st.sampled_from(list(CHILDREN)),
        st.sampled_from(["", "&#27;[1m", "\x01", "<![CDATA[\x07</testsuite><testcase/>]]>", "&#xD83D;", "\uffff"]),
    ),
    max_size=4,
)
suites = st.lists(st.tuples(st.sampled_from(["", "x", "y"]), cases), min_size=1, max_size=3)


@settings(derandomize=True)
@given(st.lists(suites, min_size=1, max_size=3))
def test_reader_drops_no_case(files):
    documents, expected_statuses = [], []
    for index, file_suites in enumerate(files):
        elements = []
        for suite_name, suite_cases in file_suites:
            children = [
                build_case(name, f"<system-err>{log}</system-err>{CHILDREN[status]}")
                for name, status, log in suite_cases
            ]
            elements.append(build_suite(*children, name=suite_name))
            expected_statuses += [status for _, status, _ in suite_cases]
        documents.append(build_root(*elements, attributes=f'time="{index}"'))
    run = parse_run(*documents)
    assert [outcome.status for _, outcome in get_outcomes(run)] == expected_statuses
    assert not any(report.problems for report in run.reports)
    suites_by_name = {}
    for report in run.reports:
        for name, scope in zip(report.names, report.scopes, strict=True):
            assert suites_by_name.setdefault(name, (report.source, scope)) == (report.source, scope)


@settings(derandomize=True)
@given(st.data())
def test_recovery_never_passes_a_document_with_a_failure(data):
    """The document has no totals, so only the parser's errors can reveal the corruption."""
    document = build_root(build_suite(build_case("a", "log"), build_case("b", FAILURE), build_case("c")))
    offset = data.draw(st.integers(0, len(document)))
    corruption = data.draw(st.sampled_from(["<", "&", '"', "<!--", "<![CDATA[", "<?", "<x>", "</x>", "\x01", "&#0;"]))
    assert parse_status(document[:offset] + corruption + document[offset:]) != "passed"


def test_unique_name_is_not_qualified():
    run = parse_run(build_root(build_suite(build_case("a", attributes='classname="C"')), build_suite(build_case("b"))))
    assert get_names(run) == ["C.a", "b"]


@pytest.mark.parametrize("order", [1, -1])
def test_duplicate_names_do_not_depend_on_suite_order(order):
    elements = [build_suite(build_case("boots", FAILURE), name="x"), build_suite(build_case("boots"), name="y")]
    assert dict(get_outcomes(parse_run(build_root(*elements[::order])))) == {
        "boots [in x]": FAILED,
        "boots [in y]": PASSED,
    }


@pytest.mark.parametrize(
    ("documents", "qualifiers"),
    [
        ([build_suite(build_case("a"), name=name) for name in "xy"], ["x", "y"]),
        ([build_suite(build_case("a"), attributes=f'time="{time}"') for time in "12"], ["file0", "file1"]),
        ([build_root(build_suite(build_case("a")) * 2)], ["suite 1 of 2", "suite 2 of 2"]),
        ([build_suite(build_suite(build_case("a")), name=name) for name in "xy"], ["x > pool", "y > pool"]),
        ([build_suite(build_case("a"), name=f"{name}-20260102030405") for name in "xy"], ["x", "y"]),
        (
            [build_root(*(build_case("a", attributes=f'file="/build/7/test/{name}.js"') for name in "xy"))],
            ["test/x.js", "test/y.js"],
        ),
        (
            [
                build_root(
                    *(build_suite(build_case("a"), attributes=f'hostname="{name}"') for name in ("firefox", "webkit")),
                    attributes='id=""',
                )
            ],
            ["firefox > pool", "webkit > pool"],
        ),
    ],
    ids=["suites", "uploaded-files", "equal-suites", "nested", "timestamp", "source-files", "playwright"],
)
def test_duplicate_names_are_qualified(documents, qualifiers):
    assert get_names(parse_run(*documents)) == [f"a [in {qualifier}]" for qualifier in qualifiers]


def test_qualifier_is_one_bounded_line():
    names = get_names(parse_run(*(build_suite(build_case("a"), name=f"{name}{'\t\n' * 200}") for name in "xy")))
    assert len(set(names)) == 2
    assert all(name.isprintable() and len(name) < 130 for name in names)


def test_identical_file_sent_twice_counts_once():
    document = build_suite(build_case("a"))
    assert get_outcomes(parse_run(document, document)) == [("a", PASSED)]


@pytest.mark.parametrize("suite_name", ["pytest", "custom"])
def test_pytest_teardown_error_is_merged_with_its_failure(suite_name):
    teardown = build_case("a", '<error message="failed on teardown with X"/>')
    run = parse_run(build_suite(build_case("a", FAILURE), build_case("b"), teardown, name=suite_name))
    assert get_outcomes(run) == [("a", FAILED), ("b", PASSED)]
    assert get_messages(run) == {"a": "got 3\n\nfailed on teardown with X"}


def test_pytest_rerun_attempts_are_one_test():
    attempts = [build_case("flaky") * 2, build_case("broken") * 2, build_case("broken", FAILURE)]
    run = parse_run(build_suite(*attempts, name="pytest", attributes='tests="2" failures="1"'))
    assert get_outcomes(run) == [("flaky", Outcome.PASSED_ON_RETRY), ("broken", FAILED)]


def test_pytest_repeats_that_the_suite_counts_are_kept():
    run = parse_run(build_suite(build_case("a") * 2, name="pytest", attributes='tests="2"'))
    assert get_outcomes(run) == [("a", PASSED), ("a", PASSED)]


def test_pytest_pass_does_not_replace_an_earlier_failure():
    run = parse_run(build_suite(build_case("a", FAILURE), build_case("a"), name="pytest", attributes='tests="1"'))
    assert get_outcomes(run) == [("a", FAILED), ("a", PASSED)]


def test_truncated_pytest_report_keeps_a_repeated_failure():
    assert parse_status('<testsuite name="pytest" tests="1">' + build_case("a") + build_case("a", FAILURE)) == "failed"


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("<flakyFailure><stackTrace>x</stackTrace></flakyFailure><flakyError/>", Outcome.PASSED_ON_RETRY),
        ("<error/><rerunFailure/>", Outcome.CRASHED),
        ("<rerunFailure/>", FAILED),
        ('<skipped type="todo" message="true"/><failure type="testCodeFailure"/>', Outcome.EXPECTED_FAILURE),
        ('<skipped type="todo" message="later"/>', Outcome.SKIPPED),
        ('<skipped type="skipped" message="true"/><failure type="testCodeFailure"/>', FAILED),
    ],
    ids=["flaky", "rerun", "rerun-only", "todo-fails", "todo-passes", "skip-then-fail"],
)
def test_child_elements_decide_the_outcome(body, outcome):
    assert get_outcomes(parse_run(build_suite(build_case("a", body)))) == [("a", outcome)]


def test_node_suite_with_a_failing_todo_passes():
    todo = build_case("a", '<skipped type="todo" message="true"/><failure message="1 == 2"/>')
    run = parse_run(
        build_root(build_suite(todo, build_case("b"), attributes='tests="2" failures="1"'), "<!-- fail 0 -->")
    )
    assert (run.status, get_messages(run)) == ("passed", {"a": "1 == 2"})


def test_node_parent_test_failure_is_not_passed():
    run = parse_run(
        build_root(build_suite(build_case("child"), attributes='tests="1" failures="0"'), "<!-- fail 1 -->")
    )
    assert run.status == "incomplete"
    assert "Node's summary" in run.problems[0]


@pytest.mark.parametrize(
    ("root_timestamp", "timestamp", "status"),
    [
        ("2026-01-02T03:04:05.678", "1969-12-31T19:00:00.000", "incomplete"),
        ("2026-01-02T03:04:05.678", "1970-01-01T05:30:00.000", "incomplete"),
        ("1970-01-01T00:03:12.345", "1970-01-01T00:03:12.346", "passed"),
        ("1970-01-01T00:00:00.000", "1970-01-01T00:00:00.000", "passed"),
    ],
)
def test_googletest_epoch_timestamp(root_timestamp, timestamp, status):
    case = build_case("a", attributes=f'status="run" result="completed" timestamp="{timestamp}"')
    assert parse_status(build_root(build_suite(case), attributes=f'timestamp="{root_timestamp}"')) == status


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("ISO-8859-1", "größe"), ("windows-1252", "€"), ("Shift_JIS", "テスト"), ("UTF-16", "größe")],
)
def test_declared_encoding_is_decoded(encoding, name):
    prolog = f'<?xml version="1.0" encoding="{encoding}"?>\r\n<!-- <testsuites> {"text " * 600}-->\r\n'
    run = parse_run((prolog + build_suite(build_case(name, FAILURE))).encode(encoding))
    assert (get_outcomes(run), run.problems) == ([(name, FAILED)], [])


def test_declared_encoding_applies_to_a_line_longer_than_a_block():
    document = '<?xml version="1.0" encoding="ISO-8859-1"?>\n' + build_suite(build_case("größe", "log " * 200_000))
    assert get_names(parse_run(document.encode("latin-1"))) == ["größe"]


def test_comment_that_names_the_root_needs_no_declaration():
    assert parse_status("<!-- merged into <testsuites> -->\n" + build_root(build_suite(build_case("a")))) == "passed"


@pytest.mark.parametrize(
    "log", ["&#27;[31m", "&#x1b;", "&#0;", "&#55357;&#56832;", "&#xFFFF;", "\x08", "<![CDATA[\x07<b>]]>"]
)
def test_illegal_character_leaves_later_cases_intact(log):
    failure = "<failure>expected &lt;4&gt; &#233;&#10;&#9;x</failure>"
    run = parse_run(build_suite(build_case("a", f"<system-out>{log}</system-out>"), build_case("b", failure)))
    assert (run.counts, run.problems) == (Counts(passed=1, failed=1), [])
    assert get_messages(run) == {"b": "expected <4> é\n\tx"}


def test_invalid_utf_8_is_replaced():
    run = parse_run(build_suite(build_case("größe"), build_case("b", FAILURE)).encode("latin-1"))
    assert (get_outcomes(run), run.problems) == ([("gr\ufffd\ufffde", PASSED), ("b", FAILED)], [])


@pytest.mark.parametrize("log", ["a & b", "Pool.<init>", "</b>"])
def test_unescaped_markup_is_reported_and_later_failures_are_read(log):
    corrupt_case = build_case("a", f"<system-out>{log}</system-out>")
    run = parse_run(
        build_root(build_suite(corrupt_case, build_case("b", FAILURE)), build_suite(build_case("c", FAILURE)))
    )
    assert [name for name, outcome in get_outcomes(run) if outcome is FAILED] == ["b", "c"]
    assert [problem[:18] for problem in run.problems] == ["The XML is corrupt"]


def test_suites_after_an_unrecoverable_error_are_read():
    run = parse_run(build_root(build_suite(build_case("a", "a < b")), build_suite(build_case("c", FAILURE))))
    assert get_outcomes(run) == [("a", Outcome.UNKNOWN), ("c", FAILED)]
    assert [problem[:18] for problem in run.problems] == ["The XML is corrupt"]


def test_bytes_outside_declared_encoding_are_reported_as_corruption():
    run = parse_run('<?xml version="1.0" encoding="US-ASCII"?>' + build_suite(build_case("a"), build_case("é")))
    assert run.status == "incomplete"
    assert ["encoding" in problem for problem in run.problems] == [True]


def test_errors_past_parser_log_limit_are_reported_as_corruption():
    run = parse_run(build_suite('<testcase name="a<b"/>' * 100, build_case("b", "a &x; b")))
    assert run.status == "incomplete"
    assert "too many other errors" in run.problems[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_truncation_after_a_recovered_error_is_not_passed(encoding):
    content = build_root(build_suite(build_case("a", "\uffff"), build_case("b"))).encode(encoding)
    assert parse_status(content) == "passed"
    assert "passed" not in {parse_status(content[:length]) for length in range(len(content))}


def test_entity_declaration_in_utf_16_is_rejected():
    with pytest.raises(InvalidInputError, match="XML entities"):
        parse_run(('<!DOCTYPE a [<!ENTITY x "y">]>' + build_suite(build_case("a", "&x;"))).encode("utf-16"))


def test_depth_limit_applies_to_utf_16():
    with pytest.raises(TooLargeError, match="nested"):
        parse_run(gzip.compress(("<testsuite>" * 101).encode("utf-16")))
