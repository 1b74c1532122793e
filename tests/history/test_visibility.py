"""No GET route reveals a hidden commit, its test runs or its waivers."""

import re
from itertools import product

import pytest

from tests.support.account_helpers import SessionClient, sign_in
from tests.support.gerrit_mirror import GerritChange
from tests.support.repositories import build_signed_message
from tests.support.result_factories import CiJob
from tests.support.review_helpers import add_local_review

pytestmark = pytest.mark.slow

AUTHOR = "Zebra Author <zebra@example.org>"
FILES = {"zebra-directory/zebra.txt": "zebra content\n"}
MESSAGE = build_signed_message("Zebra subject", "Resolves: ZEBRA-1", by=AUTHOR)
GITILES_COMMANDS = ("", "show", "log", "diff", "blame", "doc", "find", "grep", "raw", "patch", "hunks", "refs")


def create_private_change(service, source):
    change = GerritChange(source, 7, "Zebra subject", files=FILES)
    return change.shas[0], lambda: change.add_update("Private: true")


def create_force_pushed_commit(service, source):
    sha = source.create_commit(MESSAGE, FILES, author=AUTHOR)
    return sha, lambda: source.run_git("reset", "--hard", f"{sha}^")


def create_excluded_ref(ref_name):
    def create_commit(service, source):
        sha = source.create_commit(MESSAGE, FILES, author=AUTHOR)
        source.run_git("update-ref", ref_name, sha)
        source.run_git("reset", "--hard", f"{sha}^")
        return sha, lambda: service.run_command("repo", "set", "--exclude-ref", ref_name)

    return create_commit


def build_urls(app, sha, change_number):
    """Return URLs for every GET rule. A rule with a new argument fails here until it has example values."""
    numbers = [0, 1, 7, change_number]
    gerrit_paths = [f"{change_number}{suffix}" for suffix in ("", "/detail", "/comments", "/revisions/1/patch")]
    revisions = (sha, f"{sha}/", f"main..{sha}", "main")
    values = {
        "name": ["demo", change_number, sha],
        "collection": ["changes", "projects", "accounts"],
        "rest": ["1", f"demo/commits/{sha}", *gerrit_paths],
        "rev": [sha, "main"],
        "sha": [sha],
        "kind": ["dco", "tests"],
        "number": numbers,
        "run_id": [1],
        "waiver_id": [1],
        "test": [0],
        "key": ["ZEBRA-1", sha, "pull:7", "gerrit:7"],
        "tag": ["v1.0.0", sha],
        "person": ["zebra@example.org"],
        "version": ["1"],
        "written": [f"demo/+/{change_number}"],
        "_query": ["is:open", "is:merged", "is:abandoned"],
        "_word": ["repos"],
        "_path": ["demo", *(f"demo/+{command}/{rev}" for command in GITILES_COMMANDS for rev in revisions)],
    }
    queries = ["", "q=-is:merged", "q=-is:merged&format=csv", f"range={sha}^..{sha}&target={sha}", "format=JSON"]
    for rule in app.url_map.iter_rules():
        names = sorted(rule.arguments - (rule.defaults or {}).keys())
        for arguments in product(*(values[name] for name in names)) if "GET" in rule.methods else ():
            by_name = dict(zip(names, map(str, arguments), strict=True))
            path = re.sub(r"<(?:[^<>]*:)?(\w+)>", lambda match, by_name=by_name: by_name[match[1]], rule.rule)
            yield from (f"{path}?{query}" for query in queries)


def find_leaks(session, urls, sha):
    """Return the secrets that each response contains and that its URL did not."""
    secrets = [sha[:8], "Zebra subject", "Zebra Author", "zebra content", "zebra.txt", "Zebra/Test", "Zebra reason"]
    leaks = {}
    for url in urls:
        response = session.client.get(url, buffered=True)
        assert response.status_code < 500, url
        text = response.data.decode(errors="replace") + response.headers.get("Location", "")
        if revealed := [secret for secret in secrets if secret in text and secret not in url]:
            leaks[url] = revealed
    return leaks


@pytest.mark.parametrize(
    ("create_commit", "role"),
    [
        (create_private_change, "maintainer"),
        (create_force_pushed_commit, "member"),
        (create_excluded_ref("refs/heads/internal"), None),
        (create_excluded_ref("refs/pull/7/head"), None),
    ],
    ids=["private change", "force-push", "excluded branch", "excluded pull request"],
)
def test_no_route_reveals_hidden_commit(service, source, create_commit, role):
    source.create_commit(files={"a.txt": "public\n"})
    sha, hide_commit = create_commit(service, source)
    service.add_repository(source)
    CiJob(service).upload_run(sha, "-Zebra/Test")
    service.run_command("waiver", "add", sha, "--reason", "Zebra reason")
    [change] = service.get_response("/api/v1/changes", q=sha).json["items"]
    add_local_review(service, change["number"])
    session = sign_in(service, "mira", role) if role else SessionClient(service)
    urls = sorted(set(build_urls(service.app, sha, change["number"])))
    leaks_while_public = find_leaks(session, [url for url in urls if url.endswith("?")], sha)
    assert {"/api/v1/runs?", "/api/v1/waivers?", "/api/v1/commits?", "/api/v1/tests?"} <= leaks_while_public.keys()

    hide_commit()
    service.run_command("sync")
    assert find_leaks(session, urls, sha) == {}


def test_cherry_pick_does_not_reveal_subject_of_restricted_commit(service, source):
    base, original = source.create_commit(), source.create_commit(build_signed_message("Zebra subject"))
    service.add_repository(source)
    CiJob(service).upload_run(original, "+Suite/Test")
    source.run_git("reset", "--hard", base)
    picked = source.create_commit(build_signed_message("Public subject", f"(cherry picked from commit {original})"))
    service.run_command("sync")
    assert "Zebra" not in service.get_response(f"/demo/+/{picked}").text
    assert "Zebra" in sign_in(service, "mira", "maintainer").get(f"/demo/+/{picked}").text
