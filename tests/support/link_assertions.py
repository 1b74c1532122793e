"""Checks that each commit count in a response matches its search query."""


def iter_counts(payload):
    """Yield every object in `payload` that has a commit count and a search query."""
    if isinstance(payload, dict):
        if payload.get("query") and "commits" in payload:
            yield payload
        payload = list(payload.values())
    if isinstance(payload, list | tuple):
        for part in payload:
            yield from iter_counts(part)


def assert_counts_match_searches(service, payload, **repo):
    counts = {count["query"]: count["commits"] for count in iter_counts(payload)}
    assert any(counts.values())
    actual = {
        query: service.get_response("/api/v1/commits", q=query, limit=1, **repo).json["total"] for query in counts
    }
    assert actual == counts
