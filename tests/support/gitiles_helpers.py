"""Parses responses as Gitiles clients and browsers do."""

import base64
import json

import lxml.html

MOUNTS = ["", "/plugins/gitiles", "/a", "/a/plugins/gitiles"]


def _add_format(url, name):
    return f"{url}{'&' if '?' in url else '?'}format={name}"


def get_json(site, url):
    response = site.get_response(_add_format(url, "JSON"))
    assert response.content_type == "application/json; charset=UTF-8"
    xssi_prefix, _, body = response.text.partition("\n")
    assert xssi_prefix == ")]}'"
    assert body.endswith("}\n")
    return json.loads(body)


def get_bytes(site, url):
    response = site.get_response(_add_format(url, "TEXT"))
    assert response.mimetype == "text/plain"
    return base64.b64decode(response.data, validate=True)


def get_html(site, url, status=200):
    response = site.get_response(url, status)
    assert response.content_type == "text/html; charset=utf-8"
    return lxml.html.fromstring(response.text)


def get_log_shas(site, url):
    return [entry["commit"] for entry in get_json(site, url)["log"]]


def get_text(element):
    return " ".join(element.text_content().split())


def get_texts(element, xpath):
    return [get_text(match) for match in element.xpath(xpath)]


def get_href(element, label):
    """Return the href of the only link whose text is `label`."""
    [href] = set(element.xpath(".//a[normalize-space()=$label]/@href", label=label))
    return href
