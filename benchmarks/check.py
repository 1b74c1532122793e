"""Times `revtrail check` against PyPI's dco-check, including process start-up, on one history, and the hook.

python benchmarks/check.py PATH_TO_COMPUTELIBRARY --dco-check PATH_TO_DCO_CHECK --since 219d8bab
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import REVTRAIL, run_git


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_seconds(command, directory, env):
    """Return the elapsed time and the CPU time of `command`."""
    start, cpu_start = time.perf_counter(), get_child_cpu_seconds()
    result = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    # A hook that passes prints nothing.
    is_silent_pass = "--message-file" in command and result.returncode == 0
    if result.returncode not in (0, 1) or "Traceback" in result.stderr or not (result.stdout or is_silent_pass):
        sys.exit(f"{command[0]} did not finish: {result.stderr}")
    return elapsed, get_child_cpu_seconds() - cpu_start


def compare_commands(title, commands, directory, env, rounds):
    """Print the median times of each command. They are interleaved to spread noise; the first round is a warm-up."""
    times = [[measure_seconds(command, directory, env) for command in commands.values()] for _ in range(rounds + 1)]
    medians = {
        name: [statistics.median(series) for series in zip(*samples, strict=True)]
        for name, samples in zip(commands, zip(*times[1:], strict=True), strict=True)
    }
    print(title)
    for name, (elapsed, cpu_time) in medians.items():
        ratio = f"  {medians['dco-check'][0] / elapsed:5.2f} x dco-check's speed" if "dco-check" in medians else ""
        print(f"  {name:32}{elapsed * 1000:6.0f} ms, CPU {cpu_time * 1000:4.0f} ms{ratio}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--dco-check", default="dco-check")
    parser.add_argument("--since", required=True, help="the commit at which the project adopted the DCO")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        clone = Path(directory, "clone")
        run_git(directory, "clone", "--shared", "--no-checkout", arguments.repository.resolve(), clone)
        # Both use cached bytecode, as after pip install. CI variables are dropped, as they would redirect dco-check.
        env = {"PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": str(Path(directory, "byte-code"))}
        root = run_git(clone, "rev-list", "--first-parent", "--max-parents=0", "HEAD")[0]
        for name, start in (("full", root), ("short", "HEAD~10")):
            run_git(clone, "branch", name, start)
            commands = {
                "dco-check": [arguments.dco_check, "--default-branch", name],
                "revtrail check": [REVTRAIL, "check", f"{name}..HEAD", "--dco-since", arguments.since],
                "revtrail check, none exempt": [REVTRAIL, "check", f"{name}..HEAD"],
                "its start-up alone": [REVTRAIL, "check", "--help"],
            }
            commit_count = int(run_git(clone, "rev-list", "--count", f"{name}..HEAD")[0])
            compare_commands(f"{commit_count:,} commits", commands, clone, env, arguments.rounds)
        run_git(clone, "config", "user.name", "Mira Okafor")
        run_git(clone, "config", "user.email", "mira@example.org")
        message_file = Path(directory, "message")
        message_file.write_text("An invented commit\n\nSigned-off-by: Mira Okafor <mira@example.org>\n")
        commands = {"revtrail check --message-file": [REVTRAIL, "check", "--message-file", message_file]}
        compare_commands("The commit-msg hook", commands, clone, env, arguments.rounds)


if __name__ == "__main__":
    main()
