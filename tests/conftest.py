import os
import shutil
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from fault_injection.postgres import find_programs, run_temporary_cluster
from revtrail.sample.builder import build_sample
from tests.support.repositories import Repository
from tests.support.service import Service, create_service

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

DCO_START = "219d8bab"
MARKER_BY_FIXTURE = {"browser": "browser"} | dict.fromkeys(
    ("computelibrary", "computelibrary_2026", "gerrit_notedb", "postgres"), "slow"
)


def pytest_configure():
    """Isolate the tests from the developer's REVTRAIL_* variables and HTTP proxy, and from GitHub's API."""
    for name in list(os.environ):
        if name.startswith("REVTRAIL_") and not name.startswith("REVTRAIL_TEST_"):
            del os.environ[name]
    os.environ["REVTRAIL_GITHUB_API_URL"] = "off"
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1,localhost"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test by the fixtures that it uses, directly or indirectly, before `-m` selects tests."""
    for item in items:
        for fixture_name in MARKER_BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_BY_FIXTURE[fixture_name])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REVTRAIL_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may skip here. {report.longrepr[2]}"
    return report


@pytest.fixture
def make_service(tmp_path_factory):
    with ExitStack() as services:
        yield lambda server=None: services.enter_context(create_service(tmp_path_factory, server))


@pytest.fixture(scope="session")
def postgres():
    """A server URL for `make_service`, for tests that need PostgreSQL regardless of the suite's database."""
    if server := os.environ.get("REVTRAIL_TEST_POSTGRES"):
        yield server
        return
    if not find_programs():
        pytest.skip("PostgreSQL is not installed, and REVTRAIL_TEST_POSTGRES names no server")
    with run_temporary_cluster() as cluster:
        yield cluster.url


@pytest.fixture
def service(make_service):
    """A service with no repositories."""
    return make_service()


@pytest.fixture
def source(tmp_path):
    """An empty repository to commit to."""
    return Repository(tmp_path / "source")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The service of `serve --sample`, shared by tests that only read."""
    directory = tmp_path_factory.mktemp("data") / "sample"
    build_sample(directory).database.close()
    with closing(Service(directory)) as service:
        yield service


@pytest.fixture(scope="session")
def sample_url(sample):
    """The URL of a real server with the sample data."""
    with sample.run_server("--sample", "--data", sample.data_directory.parent) as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    if not (executable := os.environ.get("REVTRAIL_TEST_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("No chromium on PATH, and REVTRAIL_TEST_CHROMIUM names none")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)  # The default of 5 s is too short on a busy machine.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A browser tab restricted to loopback. A script error or a CSP violation fails the test."""
    errors = []
    with browser.new_context() as context:
        context.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield tab
    assert errors == []


@pytest.fixture(scope="session")
def shared():
    """The directory of reference material, which contains `corpus/` and `samples/`."""
    if not (directory := os.environ.get("REVTRAIL_TEST_SHARED")):
        pytest.skip("REVTRAIL_TEST_SHARED does not name the reference material")
    return Path(directory).resolve()


def restore_corpus(shared, name, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / f"{name}.git"
    subprocess.run(["bash", shared / "bin/restore-corpus", shared / "corpus" / name, path], check=True)
    return path


@pytest.fixture(scope="session")
def computelibrary(shared, tmp_path_factory):
    """ComputeLibrary's history as a bare repository without file contents."""
    return restore_corpus(shared, "computelibrary", tmp_path_factory)


@pytest.fixture(scope="session")
def tracked_computelibrary(computelibrary, tmp_path_factory):
    """A service that tracks `computelibrary` as ml/ComputeLibrary, shared by tests that only read."""
    with create_service(tmp_path_factory) as service:
        service.add_repository(computelibrary, "--dco-since", DCO_START, name="ml/ComputeLibrary")
        yield service


@pytest.fixture(scope="session")
def computelibrary_2026(shared, tmp_path_factory):
    """ComputeLibrary to December 2026, with its tags and pull requests, and without file contents."""
    return restore_corpus(shared, "computelibrary-2026", tmp_path_factory)


@pytest.fixture(scope="session")
def tracked_computelibrary_2026(computelibrary_2026, tmp_path_factory):
    """A service that tracks `computelibrary_2026` as ComputeLibrary, shared by tests that only read."""
    with create_service(tmp_path_factory) as service:
        service.add_repository(computelibrary_2026, name="ComputeLibrary")
        yield service


@pytest.fixture(scope="session")
def gerrit_notedb(shared, tmp_path_factory):
    """A Gerrit mirror as a bare repository without file contents."""
    return restore_corpus(shared, "gerrit-notedb", tmp_path_factory)
