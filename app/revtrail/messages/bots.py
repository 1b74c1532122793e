"""Recognizes the identities under which services commit and merge. No I/O."""

import re

from revtrail.messages.identities import Identity, is_same_email

# A person can have such a word in their name, so these match only an entire name.
_SERVICE_NAME = re.compile(
    r"bors|homu|mergify|zuul|prow|copybara(?: service)?|merge (?:script|queue)|(?:jenkins|gitlab|github|travis)"
    r"(?: (?:ci|actions?|merge queue))?|gerrit code review|ci"
)
_BOT_WORDS = frozenset({"bot", "robot", "mergebot", "buildbot", "dependabot", "automation"})
# An account of a team or a job is named after its role: `developer-compute`, `svc_merge`, "Release Team".
_ROLE_WORDS = frozenset(
    {"admin", "automerge", "build", "builds", "cicd", "deploy", "developer", "developers", "devops", "infra"}
    | {"integration", "maintainers", "merge", "merger", "pipeline", "release", "releases", "releng", "svc", "team"}
)
# These are also names of people, so they count only as a part of a login.
_LOGIN_ROLE_WORDS = frozenset({"ci", "gerrit", "github", "gitlab", "jenkins", "service"})
_WORD = re.compile(r"[^\W_]+")


def is_web_flow(email: str) -> bool:
    """Return whether `email` is the committer of what GitHub's buttons create. It does not identify who pressed one."""
    return is_same_email(email, "noreply@github.com")


def is_service_identity(identity: Identity) -> bool:
    """Return whether `identity` appears to be a bot or a shared account. A person with such a login matches too."""
    name_words = _WORD.findall(identity.name.lower())
    email_words = _WORD.findall(identity.email.lower().rpartition("@")[0])
    is_login = len(identity.name.split()) == 1
    return (
        not _BOT_WORDS.isdisjoint(name_words + email_words)
        or not _ROLE_WORDS.isdisjoint(name_words)
        or (is_login and not _LOGIN_ROLE_WORDS.isdisjoint(name_words))
        or bool(_SERVICE_NAME.fullmatch(" ".join(name_words)))
    )
