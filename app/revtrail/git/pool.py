"""A pool of long-lived git processes, each leased to one thread at a time."""

import atexit
import os
import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf

from revtrail.errors import UnavailableError
from revtrail.git.command import Git, GitTimeoutError, Process
from revtrail.process_memory import read_anonymous_bytes

MAX_PROCESSES = 32
LEASE_TIMEOUT_SECONDS = 20.0
# An idle process keeps packs open that git may have replaced since.
IDLE_TIMEOUT_SECONDS = 120.0
# Git caches every object that it parses, so the memory of a process that is never idle would grow without bound.
MAX_LEASES = 5000
# For all idle processes together. One large diff can leave a process with a heap of this size.
MAX_IDLE_BYTES = 20 * 1024 * 1024
_WATCH_INTERVAL_SECONDS = 0.5
# Most leases last milliseconds, so beyond this many processes per key, waiting is faster than starting another.
_SOFT_LIMIT_PER_KEY = 2
_RELEASE_WAIT_SECONDS = 0.25
# Git's default is 96 MB for each process. With 4 MB, a diff of many generated files takes 3 times as long.
_CACHE_CONFIG = {"core.deltaBaseCacheLimit": "24m"}
# Without this, glibc grows and shrinks git's heap for nearly every response.
_MALLOC_ENV = {"MALLOC_TOP_PAD_": "2000000", "MALLOC_MMAP_THRESHOLD_": "2000000"}

_Key = tuple[Git, tuple[str, ...]]


@dataclass(eq=False)
class _PooledProcess:
    key: _Key
    process: Process
    # When the lease expires or, while idle, when the process is closed.
    deadline: float = inf
    timed_out: bool = False
    # At 0, the process is closed as soon as it is idle.
    remaining_leases: int = MAX_LEASES

    def is_reusable(self) -> bool:
        """Return False if stdout is readable between leases, which means that git exited or left unread output."""
        poll = select.poll()
        poll.register(self.process.stdout, select.POLLIN)
        return not poll.poll(0)


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._slots = threading.BoundedSemaphore(MAX_PROCESSES)
        self._idle: list[_PooledProcess] = []  # Longest idle first.
        self._leased: set[_PooledProcess] = set()
        self._starting: list[_Key] = []
        self._has_watchdog = False

    def acquire_process(self, key: _Key, timeout: float) -> _PooledProcess:
        if not self._slots.acquire(timeout=timeout):
            raise UnavailableError("Every git process is busy. Try again in a moment.")
        try:
            pooled = self._acquire_idle_process(key) or self._start_process(key)
        except BaseException:
            self._slots.release()
            raise
        pooled.deadline = time.monotonic() + timeout
        return pooled

    def _acquire_idle_process(self, key: _Key) -> _PooledProcess | None:
        """Lease an idle process for `key`. If the result is None, the caller must call `_start_process`."""

        def find_newest_idle() -> _PooledProcess | None:
            return next((pooled for pooled in reversed(self._idle) if pooled.key == key), None)

        def is_below_soft_limit() -> bool:
            return self._starting.count(key) + sum(pooled.key == key for pooled in self._leased) < _SOFT_LIMIT_PER_KEY

        with self._lock:
            self._lock.wait_for(lambda: find_newest_idle() or is_below_soft_limit(), _RELEASE_WAIT_SECONDS)
            if pooled := find_newest_idle():
                self._idle.remove(pooled)
                if pooled.is_reusable():
                    pooled.deadline = inf
                    self._leased.add(pooled)
                    return pooled
            self._starting.append(key)
        if pooled:
            pooled.process.close()
        return None

    def _start_process(self, key: _Key) -> _PooledProcess:
        git, args = key
        try:
            configured = replace(git, env={**git.env, **_MALLOC_ENV}).copy_with_config(_CACHE_CONFIG)
            pooled = _PooledProcess(key, configured.start_process(*args))
        finally:
            with self._lock:
                self._starting.remove(key)
        with self._lock:
            self._leased.add(pooled)
            is_over_capacity = len(self._idle) + len(self._leased) > MAX_PROCESSES
            evicted = self._idle.pop(0) if is_over_capacity else None
            if not self._has_watchdog:
                self._has_watchdog = True
                threading.Thread(target=self._enforce_limits, name="git-pool", daemon=True).start()
        if evicted:
            evicted.process.close()
        return pooled

    def release_process(self, pooled: _PooledProcess, *, reusable: bool) -> None:
        with self._lock:
            self._leased.remove(pooled)
            pooled.remaining_leases -= 1
            keep = reusable and not pooled.timed_out and pooled.remaining_leases > 0
            if keep:
                pooled.deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
                self._idle.append(pooled)
            self._lock.notify_all()
        if not keep:
            pooled.process.close()
        self._slots.release()

    def _enforce_limits(self) -> None:
        """Enforce all deadlines and `MAX_IDLE_BYTES` from one thread, which exits when the pool is empty."""
        while True:
            time.sleep(_WATCH_INTERVAL_SECONDS)
            now = time.monotonic()
            self._expire_largest_processes()
            self.close_idle_processes(max_deadline=now)
            with self._lock:
                for pooled in self._leased:
                    if pooled.deadline <= now:
                        pooled.timed_out = True
                        pooled.process.kill_group()
                if not self._leased and not self._idle:
                    self._has_watchdog = False
                    return

    def _expire_largest_processes(self) -> None:
        """Expire idle processes, largest first, until the others are within `MAX_IDLE_BYTES`."""
        with self._lock:
            idle = self._idle.copy()
        sizes = {pooled: read_anonymous_bytes(pooled.process.pid) for pooled in idle}
        with self._lock:
            while sum(sizes.values()) > MAX_IDLE_BYTES:
                del sizes[largest := max(sizes, key=sizes.__getitem__)]
                largest.remaining_leases = 0

    def close_idle_processes(self, max_deadline: float = inf) -> None:
        with self._lock:
            expired = [
                pooled for pooled in self._idle if pooled.deadline <= max_deadline or not pooled.remaining_leases
            ]
            self._idle = [pooled for pooled in self._idle if pooled not in expired]
        for pooled in expired:
            pooled.process.close()


_pool = _Pool()
# Garbage-collecting the parent's pool would flush its buffers into pipes that the parent still uses.
_inherited_pools: list[_Pool] = []


@contextmanager
def acquire_process(git: Git, *args: str, timeout: float = LEASE_TIMEOUT_SECONDS) -> Iterator[Process]:
    """Yield a running `git *args` for this thread's exclusive use.

    Read each response completely. An exception in the block terminates the process, which may have unread output. After
    `timeout` seconds git is killed, and the block raises `GitTimeoutError`.
    """
    pool = _pool
    pooled = pool.acquire_process((git, args), timeout)
    reusable = False
    try:
        yield pooled.process
        reusable = True
    except Exception:
        if not pooled.timed_out:
            raise
    finally:
        pool.release_process(pooled, reusable=reusable)
    if pooled.timed_out:
        raise GitTimeoutError(f"git {args[0]} was stopped after {timeout:g} seconds.")


def close_idle_processes() -> None:
    """Terminate every process that is not leased."""
    _pool.close_idle_processes()


def _reset_pool() -> None:
    global _pool
    _inherited_pools.append(_pool)
    _pool = _Pool()


os.register_at_fork(after_in_child=_reset_pool)
atexit.register(close_idle_processes)
