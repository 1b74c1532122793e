"""A failing test that starts to skip itself is not fixed."""

from revtrail.results.models import Outcome
from revtrail.sample.result_generator import SyntheticTest


def test_comparison_does_not_count_skip_as_fixed(service, shas, job):
    base = job.upload_run(shas[0], "-A/fixed -A/skips")
    head = job.upload_run(shas[1], [SyntheticTest("A/fixed"), SyntheticTest("A/skips", Outcome.SKIPPED)])
    comparison = service.get_response(f"/api/v1/runs/{head}/comparison", base=base).json
    assert comparison["counts"]["fixed"] == 1
