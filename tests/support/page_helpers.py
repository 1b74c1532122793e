"""Extracts text from HTML pages, and the state of change 7 from the API."""

from lxml import html


def build_class_xpath(name):
    return f"//*[contains(concat(' ', @class, ' '), ' {name} ')]"


def get_texts(response, path):
    return [" ".join(element.text_content().split()) for element in html.fromstring(response.text).xpath(path)]


def get_line_comments(response, line_id):
    return get_texts(response, f"//tr[td[@id='{line_id}']]/following-sibling::tr[1]{build_class_xpath('prose')}")


def get_subjects(response, section=""):
    return get_texts(response, f"{section}//td[@class='subject']/a[1]")


def get_change(service):
    return service.get_response("/api/v1/changes/7").json


def list_local_comments(service):
    comments = (comment for thread in get_change(service)["threads"] for comment in thread["comments"])
    return [comment["text"] for comment in comments if comment["source"] == "local"]


def get_votes(service, name):
    """The votes of `name` on the current patch set, by label."""
    return {vote["label"]: vote["value"] for vote in get_change(service)["votes"] if vote["account"]["name"] == name}
