"""Fuzz targets for requests, commit messages, uploads and imported reviews, and the registry of all targets."""

import gzip
import io
import json
import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, unquote, unquote_to_bytes

from pydantic import ValidationError

from fuzzing.base import Target
from fuzzing.content_targets import Diffs, Filters, Markdown, Names
from revtrail.dco.fixes import suggest_fix
from revtrail.dco.models import CommitContext, CommitInput, Policy
from revtrail.dco.rules import evaluate_commit, read_remediations
from revtrail.errors import InvalidInputError, NotAllowedError, TooLargeError
from revtrail.git.log import RawCommit
from revtrail.http.context import SiteSettings
from revtrail.matching.pull_numbers import parse_merged_number
from revtrail.messages.identities import Identity, Mailmap
from revtrail.messages.parser import parse_message
from revtrail.messages.references import parse_references
from revtrail.release_notes.markdown import escape_text
from revtrail.results.models import Outcome
from revtrail.results.shards import read_run
from revtrail.reviews.github.check_runs import drop_superseded_runs
from revtrail.reviews.github.convert import convert_pull
from revtrail.reviews.github.schemas import PullDetails
from revtrail.reviews.notedb.notes import parse_note
from revtrail.reviews.notedb.state import replay_updates
from revtrail.reviews.notedb.updates import MalformedChangeError, parse_update
from revtrail.sample import result_generator
from revtrail.search.change_operators import CHANGE_OPERATOR_SET
from revtrail.search.changes import ChangeSearch
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from revtrail.search.commits import CommitSearch
from revtrail.search.grammar import QueryError, list_terms, parse_query, quote_value
from revtrail.summaries.commits import ROW_PROJECTION
from revtrail.web.app import create_app
from revtrail.web.formatting import linkify_message
from revtrail.web.urls import UrlBuilder


class Urls(Target):
    """Fuzzes the request path and query of the full application: pages, Gitiles, Gerrit and the API."""

    max_input_bytes = 400

    @cached_property
    def _client(self):
        app = create_app(self.database, SiteSettings())
        app.testing = True
        return app.test_client(use_cookies=False)

    def build_seeds(self) -> list[bytes]:
        repo = self._sample.name
        project, change = f"/projects/{quote(repo, safe='')}", "/changes/900000001"
        pending = [
            *("/", "/?format=JSON", "/changes/?q=status:open&o=ALL_REVISIONS&o=DETAILED_LABELS&n=2&S=1"),
            *(f"{change}/detail", f"{change}/revisions/current/files/README.md/diff", f"{change}/revisions/1/patch"),
            *(f"{project}/branches/main", f"{project}/tags?m=v", "/projects/?p=s&d", "/accounts/?q=mira"),
            *(f"/plugins/gitiles/{repo}/+log/main~3..main^/src?format=JSON&n=2", f"/{repo}/+grep/main?q=int"),
            *("/api/v1/commits/main~1", "/api/v1/runs/1/results?status=failed&limit=2", "/api/v1/changes?q=is:open"),
        ]
        by_kind: dict[str, str] = {}
        while pending:
            url = pending.pop()
            path, _, query = url.partition("?")
            kind = "/".join(re.sub(r"[0-9a-f]{7,}|\d+", "", path).split("/")[:5]) + re.sub("=[^&]*", "", query)
            if kind not in by_kind:
                by_kind[kind] = url
                page = self._client.get(url, buffered=True).get_data().decode(errors="replace")
                pending += [link.replace("&amp;", "&") for link in re.findall(r'href="(/[^"#]*)', page)]
        return [url.encode() for url in by_kind.values()]

    def __call__(self, data: bytes) -> None:
        raw_uri = "/" + quote(data.removeprefix(b"/"), safe=bytes(range(0x21, 0x7F)).replace(b"#", b""))
        path, _, query = raw_uri.partition("?")
        environ = {"RAW_URI": raw_uri, "PATH_INFO": unquote_to_bytes(path).decode("latin-1"), "QUERY_STRING": query}
        response = self._client.get(environ_overrides=environ, buffered=True)
        assert response.status_code < 500, response.text[-1000:]
        assert not re.match(r"/[/\\]", unquote(response.location or "")), "A redirect leads to another host."


class Queries(Target):
    """Fuzzes query parsing, compilation and execution, for commit search and change search."""

    max_input_bytes = 200

    def build_seeds(self) -> list[bytes]:
        examples = [
            operator.example
            for vocabulary in (COMMIT_OPERATOR_SET, CHANGE_OPERATOR_SET)
            for operator in vocabulary.operators.values()
        ]
        return [text.encode() for text in (*examples, 'NOT (a OR -"b \\" c") AND {d e}', "message:^a.*b$")]

    def __call__(self, data: bytes) -> None:
        query = data.decode(errors="surrogateescape")
        try:
            tree = parse_query(query)
        except QueryError as error:
            assert 0 <= error.start <= error.end <= len(query)  # noqa: PT017
            return
        for term in list_terms(tree):
            assert [parsed_term.value for parsed_term in list_terms(parse_query(f"a:{quote_value(term.value)}"))] == [
                term.value
            ]
        with self.database.open_reader() as connection:
            with suppress(InvalidInputError):
                CommitSearch(connection, self._repos, query).fetch_page(ROW_PROJECTION, 2)
            with suppress(InvalidInputError, NotAllowedError):
                ChangeSearch(connection, self._repos, query).fetch_page(2)


class References(Target):
    """Fuzzes the input of the search boxes: the resolver, pasted text and suggestions."""

    max_input_bytes = 300

    @cached_property
    def _client(self):
        return create_app(self.database).test_client()

    def build_seeds(self) -> list[bytes]:
        sha = self._git.run_command("rev-parse", "HEAD").strip()
        return [
            b"commit " + sha,
            b"https://github.com/sample/TensorKernels/pull/2/files#diff-1",
            b"Reviewed-on: https://review.example.org/c/sample/TensorKernels/+/123/1/README.md@2",
            b"https://example.org/plugins/gitiles/sample/TensorKernels/+log/v24.02..main/src?n=2#top",
            b"fix(NEON,SVE): Handle author:mira",
            b"/build/src/cpu/kernels/MatMul.cpp:12:3",
            b'(dco:fail or not path:src/) owner:"Mi',
        ]

    def __call__(self, data: bytes) -> None:
        for path in ("/-/search?", "/q/?", "/-/suggest?", "/-/suggest?list=changes&"):
            assert self._client.get(f"{path}q={quote(data)}").status_code < 500


class Trailers(Target):
    """Fuzzes a commit message: trailers, tickets, links and DCO verdict. The input is also used as the mailmap."""

    def build_seeds(self) -> list[bytes]:
        messages = self._git.run_command("log", "--branches", "-z", "--format=%B").split(b"\0")
        return [
            *messages,
            b"# A mailmap\nMira <mira@example.org> M O <m@example.org>\n<a@example.org> <b@example.org>\n",
            b"feat(a,b)!: Add it (#7)\n\nBREAKING CHANGE: c\nCloses a/b#1\nSee merge request a/b!2\n",
        ]

    def __call__(self, data: bytes) -> None:
        mailmap = Mailmap(data.decode(errors="replace"))
        # Git never prints NUL in a message.
        text, author = data.decode(errors="replace").replace("\0", ""), Identity("Mira Okonkwo", "mira@example.org")
        message = parse_message(text)
        assert all((name.sha or name.change_id).lower() in text.lower() for name in parse_references(text))
        assert "\n" not in escape_text(text)
        for is_gitlab in (False, True):
            assert str(parse_merged_number(text, is_gitlab=is_gitlab) or "") in text
        assert re.fullmatch(r"([^<>]|<a [^<>]*>|</a>)*+", linkify_message(text, message, UrlBuilder("", None)))
        submission = CommitInput("a" * 40, author, author, text)
        result = evaluate_commit(submission, CommitContext(), Policy(), mailmap, read_remediations(submission, mailmap))
        assert result.verdict == "fail" or "@" in text
        for is_merged in (False, True):
            fix = suggest_fix(result, submission, Policy(), merged=is_merged, is_tip=False, mailmap=mailmap)
            assert (fix is None) == (result.verdict == "pass")


class Results(Target):
    """Fuzzes an upload of test output. Form feeds separate its files."""

    max_input_bytes = 8192

    def build_seeds(self) -> list[bytes]:
        header = result_generator.build_header("a" * 40, "--iterations=2", "--filter=A.*", iterations=2)
        outcomes = (Outcome.PASSED, Outcome.FAILED, Outcome.CRASHED, Outcome.EXPECTED_FAILURE)
        tests = [
            result_generator.SyntheticTest(
                f"A/B/C@Shape={outcome.value}", outcome=outcome, message="m", microseconds=[1.5, 2.0]
            )
            for outcome in outcomes
        ]
        files = [
            result_generator.format_pretty(header, tests),
            result_generator.format_acl_json(header, tests),
            result_generator.format_junit(tests),
        ]
        return [*map(str.encode, files), "\f".join(files).encode(), gzip.compress(files[0].encode(), mtime=0)]

    def __call__(self, data: bytes) -> None:
        with suppress(InvalidInputError, TooLargeError):
            run = read_run((f"file {number}", io.BytesIO(part)) for number, part in enumerate(data.split(b"\f")))
            assert run.status != "passed" or (run.counts.total and not run.counts.failing_count and not run.problems)


class NoteDb(Target):
    """Fuzzes a change's NUL-separated updates, and a note of inline comments."""

    def build_seeds(self) -> list[bytes]:
        seeds = []
        for ref in (
            self._git.run_command("for-each-ref", "--format=%(refname)", "refs/changes/*/*/meta").decode().split()
        ):
            seeds.append(self._git.run_command("log", "--reverse", "-z", "--format=%ae%n%B", ref))
            for blob in self._git.run_command("ls-tree", "-r", "--object-only", ref).decode().split():
                seeds.append(self._git.run_command("cat-file", "blob", blob))
        return seeds

    def __call__(self, data: bytes) -> None:
        with suppress(ValueError):
            parse_note(data, "server")
        updates = []
        for time, text in enumerate(data.removesuffix(b"\0").decode(errors="replace").split("\0")):
            email, _, message = text.partition("\n")
            commit = RawCommit(f"{time:040x}", "", [], "", email, time, 0, "", "", time, 0, message, {})
            updates.append(parse_update(commit))
        with suppress(MalformedChangeError):
            change = replay_updates(updates)
            patch_sets = {patch_set.number: patch_set.sha for patch_set in change.activity.patch_sets}
            assert change.header.sha in patch_sets.values()
            assert all(vote.patch_set in patch_sets for vote in change.activity.votes)


class GitHub(Target):
    """Fuzzes the JSON of a pull request with its commits, reviews, comments and checks, and its conversion."""

    max_input_bytes = 2500

    def build_seeds(self) -> list[bytes]:
        sha, time, user = "a" * 40, "2024-01-02T03:04:05Z", {"id": 1, "login": "mira"}
        ref, signature = {"ref": "main", "sha": sha}, {"name": "Mira", "email": "mira@example.org", "date": time}
        common = {"id": 1, "user": user, "body": "Done", "created_at": time, "commit_id": sha}
        pull = common | {"number": 1, "html_url": "https://github.com/a/b/pull/1", "state": "open", "title": "A"}
        pull |= {"labels": [{"name": "a"}], "head": ref, "base": ref, "updated_at": time, "merged_at": None}
        review = common | {"state": "APPROVED", "author_association": "MEMBER", "submitted_at": time}
        comment = common | {"pull_request_review_id": 1, "path": "a", "original_commit_id": sha, "side": "LEFT"}
        comment |= {"line": 5, "start_line": 2, "diff_hunk": "@@ -1 +1 @@\n-a\n+b"}
        commit = {"author": signature, "committer": signature, "message": "A"}
        run = {"id": 1, "name": "a", "status": "completed", "conclusion": "success", "html_url": "https://example.org"}
        details = [
            {"reviews": [review, review | {"id": 2, "state": "CHANGES_REQUESTED"}], "pusher_review_ids": [2]},
            {"review_comments": [comment, comment | {"id": 2, "in_reply_to_id": 1}], "thread_resolutions": {1: False}},
            {"commits": [{"sha": sha, "commit": commit, "parents": [], "author": user}], "reviews": [review]},
            {"events": [common | {"event": name} for name in ("head_ref_force_pushed", "merged")], "reviews": [review]},
            {"pull": pull | {"state": "closed", "merged_at": time}, "issue_comments": [common], "reviews": [review]},
            {"check_runs": [run | {"completed_at": time}, run | {"id": 2, "started_at": time}]},
            {"statuses": [{"context": "a", "state": "pending", "target_url": "https://example.org"}]},
        ]
        return [json.dumps({"pull": pull} | fields, separators=",:").encode() for fields in details]

    def __call__(self, data: bytes) -> None:
        try:
            details = PullDetails.model_validate_json(data)
        except ValidationError:
            return
        drop_superseded_runs(details.check_runs or (), ())
        activity = convert_pull(details).activity
        patch_set_numbers = {patch_set.number for patch_set in activity.patch_sets}
        assert all(item.patch_set in patch_set_numbers for item in (*activity.votes, *activity.comments))
        assert all(check.url is None or check.url.startswith("http") for check in activity.checks)


TARGETS = {
    target.__name__.lower(): target
    for target in (Urls, Queries, References, Trailers, Results, Filters, NoteDb, GitHub, Markdown, Diffs, Names)
}
