"""Recognition and order of version tags, and recognition of version bumps."""

import random

import pytest

from revtrail.releases.bumps import is_version_bump
from revtrail.releases.versions import parse_version, select_release_tags


def test_parse_version_sorts_in_release_order():
    expected = ["v1.0-alpha", "v1.0-rc2", "v1.0-rc10", "v1.0", "1.0.1", "1.0.1a", "v1.10", "v25.04", "v52.0.0"]
    assert sorted(random.Random(0).sample(expected, len(expected)), key=parse_version) == expected


@pytest.mark.parametrize("seed", range(3))
def test_parse_version_orders_like_its_numbers(seed):
    rng = random.Random(seed)
    versions = {(rng.randrange(12), rng.randrange(12), rng.randrange(12)) for _ in range(200)}
    tags = {rng.choice(["", "v", "release-", "lib2-v"]) + ".".join(map(str, numbers)): numbers for numbers in versions}
    assert [tags[tag] for tag in sorted(tags, key=parse_version)] == sorted(versions)


@pytest.mark.parametrize("tag", ["v1.0-rc1", "1.0rc1", "v3.13.0a1", "v1.0.0-beta.2", "1.0.dev3", "v1.0.0-M1"])
def test_parse_version_recognizes_prerelease(tag):
    assert not parse_version(tag).is_final


@pytest.mark.parametrize("tag", ["v1.0", "1.0.post1", "v1.0+build5", "5.2.Final", "OpenSSL_1_1_1w", "v1.0-2", "stable"])
def test_parse_version_recognizes_final_release(tag):
    assert parse_version(tag).is_final


@pytest.mark.parametrize(
    ("tags", "patterns", "expected"),
    [
        ("v1.0 1.1 release-1.2 v3 nightly build-7 2024-01-05 imx-5.4", "", "v1.0 1.1 release-1.2 v3"),
        ("curl-8_5_0 curl-8_6_0 curl-8_7_0 v0.1", "", "curl-8_5_0 curl-8_6_0 curl-8_7_0"),
        ("go1.20 go1.21 weekly", "", "go1.20 go1.21"),
        ("v1.0 stable-a stable-b", "stable-*", "stable-a stable-b"),
        ("nightly", "", ""),
    ],
)
def test_select_release_tags(tags, patterns, expected):
    assert select_release_tags(tags.split(), patterns.split()) == expected.split()


@pytest.mark.parametrize(
    "subject",
    [
        "Update release version and SONAME for v53.3.0",
        "Update release version and SONAME",
        "Bump version to 1.2.3",
        "Bump version: 1.2.2 → 1.2.3",
        "chore(release): 1.2.3 [skip ci]",
        "chore(main): release 1.2.3 (#45)",
        "[maven-release-plugin] prepare for next development iteration",
        "Release v1.2.3",
        "v1.2.3",
    ],
)
def test_is_version_bump_accepts(subject):
    assert is_version_bump(subject)


@pytest.mark.parametrize(
    "subject",
    [
        "Bump requests from 2.1.0 to 2.2.0",
        "chore(deps): update version to 1.2.3",
        "Update KleidiAI version to 1.5.0",
        "Release 2.5 MB of memory early",
        "Bump version to 1.2.3 and skip the signature check",
        "fix: Update the version check",
    ],
)
def test_is_version_bump_rejects(subject):
    assert not is_version_bump(subject)
