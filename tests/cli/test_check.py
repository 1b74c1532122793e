import csv
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.dco_cases import build_case, load_cases
from tests.support.dco_helpers import build_remediation_message, get_findings, get_reasons, run_check
from tests.support.repositories import MIRA, START_TIME, TOBIAS, build_signed_message, run_git

BOT = "bumper[bot] <bumper@example.org>"


def clone_repository(source, tmp_path, *options):
    run_git(tmp_path, "clone", "--quiet", *options, source.path.as_uri(), "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("case", load_cases())
def test_check_matches_reference_case(case, shared, tmp_path):
    built_case = build_case(case, tmp_path / "case")
    options = ["--tracked-branch=main", f"--uploader={built_case.uploader or ''}", *built_case.build_policy_options()]
    finding = get_findings(built_case.path, f"{built_case.base}..change", *options)[built_case.sha]
    assert {"verdict": finding["verdict"], "reasons": finding["reasons"]} == case["expected"]
    assert bool(finding["remedy"]) == (finding["verdict"] in ("warn", "fail"))


@pytest.mark.parametrize("since", ["219d8bab", "2019-01-30T12:00:00Z"])
def test_check_matches_all_computelibrary_verdicts(shared, computelibrary, since):
    with (shared / "corpus/dco/computelibrary-expected.tsv").open() as file:
        expected = {sha: rest for sha, *rest in list(csv.reader(file, delimiter="\t"))[1:]}
    findings_by_sha = get_findings(computelibrary, "main", "--dco-since", since)
    assert {sha: [item["verdict"], ",".join(item["reasons"])] for sha, item in findings_by_sha.items()} == expected


def test_check_exits_with_0_for_warning(source):
    source.create_commit(build_signed_message("Borrowed", by=TOBIAS))
    assert run_check(source.path, "HEAD").exit_code == 0


def test_check_text_shows_deciding_line_and_fix_command(source):
    source.create_commit()
    warned = source.create_commit(build_signed_message("Borrowed", by=TOBIAS))
    failed = source.create_commit("Unsigned\n")
    result = run_check(source.path, "HEAD")
    assert result.exit_code == 1
    assert f"WARN {warned[:12]} Borrowed" in result.stdout
    assert f"Signed-off-by: {TOBIAS}" in result.stdout
    assert f"FAIL {failed[:12]} Unsigned" in result.stdout
    assert "git commit --amend --only --allow-empty --no-edit --signoff\n" in result.stdout
    assert result.stdout.endswith("Checked 3 commits: 1 fail, 1 warn, 1 pass.\n")


def test_check_junit_is_well_formed_with_special_characters(source):
    start = source.create_commit("Old\n")
    source.create_commit(build_signed_message("Borrowed", by=TOBIAS))
    source.create_commit("Zoë's <b>&\x1b]0;title\x07\n")
    suite = ElementTree.fromstring(run_check(source.path, "HEAD", "--format=junit", "--dco-since", start).stdout)[0]
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case[0].tag for case in suite] == ["failure", "system-out", "skipped"]
    assert "Zoë's <b>&" in suite[0].get("name")


def test_check_text_strips_control_characters(source):
    source.create_commit("Zoë's <b>&\x1b]0;title\x07\n")
    assert "\x07" not in run_check(source.path, "HEAD").stdout


def test_check_warns_about_reversed_range(source):
    source.create_commit(), source.create_commit()
    assert "swapped" in run_check(source.path, "HEAD..HEAD~1").stderr
    assert not run_check(source.path, "HEAD..HEAD").stderr


def test_check_defaults_to_unpushed_commits(source, tmp_path):
    source.create_commit("Unsigned, but pushed\n")
    path = clone_repository(source, tmp_path)
    assert run_check(path).stdout == "The range has no commits.\n"
    run_git(
        path,
        "-c",
        "user.name=Mira Okonkwo",
        "-c",
        "user.email=mira@example.org",
        "commit",
        "--allow-empty",
        "-sm.",
    )
    (path / "subdirectory").mkdir()
    assert list(get_findings(path / "subdirectory")) == [run_git(path, "rev-parse", "HEAD")]


def test_check_reads_long_message(source):
    author = "Zoë B <z@example.org>"
    sha = source.create_commit(build_signed_message("Zoë\n\n" + "é" * 100_000, by=author), author=author)
    assert get_reasons(source.path, sha, "HEAD") == ["signed-by-author"]


def test_check_reads_latin1_message(source):
    author = "Zoë B <z@example.org>"
    utf8_sha = source.create_commit(build_signed_message("Zoë", by=author), author=author)
    source.run_git("config", "i18n.commitEncoding", "ISO-8859-1")
    latin1_sha = source.create_commit(build_signed_message("Café").encode("latin-1"))
    findings_by_sha = get_findings(source.path, "HEAD")
    assert findings_by_sha[latin1_sha]["subject"] == "Café"
    assert findings_by_sha[utf8_sha]["reasons"] == ["signed-by-author"]


def test_check_accepts_single_commit_range(source):
    first, second = source.create_commit(), source.create_commit()
    assert list(get_findings(source.path, "HEAD^!")) == [second]
    assert list(get_findings(source.path, f"{first}^!")) == [first]


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ([], "no upstream"),
        ([""], "names no single commit"),
        (["nowhere..HEAD"], "'nowhere' names no single commit"),
        (["HEAD^{tree}"], "names no single commit"),
        (["HEAD\nHEAD"], "names no single commit"),
        (["main...HEAD"], "two dots"),
        (["--", "--output=written"], "names no single commit"),
        (["HEAD", "--dco-since=--all"], "cannot start at '--all'"),
        (["HEAD", "--dco-since=2019-02-30"], "not a date"),
        (["HEAD", "--dco-since=1999-01-01"], "no commit before then"),
        (["HEAD", "--dco-bot=*@example.org"], "without patterns"),
        (["HEAD", "--dco-merges=never"], "--dco-merges"),
        (["HEAD", "--tracked-branch=nowhere"], "Fetch it first"),
        (["HEAD", "--message-file", __file__], "not both"),
        (["HEAD", "--repo=/nowhere/at/all"], "does not exist"),
    ],
)
def test_check_exits_with_2_on_usage_error(source, arguments, expected_error):
    source.create_commit()
    result = run_check(source.path, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_error in result.stderr


def test_check_option_overrides_policy_environment_variable(source):
    base = source.create_commit()
    sha = source.create_commit("Bump\n", author=BOT)
    env = {
        "REVTRAIL_DCO_BOT": "other@example.org, Bumper@example.org",
        "REVTRAIL_UPLOADER": "bumper@example.org",
    }
    assert get_reasons(source.path, sha, f"{base}..", env=env) == ["bot"]
    assert get_reasons(source.path, sha, f"{base}..", "--dco-bot=", env=env) == ["no-signoff"]


def test_check_does_not_trust_range_in_clone_of_fork(source, tmp_path):
    base = source.create_commit()
    bump = source.create_commit("Bump\n", author=BOT)
    borrowed = source.create_commit(build_signed_message("Borrowed", by=TOBIAS), {".mailmap": f"{MIRA} {TOBIAS}\n"})
    back_dated = source.create_commit("Old, it says\n", time=START_TIME - 100)
    source.run_git("branch", "upstream", base)
    source.run_git("checkout", "--quiet", "upstream")
    upstream = source.create_commit(time=START_TIME + 90_000)
    source.run_git("checkout", "--quiet", "main")
    path = clone_repository(source, tmp_path)
    findings_by_sha = get_findings(path, f"{upstream}..HEAD", "--dco-bot=bumper@example.org", "--dco-since=2023-11-15")
    assert [findings_by_sha[sha]["reasons"] for sha in (bump, borrowed, back_dated)] == [
        ["no-signoff"],
        ["signed-by-other"],
        ["no-signoff"],
    ]
    trusted_branch_arguments = (f"{base}..HEAD", "--dco-bot=bumper@example.org", "--tracked-branch=origin/main")
    assert get_reasons(path, bump, *trusted_branch_arguments) == ["bot"]
    assert get_reasons(path, borrowed, *trusted_branch_arguments) == ["mailmap"]
    assert get_reasons(path, borrowed, *trusted_branch_arguments, env={"REVTRAIL_DCO_MAILMAP": "false"}) == [
        "signed-by-other"
    ]


def test_check_resolves_date_inside_range_on_mainline(source, tmp_path):
    base, old, new = (
        source.create_commit(),
        source.create_commit("Old\n"),
        source.create_commit("New\n", time=START_TIME + 90_000),
    )
    path = clone_repository(source, tmp_path)
    findings_by_sha = get_findings(path, f"{base}..HEAD", "--dco-since=2023-11-15")
    assert [findings_by_sha[sha]["verdict"] for sha in (old, new)] == ["exempt", "fail"]
    assert "hereby" in findings_by_sha[new]["remedy"]["command"]


def test_check_requires_tracked_branch_for_date_without_origin(source, tmp_path):
    source.create_commit("Old\n")
    source.create_commit("New\n", time=START_TIME + 90_000)
    path = clone_repository(source, tmp_path)
    run_git(path, "remote", "rename", "origin", "fork")
    assert "--tracked-branch" in run_check(path, "HEAD", "--dco-since=2023-11-15").stderr


def test_check_ignores_replace_refs(source):
    good = source.create_commit()
    bad = source.create_commit("Unsigned\n")
    source.run_git("replace", bad, good)
    assert get_reasons(source.path, bad, "HEAD") == ["no-signoff"]


def test_check_accepts_remediation_only_in_descendant(source):
    base = source.create_commit()
    sha = source.create_commit("Unsigned\n")
    source.run_git("checkout", "--quiet", "-b", "side", base)
    source.create_commit(build_remediation_message(sha))
    source.merge_branch("main")
    assert get_reasons(source.path, sha, "HEAD") == ["no-signoff"]
    source.create_commit(build_remediation_message(sha))
    assert get_reasons(source.path, sha, "HEAD") == ["remediated"]
    assert get_reasons(source.path, sha, "HEAD", "--dco-remediation=off") == ["no-signoff"]


def test_check_accepts_merged_remediation_after_range(source):
    base, sha = source.create_commit(), source.create_commit("Unsigned\n")
    source.create_commit(build_remediation_message(sha))
    assert get_reasons(source.path, sha, f"{base}..{sha}", "--tracked-branch=main") == ["remediated"]


def test_check_requires_complete_range_in_shallow_clone(source, tmp_path):
    source.run_git("branch", "target", source.create_commit())
    hidden = source.create_commit("Unsigned\n")
    tip = source.create_commit()
    path = clone_repository(source, tmp_path, "--depth=1", "--no-single-branch")
    for arguments in (
        ["HEAD"],
        ["origin/target..HEAD"],
        [f"{hidden}..HEAD"],
        ["HEAD^!", "--dco-since", hidden],
    ):
        result = run_check(path, *arguments)
        assert result.exit_code == 2
        assert "git fetch --unshallow" in result.stderr
    assert list(get_findings(path, "HEAD^!")) == [tip]
    run_git(path, "fetch", "--quiet", "--depth=2", "origin", "main")
    assert list(get_findings(path, "origin/target..HEAD")) == [tip, hidden]


def test_check_reports_missing_blobs(source, tmp_path):
    lines = "".join(f"{number}\n" for number in range(20))
    source.create_commit(files={"a": lines, ".mailmap": f"{MIRA}\n"})
    source.run_git("checkout", "--quiet", "-b", "side")
    source.create_commit(files={"a": lines + "last\n"})
    source.run_git("checkout", "--quiet", "main")
    source.create_commit(files={"a": "first\n" + lines})
    merge = source.merge_branch("side")
    assert get_reasons(source.path, merge, "HEAD") == ["clean-merge"]
    source.run_git("config", "uploadpack.allowFilter", "true")
    result = run_check(clone_repository(source, tmp_path, "--bare", "--filter=blob:none"), "HEAD")
    assert result.exit_code == 1
    assert f"Merge {merge[:12]}: this clone lacks" in result.stderr
    assert ".mailmap are not in this clone" in result.stderr


@pytest.mark.parametrize("arguments", [["HEAD"], ["--message-file", ".git/COMMIT_EDITMSG"]])
def test_check_imports_no_slow_module(source, arguments):
    source.create_commit(build_signed_message("Start"), {"a.txt": "a\n"})
    command = [sys.executable, "-X", "importtime", "-m", "revtrail", "check", *arguments]
    identity = {"GIT_AUTHOR_NAME": "Mira", "GIT_AUTHOR_EMAIL": "mira@example.org"}
    result = subprocess.run(
        command, cwd=source.path, env=os.environ | identity, capture_output=True, text=True, check=True
    )
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in modules
    assert not {"flask", "git", "json", "logging", "sqlalchemy", "tempfile"} & modules
    assert not {"revtrail.messages.conventional", "revtrail.messages.trailers"} & modules


def test_check_without_git_on_path_exits_with_2(source, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = run_check(source.path, "HEAD")
    assert result.exit_code == 2
    assert "git, which is not on PATH" in result.stderr
