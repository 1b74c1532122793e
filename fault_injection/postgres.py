"""A temporary PostgreSQL cluster that tests can stop, or run on a full disk."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def find_programs() -> Path | None:
    """Return the directory of the PostgreSQL server programs, which Debian does not put on the PATH."""
    candidates = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), key=lambda path: float(path.parts[-3]))
    newest = candidates[-1] if candidates else shutil.which("pg_ctl")
    return Path(newest).parent if newest else None


class Cluster:
    """A cluster that listens only on a Unix socket in its directory."""

    def __init__(self, directory: Path, settings: str = "") -> None:
        self.directory = directory
        self._settings = settings
        self.url = f"postgresql://postgres@/postgres?host={directory}"
        # PostgreSQL refuses to run as root.
        self._owner = "postgres" if os.geteuid() == 0 else None
        if self._owner:
            shutil.chown(directory, self._owner)
        self._run_program(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"
        )

    def start_server(self) -> None:
        options = f"-c listen_addresses='' -c unix_socket_directories={self.directory} {self._settings}"
        self._run_program("pg_ctl", "start", "--wait", f"--log={self.directory}/log", f"--options={options}")

    def stop_server(self, mode: str = "immediate") -> None:
        """Stop the server. `mode` is `immediate` to simulate a crash, or `fast` as a service manager uses."""
        if self.is_running:
            self._run_program("pg_ctl", "stop", f"--mode={mode}")

    @property
    def is_running(self) -> bool:
        return self._run_program("pg_ctl", "status", check=False) == 0

    def _run_program(self, program: str, *args: str, check: bool = True) -> int:
        if not (programs := find_programs()):
            raise SystemExit("This needs PostgreSQL's server programs: install the package postgresql.")
        command = [programs / program, f"--pgdata={self.directory}/data", *args]
        return subprocess.run(
            command, user=self._owner, cwd=self.directory, stdout=subprocess.DEVNULL, check=check
        ).returncode


@contextmanager
def run_temporary_cluster(parent: Path = Path("/tmp"), settings: str = "") -> Iterator[Cluster]:
    """Yield a running cluster. `parent` must be short enough for a socket path, and accessible to the user postgres."""
    with tempfile.TemporaryDirectory(prefix="revtrail-postgres-", dir=parent) as directory:
        cluster = Cluster(Path(directory), settings)
        cluster.start_server()
        try:
            yield cluster
        finally:
            cluster.stop_server()


if __name__ == "__main__":
    with run_temporary_cluster(settings="-c fsync=off -c max_connections=300") as test_cluster:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "REVTRAIL_TEST_POSTGRES": test_cluster.url}))
