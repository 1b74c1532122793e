"""Load scenario: concurrent clients during syncs and uploads."""

import statistics
import time
from contextlib import suppress

import psutil

from benchmarks.harness import Timings
from fault_injection.deployment import Deployment
from fault_injection.traffic import Client, RequestLog, generate_traffic

_ACTION_MIX = [Client.upload_run, Client.post_comment, *[Client.read_page] * 18]
_SAMPLE_COUNT = 60
# Thread pools and caches grow at first, so a shorter run cannot detect leaks.
_MIN_LEAK_CHECK_SECONDS = 120
_MAX_GROWTH_RATIOS = {"memory in MB": 1.15, "file descriptors": 1.25}


def run_load_scenario(deployment: Deployment, request_log: RequestLog, client_count: int, seconds: float) -> list[str]:
    samples, started = [], time.monotonic()
    with generate_traffic(deployment, request_log, [_ACTION_MIX] * client_count):
        pids = _get_pids(deployment)
        for number in range(1, _SAMPLE_COUNT + 1):
            time.sleep(max(0, started + number * seconds / _SAMPLE_COUNT - time.monotonic()))
            samples.append(_measure_resources(deployment))
    for kind in (action.__name__ for action in (Client.read_page, Client.upload_run, Client.post_comment)):
        milliseconds = [1000 * elapsed for request_kind, elapsed in request_log.timings if request_kind == kind]
        if milliseconds:
            print(
                f"{kind}: {len(milliseconds):,} requests, {Timings(milliseconds)}, slowest {max(milliseconds):.0f} ms"
            )

    faults = [f"Rejected {count} times: {reason}" for reason, count in request_log.count_rejections().items()]
    if not pids <= _get_pids(deployment):
        faults.append("A process ended.")
    window_size = _SAMPLE_COUNT // 5
    for (metric, max_ratio), series in zip(_MAX_GROWTH_RATIOS.items(), zip(*samples, strict=True), strict=True):
        medians = [
            statistics.median(series[start : start + window_size]) for start in range(0, _SAMPLE_COUNT, window_size)
        ]
        print(f"{metric}, by fifths of the run: {', '.join(f'{median:.0f}' for median in medians)}")
        if seconds >= _MIN_LEAK_CHECK_SECONDS and medians[-1] > max_ratio * medians[2]:
            faults.append(f"From the middle to the end, {metric} rose from {medians[2]:.0f} to {medians[-1]:.0f}.")
    return faults + request_log.broken_connections


def _get_pids(deployment: Deployment) -> set[int]:
    return {
        process.pid for role, processes in deployment.get_processes().items() if role != "git" for process in processes
    }


def _measure_resources(deployment: Deployment) -> tuple[float, int]:
    """Return the memory in MB and the file descriptor count of all processes. Shared pages count once."""
    memory = descriptors = 0
    for processes in deployment.get_processes().values():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                memory += process.memory_full_info().pss
                descriptors += process.num_fds()
    return memory / 1e6, descriptors
