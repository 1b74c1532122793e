"""The name and email variants of each person, and the .mailmap lines suggested from them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from revtrail.history.identities import IdentityVariant, count_uses, load_identity_variants
from revtrail.history.repositories import Repository
from revtrail.messages.identities import Identity, Mailmap, is_email, split_name_words
from revtrail.summaries.schemas.commits import Person

_SAME_NAME_WARNING = (
    "# Joined by name alone. Check that this is one person: it changes sign-off verdicts and self-reviews."
)


class PersonRef(BaseModel):
    id: str = Field(description="The lower-cased email after .mailmap, or the name of someone without an email.")
    name: str


def choose_display_name(variants: Iterable[IdentityVariant], uses: Counter[int]) -> str:
    """Return the most used name, preferring a full name to a login, and a login to an email."""
    by_name: Counter[str] = Counter()
    for variant in variants:
        by_name[variant.person_name] += uses[variant.id]
    return min(by_name, key=lambda name: ("@" in name, " " not in name, -by_name[name], name))


def load_display_names(connection: Connection, repo: Repository, keys: Collection[str]) -> dict[str, str]:
    people = load_identity_variants(connection, repo, keys)
    ambiguous = [variants for variants in people.values() if len({variant.person_name for variant in variants}) > 1]
    uses = count_uses(connection, (variant for variants in ambiguous for variant in variants))
    return {key: choose_display_name(variants, uses) for key, variants in people.items()}


class MailmapSuggestion(Person):
    reason: Literal["same-address", "same-name"] = Field(description="`same-name` joins emails: check it first.")
    aliases: list[Person] = Field(description="The identity variants that the lines replace.")
    lines: list[str]


def suggest_mailmap(connection: Connection, repo: Repository) -> list[MailmapSuggestion]:
    all_people = load_identity_variants(connection, repo, None).values()
    # Counting uses reads all of a person's commits, so skip people with one variant and a unique name.
    name_counts = Counter(_normalize_name(variant.person_name) for variants in all_people for variant in variants)
    people = [
        variants
        for variants in all_people
        if len(variants) > 1 or name_counts[_normalize_name(variants[0].person_name)] > 1
    ]
    uses = count_uses(connection, (variant for variants in people for variant in variants))
    return build_suggestions(people, uses, repo.mailmap)


def _normalize_name(name: str) -> tuple[str, ...]:
    return tuple(sorted(split_name_words(name)))


def build_suggestions(
    people: Iterable[list[IdentityVariant]], uses: Counter[int], mailmap: Mailmap
) -> list[MailmapSuggestion]:
    """Return suggestions whose lines are to be appended to `mailmap`."""
    variants_by_name: dict[str | tuple[str, ...], list[IdentityVariant]] = defaultdict(list)
    for variants in people:
        # A one-word name is too ambiguous. Only the display name is used, so one wrong name cannot merge two people.
        words = _normalize_name(name := choose_display_name(variants, uses))
        variants_by_name[words if len(words) > 1 and "@" not in name else variants[0].person] += variants
    suggestions = (_build_suggestion(group, uses, mailmap) for group in variants_by_name.values() if len(group) > 1)
    return sorted(filter(None, suggestions), key=lambda entry: (entry.reason, entry.name.casefold(), entry.email))


def _build_suggestion(group: list[IdentityVariant], uses: Counter[int], mailmap: Mailmap) -> MailmapSuggestion | None:
    email_counts: Counter[str] = Counter()
    for variant in group:
        if is_email(variant.person):
            email_counts[variant.person] += uses[variant.id]
    if not email_counts:
        return None
    canonical_email = min(email_counts, key=lambda email: ("noreply" in email, -email_counts[email], email))
    canonical = Identity(choose_display_name(group, uses), canonical_email)
    aliases = [
        variant
        for variant in group
        if (variant.person_name, variant.person) != canonical and _is_valid_in_mailmap(variant.identity)
    ]
    if not aliases or not _is_valid_in_mailmap(canonical) or canonical.name.startswith("#"):
        return None
    return MailmapSuggestion(
        name=canonical.name,
        email=canonical.email,
        reason="same-address" if all(variant.person == canonical_email for variant in aliases) else "same-name",
        aliases=[Person(name=name, email=email) for name, email in sorted(variant.identity for variant in aliases)],
        lines=sorted({_format_mailmap_line(canonical, variant.identity, mailmap) for variant in aliases}),
    )


def _is_valid_in_mailmap(identity: Identity) -> bool:
    return not any(character in part for part in identity for character in "<>\r\n")


def _format_mailmap_line(canonical: Identity, alias: Identity, mailmap: Mailmap) -> str:
    """Format a line. It includes the name of `alias` where an email-only line would be overridden or remap others."""
    if alias.name and (not alias.email or mailmap.map_identity(alias) != alias):
        return f"{canonical} {alias.name} <{alias.email}>"
    if alias.email.lower() == canonical.email and alias.email.isascii():
        return str(canonical)
    return f"{canonical} <{alias.email}>"


def format_mailmap(suggestions: list[MailmapSuggestion]) -> str:
    lines = ["# Suggested by Revtrail. Add these lines to the end of .mailmap."]
    for reason, heading in (("same-address", "# One email with several names."), ("same-name", _SAME_NAME_WARNING)):
        if section_lines := [line for entry in suggestions if entry.reason == reason for line in entry.lines]:
            lines += ["", heading, *section_lines]
    return "\n".join(lines) + "\n"
