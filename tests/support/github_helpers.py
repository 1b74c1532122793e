"""Test helpers that create pull requests on the mock of GitHub, and read what was imported."""

from tests.support.github_server import REPOSITORY, build_error_response
from tests.support.page_helpers import get_texts
from tests.support.repositories import TOBIAS, build_signed_message
from tests.support.review_helpers import get_pull


def add_github_repository(service, source):
    source.create_commit(files={"a.txt": "start\n"})
    service.add_repository(source, "--github", REPOSITORY)


def open_pull(github, source, number, commits=1):
    source.run_git("checkout", "--quiet", "--detach", "main")
    shas = [
        source.create_commit(build_signed_message(f"Part {part}"), {f"{source.clock}.txt": "x"})
        for part in range(commits)
    ]
    source.run_git("checkout", "--quiet", "main")
    request = github.open_pull(number)
    request.push_commits(source, shas)
    return request, shas


def merge_pull(source, request, by="tobias"):
    request.mark_merged(source.merge_branch(request.fields["head"]["sha"], author=TOBIAS), by=by)


def fail_requests(github, path_part, status):
    """Make `github` return `status` for the paths that contain `path_part`."""
    github.response_hook = lambda request, response: (
        build_error_response(status, "Invented error") if path_part in request.path else response
    )


def get_reviewers(service, sha):
    commit = service.get_commit(sha)
    return [
        (reviewer["name"], review_source)
        for reviewer, review_source in zip(commit["reviewers"], commit["review_sources"], strict=True)
    ]


def get_votes(service, number):
    return {vote["account"]["name"]: vote["value"] for vote in get_pull(service, number)["votes"]}


def get_import_status(service, url="/demo/"):
    return " ".join(get_texts(service.get_response(url), "//*[@id='github-import']/p"))
