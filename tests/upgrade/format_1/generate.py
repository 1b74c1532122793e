"""Writes the fixtures of this directory. It runs in a checkout of 19d5c1e, and imports from there: see README.md."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from drills.postgres import private_cluster
from tests.accounts.people import PASSWORD, sign_in
from tests.repositories import TOBIAS, Repository, git, signed
from tests.results.uploading import Job, junit
from tests.reviews.gerrit_mirror import GerritChange, note_comment
from tests.service import Service

OUTPUT_DIRECTORY = Path(__file__).parent
SOURCE_URL = "file:///invented/demo.git"
SQL_HEADER = "-- Invented data, written by Revtrail at 19d5c1e. See README.md.\n"
REPO_OPTIONS = (
    *("--description=Invented kernels", "--dco-since=v1", "--dco-merges=check", "--dco-bot=bot@example.org"),
    *("--dco-remediation=third-party", "--no-dco-mailmap", "--dco-coauthors=ignore", "--exclude-ref=scratch/*"),
    *("--branch=main", "--ticket-url=https://tickets.example.org/{key}", "--ticket-project=KERN"),
)
API_PATHS = (
    *("repos", "commits?q=branch:main", "commits?q=aardvark", "waivers", "snapshots", "changes/7"),
    *("changes?q=comment:zebra", "runs", "runs/1", "runs/2", "runs/3", "runs/4"),
    *("runs/1/results", "runs/2/results", "runs/3/results", "runs/4/results", "tests?q=Pooling"),
)
GERRIT_PATHS = ("7/detail", "7/comments", "7/messages", "7/reviewers")


def create_history(source):
    shas = {"base": source.commit("Before the policy\n", {"a.txt": "one\ntwo\n"})}
    source.git("tag", "v1")
    shas["unsigned"] = source.commit("Unsigned aardvark\n", {"b.txt": "b\n"})
    shas["tested"] = source.commit(signed("KERN-1 Add pooling", f"Reviewed-by: {TOBIAS}"), {"c.txt": "c\n"})
    source.git("tag", "public-1", source.git("commit-tree", "main^{tree}", stdin=signed("Squashed release")))
    source.git("branch", "scratch/hidden")
    change = GerritChange(source, 7, files={"a.txt": "one\n2\n"})
    change.comment(note_comment("first", "Spell it out"))
    change.vote("Code-Review=+1")
    shas["rewritten"] = source.commit(signed("Soon rewritten"), {"README.md": "Pinned text\n"})
    return shas


def create_records(service, shas):
    """Returns the secrets that the test signs in with."""
    visitor = sign_in(service, "noor", "admin")
    token = service.run("token", "create", "noor", "--label=laptop").stdout.strip()
    revoked_token = service.run("token", "create", "noor", "--label=lost").stdout.strip()
    service.run("token", "revoke", revoked_token)
    sign_in(service, "hal")
    service.run("user", "set", "hal", "--disable")
    job = Job(service)
    job.run(shas["unsigned"], "+NEON/Pooling/Max +NEON/Pooling/Mean")
    job.run(shas["tested"], "+NEON/Pooling/Max -NEON/Pooling/Mean !NEON/Softmax/Run", seed=42)
    job.send(junit("+suite.adds -suite.träumt"), commit=shas["tested"], config="python", key="job-3")
    job.send(junit("+suite.adds"), commit=shas["rewritten"], config="python")

    comment = {"line": 2, "message": "Tab\there, back\\slash, zebra 🦓", "unresolved": True}
    comment["range"] = {"start_line": 2, "start_character": 0, "end_line": 2, "end_character": 1}
    review = {"message": "Not yet", "labels": {"Code-Review": -2}, "comments": {"a.txt": [comment]}}
    url = "/a/changes/7/revisions/current/review"
    assert service.client.post(url, json=review, auth=("noor", token), buffered=True).status_code == 200
    visitor.post("/demo/+change/7/draft", text="A line draft", path="a.txt", line=1, unresolved="on")
    visitor.post("/demo/+change/7/draft", text="A summary draft")

    service.run("waiver", "add", shas["unsigned"], "--require=dco", "--reason=Certified by mail", "--as=noor")
    service.run("waiver", "add", "v1..main~1", "--require=review", "--reason=Reviewed in person", "--as=noor")
    service.run("waiver", "add", shas["tested"], "--reason=A faulty board", "--as=noor")
    service.run("waiver", "withdraw", "3", "--as=noor")
    for name in ("unsigned", "tested"):
        service.run("snapshot", "map", "public-1", shas[name], "--as=noor")
    return {
        "password": PASSWORD,
        "token": token,
        "revoked_token": revoked_token,
        "bot_token": job.token,
        "webhook_secret": service.run("repo", "webhook").stdout.strip(),
    }


def record_responses(service):
    responses = {f"/api/v1/{path}": service.get(f"/api/v1/{path}").json for path in API_PATHS}
    for path in GERRIT_PATHS:
        responses[f"/changes/{path}"] = json.loads(service.get(f"/changes/{path}").text.removeprefix(")]}'"))
    # The test changes the first two. The commit count is derived, and depends on who may see pinned commits.
    for key in ("sync", "source", "commits"):
        responses["/api/v1/repos"]["items"][0].pop(key, None)
    return responses


def dump_postgresql(directory):
    with private_cluster() as cluster:
        with closing(Service(directory / "postgresql", cluster.url)) as service:
            service.run("restore", OUTPUT_DIRECTORY / "backup.zip")
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-acl", cluster.url], text=True)
    # Without comments, psql's commands, and settings that only some versions of PostgreSQL have.
    return re.sub(r"(?m)^(--\n-- .*\n--\n|-- Dumped .*|\\(un)?restrict .*|SET \w+_timeout.*)\n", "", dump)


def write_fixtures(directory):
    source = Repository(directory / "source")
    os.environ["HOME"] = str(directory)
    git(directory, "config", "--file=.gitconfig", f"url.{source.path.as_uri()}.insteadOf", SOURCE_URL)
    shas = create_history(source)
    with closing(Service(directory / "data")) as service:
        service.add(SOURCE_URL, *REPO_OPTIONS)
        secrets = create_records(service, shas)
        source.git("reset", "--hard", shas["tested"])
        service.run("sync")
        (OUTPUT_DIRECTORY / "backup.zip").unlink(missing_ok=True)
        service.run("backup", OUTPUT_DIRECTORY / "backup.zip")
        responses = record_responses(service)
    [store] = (directory / "data/repositories").glob("*.git")
    with closing(sqlite3.connect(directory / "data/revtrail.db")) as connection:
        # The rows of an FTS5 table are also in its shadow tables, and cannot be inserted until the schema is reloaded.
        sqlite_dump = "\n".join(
            line for line in connection.iterdump() if not re.match(r'INSERT INTO "\w+_words" ', line)
        )
    expected = {"store": store.name, "shas": shas, "secrets": secrets, "responses": responses}
    for name, text in {
        "sqlite.sql": f"{SQL_HEADER}{sqlite_dump}\n",
        "postgresql.sql": SQL_HEADER + dump_postgresql(directory),
        "store.fast-import": git(store, "fast-export", "--all") + "\n",
        "expected.json": json.dumps(expected, indent=1, ensure_ascii=False) + "\n",
    }.items():
        (OUTPUT_DIRECTORY / name).write_text(text)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        write_fixtures(Path(temporary_directory))
