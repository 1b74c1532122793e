"""Parses the number of the pull or merge request that a commit message says it was merged through. No I/O."""

import re

_NUMBER = r"([1-9][0-9]{0,8})"
_GITHUB_SUBJECT = re.compile(
    # GitHub's merge commit, and those of Bitcoin Core's script and of bors.
    rf"^(?:Merge (?:pull request |PR )?|(?:Auto|Rollup) merge of )(?:[\w.-]{{1,100}}/[\w.-]{{1,100}})?#{_NUMBER}\b"
    # GitHub's squash commit. In `Revert "Fix it (#5)" (#7)`, only the last number is the commit's own.
    rf"|\(#{_NUMBER}\)$"
)
_GITHUB_LINE = re.compile(
    rf"^(?:PR-URL|Pull-Request|Pull Request resolved): \S{{1,300}}/pull/{_NUMBER}/?\r?$|^Closes #{_NUMBER} from \S",
    re.MULTILINE,
)
_GITLAB_SUBJECT = re.compile(rf"\(!{_NUMBER}\)$")
_GITLAB_LINE = re.compile(rf"^See merge request [^\s!]{{0,300}}!{_NUMBER}\r?$", re.MULTILINE)


def parse_merged_number(message: str, *, is_gitlab: bool) -> int | None:
    """Return the request's number, if `message` has one. On GitLab, `#N` is an issue and `!N` a merge request."""
    subject_pattern, line_pattern = (_GITLAB_SUBJECT, _GITLAB_LINE) if is_gitlab else (_GITHUB_SUBJECT, _GITHUB_LINE)
    subject, _, body = message.strip().partition("\n")
    matches = [*line_pattern.finditer(body)][-1:]
    if match := subject_pattern.search(subject.rstrip()) or next(iter(matches), None):
        return int(next(filter(None, match.groups())))
    return None
