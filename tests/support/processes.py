"""Finds the processes of a server under test."""

import os
from pathlib import Path


def find_processes_using(directory):
    pids = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if os.fsencode(directory) in environment.read_bytes():
                pids.append(environment.parent.name)
        except OSError:
            continue
    return pids
