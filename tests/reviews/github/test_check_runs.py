import pytest

from revtrail.reviews.github.client import GitHubClient
from revtrail.reviews.github.reader import PullReader
from revtrail.reviews.github.schemas import PullDetails
from tests.support.github_helpers import fail_requests
from tests.support.github_server import REPOSITORY, TOKEN, format_timestamp


def build_run(run_id, conclusion, start_time):
    return {
        "id": run_id,
        "name": "build",
        "status": "completed",
        "conclusion": conclusion,
        "check_suite": {"id": run_id},
        "started_at": format_timestamp(start_time),
        "completed_at": format_timestamp(start_time + 100),
    }


@pytest.mark.parametrize(
    ("workflow_ids", "second_start_time", "expected_conclusions"),
    [
        pytest.param((7, 7), 50, ["success"], id="same workflow"),
        pytest.param((7, 8), 200, ["failure", "success"], id="two workflows"),
        pytest.param(None, 200, ["success"], id="unknown workflows, consecutive"),
        pytest.param(None, 50, ["failure", "success"], id="unknown workflows, concurrent"),
    ],
)
def test_reader_drops_only_superseded_check_run(github, workflow_ids, second_start_time, expected_conclusions):
    head = github.open_pull(1).fields["head"]["sha"]
    github.check_runs[head] = [build_run(2, "success", second_start_time), build_run(1, "failure", 0)]
    if workflow_ids:
        github.workflow_runs = [
            {"check_suite_id": suite_id, "workflow_id": workflow_id}
            for suite_id, workflow_id in enumerate(workflow_ids, 1)
        ]
    else:
        fail_requests(github, "/actions/runs", 403)
    reader = PullReader(GitHubClient(github.url, TOKEN), REPOSITORY)
    details = PullDetails(pull=reader.fetch_pull(1))
    reader.fill_details(details, reviews_only=False)
    assert [run.conclusion for run in details.check_runs] == expected_conclusions
