import pytest

from revtrail.search.change_operators import CHANGE_OPERATOR_SET
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from tests.support.account_helpers import sign_in
from tests.support.gerrit_mirror import GerritChange
from tests.support.repositories import build_signed_message
from tests.support.result_factories import CiJob
from tests.support.search_helpers import list_suggestions

OPERATOR_SETS = {"commits": COMMIT_OPERATOR_SET, "changes": CHANGE_OPERATOR_SET}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("auth", ["author:", "authored:", "reason:author-alias "]),
        ("is:merged (-foo", ["is:merged (-footer:"]),
        ("cherry", ["is:cherry-pick "]),
        ("dco:f", ["dco:fail "]),
        ("author:", ["author:tobias@example.org ", "author:mira@example.org "]),
        ('author:"LINDQ tob', ["author:tobias@example.org "]),
        ("r:", ["r:priya@example.org "]),
        ("author:%", []),
        ("branch:", ["branch:main ", "branch:stable "]),
        ("tag:24", ["tag:v24.02 "]),
        ("release:", ["release:v24.02 "]),
        ("range:v2", ["range:v24.02.."]),
        ("range:v24.02..ma", ["range:v24.02..main "]),
        ("path:sr", ["path:src/"]),
        ("path:src/", ["path:src/core/", "path:src/Pull1329.cpp "]),
        ("path:utils.c", ["path:src/core/Utils.cpp ", "path:utils/Utils.cpp "]),
        ("dir:src/", ["dir:src/core/"]),
        ("file:ut", ["file:utils ", "file:Utils.cpp "]),
        ("ticket:kern-", ["ticket:KERN-1329 ", "ticket:KERN-77 "]),
        ("type:f", ["type:feat ", "type:fix "]),
        ("scope:", ["scope:api ", "scope:neon ", "scope:sve "]),
        ("repo:", ["repo:demo "]),
        ("after:", ["after:2021-01-27 "]),
        ("v24", ["v24.02"]),
        ("SCon", ["SConstruct"]),
        ('"an auth', []),
        ("unknown:", []),
        ("a" * 2001, []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_suggestions_complete_last_term(site, text, expected):
    assert list_suggestions(site, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("stat", ["status:"]), ("status:ab", ["status:abandoned "]), ("owner:tob", ["owner:tobias@example.org "])],
)
def test_suggestions_for_changes_use_their_operators(site, text, expected):
    assert list_suggestions(site, text, list="changes") == expected


@pytest.mark.parametrize("list_name", OPERATOR_SETS)
def test_every_operator_is_suggested(site, list_name):
    assert list_suggestions(site, "", list=list_name) == [f"{name}:" for name in OPERATOR_SETS[list_name].operators]


@pytest.mark.slow
@pytest.mark.parametrize("list_name", OPERATOR_SETS)
def test_every_suggested_value_is_valid(site, list_name):
    names = [name for name, operator in OPERATOR_SETS[list_name].operators.items() if operator.values]
    queries = [query for name in names for query in list_suggestions(site, f"{name}:", list=list_name)]
    assert len(queries) > len(names)
    session = sign_in(site, f"reader-of-{list_name}", "member")
    for query in (query for query in queries if not query.endswith("..")):
        assert session.client.get(f"/api/v1/{list_name}", query_string={"q": query}).status_code == 200, query


ZEBRA = "Zebra Author <zebra@example.org>"
ZEBRA_FILES = {"src/zebra.txt": "1\n"}
ZEBRA_INPUTS = [f"{name}:ze" for name in ("author", "signer", "owner", "ticket", "scope", "path", "file", "branch")]


def find_zebra_inputs(client):
    """Return the inputs that get a suggestion, or for which a search offers a file or a correction."""
    suggested = [
        text
        for text in ZEBRA_INPUTS
        if any(client.get("/-/suggest", query_string={"q": text, "list": name}).json for name in OPERATOR_SETS)
    ]
    pages = {text: client.get("/-/search", query_string={"q": text}).text for text in ("zebra.txt", "author:zebar")}
    return suggested + [text for text, page in pages.items() if "src/zebra" in page or "author:zebra" in page]


@pytest.mark.slow
def test_restricted_commit_is_suggested_only_to_maintainers(service, source):
    base = source.create_commit(files={"src/a.txt": "1\n"})
    message = build_signed_message("fix(zebra): Hide", "Resolves: ZEBRA-100", by=ZEBRA)
    sha = source.create_commit(message, ZEBRA_FILES, author=ZEBRA)
    source.run_git("branch", "zebra")
    service.add_repository(source)
    CiJob(service).upload_run(sha, "+Suite/Test")
    assert find_zebra_inputs(service.client) == [*ZEBRA_INPUTS, "zebra.txt", "author:zebar"]
    source.run_git("reset", "--hard", base)
    source.run_git("branch", "-D", "zebra")
    service.run_command("sync")
    assert find_zebra_inputs(service.client) == []
    assert "author:ze" in find_zebra_inputs(sign_in(service, "mira", "maintainer").client)


def test_owner_of_private_change_is_not_suggested(service, source):
    source.create_commit(author=ZEBRA)
    change = GerritChange(source, 7, "Secret")
    service.add_repository(source)
    public = list_suggestions(service, "owner:", list="changes")
    change.add_update("Private: true")
    service.run_command("sync")
    assert len(public) > 1
    assert list_suggestions(service, "owner:", list="changes") == ["owner:zebra@example.org "]


def test_private_site_suggests_only_after_sign_in(service, history):
    service.add_repository(history.source)
    service.configure_app(is_private=True)
    assert "mira" not in service.get_response("/-/suggest", 401, q="author:").text
    response = sign_in(service, "noor", "member").get("/-/suggest?q=author:")
    assert "mira" in response.text
    assert response.headers["Cache-Control"] == "private, no-cache"
