"""A service populated with every kind of data that cannot be rebuilt from git."""

from revtrail.audit.waivers import waive_findings
from revtrail.db.transfer import load_all_tables
from revtrail.history.repositories import load_repositories
from tests.support.gerrit_mirror import GerritChange, build_note_comment
from tests.support.repositories import build_signed_message

JUNIT = '<testsuite><testcase name="adds"/><testcase name="träumt"><failure message="{}"/></testcase></testsuite>'


class PopulatedService:
    def __init__(self, service, source, scheme):
        self.service, self.source = service, source
        self.base = source.create_commit(build_signed_message("Start"), {"a.txt": "one\ntwo\n"})
        self.unsigned = source.create_commit("Unsigned aardvark\n", {"b.txt": "b\n"})
        GerritChange(source, 7).write_comments(build_note_comment("first", "Spell it out"))
        self.pinned = source.create_commit(build_signed_message("Soon rewritten"), {"README.md": "Kept words\n"})
        service.add_repository(f"{scheme}{source.path}", "--description=Kernels")
        service.run_command(
            "user", "add", "noor", "--email=noor@example.org", "--role=admin", stdin="long password\n" * 2
        )
        self.token = service.run_command("token", "create", "noor").stdout.strip()
        service.run_command("repo", "webhook")
        waive_findings(
            service.database, load_repositories(service.database)["demo"], self.unsigned, ["dco"], "Agreed", "noor"
        )
        self.run_id = self.upload_run(service)
        self.post_review(service, "Tab\there, back\\slash, zebra 🦓")

        source.run_git("reset", "--hard", self.unsigned)
        source.prune_unreachable_objects()
        service.run_command("sync")

    def upload_run(self, service, message="Too slow"):
        response = service.client.post(
            f"/api/v1/runs?commit={self.pinned}", data=JUNIT.format(message), headers=self.auth_headers, buffered=True
        )
        assert response.status_code == 201, response.text
        return response.json["id"]

    def post_review(self, service, text):
        review = {"message": text, "labels": {"Code-Review": 1}, "comments": {"a.txt": [{"line": 1, "message": text}]}}
        url = "/a/changes/7/revisions/current/review"
        assert service.client.post(url, json=review, auth=("noor", self.token), buffered=True).status_code == 200

    @property
    def auth_headers(self):
        return {"Authorization": f"Bearer {self.token}"}

    def fetch_responses(self, service):
        paths = (
            "/api/v1/commits",
            "/api/v1/commits?q=aardvark",
            f"/api/v1/commits/{self.pinned}",
            f"/api/v1/runs/{self.run_id}/results",
            f"/demo/+/{self.pinned}/README.md?format=TEXT",
            "/changes/?q=comment:zebra",
            "/changes/?q=is:merged",
            "/changes/7/detail",
            "/changes/7/comments",
        )
        return {path: self.fetch_text(service, path) for path in paths}

    def fetch_text(self, service, path, status=200):
        """Request `path` as a maintainer, because only a pin reaches the commit `pinned`."""
        response = service.client.get(path, headers=self.auth_headers, buffered=True)
        assert response.status_code == status, response.text
        return response.text


def dump_tables(service):
    """Return all rows by table name, without the columns that record sync times and counts."""
    volatile_columns = {"generation", "synced_at", "request_count", "served_count", "ended_at"}
    with service.database.open_reader() as connection:
        return {
            table.name: sorted(
                repr({name: value for name, value in row.items() if name not in volatile_columns})
                for row in connection.execute(table.select()).mappings()
            )
            for table in load_all_tables()
            if table.name != "site_secrets"
        }
