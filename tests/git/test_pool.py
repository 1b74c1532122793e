import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from revtrail.git.command import Git, GitTimeoutError
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object, read_object_info
from revtrail.git.pool import MAX_IDLE_BYTES, MAX_PROCESSES, acquire_process, close_idle_processes
from tests.support.service import wait_until

BATCH_CHECK = ("cat-file", "--batch-check")


@pytest.fixture
def git(source):
    yield Git(source.path / ".git")
    close_idle_processes()


def write_blob(source, text):
    return source.run_git("hash-object", "-w", "--stdin", stdin=text)


def test_pool_reuses_a_process_only_after_release(git):
    with acquire_process(git, *BATCH_CHECK) as first, acquire_process(git, *BATCH_CHECK) as second:
        assert first is not second
    with acquire_process(git, *BATCH_CHECK) as third:
        assert third in (first, second)


def test_pool_replaces_a_dead_idle_process(git):
    with acquire_process(git, *BATCH_CHECK) as first:
        pass
    first.kill_group()
    first.stdout.read()
    with acquire_process(git, *BATCH_CHECK) as second:
        assert second is not first


def test_pool_lease_times_out(git):
    with pytest.raises(GitTimeoutError), acquire_process(git, *BATCH_CHECK, timeout=0.01) as process:
        process.stdout.readline()


def test_pool_evicts_the_least_recently_used_process(git):
    processes = []
    for number in range(MAX_PROCESSES + 1):
        with acquire_process(git, "cat-file", f"--batch-check={number}") as process:
            processes.append(process)
    assert [process.stdout.closed for process in processes] == [True] + [False] * MAX_PROCESSES


def test_read_object_is_thread_safe(source, git):
    blobs = {write_blob(source, f"blob {number}" * number): f"blob {number}" * number for number in range(12)}
    oids = list(blobs) * 100
    with ThreadPoolExecutor(8) as threads:
        contents = list(threads.map(lambda oid: read_object(git, oid).data.decode(), oids))
    assert contents == [blobs[oid] for oid in oids]


def test_read_object_succeeds_after_an_oversized_object(source, git):
    large, small = write_blob(source, "x" * 300_000), write_blob(source, "small")
    with pytest.raises(ObjectTooLargeError) as error:
        read_object(git, large, max_bytes=299_999)
    assert error.value.size == 300_000
    assert read_object(git, small) == ("blob", 5, b"small")


def test_read_object_info_finds_a_newly_packed_object(source, git):
    later = source.run_git("hash-object", "--stdin", stdin="later")
    with pytest.raises(MissingObjectError):
        read_object(git, later)
    source.create_commit(files={"file": "later"})
    source.run_git("repack", "-adq")
    assert read_object_info(git, later) == ("blob", 5)


def test_read_object_rejects_a_revision_expression(git):
    with pytest.raises(ValueError, match="not an object id"):
        read_object(git, "HEAD:file")


FORK_SCRIPT = """
import os, pathlib, sys
from revtrail.git.command import Git
from revtrail.git.objects import read_object

git, oids = Git(pathlib.Path(sys.argv[1])), sys.argv[2:]
expected = [read_object(git, oid) for oid in oids]
child = os.fork()
index = 1 if child else 0
assert all(read_object(git, oids[index]) == expected[index] for _ in range(500))
if child:
    assert os.waitpid(child, 0)[1] == 0
    assert read_object(git, oids[0]) == expected[0]
"""


def test_pool_shares_no_process_after_fork(source, git):
    oids = write_blob(source, "for the child"), write_blob(source, "for the parent")
    subprocess.run([sys.executable, "-c", FORK_SCRIPT, os.fspath(git.git_dir), *oids], check=True, timeout=60)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The pool reads memory usage from /proc.")
def test_pool_closes_only_the_idle_process_that_exceeds_the_memory_limit(source, git):
    blob = write_blob(source, "text")
    with acquire_process(git, *BATCH_CHECK) as small, acquire_process(git, *BATCH_CHECK) as large:
        # Git keeps the buffer of its longest input line.
        for process, padding_bytes in ((small, 0), (large, MAX_IDLE_BYTES)):
            process.stdin.write(f"{blob}:{'x' * padding_bytes}\n".encode())
            process.stdin.flush()
            process.stdout.readline()
    wait_until(lambda: large.stdout.closed, timeout_seconds=20)
    assert small.is_running()
