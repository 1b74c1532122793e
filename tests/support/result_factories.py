"""A simulated CI job that uploads synthetic results."""

import io

from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.test import stream_encode_multipart

from revtrail.results.models import Outcome
from revtrail.sample import result_generator
from revtrail.sample.result_generator import SyntheticTest

_OUTCOMES = {"+": Outcome.PASSED, "-": Outcome.FAILED, "!": Outcome.CRASHED, "?": Outcome.NOT_RUN}


def parse_test_spec(tests):
    """Parse a spec such as "+Suite/Passes -Suite/Fails !Suite/Crashes ?Suite/NotRun". A list is returned unchanged."""
    return [SyntheticTest(word[1:], _OUTCOMES[word[0]]) for word in tests.split()] if isinstance(tests, str) else tests


def build_acl_output(sha, tests, *options, **header):
    return result_generator.format_pretty(
        result_generator.build_header(sha, *options, **header), parse_test_spec(tests)
    )


def build_junit_output(tests):
    return result_generator.format_junit(parse_test_spec(tests))


class CiJob:
    def __init__(self, service, name="ci", role="bot"):
        self.service = service
        service.run_command(
            "user", "add", name, "--email", f"{name}@example.org", "--role", role, stdin="an invented word\n"
        )
        self.token = service.run_command("token", "create", name).stdout.strip()
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def upload_files(self, *files, status=201, key=None, **query):
        """Upload `files`: one as the request body, or several as multipart."""
        contents = [file.encode() if isinstance(file, str) else file for file in files]
        body, content_type = contents[0], None
        if len(contents) > 1:
            shards = [FileStorage(io.BytesIO(content), f"shard{number}") for number, content in enumerate(contents)]
            parts = MultiDict({"file": shards})
            stream, _, boundary = stream_encode_multipart(parts, use_tempfile=False)
            body, content_type = stream.read(), f"multipart/form-data; boundary={boundary}"
        response = self.service.client.post(
            "/api/v1/runs",
            data=body,
            content_type=content_type,
            query_string=query,
            headers=self.headers | ({"Idempotency-Key": key} if key else {}),
            buffered=True,
        )
        assert response.status_code == status, response.text[:2000]
        return response.json

    def upload_run(self, sha, tests, *options, config="neon", **header):
        """Upload `tests` as a run of `sha`, and return its id."""
        return self.upload_files(build_acl_output(sha, tests, *options, **header), config=config)["id"]

    def delete_run(self, run_id, status=204):
        response = self.service.client.delete(f"/api/v1/runs/{run_id}", headers=self.headers, buffered=True)
        assert response.status_code == status, response.text


def count_runs(service):
    return service.get_response("/api/v1/runs").json["total"]


def get_test_number(service, name):
    [match] = [test for test in service.get_response("/api/v1/tests", q=name).json["items"] if test["name"] == name]
    return match["test"]
