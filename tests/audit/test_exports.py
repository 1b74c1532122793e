"""Audit exports in HTML, CSV and JSON."""

import csv
import io
import json
import time

import lxml.html
import pytest

from tests.support.audit_factories import get_audit, get_shas


def get_export(service, output_format, range_text="v1..main"):
    return service.get_response("/api/v1/audit", range=range_text, format=output_format, export="true")


@pytest.mark.parametrize("output_format", ["html", "csv", "json"])
def test_export_is_reproducible_across_api_cli_time_and_reindex(service, release, output_format, tmp_path, monkeypatch):
    service.run_command("waiver", "add", release.unsigned, "--reason", "Certified by mail")
    first = get_export(service, output_format)
    assert first.headers["Content-Disposition"] == f'attachment; filename="audit-demo-v1..main.{output_format}"'
    for expected_text in (release.base, release.passed, "exempt-clean", "Certified by mail"):
        assert expected_text in first.text
    service.run_command("repo", "reindex", "demo")
    later = time.time() + 400 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert service.run_command("audit", "v1..main", "--format", output_format, exit_code=1).stdout_bytes == first.data
    service.run_command("audit", "v1..main", "--format", output_format, "-o", tmp_path / "report", exit_code=1)
    assert (tmp_path / "report").read_bytes() == first.data


@pytest.mark.parametrize("range_text", ["v1..main", "main..main"])
def test_export_formats_match_api_report(service, release, range_text):
    report = get_audit(service, range_text)
    assert json.loads(get_export(service, "json", range_text).text) == report
    rows = csv.DictReader(io.StringIO(get_export(service, "csv", range_text).text))
    assert [(row["sha"], row["standing"]) for row in rows] == [
        (item["sha"], item["standing"]) for item in report["items"]
    ]
    assert lxml.html.fromstring(get_export(service, "html", range_text).text).xpath("//td/code/text()") == get_shas(
        report
    )


def test_export_escapes_user_text(service, source):
    markup = "</style><script>alert(1)</script><img src=x>"
    source.create_commit("=SUM(A1)\n", author="@cmd <at@example.org>")
    source.create_commit(f"{markup}\n")
    source.run_git("branch", "<b>&")
    service.add_repository(source)
    service.run_command("waiver", "add", "main", "--reason", markup)
    row = next(csv.DictReader(io.StringIO(get_export(service, "csv", "main").text)))
    assert (row["subject"], row["author_name"]) == ("'=SUM(A1)", "'@cmd")
    for html in (get_export(service, "html", "<b>&").text, service.get_response("/demo/+audit", range="<b>&").text):
        body = lxml.html.fromstring(html).body
        assert body.text_content().count(markup) == 2
        assert "Audit of <b>&" in body.text_content()
        assert not body.xpath("//img | .//script[not(@src)]")


def test_export_includes_all_commits_of_long_history(tracked_computelibrary):
    report = json.loads(get_export(tracked_computelibrary, "json", "main").text)
    assert sorted(get_shas(report)) == sorted(tracked_computelibrary.search_commits("branch:main"))
    assert [item["standing"] for item in report["items"]] == ["open"] * 147 + ["clear"] * 4194


def test_html_export_is_self_contained_and_prints_all_commits(service, release, browser):
    with browser.new_context(java_script_enabled=False) as context:
        url, requested_urls, html = "http://127.0.0.1/report.html", [], get_export(service, "html").text
        context.route(
            "**",
            lambda route: (
                requested_urls.append(route.request.url),
                route.fulfill(body=html, content_type="text/html"),
            ),
        )
        page = context.new_page()
        page.goto(url)
        page.get_by_role("link", name="1 not signed off").click()
        assert page.locator("td code:visible").all_inner_texts() == [release.unsigned]
        page.emulate_media(media="print")
        assert page.locator("td code:visible").count() == 8
    assert requested_urls == [url]
