"""The command that reruns one test."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.results.models import ReportMetadata
from revtrail.results.rerun import build_rerun_command
from revtrail.sample.result_generator import build_header
from tests.support.result_helpers import SHA


@pytest.mark.parametrize(
    ("header_seed", "message", "expected"),
    [
        ("Dynamic", "failed.\nCONTEXT:\n    Seed: 777\n\nfailed.\nCONTEXT:\n    Seed: 888", " --seed=777"),
        ("Dynamic", "failed.\nCONTEXT:\n    Seed: 77…", ""),
        ("Dynamic", "std::bad_alloc", ""),
        ("42", "failed.\nCONTEXT:\n    Seed: 777", " --seed=42"),
    ],
)
def test_rerun_command_selects_seed(header_seed, message, expected):
    origin = ReportMetadata("acl-pretty", "ComputeLibrary", {"Seed": header_seed})
    assert build_rerun_command("A/b", origin, message) == f"./arm_compute_validation --filter='^A/b$'{expected}"


def test_rerun_command_omits_junit_suite_qualifier():
    assert (
        build_rerun_command("a.b [in c]", ReportMetadata("junit", "GoogleTest", {}))
        == "./TEST_PROGRAM --gtest_filter=a.b"
    )


@given(st.text("ab{}[]().*+?^$|\\'\"`; =", min_size=1))
def test_rerun_filter_matches_only_its_test(name):
    origin = ReportMetadata(
        "acl-pretty", "ComputeLibrary", build_header(SHA, "--mode=nightly", "/data", seed=7, mode="NIGHTLY")
    )
    program, pattern, *rest = shlex.split(build_rerun_command(name, origin))
    assert (program, rest) == ("./arm_compute_validation", ["--mode=nightly", "--seed=7", "/data"])
    pattern = pattern.removeprefix("--filter=")
    assert re.search(pattern, name)
    assert not re.search(pattern, name + "a")


@pytest.mark.parametrize(
    ("runner", "name", "command"),
    [
        ("pytest", "tests.test_a.TestB.test_c[1.5]", "pytest 'tests/test_a.py::TestB::test_c[1.5]'"),
        ("CTest", "a.b", r"ctest --output-on-failure -R '^a\.b$'"),
        ("GoogleTest", "Small/Shape.IsOdd/1", "./TEST_PROGRAM --gtest_filter=Small/Shape.IsOdd/1"),
        ("Surefire", "demo.DemoTest.fails", "mvn test -Dtest='demo.DemoTest#fails'"),
        ("", "a", None),
    ],
)
def test_rerun_commands_of_junit_writers(runner, name, command):
    assert build_rerun_command(name, ReportMetadata("junit", runner, {})) == command
