import base64
import functools
import http.server
import os
import shutil
import threading

import pytest

from tests.support.repositories import MIRA, build_signed_message, run_git
from tests.support.service import reserve_unreachable_url

PASSWORD = "s3cret-token"


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def create_raw_commit(source, headers, message):
    tree = source.run_git("write-tree")
    sha = source.run_git(
        "hash-object",
        "-t",
        "commit",
        "-w",
        "--literally",
        "--stdin",
        stdin=b"tree %s\n%s\n\n%s" % (tree.encode(), headers, message),
    )
    source.run_git("update-ref", "refs/heads/main", sha)
    return sha


@pytest.fixture
def protected_url(source):
    """The HTTP URL of the source, with Basic authentication."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic " + base64.b64encode(f"robot:{PASSWORD}".encode()).decode():
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

        def log_message(self, *_):
            pass

    source.create_commit()
    source.run_git("update-server-info")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=source.path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://robot:{PASSWORD}@127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def test_source_credentials_are_used_but_never_exposed(service, source, protected_url):
    outputs = [service.add_repository(protected_url).output]
    assert service.search_commits("") == [source.get_sha()]
    shutil.rmtree(source.path)
    outputs += [
        service.run_command("sync", exit_code=1).output,
        service.run_command("repo", "list", "--format=json").output,
    ]
    outputs += [service.get_response(url).text for url in ("/", "/demo/", "/api/v1/repos")]
    assert "Cannot fetch http://127.0.0.1" in outputs[1]
    assert not any(PASSWORD in text or "robot" in text for text in outputs)
    assert not any(
        PASSWORD.encode() in content for content in read_files(service.data_directory / "repositories").values()
    )


@pytest.mark.parametrize("user_info", [PASSWORD, f"robot:{PASSWORD}", f"robot:pa%40ss{PASSWORD}"])
def test_add_reports_unreachable_url_and_registers_nothing(service, user_info):
    with reserve_unreachable_url() as url:
        host_and_port = url.removeprefix("http://")
        message = service.run_command("add", f"http://{user_info}@{host_and_port}/x.git", exit_code=1).stderr
    assert f"Cannot fetch http://{host_and_port}/x.git" in message
    assert PASSWORD not in message
    assert service.get_response("/api/v1/repos").json["items"] == []


def test_add_rejects_unsupported_paths(service, source, tmp_path):
    (source.path / "inside").mkdir()
    run_git(tmp_path, "init", "-q", "--object-format=sha256", "long-ids")
    for path, cause in {
        "missing": "does not exist",
        "source/inside": "not a git repository",
        "long-ids": "SHA-256",
    }.items():
        assert cause in service.run_command("add", tmp_path / path, exit_code=2).stderr
    assert service.get_response("/api/v1/repos").json["total"] == 0


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_index_is_served_while_source_is_unreachable(service, source, tmp_path, scheme):
    sha = source.create_commit("Unsigned\n", {"README.md": "Hello\n"})
    service.add_repository(f"{scheme}{source.path}")
    source.path.rename(tmp_path / "moved")
    service.run_command("sync", exit_code=1)
    assert "The last sync failed" in service.get_response("/demo/").text
    assert "Unsigned" in service.get_response(f"/demo/+/{sha}").text
    assert "Unsigned" in service.get_response("/demo/+log").text

    assert (
        "settings are stored" in service.run_command("repo", "set", "--dco-bot", "mira@example.org", exit_code=1).stderr
    )
    assert service.get_commit(sha)["dco"]["reasons"] == ["bot"]

    (tmp_path / "moved").rename(source.path)
    service.run_command("sync")
    assert service.get_response("/api/v1/repos").json["items"][0]["sync"]["error"] is None


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_sync_indexes_first_commit_of_empty_repository(service, source, scheme):
    service.add_repository(f"{scheme}{source.path}")
    assert "Empty Repository" in service.get_response("/demo/").text
    assert service.search_commits("") == []
    sha = source.create_commit()
    service.run_command("sync")
    assert service.search_commits("branch:main") == [sha]


def test_local_source_is_not_modified(service, source):
    source.create_commit(files={"a": "1"})
    source.run_git("checkout", "-qb", "side")
    source.create_commit(files={"b": "1"})
    source.run_git("checkout", "-q", "main")
    source.create_commit(files={"c": "1"})
    source.merge_branch("side")
    before = read_files(source.path)
    service.add_repository(source)
    service.get_response("/demo/+/main")
    assert read_files(source.path) == before


def test_sync_ignores_git_config_grafts_and_replace_refs(service, source, tmp_path, monkeypatch):
    first, second = source.create_commit("Unsigned\n"), source.create_commit(files={"a": "1"})
    source.run_git("replace", first, source.run_git("commit-tree", "HEAD^{tree}", stdin=build_signed_message("Forged")))
    (source.path / ".git/info").mkdir()
    (source.path / ".git/info/grafts").write_text(f"{second}\n")
    settings = "[log]\nshowSignature=true\ndecorate=full\n[i18n]\nlogOutputEncoding=UTF-16\n[color]\nui=always\n"
    (tmp_path / "gitconfig").write_text(settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    with (source.path / ".git/config").open("a") as config:
        config.write(settings)
    service.add_repository(source)
    assert service.get_commit(second)["parents"] == [first]
    assert service.get_commit(first)["dco"]["verdict"] == "fail"


def test_sync_decodes_latin_1_commit(service, source):
    person = "Zoë Brändle <zoe@example.org>"
    headers = f"author {person} 1700000000 +0530\ncommitter {person} 1700000000 -0800\nencoding ISO-8859-1"
    sha = create_raw_commit(
        source, headers.encode("latin-1"), build_signed_message("Größe", by=person).encode("latin-1")
    )
    service.add_repository(source)
    commit = service.get_commit(sha)
    assert (commit["subject"], commit["dco"]["verdict"]) == ("Größe", "pass")
    assert commit["author"] == {
        "name": "Zoë Brändle",
        "email": "zoe@example.org",
        "time": "2023-11-15T03:43:20+05:30",
    }
    assert service.search_commits("author:brandle größe") == [sha]


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        (b" <> 0 +0000", b""),
        (b"Nobody", b"\xff\xfe broken \x01 bytes\r\n\r\nReviewed-by: \xe9 <\xe9>\n"),
        (MIRA.encode() + b" 99999999999999 +9999", b"before\0after\n"),
        (
            MIRA.encode() + b" -5 -0000",
            b"/" + b"word" * 3000 + b"\n\nReviewed-by: " + os.urandom(3000).hex().encode() + b"\n",
        ),
    ],
    ids=["empty", "bytes", "far future", "long"],
)
def test_malformed_commits_are_indexed_and_rendered(service, source, signature, message):
    sha = create_raw_commit(source, b"author %s\ncommitter %s" % (signature, signature), message)
    service.add_repository(source)
    assert service.get_commit(sha)["dco"]["verdict"] == "fail"
    for url in (f"/demo/+/{sha}", "/demo/+log", "/demo/", "/api/v1/commits?format=csv"):
        service.get_response(url)


def test_sync_indexes_special_characters_in_paths_and_refs(service, source):
    names = [
        "sp ace.txt",
        "new\nline",
        'quo"te',
        "-dash",
        "ünï/コード.c",
        "100%_done",
        os.fsdecode(b"latin\xe9"),
    ]
    sha = source.create_commit(files=dict.fromkeys(names, "x"))
    long_path = "/".join(os.urandom(50).hex() for _ in range(35))
    source.run_git("update-index", "--add", "--cacheinfo", f"100644,{source.get_sha('HEAD:-dash')},{long_path}")
    source.create_commit()
    source.run_git("branch", "wörk/<b>&x#1")
    service.add_repository(source, name="odd name/ü+x")
    assert service.get_commit(sha)["paths"] == sorted([*names[:-1], "latin\\xe9"])
    assert service.get_commit("main")["paths"] == [long_path]
    assert service.search_commits('path:"sp ace.txt" dir:ünï file:100%_done branch:wörk/<b>&x#1') == [sha]
    assert "<b>" not in service.get_response(f"/odd name/ü+x/+/{sha}").text
