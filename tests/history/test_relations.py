from tests.support.repositories import build_signed_message

CHANGE_ID = "Change-Id: I" + "1" * 40


def build_revert_message(subject, sha):
    return build_signed_message(f'Revert "{subject}"\n\nThis reverts commit {sha}.')


def get_revert_targets(service, sha):
    return [(other["sha"], other["matched_by"]) for other in service.get_commit(sha)["reverts"]]


def test_revert_and_target_are_linked_in_both_directions(service, source):
    target = source.create_commit(build_signed_message("Add a kernel"))
    revert_sha = source.create_commit(build_revert_message("Add a kernel", target[:10]))
    service.add_repository(source)
    assert get_revert_targets(service, revert_sha) == [(target, "sha")]
    assert [other["sha"] for other in service.get_commit(target)["reverted_by"]] == [revert_sha]
    assert (service.search_commits("is:revert"), service.search_commits("is:reverted")) == ([revert_sha], [target])


def test_revert_is_resolved_again_when_named_commit_is_removed_or_added(service, source):
    source.create_commit()
    source.run_git("checkout", "-qb", "elsewhere")
    named = source.create_commit(build_signed_message("Add a kernel", CHANGE_ID))
    source.run_git("checkout", "-q", "main")
    change_id_match = source.create_commit(build_signed_message("Add the kernel, rebased", CHANGE_ID))
    subject_match = source.create_commit(build_signed_message("Add a kernel"))
    revert_sha = source.create_commit(build_revert_message("Add a kernel", named))
    source.create_commit(build_signed_message("Add a kernel"))  # Reapplied later, so it is not the revert's target.
    service.add_repository(source)
    assert get_revert_targets(service, revert_sha) == [(change_id_match, "change-id")]
    assert "matched by Change-Id" in service.get_response(f"/demo/+/{revert_sha}").text

    source.run_git("branch", "-D", "elsewhere")
    service.run_command("sync")
    assert get_revert_targets(service, revert_sha) == [(subject_match, "subject")]

    source.run_git("branch", "elsewhere", named)
    service.run_command("sync")
    assert get_revert_targets(service, revert_sha) == [(change_id_match, "change-id")]


def test_revert_of_unknown_commit_is_unresolved(service, source):
    revert_sha = source.create_commit(build_revert_message("Never here", "a" * 40))
    service.add_repository(source)
    assert get_revert_targets(service, revert_sha) == [("a" * 40, None)]
    assert service.search_commits("is:reverted") == []
    assert service.search_commits("-is:reverted") == [revert_sha]


def test_cherry_pick_and_change_id_are_linked_in_both_directions(service, source):
    base = source.create_commit()
    original = source.create_commit(build_signed_message("Fix it", CHANGE_ID))
    source.run_git("checkout", "-qb", "stable", base)
    cherry_pick = source.create_commit(
        build_signed_message("Fix it", CHANGE_ID, f"(cherry picked from commit {original})")
    )
    service.add_repository(source)
    assert service.get_commit(cherry_pick)["cherry_picked_from"][0]["sha"] == original
    assert service.get_commit(original)["cherry_picked_to"][0]["sha"] == cherry_pick
    assert service.get_commit(original)["same_change_id"][0]["sha"] == cherry_pick
