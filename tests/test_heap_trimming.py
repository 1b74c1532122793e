import platform
import subprocess
import sys

import pytest

# With the collector disabled, only the background thread can free a cycle. Each new one increases the memory usage.
SCRIPT = """
import gc, threading, weakref
from revtrail.server.memory import trim_heap_in_background

class Page:
    def __init__(self):
        self.text, self.cycle = b"x" * 5_000_000, self

gc.disable()
trim_heap_in_background()
collected = threading.Event()
for _ in range(40):
    weakref.finalize(Page(), collected.set)
    if collected.wait(0.5):
        break
print(collected.is_set())
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has malloc_trim.")
def test_memory_growth_triggers_garbage_collection():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "True\n"
