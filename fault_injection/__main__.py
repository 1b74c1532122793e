"""usage: python -m fault_injection {kills,disk,restart,load} [OPTIONS]"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from fault_injection.deployment import Deployment, ScenarioError
from fault_injection.invariants import check_invariants
from fault_injection.load import run_load_scenario
from fault_injection.notifications import NotificationProbe
from fault_injection.outages import run_disk_scenario, run_restart_scenario
from fault_injection.postgres import run_temporary_cluster
from fault_injection.process_kills import run_kill_scenario
from fault_injection.traffic import RequestLog
from fault_injection.upstream import Upstream


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m fault_injection", description="Exits 1 if an invariant is violated."
    )
    parser.add_argument("scenario", choices=["kills", "disk", "restart", "load"])
    parser.add_argument("--postgres", action="store_true", help="use a private cluster, not SQLite")
    parser.add_argument("--worker", action="store_true", help="sync by `revtrail worker`; implies --postgres")
    parser.add_argument("--commits", type=int, default=2000, help="the length of the upstream's history")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=4, help="how often the disk fills, or the database restarts")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=300, help="how long the load lasts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--may-mount", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def run_scenario(options: argparse.Namespace, stack: ExitStack) -> list[str]:
    temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="revtrail-faults-", dir="/tmp")))
    temporary_directory.chmod(0o755)  # For the user postgres.
    volume = temporary_directory / "volume"
    volume.mkdir()
    if options.scenario == "disk":
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", volume], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", volume])
    needs_postgres = options.postgres or options.worker or options.scenario == "restart"
    cluster = stack.enter_context(run_temporary_cluster(volume)) if needs_postgres else None
    upstream, request_log = Upstream(temporary_directory / "upstream.git", options.commits, options.seed), RequestLog()
    deployment = Deployment(
        volume / "data", temporary_directory / "log", upstream, cluster and cluster.url, worker=options.worker
    )
    deployment.initialize_database()
    stack.callback(deployment.stop_processes)
    deployment.start_processes()
    try:
        match options.scenario:
            case "kills":
                probe = NotificationProbe(deployment, temporary_directory / "events", stack)
                faults = run_kill_scenario(deployment, request_log, probe, options.kills, options.seed)
            case "disk":
                faults = run_disk_scenario(deployment, request_log, volume, cluster, options.rounds)
            case "restart":
                faults = run_restart_scenario(deployment, request_log, cluster, options.rounds, options.seed)
            case _:
                faults = run_load_scenario(deployment, request_log, options.clients, options.seconds)
        faults += check_invariants(deployment, request_log, temporary_directory)
    except ScenarioError as error:
        faults = [str(error)]
    print(f"Acknowledged: {len(request_log.runs):,} uploads, {len(request_log.comments):,} comments")
    print(f"Pushes: {upstream.push_count:,}")
    print(f"Broken connections: {len(request_log.broken_connections):,}; rejected: {len(request_log.rejections):,}")
    for reason, count in request_log.count_rejections().most_common():
        print(f"{count:7,}  {reason}")
    if faults:
        print(deployment.log_path.read_text(), file=sys.stderr)
    return faults


def main() -> None:
    options, started = parse_options(), time.monotonic()
    if options.scenario == "disk" and not options.may_mount:
        # Mount the tmpfs in a private mount namespace, which is removed when this process exits.
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvp(unshare[0], [*unshare, sys.executable, "-m", "fault_injection", *sys.argv[1:], "--may-mount"])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # So that the servers are stopped too.
    with ExitStack() as stack:
        faults = run_scenario(options, stack)
    for fault in dict.fromkeys(faults):
        print(f"FAULT: {fault}")
    print(f"{'Failed' if faults else 'Passed'} in {time.monotonic() - started:.0f} s")
    raise SystemExit(bool(faults))


main()
