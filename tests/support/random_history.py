"""Random merge-heavy histories, with ties and skew in their dates."""

from tests.support.repositories import MIRA, START_TIME, run_git


def add_random_commits(source, rng, commit_count, branch_count=6):
    """Add `commit_count` commits to branches b0, b1 and so on, each on a branch tip or on any older commit."""
    commit_ids = run_git(source.path, "rev-list", "--all").split()
    tips = dict(
        line.split() for line in run_git(source.path, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    )
    script = []
    for mark in range(1, commit_count + 1):
        ref = f"refs/heads/b{rng.randrange(branch_count)}"
        parents = (
            [tips[ref]] if ref in tips and rng.random() < 0.95 else rng.sample(commit_ids, min(1, len(commit_ids)))
        )
        if commit_ids and rng.random() < 0.3:
            parents += {rng.choice(commit_ids[-20:])} - set(parents)
        time = START_TIME + 60 * (len(commit_ids) // 2) - (rng.randrange(5000) if rng.random() < 0.1 else 0)
        message = f"Commit {len(commit_ids)} {rng.random()}\n"
        script += [
            f"reset {ref}\ncommit {ref}\nmark :{mark}\ncommitter {MIRA} {time} +0000\ndata {len(message)}\n{message}"
        ]
        script += [f"{'merge' if index else 'from'} {parent}\n" for index, parent in enumerate(parents)]
        tips[ref] = f":{mark}"
        commit_ids.append(f":{mark}")
    run_git(source.path, "fast-import", "--quiet", "--force", stdin="".join(script))
