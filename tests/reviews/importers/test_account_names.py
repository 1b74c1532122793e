import unicodedata

import pytest

from tests.support.gerrit_mirror import ALICE, BOB, GerritChange

pytestmark = pytest.mark.slow

CLEAN_CSV = f'account,name,email\n{ALICE},"Ångström, Alice",Alice@example.org\n{BOB},Bob,\n'
SPREADSHEET_EXPORT = (
    f'\ufeffExported today\r\nEmail,Team,Account,Name\r\nAlice@example.org,a,{ALICE},"Ångström, Alice"\r\n'
    f",b,{BOB},Bob\r\n,,,\r\n"
)
WITH_SEMICOLONS = f"sep=;\naccount;name;email\n{ALICE};Ångström, Alice;Alice@example.org\n{BOB};Bob;\n"
WITH_NFD_AND_NBSP = unicodedata.normalize("NFD", CLEAN_CSV).replace(" ", "\xa0")
WITH_TABS = WITH_SEMICOLONS.removeprefix("sep=;\n").replace(";", "\t")
WITH_TRAILING_EMPTY_CELL = CLEAN_CSV.replace("example.org", "example.org,")


@pytest.fixture
def change(service, source):
    source.create_commit()
    change = GerritChange(source, 7)
    change.add_vote("Code-Review=+2")
    service.add_repository(source)
    return change


@pytest.mark.parametrize(
    "text", [CLEAN_CSV, SPREADSHEET_EXPORT, WITH_SEMICOLONS, WITH_TABS, WITH_TRAILING_EMPTY_CELL, WITH_NFD_AND_NBSP]
)
def test_supplied_names_apply_to_existing_and_later_accounts_after_reindex(service, change, text):
    service.run_command("repo", "names", "-", stdin=text.encode())
    assert service.search_commits("reviewer:alice@example.org") == change.shas
    change.add_vote("Code-Review=+1", by=BOB)
    service.run_command("repo", "reindex")
    assert service.get_commit(change.shas[0])["reviewers"] == [
        {"name": "Ångström, Alice", "email": "alice@example.org"},
        {"name": "Bob", "email": ""},
    ]


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        (f"{ALICE},Alice,a@example.org".encode(), "names its columns"),
        (CLEAN_CSV.encode("utf-16"), "not UTF-8"),
        (f"{CLEAN_CSV}5,Doe, Jane,j@example.org".encode(), "Line 4 has more cells"),
        (f"{CLEAN_CSV}5,,j@example.org".encode(), "Line 4 has an empty name cell for account 5"),
        (f"{CLEAN_CSV},Jane,j@example.org".encode(), "Line 4 has an empty account cell"),
        (f"{CLEAN_CSV}5,Jane,jane".encode(), "not a valid email"),
        (f"{CLEAN_CSV}{BOB},Robert,".encode(), "second name"),
    ],
)
def test_invalid_names_file_is_rejected_and_stores_nothing(service, change, data, expected_error):
    assert expected_error in service.run_command("repo", "names", "-", stdin=data, exit_code=2).output
    assert service.search_commits("reviewer:alice@example.org") == []
