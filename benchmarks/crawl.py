"""Follows a site's links at random, and reports every server error, broken link and missing anchor.

Usage: python benchmarks/crawl.py FULL_CLONE_OR_URL [PAGES] [SEED]

Links are grouped by URL pattern and the groups are visited round-robin, so that rare pages are reached
as well as the thousands of commits. Each option of a form's select elements counts as a link. Only
same-origin URLs are followed.
"""

import http.client
import math
import random
import re
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlencode, urljoin, urlsplit

import lxml.html
from harness import Timings, create_installation

# Links in rendered Markdown are excluded: they are user content, and may name deleted files.
URL_XPATH = lxml.etree.XPath(
    "(//@href | //@src | //@data-highlight-url | //@data-old-highlight-url | //@data-new-highlight-url)"
    "[not(ancestor::*[contains(@class, 'markdown')])]"
)
MAX_LINKS_PER_PAGE = 400
MAX_DOWNLOAD_BYTES = 256 * 1024
# The text that a 404 response must contain if a partial clone lacks the content.
UNAVAILABLE_TEXT = b"not available"


class Link(NamedTuple):
    url: str
    anchor: str
    referrer: str


def get_url_pattern(url: str) -> str:
    """Return the pattern of the URL: its Gitiles command and the type of its arguments."""
    parts = urlsplit(url)
    command = re.search(r"/(\+[a-z-]*)(?:/([^/]*)(/.*)?)?", parts.path)
    if command:
        revision = unquote(command[2] or "")
        kind = "A..B" if ".." in revision else "R^!" if revision.endswith("^!") else "R" if revision else ""
        path = "" if command[3] is None else "/" if command[3] == "/" else "/P"
        pattern = f"{command[1]}/{kind}{path}".rstrip("/" if not kind else "")
    else:
        pattern = re.sub(r"/[0-9a-f]{10,}.*|/\d+.*", "/…", parts.path)
    query = parse_qs(parts.query)
    return f"{pattern}?format={query['format'][0]}" if "format" in query else f"{pattern}?…" if query else pattern


@dataclass
class Crawler:
    origin: str
    rng: random.Random
    queues: dict[str, list[Link]] = field(default_factory=lambda: defaultdict(list))
    seen: set[str] = field(default_factory=set)
    milliseconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: list[str] = field(default_factory=list)
    unavailable_urls: list[str] = field(default_factory=list)

    def enqueue_link(self, href: str, referrer: str) -> None:
        parts = urlsplit(urljoin(self.origin + referrer, href))
        url = parts.path + (f"?{parts.query}" if parts.query else "")
        if f"{parts.scheme}://{parts.netloc}" == self.origin and url not in self.seen:
            self.seen.add(url)
            self.queues[get_url_pattern(url)].append(Link(url, parts.fragment, referrer))

    def crawl_pages(self, max_pages: int, deadline: float = math.inf) -> int:
        """Visit `max_pages` links, or fewer by `deadline`, a monotonic time, and return their count."""
        visited = 0
        while visited < max_pages and (patterns := [pattern for pattern, links in self.queues.items() if links]):
            for pattern in patterns[: max_pages - visited]:
                if time.monotonic() > deadline:
                    return visited
                links = self.queues[pattern]
                self.visit_link(pattern, links.pop(self.rng.randrange(len(links))))
                visited += 1
        return visited

    def visit_link(self, pattern: str, link: Link) -> None:
        connection = http.client.HTTPConnection(urlsplit(self.origin).netloc, timeout=120)
        started = time.perf_counter()
        connection.request("GET", link.url)
        response = connection.getresponse()
        is_page = response.headers.get_content_type() == "text/html"
        body = response.read() if is_page else response.read(MAX_DOWNLOAD_BYTES)
        self.milliseconds[pattern].append((time.perf_counter() - started) * 1000)
        connection.close()
        if response.status == 404 and UNAVAILABLE_TEXT in body:
            self.unavailable_urls.append(link.url)
        elif response.status >= 400:
            self.report_error(str(response.status), link)
        elif location := response.headers.get("Location"):
            self.enqueue_link(location, link.url)
        elif is_page and body:
            self.read_page(link, lxml.html.fromstring(body))

    def read_page(self, link: Link, page: lxml.html.HtmlElement) -> None:
        # In a link to an earlier blame, the line number is approximate.
        is_exact = link.anchor and "/+blame/" not in link.url
        if is_exact and not page.xpath("//*[@id=$name or @name=$name]", name=unquote(link.anchor)):
            self.report_error(f"no #{link.anchor} in", link)
        hrefs = sorted({str(href) for href in URL_XPATH(page) if href and not href.startswith("#")})
        for form in page.xpath("//form[not(@method='post')]"):
            for option in form.xpath(".//select[@name]/option[@value]"):
                values = dict(form.form_values()) | {option.getparent().name: option.get("value")}
                hrefs.append(f"{form.get('action', '')}?{urlencode(values)}")
        for href in self.rng.sample(hrefs, min(len(hrefs), MAX_LINKS_PER_PAGE)):
            self.enqueue_link(href, link.url)

    def report_error(self, problem: str, link: Link) -> None:
        self.errors.append(f"{problem} {link.url}\n  linked from {link.referrer}")
        print(self.errors[-1], flush=True)


def crawl_site(url: str, max_pages: int, seed: int) -> int:
    parts = urlsplit(url)
    crawler = Crawler(f"{parts.scheme}://{parts.netloc}", random.Random(seed))
    crawler.enqueue_link(parts.path or "/", "/")
    visited = crawler.crawl_pages(max_pages)
    for pattern, times in sorted(crawler.milliseconds.items()):
        print(f"{len(times):5} {pattern:48} {Timings(times)}, slowest {max(times):.0f} ms")
    for missing_url in crawler.unavailable_urls:
        print(f"content not in this clone: {missing_url}")
    print(
        f"{visited:,} pages, {len(crawler.errors)} errors, "
        f"{len(crawler.unavailable_urls)} downloads that the clone lacks"
    )
    return 1 if crawler.errors else 0


def main(target: str, max_pages: int = 5000, seed: int = 0) -> int:
    if target.startswith("http://"):
        return crawl_site(target, max_pages, seed)
    with create_installation() as revtrail:
        revtrail.measure_command("add", Path(target), "--name", "ml/ComputeLibrary")
        with revtrail.run_server() as url:
            return crawl_site(url, max_pages, seed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
