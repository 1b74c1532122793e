import io
import tarfile

import pytest

from revtrail.browse.archives import ARCHIVE_FORMATS
from tests.support.gitiles_helpers import get_html, get_text
from tests.support.gitiles_history import SPECIAL_FILE_NAMES
from tests.support.repositories import START_TIME, run_git


def read_archive_members(response):
    with tarfile.open(fileobj=io.BytesIO(response.data)) as archive:
        return {member.name: member for member in archive}


@pytest.mark.parametrize("suffix", ARCHIVE_FORMATS)
def test_archive_has_no_root_directory_and_ignores_format_parameter(site, suffix):
    response = site.get_response(f"/ml/demo/+archive/topic/side/docs{suffix}?format=archive")
    assert list(read_archive_members(response)) == ["guide.md", "index.md"]
    assert response.headers["Content-Disposition"] == f"attachment; filename=demo-topic-side-docs{suffix}"


def test_archive_preserves_modes_symlinks_and_special_names(site, repo_url):
    response = site.get_response(f"{repo_url}/+archive/v1.0.tar.gz")
    members = read_archive_members(response)
    assert response.content_type == "application/x-gzip"
    assert (members["run.sh"].mode, members["empty"].mode, members["link"].linkname) == (0o755, 0o644, "src/core.c")
    assert {f"odd/{name}" for name in SPECIAL_FILE_NAMES} <= set(members)


def test_archive_is_reproducible(site, history):
    response = site.get_response("/ml/demo/+archive/root/src.tgz")
    assert response.data == site.get_response(f"/a/ml/demo/+archive/{history.get_sha('root')}/src.tar.gz").data
    assert response.data[3:8] == bytes(5)  # Neither a name nor a time in gzip's header.
    assert {(member.mtime, member.uid, member.uname) for member in read_archive_members(response).values()} == {
        (START_TIME + 60, 0, "")
    }


def test_archive_ignores_export_ignore_attribute(service, source):
    source.create_commit(files={".gitattributes": "* export-ignore\n", "kept": "x\n"})
    service.add_repository(source)
    assert list(read_archive_members(service.get_response("/demo/+archive/main.tar"))) == [".gitattributes", "kept"]


@pytest.mark.parametrize("name", ["..", ".GIT"])
def test_archive_with_unsafe_path_is_rejected(service, source, name):
    source.create_commit(files={"file": "x\n"})
    tree = run_git(source.path, "mktree", stdin=f"040000 tree {source.get_sha('HEAD^{tree}')}\t{name}\n")
    source.run_git("branch", "climbing", source.run_git("commit-tree", "-m", "Climb", tree))
    service.add_repository(source)
    assert "unsafe to unpack" in get_text(get_html(service, "/demo/+archive/climbing.tgz", 400))


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("page.html", "text/plain"),
        ("image.svg", "text/plain"),
        ("logo.png", "image/png"),
        ("data.bin", "application/octet-stream"),
        ("empty", "text/plain"),
    ],
)
def test_raw_file_is_never_active_content(site, history, repo_url, path, media_type):
    response = site.get_response(f"{repo_url}/+raw/main/{path}")
    assert (response.mimetype, response.data) == (media_type, (history.path / path).read_bytes())
    assert response.headers["Content-Security-Policy"] == "default-src 'none'; sandbox"
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_raw_file_supports_etag(site):
    conditional_headers = {"If-None-Match": site.get_response("/ml/demo/+raw/root/README.md").headers["ETag"]}
    for revision, status in (("root", 304), ("main", 200)):
        response = site.client.get(f"/ml/demo/+raw/{revision}/README.md", headers=conditional_headers, buffered=True)
        assert response.status_code == status
