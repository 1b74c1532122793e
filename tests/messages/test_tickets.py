import pytest

from revtrail.messages.parser import parse_message


def parse_ticket_relations(text, *projects):
    return dict(parse_message(text, frozenset(projects)).tickets)


@pytest.mark.parametrize(
    ("line", "relation"),
    [
        ("Resolves: {}", "resolves"),
        ("* Resolved {}.", "resolves"),
        ("Resolves : [{}]", "resolves"),
        ("Resovles:{}", "resolves"),
        ("Implements <{}>", "resolves"),
        ("This fixes the issue {}", "resolves"),
        ("Resolves:\n{}", "resolves"),
        ("Fixes https://tickets.example.org/browse/{}", "resolves"),
        ("Partially resolves {}", "partial"),
        ("Partially-Resloves: {}", "partial"),
        ("Partialy resolve: {}", "partial"),
        ("Partial Implements: {}", "partial"),
        ("Resolves partially: {} (1/2)", "partial"),
        ("Part of : {}", "partial"),
        ("Relates to {}", "mentions"),
        ("Jira: {}", "mentions"),
        ("This doesn't fix {}", "mentions"),
        ("From feature/{}_pooling", "mentions"),
    ],
)
@pytest.mark.parametrize("key", ["POOL-4004", "QA-7"])
def test_preceding_words_determine_ticket_relation(line, relation, key):
    assert parse_ticket_relations(f"Subject\n\n{line.format(key)}\n") == {key: relation}


@pytest.mark.parametrize(
    "subject",
    ["POOL-404: Clamp", "[POOL-404] Clamp", "pool-404: Clamp", "Clamp (POOL-404)", 'Revert "Fix POOL-404"'],
)
def test_ticket_in_subject_is_a_mention(subject):
    assert parse_ticket_relations(subject) == {"POOL-404": "mentions"}


@pytest.mark.parametrize("separator", [", ", ",", " ", " and ", ", and ", " & ", ",\n", ",\r\n", "], [", "\n- "])
def test_relation_applies_to_all_tickets_in_list(separator):
    assert parse_ticket_relations(f"Subject\n\nResolves: QA-1{separator}GEMM-2") == {
        "QA-1": "resolves",
        "GEMM-2": "resolves",
    }


def test_short_project_key_can_prefix_lower_case_subject():
    assert parse_ticket_relations("QA-4484 clamp the window") == {"QA-4484": "mentions"}


def test_relation_does_not_apply_after_list():
    relations = parse_ticket_relations(
        "POOL-100: Clamp\n\nResolves POOL-100\nPOOL-200 is next. Fixes POOL-3, see POOL-4"
    )
    assert relations == {
        "POOL-100": "resolves",
        "POOL-200": "mentions",
        "POOL-3": "resolves",
        "POOL-4": "mentions",
    }


@pytest.mark.parametrize(
    "word",
    [
        "UTF-8",
        "SHA-256",
        "ARMv8-A",
        "VGG-16",
        "ISO-8859",
        "ISO-8859-1",
        "CVE-2021-44228",
        "X86-64",
        "GPL-2.0",
        "stable-3",
    ],
)
@pytest.mark.parametrize("text", ["{}: Handle it", "Fix {}", "Subject\n\nResolves: {}", "Use [{}] here"])
def test_standards_and_versions_are_never_tickets(text, word):
    assert parse_ticket_relations(text.format(word)) == {}


@pytest.mark.parametrize(
    "text",
    [
        "Fix SVE-256 kernels",
        "Subject\n\nLoop to SIZE-1, on a Mali-400 or NEON-64, for inputs-1000.",
        "Subject\n\nRead buffer[LEN-1] and table[MAX_SIZE-2].",
        "Subject\n\nhttps://example.org/pull/1#issuecomment-12345",
    ],
)
def test_key_pattern_without_context_is_not_a_ticket(text):
    assert parse_ticket_relations(text) == {}


def test_configured_projects_restrict_tickets():
    assert parse_ticket_relations("POOL-404: Works around qa-1 and SHA-2", "QA", "sha") == {
        "QA-1": "mentions",
        "SHA-2": "mentions",
    }
