"""The sign-off policy, the reason codes, and the input and output of the rules.

The reason codes are part of the API. Their order breaks ties and sorts warnings.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from revtrail.errors import InvalidInputError
from revtrail.messages.identities import Identity, is_email, is_same_email

EXPLANATIONS = {
    "before-policy": "The commit is from before the project asked for sign-offs.",
    "clean-merge": "The merge adds no changes: merging its parents again gives the same tree.",
    "bot": "The author is a bot that the policy lists.",
    "signed-by-author": "The author signed it off.",
    "author-alias": "The author signed it off, under another form of their name or email.",
    "mailmap": "The author signed it off, under an identity that .mailmap joins to theirs.",
    "remediated": "The author added their sign-off in a later commit.",
    "name-differs": "The sign-off has the author's email but an unrelated name, as from a shared mailbox.",
    "address-differs": "The sign-off has the author's name but another email, so it could be a namesake's.",
    "remediated-by-other": "Somebody else added a sign-off on the author's behalf in a later commit.",
    "signed-by-committer": "The committer signed it off, but the author has certified nothing.",
    "signed-by-other": "It is signed off only by somebody who is neither its author nor its committer.",
    "malformed-signoff": "A Signed-off-by line is there, but it lacks a real name or email.",
    "no-signoff": "Nobody signed it off.",
    "name-placeholder": "The signer's name is a placeholder, not a real name.",
    "name-is-address": "The signer's name is an email, not a real name.",
    "name-is-login": "The signer's name looks like a login, not a real name.",
    "address-unreachable": "The signer's email cannot receive mail from the internet.",
    "signoff-format": "The sign-off is not in the form Name <email>.",
    "signoff-misplaced": "The sign-off is indented or is outside the footer, so it could be a quotation.",
    "coauthor-unsigned": "A co-author has not signed it off.",
}
REASONS = tuple(EXPLANATIONS)

POLICY_CHOICES = {
    "merges": ("exempt-clean", "check"),
    "remediation": ("individual", "third-party", "off"),
    "coauthors": ("warn", "ignore"),
}

Verdict = Literal["pass", "warn", "fail", "exempt"]
WORST_VERDICT_FIRST: tuple[Verdict, ...] = ("fail", "warn", "pass", "exempt")


def explain_reason(reason: str) -> str:
    return EXPLANATIONS[reason]


@dataclass(frozen=True)
class Policy:
    # Commit ids: they and their ancestors are exempt.
    since: tuple[str, ...] = ()
    merges: str = "exempt-clean"
    bots: tuple[str, ...] = ()
    remediation: str = "individual"
    mailmap: bool = True
    coauthors: str = "warn"

    def __post_init__(self) -> None:
        for setting, choices in POLICY_CHOICES.items():
            if (value := getattr(self, setting)) not in choices:
                raise InvalidInputError(
                    f"The DCO setting {setting} cannot be {value!r}. Choose from: {', '.join(choices)}."
                )
        for bot in self.bots:
            if not is_email(bot) or any(character in bot for character in "*<>"):
                raise InvalidInputError(
                    f"Bot {bot!r} is not an email address. Give the complete author email, without patterns."
                )

    def is_bot(self, email: str) -> bool:
        return any(is_same_email(bot, email) for bot in self.bots)


class CommitInput(NamedTuple):
    sha: str
    author: Identity
    committer: Identity
    message: str


class CommitContext(NamedTuple):
    """Facts about a commit that cannot be derived from its content."""

    before_policy: bool = False
    clean_merge: bool = False
    merged: bool = False
    # The authenticated email of the uploader.
    uploader: str | None = None


class DcoResult(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...]
    # The message line that determined the verdict. None for an exempt or unsigned commit.
    line: str | None
