"""`bin/install` and the lock file."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture
def checkout(tmp_path):
    """The files that `bin/install` reads, and a directory `path` with the tools that it needs but no Python."""
    for name in ("bin/install", "pyproject.toml", "requirements.lock", ".python-version"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / name)
    (tmp_path / "path").mkdir()
    for tool in ("cat", "cmp", "dirname"):
        (tmp_path / "path" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def run_install(checkout):
    environment = {"PATH": str(checkout / "path")}
    return subprocess.run([checkout / "bin/install"], env=environment, capture_output=True, text=True, check=False)


def test_install_without_python_says_how_to_get_it(checkout):
    result = run_install(checkout)
    assert result.returncode == 1
    assert re.search(r"needs Python 3\.\d+, .* install uv", result.stderr)


def test_install_without_python_asks_uv_for_it(checkout):
    uv = checkout / "path/uv"
    uv.write_text('#!/bin/sh\necho "$@"\nexit 7\n')
    uv.chmod(0o755)
    result = run_install(checkout)
    version = (CHECKOUT / ".python-version").read_text().strip()
    assert (result.returncode, result.stdout) == (7, f"venv --quiet --clear --seed --python {version} .venv\n")


def test_lock_pins_every_dependency_within_its_range():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (CHECKOUT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]
    versions = dict(re.fullmatch(r"([a-z0-9-]+)==([\w.]+)(?: ; .*)?", line).groups() for line in lines)
    for texts in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, texts):
            if requirement.name != project["name"]:
                assert versions[canonicalize_name(requirement.name)] in requirement.specifier
