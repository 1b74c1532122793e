"""A range waiver accepts the failed runs that existed when it was added, and no later ones."""

from tests.support.result_factories import CiJob


def test_range_waiver_excludes_later_failure_on_another_commit(service, source):
    base, waived, failed_later = (source.create_commit_with_new_tree() for _ in range(3))
    service.add_repository(source)
    job = CiJob(service)
    job.upload_run(waived, "-Suite/Test")
    job.upload_run(failed_later, "+Suite/Test")
    service.run_command("waiver", "add", f"{base}..main", "--require", "tests", "--reason", "Invented")
    assert service.get_response("/api/v1/audit", range=f"{base}..main", require="tests").json["result"] == "waived"

    job.upload_run(failed_later, "-Suite/Test")
    assert service.get_response("/api/v1/audit", range=f"{base}..main", require="tests").json["result"] == "failed"
    assert service.search_commits("waived:tests-failed") == [waived]
