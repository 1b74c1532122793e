"""Creates pull requests in a test repository, and merges them as GitHub does."""

from tests.support.repositories import MIRA, TOBIAS, build_signed_message

GITHUB = "GitHub <noreply@github.com>"


def push_pull(source, number, *commits, start="main", ref="refs/pull/{}/head", author=MIRA):
    """Create a request on top of `start`. Each of `commits` is (subject, files). Return the shas, newest first."""
    source.run_git("checkout", "--quiet", "--detach", start)
    shas = [
        source.create_commit(build_signed_message(subject, by=author), files, author=author)
        for subject, files in commits
    ]
    source.run_git("update-ref", ref.format(number), shas[-1])
    source.run_git("checkout", "--quiet", "main")
    return shas[::-1]


def create_merge_ref(source, number, base="main"):
    """Create the test merge ref that shows a request to be open."""
    source.clock += 60
    head = f"refs/pull/{number}/head"
    tree = source.run_git("merge-tree", "--write-tree", base, head)
    merge = source.run_git("commit-tree", "-p", base, "-p", head, "-m", "Test merge", tree, author=GITHUB)
    source.run_git("update-ref", f"refs/pull/{number}/merge", merge)


def rebase_commits(source, shas, committer=TOBIAS):
    """Apply `shas`, which are newest first, to the current branch. Return the new shas, newest first."""
    rebased = []
    for sha in reversed(shas):
        source.clock += 60
        source.run_git("cherry-pick", sha, committer=committer)
        rebased.append(source.get_sha())
    return rebased[::-1]


def commit_with_edits(source, sha, files, committer=TOBIAS):
    """Commit `files` with the message, author and author date of `sha`, as after resolving a conflict."""
    source.create_commit(files=files)
    source.run_git("commit", "--quiet", "--amend", f"--reuse-message={sha}", committer=committer)
    return source.get_sha()


def squash_commits(source, head, message, committer=GITHUB):
    source.run_git("merge", "--quiet", "--squash", head)
    return source.create_commit(message, committer=committer)


def revert_commit(source, sha):
    source.clock += 60
    source.run_git("revert", "--no-edit", sha)
    return source.get_sha()
