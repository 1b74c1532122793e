"""Runs schemathesis on the OpenAPI description, against a temporary server with sample data, as an admin.

usage: python -m fuzzing.api [options of `schemathesis run`, such as --max-examples 200 --seed 1]
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from revtrail.sample.builder import build_sample
from tests.support.service import Service

_CONFIGURATION = Path(__file__).with_name("schemathesis.toml").resolve()


def run_schemathesis(directory: Path, *options: str) -> int:
    build_sample(directory / "sample").database.close()
    with closing(Service(directory / "sample")) as service, service.run_server("--poll=3600") as url:
        token = service.create_user_token("fuzzer", "admin")
        command = [Path(sys.executable).with_name("schemathesis"), f"--config-file={_CONFIGURATION}", "run"]
        common_options = [
            f"--header=Authorization: Bearer {token}",
            "--request-timeout=30",
            "--generation-database=none",
        ]
        return subprocess.run(
            [*command, f"{url}/api/v1/openapi.json", *common_options, *options], cwd=directory
        ).returncode


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(run_schemathesis(Path(temporary_directory), *sys.argv[1:]))
