import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.messages.identities import Identity, Mailmap, is_same_name, normalize_email, parse_identity
from tests.support.repositories import Repository

NAMES = ["Mira", "mira", "Zoë B", "ZOË B", ""]
EMAILS = ["a@x", "A@X", "b@x", "ë@x", "Ë@x", ""]
person = st.builds("{} <{}>".format, st.sampled_from(NAMES), st.sampled_from(EMAILS))
mailmap_line = st.tuples(
    st.sampled_from(["", "", " ", "#", " # "]),
    person,
    st.just("") | person,
    st.sampled_from(["", " # note", "\r", " <"]),
).map("".join)


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        ("Zoë Brändle", "BRANDLE, Zoe", True),
        ("Sang-Hoon Park", "SangHoon Park (Arm)", True),
        ("Mi\u200dra Straße", "mira strasse", True),
        ("काम", "कम", False),
        ("Mira Okonkwo", "Mira", False),
        ("...", "...", False),
    ],
)
def test_name_comparison_uses_normalized_words(name, other, expected):
    assert is_same_name(name, other) is expected


def test_email_normalization_ignores_case_and_unicode_form():
    assert normalize_email("ZOE\u0308@Example.org") == "zoë@example.org"


@given(st.text(st.characters(exclude_characters="<>"), max_size=400), st.emails())
def test_identity_round_trips(name, email):
    identity = Identity(name.strip(), email)
    assert parse_identity(str(identity)) == (identity, False)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("mailmap") / "source")


@given(lines=st.lists(mailmap_line, max_size=8))
def test_mailmap_matches_git_check_mailmap(repository, lines):
    text = "\n".join(lines)
    (repository.path / ".mailmap").write_bytes(text.encode())
    people = [Identity(name, email) for name in NAMES for email in EMAILS]
    contacts = "".join(f"{name} <{email}>\n" for name, email in people)
    mapped = [f"{name} <{email}>".lstrip() for name, email in map(Mailmap(text).map_identity, people)]
    assert mapped == repository.run_git("check-mailmap", "--stdin", stdin=contacts).split("\n")


def test_mailmap_accepts_bom_and_crlf():
    assert Mailmap("\ufeffMira Okonkwo <m@x>\r\n").map_identity(Identity("mo", "M@x")) == ("Mira Okonkwo", "M@x")
