"""Grouping tests by suite, and failures by cause."""

import pytest

from revtrail.results.grouping import compute_message_signature, get_suite_name


@pytest.mark.parametrize(
    ("name", "suite"),
    [
        ("CPP/Permute/U16/RunSmall@Scale=0.5:Path=a/b", "CPP/Permute/U16"),
        ("test_demo.TestShapes.test_shape[7/7.0]", "test_demo.TestShapes"),
        ("Small/Shape.IsOdd/1", "Small/Shape"),
        ("segfaults", ""),
    ],
)
def test_suite_name_omits_case_and_parameters(name, suite):
    assert get_suite_name(name) == suite


def test_message_signature_ignores_only_numbers():
    assert compute_message_signature("9 values (45.00%) at 0x7f\nid = 2") == compute_message_signature(
        "10 values (5.1%) at 0x1a2b\nother"
    )
    assert compute_message_signature("type U8 not supported") != compute_message_signature("type U16 not supported")
    assert compute_message_signature("t.cc:3\nExpected equality") != compute_message_signature("t.cc:3\nValue of: ok")
