"""Histories with release branches and snapshots, and reads of their releases. All are invented."""

import lxml.html

from tests.support.repositories import build_signed_message

BOT = "Release Bot <bot@example.org>"


def build_lines(name, count=12):
    return "".join(f"{name} line {index}\n" for index in range(count))


def commit_files(source, subject, files, *footers, **options):
    return source.create_commit(build_signed_message(subject, *footers), files, **options)


def append_line(source, subject, path, *footers):
    """Commit a line that only this commit has."""
    return commit_files(source, subject, {path: (source.path / path).read_text() + f"{subject}\n"}, *footers)


def pick_commit(source, sha, *options):
    source.clock += 60
    source.run_git("cherry-pick", *options, sha)
    return source.get_sha()


def revert_commit(source, sha):
    source.clock += 60
    source.run_git("revert", "--no-edit", "--signoff", sha)
    return source.get_sha()


def write_snapshot(source, tag, base, picks=(), reverts=(), files=None, parent=None):
    """Tag a commit without common history that has the files of `base`, changed by the other arguments."""
    source.run_git("checkout", "--quiet", "--detach", base)
    for sha in reverts:
        revert_commit(source, sha)
    for sha in picks:
        pick_commit(source, sha)
    source.create_commit(files={"generated.html": tag, **(files or {})})
    snapshot = source.run_git("commit-tree", "HEAD^{tree}", *([f"-p{parent}"] if parent else []), "-m", tag)
    source.run_git("tag", tag, snapshot)
    source.run_git("checkout", "--quiet", "main")
    return snapshot


def get_first_release(service, sha):
    return service.get_commit(sha)["first_release"]


def get_releases(service):
    """Return the releases by tag, newest first."""
    return {item["tag"]: item for item in service.get_response("/api/v1/releases", limit=1000).json["items"]}


def get_page_text(service, url, xpath="//main"):
    elements = lxml.html.fromstring(service.get_response(url).text).xpath(xpath)
    return " ".join(" ".join(element.text_content() for element in elements).split())
