"""Measures the CPU time that recording metrics adds to a request, with memory-mapped counters as in a server.

usage: python benchmarks/metrics.py
"""

import os
import tempfile
import time

from flask import Flask, Response

from revtrail.web.gitiles import router
from revtrail.web.middleware import install_metrics

REQUEST_COUNT = 20_000
TARGET_MICROSECONDS = 50


def measure_hooks(path: str, *, has_metrics: bool) -> float:
    """Return the microseconds that Flask's request hooks take for `path`."""
    app = Flask("benchmark")
    app.register_blueprint(router.blueprint)
    if has_metrics:
        install_metrics(app)
    with app.test_request_context(path):
        response, start_time = Response(), time.process_time()
        for _ in range(REQUEST_COUNT):
            app.preprocess_request()
            app.process_response(response)
        return (time.process_time() - start_time) / REQUEST_COUNT * 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory
        for path in ("/demo/+log/main", "/-/feed"):
            added = measure_hooks(path, has_metrics=True) - measure_hooks(path, has_metrics=False)
            print(f"{path}: {added:.1f} µs: {'met' if added < TARGET_MICROSECONDS else 'MISSED'}")


if __name__ == "__main__":
    main()
