from revtrail.summaries.schemas.commit_details import CommitDetailSchema


def assert_commits_match_schema(service, **search):
    commits = service.get_response("/api/v1/commits", **search).json["items"]
    assert commits
    for commit in commits:
        body = service.get_response(f"/api/v1/commits/{commit['sha']}", repo=commit["repo"]).text
        assert CommitDetailSchema.model_validate_json(body, strict=True).model_dump_json() == body


def test_commit_json_round_trips_through_schema(sample):
    assert_commits_match_schema(sample, limit=1000)


def test_commit_json_round_trips_for_computelibrary_reverts_and_failures(tracked_computelibrary):
    for query in ("is:revert", "dco:fail"):
        assert_commits_match_schema(tracked_computelibrary, q=query)
