import re
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from revtrail.web.gitiles.urls import ParsedUrl, parse_url, quote_path
from revtrail.web.urls import UrlBuilder, encode_query
from tests.support.gitiles_helpers import MOUNTS

raw_text = st.binary(max_size=12).map(lambda data: data.decode(errors="surrogateescape"))
tricky_text = st.lists(st.sampled_from([*"/+.%?# ^!~\nab", "+log", ".git", "%2F", "é"]), max_size=8).map("".join)
any_text = raw_text | tricky_text
segments = st.from_regex(r"[a-z0-9][a-z0-9+._-]{0,6}", fullmatch=True)
repos = (
    st.lists(segments, min_size=1, max_size=3)
    .filter(lambda names: names[0] not in ("a", "plugins") and not names[-1].endswith(".git"))
    .map("/".join)
)
commands = st.from_regex(r"[a-z0-9-]{0,8}", fullmatch=True)
mounts = st.sampled_from(MOUNTS)


def decode_url(url):
    return unquote(url, errors="surrogateescape")


@given(mounts, repos, commands, any_text.filter(bool), st.none() | any_text)
def test_command_url_round_trips(mount, repo, command, revision, path):
    url = UrlBuilder("", SimpleNamespace(name=repo), mount).build_command_url(command, revision, path)
    rest = revision if path is None else f"{revision}/{path}"
    assert parse_url(decode_url(url)) == ParsedUrl(mount, repo, command, rest)


@given(mounts, repos, st.sampled_from(["", "/", ".git", ".git/", "//"]))
def test_repository_url_variants_parse_equally(mount, repo, suffix):
    url = parse_url(f"{mount}/{repo}{suffix}")
    assert url == ParsedUrl(mount, repo)
    assert parse_url(decode_url(UrlBuilder("", SimpleNamespace(name=repo), mount).repository)) == url


@given(any_text)
@example("~")
def test_path_quoting_is_safe_and_reversible(text):
    assert re.fullmatch(r"(?:[A-Za-z0-9._*/+-]|%[0-9A-F]{2})*", quote_path(text))
    assert decode_url(quote_path(text)) == text


@given(mounts, any_text)
def test_parse_url_takes_first_command(mount, text):
    url = parse_url(f"{mount}/{text}")
    names = text.split("/")
    first = next((index for index, name in enumerate(names) if re.fullmatch(r"\+[a-z0-9-]*", name)), None)
    expected = (None, "") if first is None else (names[first][1:], "/".join(names[first + 1 :]))
    assert (url.command, url.rest) == expected
    assert url.mount in MOUNTS


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/", ParsedUrl("", "")),
        ("/a", ParsedUrl("/a", "")),
        ("/acl/+/main", ParsedUrl("", "acl", "", "main")),
        ("/plugins/gitilesque", ParsedUrl("", "plugins/gitilesque")),
        ("/c++/lib+x.git/+log/a..b/+/+log", ParsedUrl("", "c++/lib+x", "log", "a..b/+/+log")),
        ("/x/+Log/main", ParsedUrl("", "x/+Log/main")),
    ],
)
def test_parse_url_distinguishes_mounts_and_commands_from_similar_names(path, expected):
    assert parse_url(path) == expected


@given(st.dictionaries(tricky_text | st.text(), st.none() | tricky_text | st.text()))
def test_encode_query_round_trips_and_omits_none(parameters):
    decoded = parse_qsl(urlsplit(encode_query(parameters)).query, keep_blank_values=True)
    assert decoded == [(name, value) for name, value in parameters.items() if value is not None]
