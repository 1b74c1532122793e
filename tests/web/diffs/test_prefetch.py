"""A prefetched diff must render the same page as the fallback, provided that all files fit on the page."""

import random
import shutil

import pytest

from revtrail.browse.diffs import file_diff
from revtrail.git import command, diff_prefetch
from revtrail.web.diffs import views

KIB = 1024


@pytest.fixture
def compare_with_fallback(service, source, monkeypatch):
    """A function that asserts equal pages with and without prefetch, and returns the paths that used the fallback."""

    def compare_pages(sha):
        url, fallback_paths = f"/demo/+/{sha}^!/", []
        original_function = file_diff.compute_file_diffs

        def record_fallback(git, changes, **options):
            fallback_paths.extend(change.path for change in changes.values())
            return original_function(git, changes, **options)

        service.add_repository(source)
        monkeypatch.setattr(diff_prefetch, "_TIMEOUT_SECONDS", 20)  # Generous, for a loaded machine.
        with monkeypatch.context() as patch:
            patch.setattr(file_diff, "compute_file_diffs", record_fallback)
            patch.setattr("revtrail.web.diffs.components.compute_file_diffs", record_fallback)
            prefetched_page = service.get_response(url).text
        with monkeypatch.context() as patch:
            patch.setattr(views, "_is_prefetchable", lambda *_: False)
            assert prefetched_page == service.get_response(url).text
        return fallback_paths

    return compare_pages


def generate_text(seed, line_count):
    rng = random.Random(seed)
    return "".join(f"line {rng.randrange(4) or rng.random()}\n" for _ in range(line_count))


def test_diff_prefetch_handles_text_files(source, compare_with_fallback):
    special_names = ["a b.c", 'q"\n\ndiff --git a b', "caf\udce9", ":100644 100644 0 0 M"]
    root = source.create_commit(files={name: generate_text(0, 30) for name in [*special_names, "run", "duplicate"]})
    assert compare_with_fallback(root) == []
    (source.path / "run").chmod(0o755)
    patch_like_text = "diff --git a/x b/x\nindex 0..1\n--- a\n+++ b\n" + "x\n" * 4500 + "\0\0\r\nend"
    assert (
        compare_with_fallback(
            source.create_commit(
                files={name: generate_text(1, 30) for name in [*special_names, "run", "duplicate"]}
                | {"z": patch_like_text}
            )
        )
        == []
    )
    assert compare_with_fallback(source.create_commit(files={"duplicate": None})) == []


def test_diff_prefetch_falls_back_for_files_without_hunks(source, compare_with_fallback):
    source.create_commit(files={"big": generate_text(0, 40_000), "link": "x\n", "mode": "same\n", "text": "old\n"})
    (source.path / "mode").chmod(0o755)
    (source.path / "link").unlink()
    (source.path / "link").symlink_to("text")
    sha = source.create_commit(files={"big": generate_text(0, 40_001), "binary": b"\0", "empty": "", "text": "new\n"})
    assert compare_with_fallback(sha) == ["big", "binary", "empty", "link", "mode"]


def test_diff_prefetch_stops_at_oversized_file(source, compare_with_fallback):
    source.create_commit(files={"a": "old\n", "grows": "small\n", "z": "old\n"})
    sha = source.create_commit(files={"a": "new\n", "grows": "x\n" * (9 * KIB * KIB), "z": "new\n"})
    assert compare_with_fallback(sha)[-2:] == ["grows", "z"]


@pytest.mark.parametrize("lines_before", [1, 1000])
def test_diff_prefetch_stops_at_missing_blob(source, compare_with_fallback, lines_before):
    source.create_commit()
    sha = source.create_commit(
        files={"a": generate_text(0, lines_before), "b": generate_text(1, lines_before), "lost": "gone\n", "z": "z\n"}
    )
    blob = source.get_sha("HEAD:lost")
    (source.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert compare_with_fallback(sha)[-2:] == ["lost", "z"]


def test_diff_prefetch_falls_back_on_timeout(service, source, tmp_path, monkeypatch):
    sha = source.create_commit(files={"a": "text\n"})
    service.add_repository(source)
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\n[ -z "$GIT_ALLOC_LIMIT" ] || sleep 600\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=":")
    assert '<td class="code ins">text</td>' in service.get_response(f"/demo/+/{sha}^!/").text


def test_diff_prefetch_pauses_after_repeated_failures(service, source, monkeypatch):
    sha = source.create_commit(files={"lost": "gone\n"})
    blob = source.get_sha("HEAD:lost")
    (source.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    service.add_repository(source)
    for _ in range(3):
        service.get_response(f"/demo/+/{sha}^!/")
    monkeypatch.delattr(command.Git, "start_process")
    assert "The content is not available" in service.get_response(f"/demo/+/{sha}^!/").text
