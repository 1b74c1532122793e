"""Runs the systemd unit and nginx configuration of docs/deployment.md, with only paths and ports replaced."""

import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urldefrag, urljoin, urlsplit

import httpx2
import pytest
from lxml import etree, html

from revtrail.accounts.rate_limit import MAX_ATTEMPTS_PER_NAME_AND_IP
from revtrail.sample.builder import build_sample
from tests.support.account_helpers import PASSWORD, add_user
from tests.support.doc_helpers import get_examples
from tests.support.service import Service, find_free_port, is_listening, wait_until

pytestmark = pytest.mark.slow

NGINX_CONFIG_TEMPLATE = """
daemon off; master_process off; pid {directory}/nginx.pid; events {{}}
http {{
    client_body_temp_path {directory}/body; proxy_temp_path {directory}/proxy;
    fastcgi_temp_path {directory}/other; uwsgi_temp_path {directory}/other; scgi_temp_path {directory}/other;
    access_log off;
    {example}
}}
"""


def load_example(language):
    text = get_examples("docs/deployment.md", language)[0]
    return text.replace("/opt/revtrail/bin", str(Path(sys.executable).parent))


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"No {name} on PATH")


@contextmanager
def run_server(command, port, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


@dataclass
class Deployment:
    url: str
    directory: Path
    service: Service
    repo: str
    token: str

    def create_client(self, ip_address="127.0.0.1", **options):
        ssl_context = ssl.create_default_context(cafile=self.directory / "127.0.0.1.pem")
        transport = httpx2.HTTPTransport(verify=ssl_context, local_address=ip_address)
        return httpx2.Client(base_url=self.url, transport=transport, timeout=60, **options)

    def create_token_client(self):
        return self.create_client(headers={"Authorization": f"Bearer {self.token}"})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    nginx, directory = find_program("nginx"), tmp_path_factory.mktemp("deployment")
    app_port, proxy_port = find_free_port(), find_free_port()
    sample = build_sample(directory / "sample")
    sample.database.close()
    replacements = {
        "https://example.org": f"https://127.0.0.1:{proxy_port}",
        "example.org": "127.0.0.1",
        "listen 443": f"listen 127.0.0.1:{proxy_port}",
        "8000": str(app_port),
        "/etc/ssl": str(directory),
        "/var/log/nginx": str(directory),
        "/var/lib/revtrail": str(directory / "sample"),
        "\\\n": "",
    }
    unit, server = (
        re.sub("|".join(map(re.escape, replacements)), lambda match: replacements[match[0]], load_example(language))
        for language in ("ini", "nginx")
    )
    (directory / "nginx.conf").write_text(NGINX_CONFIG_TEMPLATE.format(directory=directory, example=server))
    openssl_arguments = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout 127.0.0.1.key -out 127.0.0.1.pem"
    subprocess.run(
        [find_program("openssl"), *openssl_arguments.split(), *files.split()],
        cwd=directory,
        check=True,
        capture_output=True,
    )
    command = shlex.split(re.search("ExecStart=(.*)", unit)[1])
    env = os.environ | dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.M))
    with (
        closing(Service(directory / "sample")) as service,
        (directory / "journal").open("w") as journal,
        run_server(command, app_port, env=env, stdout=journal, stderr=journal),
        run_server([nginx, "-e", directory / "nginx-errors", "-c", directory / "nginx.conf"], proxy_port),
    ):
        add_user(service, "noor", "maintainer")
        token = service.run_command("token", "create", "noor").stdout.strip()
        yield Deployment(f"https://127.0.0.1:{proxy_port}/review/", directory, service, sample.name, token)


def submit_sign_in_form(client, name="noor", password=PASSWORD, form_url="-/sign-in"):
    form = html.fromstring(client.get(form_url).text).forms[0]
    fields = dict(form.form_values()) | {"name": name, "password": password}
    return client.post(client.base_url.join(form.action), data=fields)


def test_systemd_unit_passes_verification(tmp_path):
    (tmp_path / "revtrail.service").write_text(load_example("ini"))
    command = [find_program("systemd-analyze"), "verify", tmp_path / "revtrail.service"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "revtrail" not in result.stderr


def test_sign_in_preserves_url_prefix(site):
    with site.create_client(headers={"Accept": "text/html"}) as browser:
        assert browser.get(site.url.rstrip("/")).headers["Location"] == site.url
        form_url = browser.get(f"{site.repo}/+log?n=3").headers["Location"]
        response = submit_sign_in_form(browser, form_url=urljoin(site.url, form_url))
    assert response.headers["Location"] == f"/review/{site.repo}/+log?n=3"
    assert {"Secure", "HttpOnly", "Path=/review"} <= set(response.headers["Set-Cookie"].split("; "))


def get_url_pattern(url, repo):
    """Return a key that is equal for URLs that differ only in a name or a number."""
    parts = urlsplit(url)
    path = re.sub(r"[0-9a-f]{7,}|\d+", "N", parts.path.replace(repo, "R"))
    head = path if "/-/static/" in path else "/".join(path.split("/")[:5])
    return head, Path(path).suffix, path.endswith("/"), re.sub(r"(?<!format)=[^&]*", "", parts.query)


def test_all_crawled_urls_preserve_prefix(site):
    origin, queue, url_patterns = urljoin(site.url, "/"), [(site.url, None)], set()
    with site.create_client() as browser:
        submit_sign_in_form(browser)
        while queue:
            url, referrer = queue.pop()
            response = browser.get(url)
            # An old README may link to a file that came later.
            assert response.status_code < 400 or response.status_code == 404, f"{referrer} links to {url}"
            links = [response.headers["Location"]] if response.is_redirect else []
            if response.headers["Content-Type"].startswith("text/html") and response.text.strip():
                page = html.fromstring(response.text)
                links += page.xpath("//@href | //@src")
                others = page.xpath("//@action | //@formaction | //@*[starts-with(name(), 'data-')]")
                assert [value for value in others if re.match("/(?!review/).", value)] == [], url
            for link in (urldefrag(urljoin(url, value)).url for value in links):
                if urlsplit(link).hostname == "127.0.0.1":
                    assert link.startswith(f"{origin}review/"), url
                    if (url_pattern := get_url_pattern(link, site.repo)) not in url_patterns:
                        url_patterns.add(url_pattern)
                        queue.append((link, url))
    assert len(url_patterns) > 50


def test_feeds_use_public_url_despite_forwarded_headers(site):
    forged = {"X-Forwarded-Host": "a.invalid", "X-Forwarded-Proto": "http", "X-Forwarded-Prefix": "/a"}
    with site.create_token_client() as client:
        for feed in ("-/feed", f"{site.repo}/+log?format=ATOM"):
            links = etree.fromstring(client.get(feed, headers=forged).content).xpath("//@href")
            assert len(links) > 5
            assert [link for link in links if not link.startswith(site.url)] == []


def test_openapi_server_url_has_prefix(site):
    with site.create_token_client() as client:
        assert client.get("api/v1/openapi.json").json()["servers"] == [{"url": "/review"}]


def test_unknown_host_header_is_rejected(site):
    with site.create_token_client() as client:
        assert client.get("api/v1/repos", headers={"Host": "a.invalid"}).status_code == 400


def test_proxy_preserves_encoded_slashes(site):
    with site.create_token_client() as client:
        branch = client.get(f"a/projects/{quote(site.repo, safe='')}/branches/refs%2Fheads%2Fmain")
        assert '"ref":"refs/heads/main"' in branch.text


def test_upload_above_nginx_default_limit_succeeds(site):
    cases = "".join(f'<testcase classname="suite" name="case {number}"/>' for number in range(40_000))
    with site.create_token_client() as client:
        query = {"repo": site.repo, "commit": "main", "config": "proxied"}
        response = client.post("api/v1/runs", params=query, content=f"<testsuite>{cases}</testsuite>")
    assert response.json()["counts"]["passed"] == 40_000
    assert response.headers["Location"] == f"/review/api/v1/runs/{response.json()['id']}"


def test_rate_limit_uses_real_client_ip(site):
    with site.create_client("127.0.0.2") as other_client, site.create_client("127.0.0.3") as noor:
        statuses = []
        for number in range(MAX_ATTEMPTS_PER_NAME_AND_IP + 1):
            other_client.headers["X-Forwarded-For"] = f"192.0.2.{number}"
            statuses.append(submit_sign_in_form(other_client, password="a wrong guess").status_code)
        assert statuses == [403] * MAX_ATTEMPTS_PER_NAME_AND_IP + [429]
        assert submit_sign_in_form(noor).status_code == 303


def test_anonymous_client_can_read_only_health_and_robots(site):
    with site.create_client() as anonymous_client:
        assert anonymous_client.get("-/health").json() == {"status": "ok"}
        assert "Disallow" in anonymous_client.get(urljoin(site.url, "/robots.txt")).text
        assert anonymous_client.get("api/v1/repos").status_code == 401


def test_request_log_has_client_and_user_but_no_secrets(site):
    with site.create_client("127.0.0.4", auth=("noor", site.token)) as client:
        client.get(f"{site.token}/%0Aforged", params={"password": "an-invented-secret"})
    line = wait_until(lambda: re.search(r".* 127\.0\.0\.4 .*", (site.directory / "journal").read_text()))[0]
    assert re.fullmatch(r"\S+Z 127\.0\.0\.4 noor GET /review/rvt_\*/%0Aforged 404 \d+ [\d.]+ms", line)
    journal = (site.directory / "journal").read_text()
    assert not [secret for secret in (site.token, PASSWORD, "an-invented-secret") if secret in journal]
    assert "an-invented-secret" not in (site.directory / "revtrail.log").read_text()
