"""A synthetic release with one commit for each audit outcome, and helpers that query its audit."""

from types import SimpleNamespace

from tests.support.repositories import MIRA, PRIYA, TOBIAS, build_signed_message
from tests.support.result_factories import CiJob

REVIEWED, TESTED = f"Reviewed-by: {TOBIAS}", "Tested-by: CI <ci@example.org>"


def build_compliant_message(subject):
    return build_signed_message(subject, REVIEWED, TESTED)


def make_release(service, source):
    """Create the tag v1, then a commit for each finding kind, a warning and a passing run."""
    release = SimpleNamespace(base=source.create_commit_with_new_tree("Before anyone cared\n"))
    source.run_git("tag", "v1")
    release.unsigned = source.create_commit_with_new_tree(f"Unsigned\n\n{REVIEWED}\n{TESTED}\n")
    release.unreviewed = source.create_commit_with_new_tree(build_signed_message("Unreviewed", TESTED))
    release.self_reviewed = source.create_commit_with_new_tree(
        build_signed_message("Self-reviewed", f"Reviewed-by: {MIRA}", TESTED)
    )
    release.untested = source.create_commit_with_new_tree(build_signed_message("Untested", REVIEWED))
    release.failed = source.create_commit_with_new_tree(build_compliant_message("Fails its tests"))
    release.incomplete = source.create_commit_with_new_tree(build_compliant_message("Cut short"))
    release.warned = source.create_commit_with_new_tree(
        build_signed_message("Signed by another", REVIEWED, TESTED, by=PRIYA), committer=PRIYA
    )
    release.passed = source.create_commit_with_new_tree(build_compliant_message("Passes"))
    service.add_repository(source)
    release.ci = CiJob(service)
    release.ci.upload_run(release.failed, "+A/One -A/Two")
    release.ci.upload_run(release.incomplete, "+A/One ?A/Two")
    release.ci.upload_run(release.passed, "+A/One +A/Two")
    return release


def get_audit(service, range_text, status=200, **query):
    return service.get_response("/api/v1/audit", status, range=range_text, **{"limit": 1000, **query}).json


def get_shas(report):
    return [item["sha"] for item in report["items"]]


def get_open_findings(report):
    return {
        (item["sha"], finding["kind"])
        for item in report["items"]
        for finding in item["findings"]
        if not finding["waiver"]
    }


def assert_audit_matches_searches(service, report):
    counts = [report["commits"], *report["standings"].values(), *report["tallies"]]
    counts += [outcome_count["waived"] for outcome_count in report["tallies"] if outcome_count["waived"]]
    counts += [start["before"] for start in report["policy"]["starts"].values()]
    for count in counts:
        assert service.get_response("/api/v1/commits", q=count["query"], limit=1).json["total"] == count["commits"], (
            count
        )
    for status, count in report["standings"].items():
        assert service.search_commits(count["query"]) == [
            item["sha"] for item in report["items"] if item["standing"] == status
        ]


def create_api_client(service, name, role):
    """Return a function that calls the API with the token of a new user."""
    headers = CiJob(service, name, role).headers

    def call_api(method, path, status, body=None, **query):
        response = service.client.open(f"/api/v1/{path}", method=method, json=body, headers=headers, query_string=query)
        assert response.status_code == status, response.text
        return response.get_json(silent=True)

    return call_api
