import subprocess
import sys

import pytest

# Starts each thread at another point of the first one's import of GitPython.
CONCURRENT_FIRST_USE = """
import time
from concurrent.futures import ThreadPoolExecutor
from revtrail.git.launchers import read_git_version

def read_after_delay(milliseconds):
    time.sleep(milliseconds / 1000)
    return read_git_version()

with ThreadPoolExecutor(40) as threads:
    print(len(set(threads.map(read_after_delay, range(0, 200, 5)))))
"""


@pytest.mark.slow
def test_threads_can_start_git_while_gitpython_is_being_imported():
    assert subprocess.check_output([sys.executable, "-c", CONCURRENT_FIRST_USE], text=True) == "1\n"
