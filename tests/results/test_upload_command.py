"""`revtrail upload`, against the application on a real socket."""

import gzip
import socket
import subprocess
import sys
import threading

import pytest
from werkzeug.serving import make_server
from werkzeug.test import run_wsgi_app

from tests.support.result_factories import build_acl_output, build_junit_output, count_runs


class Gateway:
    """A WSGI proxy that replaces the first `responses_to_drop` responses with a 504."""

    def __init__(self, app):
        self.app, self.responses_to_drop = app, 0

    def __call__(self, environ, start_response):
        if not self.responses_to_drop:
            return self.app(environ, start_response)
        self.responses_to_drop -= 1
        run_wsgi_app(self.app, environ, buffered=True)
        start_response("504 Gateway Timeout", [])
        return []


@pytest.fixture
def gateway(service):
    return Gateway(service.app)


@pytest.fixture
def upload(service, job, gateway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = make_server("127.0.0.1", 0, gateway)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    settings = {"REVTRAIL_TOKEN": job.token, "REVTRAIL_URL": f"http://127.0.0.1:{server.port}/"}
    yield lambda *args, env=(), **kwargs: service.run_command("upload", *args, env=settings | dict(env), **kwargs)
    server.shutdown()
    thread.join()


def test_upload_sends_files_as_one_run(service, shas, upload, tmp_path):
    (tmp_path / "one.txt").write_text(build_acl_output(shas[0], "+A -B"))
    (tmp_path / "two.gz").write_bytes(gzip.compress(build_acl_output(shas[0], "+C").encode()))
    output_lines = upload(
        "one.txt", "two.gz", "--config=neon", "--build-url=https://ci.example.org/7"
    ).stdout.splitlines()
    assert output_lines[:2] == [f"Run 1 of {shas[0][:12]} (neon): failed", "1 failed, 2 passed"]
    assert "https://ci.example.org/7" in service.get_response(output_lines[2]).text


def test_check_fails_unless_the_run_passed(shas, upload):
    upload("-", "--check", stdin=build_acl_output(shas[0], "+A"))
    upload("-", "--check", stdin=build_acl_output(shas[0], "-A"), exit_code=1)
    assert "did not run" in upload("-", "--check", stdin=build_acl_output(shas[0], "?A"), exit_code=1).stderr


def test_upload_retries_lost_response_and_stores_one_run(service, shas, upload, gateway):
    gateway.responses_to_drop = 1
    assert "Trying again" in upload("-", stdin=build_acl_output(shas[0], "+A")).stderr
    assert count_runs(service) == 1
    upload("-", stdin=build_acl_output(shas[0], "+A"))
    assert count_runs(service) == 2
    for _ in range(2):
        upload("-", "--idempotency-key=build-7", stdin=build_acl_output(shas[0], "+A"))
    assert count_runs(service) == 3


def test_upload_resolves_head_in_local_checkout(source, shas, upload, monkeypatch):
    unsynced = source.create_commit()
    monkeypatch.chdir(source.path)
    assert unsynced[:12] in upload("-", "--commit=HEAD", stdin=build_junit_output("+a.b")).stdout


def test_upload_errors_name_cause(service, shas, upload):
    text = build_acl_output(shas[0], "+A")
    for stdin, env, cause in [
        (text, {"REVTRAIL_TOKEN": ""}, "Set REVTRAIL_TOKEN"),
        (text, {"REVTRAIL_TOKEN": "wrong"}, "token"),
        (text, {"REVTRAIL_URL": "127.0.0.1"}, "must start with"),
        (text, {"REVTRAIL_URL": "http://127.0.0.1:port"}, "not a valid URL"),
        (text, {"REVTRAIL_REPO": "other"}, "other"),
        ("Finished\n", {}, "standard input holds no test results"),
    ]:
        assert cause in upload("-", stdin=stdin, env=env, exit_code=2).stderr
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        unreachable_url_option = f"--url=http://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        assert "Cannot reach" in upload("-", unreachable_url_option, "--retries=0", stdin=text, exit_code=1).stderr
    assert count_runs(service) == 0


def test_upload_imports_neither_flask_nor_sqlalchemy():
    code = "import sys, revtrail.cli.upload; print({'flask', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_check_fails_while_an_earlier_failure_is_open(shas, job, upload):
    failed = job.upload_run(shas[0], "-A +B")
    result = upload("-", "--config", "neon", "--check", stdin=build_acl_output(shas[0], "+B"), exit_code=1)
    assert "the commit is failed" in result.stdout
    assert f"1 test failed in run {failed}" in result.stderr
    upload("-", "--config", "opencl", "--check", stdin=build_acl_output(shas[0], "+B"))
    upload("-", "--config", "neon", "--check", stdin=build_acl_output(shas[0], "+A"))


def test_upload_warns_of_an_unknown_commit(shas, upload):
    assert f"has no commit {'a' * 40}" in upload("-", stdin=build_acl_output("a" * 40, "+A")).stderr


def test_upload_marks_truncated_counts(shas, upload):
    assert "(truncated)" in upload("-", stdin=build_acl_output(shas[0], "-A +B").partition("Executed")[0]).stdout
