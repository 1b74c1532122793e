import pytest
from argon2 import PasswordHasher
from sqlalchemy import select

from revtrail.accounts.passwords import authenticate_password
from revtrail.accounts.services import Role, add_user, authenticate_token
from revtrail.accounts.tables import tokens, users
from revtrail.errors import NotSignedInError


def get_token_owner(service, secret):
    with service.database.open_reader() as connection:
        return authenticate_token(connection, secret).name


@pytest.fixture
def secret(service):
    service.run_command("user", "add", "ci", "--email", "ci@example.org", "--role", "bot")
    return service.run_command("token", "create", "ci", "--label", "nightly").stdout.removesuffix("\n")


def test_token_create_prints_secret_and_stores_only_digest(service, secret):
    assert get_token_owner(service, secret) == "ci"
    listing = service.run_command("token", "list").stdout
    assert "nightly" in listing
    with service.database.open_reader() as connection:
        assert secret[4:] not in listing + str(connection.execute(select(tokens)).all())


@pytest.mark.parametrize("token_reference", ["1", "ci", None])
def test_token_revoke_invalidates_token(service, secret, token_reference):
    service.run_command("token", "revoke", token_reference or secret)
    with pytest.raises(NotSignedInError):
        get_token_owner(service, secret)


def test_token_is_rejected_while_user_is_disabled(service, secret):
    service.run_command("user", "set", "ci", "--disable")
    assert "disabled" in service.run_command("user", "list").stdout
    with pytest.raises(NotSignedInError):
        get_token_owner(service, secret)
    service.run_command("user", "set", "ci", "--enable")
    assert get_token_owner(service, secret) == "ci"


def test_user_add_hashes_password_from_stdin(service):
    service.run_command("user", "add", "Mira", "--email", "mira@example.org", stdin="correct horse\n")
    with service.database.open_reader() as connection:
        assert connection.scalar(select(users.c.password_hash)).startswith("$argon2id$")
        assert authenticate_password(connection, "mira", "correct horse").role == "member"
        assert authenticate_password(connection, "mira", "wrong horse") is None


@pytest.mark.parametrize("text", ["\ufeffcorrect b\xe4ttery\r\n", "correct ba\u0308ttery", "correct\xa0b\xe4ttery\n"])
def test_user_add_accepts_password_file_with_bom_or_other_unicode_form(service, text):
    service.run_command("user", "add", "mira", "--email", "mira@example.org", stdin=text.encode())
    with service.database.open_reader() as connection:
        assert authenticate_password(connection, "mira", "correct b\xe4ttery")


def test_password_hashed_without_normalization_still_authenticates(service):
    password = "correct ba\u0308ttery"
    with service.database.open_transaction() as connection:
        add_user(connection, "mira", "mira@example.org", Role.MEMBER, PasswordHasher().hash(password))
        assert authenticate_password(connection, "mira", password)


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        ("correct horse\n".encode("utf-16"), "not UTF-8"),
        ("correct b\xe4ttery\n".encode("latin-1"), "not UTF-8"),
        (b"\x1b[32mcorrect horse\x1b[0m\n", "control character '\\x1b'"),
    ],
)
def test_user_add_rejects_password_that_a_browser_cannot_send(service, data, expected_error):
    result = service.run_command("user", "add", "mira", "--email", "mira@example.org", stdin=data, exit_code=2)
    assert expected_error in result.output


@pytest.mark.parametrize(
    ("command", "exit_code", "message"),
    [
        ("user add ci --email other@example.org", 1, "already a user"),
        ("user add a/b --email a@example.org", 2, "cannot be a user name"),
        ("user add a --email nowhere", 2, "not an email address"),
        ("user set ci --password", 2, "needs 8 to"),
        ("token create nobody", 1, "no user named nobody"),
        ("token revoke 7", 1, "no token number 7"),
    ],
)
def test_account_commands_report_invalid_input(service, secret, command, exit_code, message):
    assert message in service.run_command(*command.split(), exit_code=exit_code).stderr
