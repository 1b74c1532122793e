from types import SimpleNamespace

import pytest

from revtrail.release_notes.versions import suggest_version


def build_entries(*types):
    return [SimpleNamespace(type=name and name.rstrip("!"), breaking=bool(name) and "!" in name) for name in types]


@pytest.mark.parametrize(
    ("previous", "types", "expected"),
    [
        ("v1.2.3", ["fix", "docs"], "v1.2.4"),
        ("v1.2.3", ["fix", "feat"], "v1.3.0"),
        ("v1.2.3", ["fix!", "feat"], "v2.0.0"),
        ("v52.0.0", ["fix!"], "v53.0.0"),
        ("0.4.1", ["feat!"], "0.5.0"),
        ("release-10.2.3+build.5", ["fix"], "release-10.2.4"),
        ("v2.0.0-rc1", ["feat"], "v2.0.0"),
        ("v2.0.1-rc1", ["feat"], "v2.1.0"),
    ],
)
def test_suggest_version_follows_strongest_change(previous, types, expected):
    assert suggest_version(previous, build_entries(*types), [previous]).version == expected


@pytest.mark.parametrize("previous", ["v25.04", "v24.02.1", "v24.11.1", "2024.1.0", "v1.2.3.4", "stable"])
def test_suggest_version_skips_other_schemes(previous):
    assert suggest_version(previous, build_entries("fix"), ["v24.11", previous]) is None


def test_suggest_version_needs_an_entry():
    assert suggest_version("v1.2.3", [], []) is None


def test_suggest_version_reports_untyped_commits():
    assert "2 commits without a type" in suggest_version("v1.2.3", build_entries("fix", None, None), []).reason
