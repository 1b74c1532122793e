import pytest

from revtrail.db.database import Database
from revtrail.http.context import get_read_connection
from tests.support.service import reserve_unreachable_url


def test_completed_response_survives_connection_loss(service):
    @service.app.after_request
    def close_connection(response):
        get_read_connection().connection.driver_connection.close()
        return response

    for _ in range(2):
        assert service.get_response("/api/v1/repos").json["items"] == []
    assert service.database.engine.pool.checkedout() == 0


def test_interrupted_read_raises_keyboard_interrupt(service):
    def interrupt_read():
        with service.database.open_reader() as connection:
            connection.exec_driver_sql("SELECT 1")
            connection.invalidate()  # As SQLAlchemy does on Ctrl-C.
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt_read()
    assert service.get_response("/api/v1/repos").json["items"] == []


@pytest.mark.parametrize("is_private", [False, True])
@pytest.mark.parametrize(
    "path", ["/", "/demo/+log", "/-/sign-in", "/c/demo/+/1", "/api/v1/repos", "/changes/", "/a/accounts/self"]
)
@pytest.mark.slow
def test_unreachable_database_host_is_logged_but_not_in_response(service, monkeypatch, caplog, is_private, path):
    service.configure_app(is_private=is_private)
    with reserve_unreachable_url() as url:
        unreachable_database = Database(service.data_directory, url.replace("http", "postgresql"))
        service.database.close()
        monkeypatch.setattr(service.database, "engine", unreachable_database.engine)
        response = service.client.get(path, auth=("mira", "invented"))
    assert response.status_code == 503
    assert "The database is not available" in response.text
    assert "127.0.0.1" not in response.text
    assert f"port {url.rpartition(':')[2]}" in caplog.text


def test_cli_reports_port_of_unreachable_database(service):
    with reserve_unreachable_url() as url:
        result = service.run_command(
            "repo", "list", exit_code=1, env={"REVTRAIL_DATABASE_URL": url.replace("http", "postgresql")}
        )
    assert f"port {url.rpartition(':')[2]}" in result.stderr
