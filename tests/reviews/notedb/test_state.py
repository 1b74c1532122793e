from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.git.log import RawCommit
from revtrail.reviews.models import Status, VoteOrigin
from revtrail.reviews.notedb.state import replay_updates
from revtrail.reviews.notedb.updates import MalformedChangeError, parse_update
from tests.support.gerrit_mirror import ALICE, BOB, OWNER, SERVER, format_ident

CREATION_FOOTERS = ("Change-id: I1", "Branch: refs/heads/main", "Subject: Add it", f"Commit: {'1' * 40}")


def build_update(*footers, actor=OWNER, patch_set=1, body=None):
    return actor, "\n\n".join(filter(None, ["Title", body, "\n".join([f"Patch-set: {patch_set}", *footers, ""])]))


def build_upload(number, *footers):
    return build_update(f"Commit: {str(number) * 40}", *footers, patch_set=number)


def replay_change(*updates):
    commits = [
        RawCommit(f"{time:040x}", "", [], "", f"{actor}@{SERVER}", 0, 0, "Gerrit", "g@x", time, 0, message, [])
        for time, (actor, message) in enumerate([build_update(*CREATION_FOOTERS), *updates], start=1)
    ]
    return replay_updates([parse_update(commit) for commit in commits])


def get_vote_values(change):
    return {(vote.patch_set, vote.account.number, vote.label): vote.value for vote in change.activity.votes}


def test_new_patch_set_has_only_copied_votes():
    change = replay_change(
        build_update("Label: Code-Review=+2", "Label: Verified=+1", actor=ALICE),
        build_upload(2, f'Copied-Label: Code-Review=+2, abc123 {format_ident(ALICE)},{format_ident(BOB)}:"a: <tag>"'),
    )
    [copied] = [vote for vote in change.activity.votes if vote.patch_set == 2]
    assert (copied.account.number, copied.origin, copied.tag) == (ALICE, VoteOrigin.COPIED, "a: <tag>")


def test_direct_vote_overrides_copy_in_same_update():
    change = replay_change(build_upload(2, "Label: Verified=-1", f"Copied-Label: Verified=+1 {format_ident(OWNER)}"))
    assert get_vote_values(change) == {(2, OWNER, "Verified"): -1}


def test_vote_on_behalf_belongs_to_actor():
    change = replay_change(
        build_update("Label: Verified=+1", f"Real-user: {format_ident(BOB)}", actor=ALICE, body="Looks fine")
    )
    assert get_vote_values(change) == {(1, ALICE, "Verified"): 1}
    assert change.activity.messages[0].real_author.number == BOB


@pytest.mark.parametrize(("withdrawn", "expected"), [(False, 2), (True, None)])
def test_submit_record_restores_implicitly_copied_vote_unless_withdrawn(withdrawn, expected):
    change = replay_change(
        build_update("Label: Code-Review=+2", actor=ALICE),
        build_upload(2),
        build_update(*(["Label: Code-Review=0"] if withdrawn else []), actor=ALICE, patch_set=2),
        build_update("Status: merged", f"Submitted-with: OK: Code-Review: {format_ident(ALICE)}", patch_set=2),
    )
    assert get_vote_values(change).get((2, ALICE, "Code-Review")) == expected


def test_votes_after_the_merge_are_flagged():
    change = replay_change(
        build_update("Status: merged", "Label: Verified=+1", actor=BOB), build_update("Label: Verified=+1", actor=ALICE)
    )
    assert (change.header.status, change.header.submitter.number) == (Status.MERGED, BOB)
    assert [vote.post_submit for vote in change.activity.votes] == [False, True]


def test_deleting_patch_set_removes_its_votes_and_messages():
    change = replay_change(
        build_upload(2),
        build_update("Label: Verified=+1", patch_set=2, body="Fine"),
        build_update(patch_set="2 (deleted)"),
    )
    assert change.header.sha == "1" * 40
    assert (change.activity.votes, change.activity.messages) == ([], [])


def test_earlier_patch_set_can_be_made_current():
    assert replay_change(build_upload(2), build_update("Current: true")).header.sha == "1" * 40


@given(st.lists(st.booleans()))
def test_last_private_footer_takes_precedence(flags):
    change = replay_change(*(build_update(f"PRIVATE: {str(flag).lower()}") for flag in flags))
    assert change.private == (bool(flags) and flags[-1])


ACTIONS = st.tuples(
    st.sampled_from([ALICE, BOB]), st.integers(1, 2), st.sampled_from([-2, -1, 0, 1, 2, "unvote", "remove"])
)


@given(st.lists(ACTIONS, max_size=12))
def test_votes_exclude_replaced_and_cancelled_ones(actions):
    def to_update(account, patch_set, action):
        if action == "remove":
            return build_update(f"Removed: {format_ident(account)}", patch_set=patch_set)
        if action == "unvote":
            return build_update(f"Label: -Code-Review {format_ident(account)}", patch_set=patch_set)
        footers = (f"Reviewer: {format_ident(account)}", f"Label: Code-Review={action:+}")
        return build_update(*footers, actor=account, patch_set=patch_set)

    expected = {
        (patch_set, account, "Code-Review"): action
        for index, (account, patch_set, action) in enumerate(actions)
        if action in (-2, -1, 1, 2)
        and not any(
            later_account == account and (later_patch_set == patch_set or later_action == "remove")
            for later_account, later_patch_set, later_action in actions[index + 1 :]
        )
    }
    assert get_vote_values(replay_change(build_upload(2), *(to_update(*action) for action in actions))) == expected


@given(st.lists(st.sampled_from(["Label: Code-Review=+2", "Status: merged", "Private: true", "", "x"])))
def test_footers_in_message_body_are_ignored(lines):
    body = "\n".join(["Quoting:", *lines, "end"])
    change = replay_change(build_update(body=body))
    assert (get_vote_values(change), change.header.status, change.private) == ({}, Status.OPEN, False)
    assert change.activity.messages[0].text == body


KEYS = ["Label", "Copied-Label", "Reviewer", "Commit", "Status", "Revert-of", "Submitted-with", "Patch-set"]
VALUES = st.text() | st.text("0123456789=+-,: <>@OK²") | st.just("9" * 5000)


@given(st.lists(st.tuples(st.sampled_from(KEYS), VALUES), max_size=3))
def test_arbitrary_footers_parse_or_raise_malformed_error(footers):
    with suppress(MalformedChangeError):
        change = replay_change(build_update(*(f"{key}: {value}" for key, value in footers)))
        assert change.header.sha in {patch_set.sha for patch_set in change.activity.patch_sets}
