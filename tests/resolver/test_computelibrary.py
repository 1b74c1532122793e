"""References from ComputeLibrary's history, in mixed forms, reach the pages that git and pull-requests.tsv expect."""

import pytest

from tests.support.reference_sampler import ReferenceSampler, reaches_target

pytestmark = pytest.mark.slow


def test_random_references_reach_their_pages(tracked_computelibrary_2026, computelibrary_2026, shared):
    pull_table = shared / "corpus/computelibrary-2026/pull-requests.tsv"
    samples = ReferenceSampler(computelibrary_2026, pull_table, "ComputeLibrary", seed=16).sample_references(200)
    assert [sample for sample in samples if not reaches_target(tracked_computelibrary_2026.client, sample)] == []
