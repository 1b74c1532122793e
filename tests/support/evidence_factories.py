"""Pull requests that are known only from their refs, and merged by a rebase."""

from types import SimpleNamespace

from tests.support.page_helpers import get_texts
from tests.support.pull_requests import create_merge_ref
from tests.support.repositories import MIRA, TOBIAS, build_signed_message


def open_pull(source, number, author=MIRA, committer=None):
    """Create a pull request with one commit on the tip of main, and return to main."""
    message = build_signed_message(f"Add feature {number}", f"Change-Id: I{number:040x}", by=author)
    files = {f"feature-{number}.txt": "reviewed\n"}
    source.run_git("switch", "--quiet", "--detach", "main")
    head = source.create_commit(message, files, author=author, committer=committer)
    source.run_git("update-ref", f"refs/pull/{number}/head", head)
    source.run_git("switch", "--quiet", "main")
    return SimpleNamespace(number=number, head=head, message=message, files=files, author=author)


def merge_pull(source, pull, committer=TOBIAS, files=None):
    """Commit the files of `pull`, or `files`, on main. Return the new sha."""
    return source.create_commit(pull.message, files or pull.files, author=pull.author, committer=committer)


def create_test_merge(source, pull):
    """Point refs/pull/N/merge at a merge of `pull` into main, and return its sha."""
    create_merge_ref(source, pull.number)
    return source.get_sha(f"refs/pull/{pull.number}/merge")


def get_card_text(response, title):
    [text] = get_texts(response, f"//section[contains(@class, 'card')][h2[starts-with(., '{title}')]]")
    return text


def get_requirements(change):
    return {item["name"]: (item["state"], item["reason"]) for item in change["readiness"]["requirements"]}
