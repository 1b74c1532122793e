"""Kill scenario: SIGKILL at random points of syncs, uploads, comments and notifications."""

import random
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import chain, cycle, islice

import psutil

from benchmarks.harness import list_process_tree
from fault_injection.deployment import Deployment, wait_until
from fault_injection.notifications import NotificationProbe
from fault_injection.traffic import WRITERS, RequestLog, generate_traffic

_KILL_TARGETS = ("sync", "web", "everything", "git", "web", "sync", "web", "git", "sender", "web")
# Kills wait for the probe, whose steps they would otherwise starve of syncs.
_MAX_KILLS_PER_STEP = 3


def run_kill_scenario(
    deployment: Deployment, request_log: RequestLog, probe: NotificationProbe, kill_count: int, seed: int
) -> list[str]:
    rng, targets = random.Random(seed), list(islice(cycle(_KILL_TARGETS), kill_count))
    rng.shuffle(targets)
    with generate_traffic(deployment, request_log, WRITERS, max_pause_seconds=0.5), probe.generate_events():
        for index, target in enumerate(targets):
            min_step_count = index // _MAX_KILLS_PER_STEP + (index > 0)
            wait_until(lambda count=min_step_count: probe.completed_step_count >= count, "commit and test events")
            acknowledged = request_log.write_count
            wait_until(lambda before=acknowledged: request_log.write_count > before, "a write to be accepted")
            if target == "sender":
                wait_until(lambda: probe.is_receiving and _kill_target(deployment, "sync"), "a notification")
            else:
                wait_until(
                    lambda target=target: _kill_if_busy(deployment, request_log, target, rng), f"{target} to be busy"
                )
            deployment.start_processes()
            print(".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    print(f"Killed: {', '.join(f'{target} {count}' for target, count in Counter(targets).most_common())}")
    # Only a request whose git subprocess was killed may be rejected.
    return probe.find_faults() + [
        f"Rejected {count} times: {reason}"
        for reason, count in request_log.count_rejections().items()
        if "git " not in reason
    ]


def _kill_if_busy(deployment: Deployment, request_log: RequestLog, target: str, rng: random.Random) -> bool:
    """Kill `target` during a sync or, for `web`, during a write. Return whether a process was killed."""
    time.sleep(rng.uniform(0, 0.3))
    if not (request_log.active_writers if target == "web" else deployment.is_syncing()):
        return False
    if target in ("sync", "everything"):
        # Without this delay, kills would cluster at the start of the first sync after a restart.
        time.sleep(rng.expovariate(1))
        if not deployment.is_syncing():
            return False
    return _kill_target(deployment, target)


def _kill_target(deployment: Deployment, target: str) -> bool:
    by_role = deployment.get_processes()
    candidates = (
        _find_git_child(by_role["sync"]) if target == "git" else by_role.get(target, list(chain(*by_role.values())))
    )
    killed = [process for process in candidates if _kill_process(process)]
    if killed and target in ("sync", "everything"):
        deployment.sender_kill_times.append(time.monotonic())
    for process in (deployment.server, deployment.worker):
        if process and any(killed_process is process for killed_process in killed):
            process.communicate()
    return bool(killed)


def _kill_process(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        process.kill()
        return True
    return False


def _find_git_child(sync_processes: list[psutil.Process]) -> list[psutil.Process]:
    for pid in chain(*(list_process_tree(sync_process.pid)[1:] for sync_process in sync_processes)):
        with suppress(psutil.NoSuchProcess):
            arguments = (process := psutil.Process(pid)).cmdline()
            # Skip the pooled git processes, which are idle and outlive a sync.
            if arguments[:1] == ["git"] and not {"--batch-command", "version"} & set(arguments):
                return [process]
    return []
