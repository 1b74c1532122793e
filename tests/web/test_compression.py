import base64
import gzip
from compression import zstd

import pytest

from tests.support.repositories import Repository
from tests.support.service import create_service

GZIP = {"Accept-Encoding": "gzip"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("compression") / "source")
    source.create_commit(files={"a.txt": "one\n" * 500})
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        service.run_command(
            "user", "add", "tobias", "--email", "tobias@example.org", stdin="an invented password\n" * 2
        )
        yield service


@pytest.mark.parametrize(("encoding", "decompress"), [("gzip", gzip.decompress), ("zstd", zstd.decompress)])
@pytest.mark.parametrize("url", ["/demo/+log/main", "/api/v1/commits/main", "/-/static/any/site.css"])
def test_response_is_compressed(site, url, encoding, decompress):
    response = site.app.test_client().get(url, headers={"Accept-Encoding": encoding})
    assert response.content_encoding == encoding
    assert "Accept-Encoding" in response.vary
    assert decompress(response.data) == site.get_response(url).data


@pytest.mark.parametrize("url", ["/demo/+log/main", "/demo/+/main", "/api/v1/commits"])
def test_unchanged_response_is_not_modified(site, url):
    client = site.app.test_client()
    first = client.get(url, headers=GZIP)
    assert not first.cache_control.no_store
    second = client.get(url, headers=GZIP | {"If-None-Match": first.headers["ETag"]})
    assert (second.status_code, second.data) == (304, b"")


def test_log_is_sent_again_after_new_commit(service, source):
    source.create_commit()
    service.add_repository(source)
    etag = service.get_response("/demo/+log/main").headers["ETag"]
    source.create_commit()
    service.run_command("sync")
    assert service.client.get("/demo/+log/main", headers={"If-None-Match": etag}).status_code == 200


@pytest.mark.parametrize(
    ("fetch_site", "encoding"),
    [("cross-site", None), ("same-site", None), (None, None), ("same-origin", "gzip"), ("none", "gzip")],
)
def test_page_with_csrf_token_is_compressed_only_if_no_other_site_can_request_it(site, fetch_site, encoding):
    headers = GZIP | ({"Sec-Fetch-Site": fetch_site} if fetch_site else {})
    assert "csrf_token" in site.get_response("/-/sign-in").text
    assert site.client.get("/-/sign-in?next=/guess", headers=headers).content_encoding == encoding


def test_basic_authentication_prevents_compression_but_bearer_does_not(site):
    token = site.create_user_token("mira", "maintainer")
    basic = f"Basic {base64.b64encode(f'mira:{token}'.encode()).decode()}"
    encodings = [
        site.app.test_client().get("/api/v1/commits/main", headers=GZIP | {"Authorization": value}).content_encoding
        for value in (basic, f"Bearer {token}")
    ]
    assert encodings == [None, "gzip"]
