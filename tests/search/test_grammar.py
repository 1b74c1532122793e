import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from revtrail.search.grammar import AllOf, AnyOf, Not, QueryError, Term, parse_query, quote_value


def serialize_node(node):
    match node:
        case Term(field, value):
            return f"{field}={value}" if field else value
        case Not(operand):
            return ("not", serialize_node(operand))
        case AllOf(operands) | AnyOf(operands):
            return ("and" if isinstance(node, AllOf) else "or", *map(serialize_node, operands))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a b OR c", ("or", ("and", "a", "b"), "c")),
        ("a AND (b OR c)", ("and", "a", ("or", "b", "c"))),
        ("-a NOT b -(c d)", ("and", ("not", "a"), ("not", "b"), ("not", ("and", "c", "d")))),
        ("ORDER or NOTE AND-gate", ("and", "ORDER", "or", "NOTE", "AND-gate")),
        ("change: I123 message:OR", ("and", "change=I123", "message=OR")),
        ('message:"a \\"b\\" (c" topic:{x y}', ("and", 'message=a "b" (c', "topic=x y")),
        ("footer:Key:value", "footer=Key:value"),
        ("https://host/c/p/+/12 std::vector", ("and", "https://host/c/p/+/12", "std::vector")),
        ("author:o'neil", "author=o'neil"),
    ],
)
def test_parse_query_builds_expected_tree(query, expected):
    assert serialize_node(parse_query(query)) == expected


values = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)


@given(values)
@example("//x")
@example(":x")
def test_quote_value_round_trips(value):
    assert serialize_node(parse_query(f"message:{quote_value(value)}")) == f"message={value}"


trees = st.recursive(
    values.map(lambda value: (f"f:{quote_value(value)}", f"f={value}")),
    lambda inner: st.one_of(
        inner.map(lambda child: (f"-({child[0]})", ("not", child[1]))),
        st.tuples(inner, inner).map(lambda pair: (f"({pair[0][0]} {pair[1][0]})", ("and", pair[0][1], pair[1][1]))),
        st.tuples(inner, inner).map(lambda pair: (f"({pair[0][0]} OR {pair[1][0]})", ("or", pair[0][1], pair[1][1]))),
    ),
    max_leaves=6,
)


@given(trees)
def test_parse_query_round_trips_serialized_tree(tree):
    text, expected = tree
    assert serialize_node(parse_query(text)) == expected


@given(st.lists(st.sampled_from([*'()"{}-: \\a', "OR", "AND", "NOT", "is:", "\0"]), max_size=12).map("".join))
def test_parse_query_succeeds_or_reports_range_within_query(query):
    try:
        assert serialize_node(parse_query(query)) is not None
    except QueryError as error:
        error_range = error.start, error.end
    else:
        error_range = 0, 0
    assert 0 <= error_range[0] <= error_range[1] <= len(query)
