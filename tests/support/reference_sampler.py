"""Samples references from a clone of ComputeLibrary, with their targets according to git and pull-requests.tsv."""

import csv
import random
import re
from collections import defaultdict
from typing import NamedTuple

import lxml.html

from tests.support.repositories import run_git
from tests.support.search_helpers import list_offered_urls, list_result_urls

GITHUB = "https://github.com/ARM-software/ComputeLibrary"
GITILES = "https://review.mlplatform.org/plugins/gitiles/ml/ComputeLibrary"
# The commits that came through pull requests are few, and would otherwise rarely be sampled.
RECENT_COMMIT_COUNT = 240


class Sample(NamedTuple):
    text: str
    # One URL must be opened, and several must be offered. For a subject, the URL must be listed or offered.
    urls: list[str]
    # Text that the opened page must contain.
    content: str = ""
    is_subject: bool = False


class ReferenceSampler:
    def __init__(self, repository, pull_table, repo_name, seed):
        self._rng, self._name = random.Random(seed), repo_name
        log = run_git(repository, "log", "-z", "--format=%H%n%B", "main").strip("\0")
        self._commits = [record.split("\n", 1) for record in log.split("\0")]
        self._all_shas = run_git(repository, "rev-list", "--all").split()
        self._shas_by_change_id, self._review_urls = defaultdict(list), {}
        for sha, message in self._commits:
            for change_id in re.findall(r"(?m)^Change-Id: (I[0-9a-f]{40})", message)[-1:]:
                self._shas_by_change_id[change_id].append(sha)
            for url in re.findall(r"(?m)^Reviewed-on: (\S+)", message)[-1:]:
                self._review_urls[url] = sha
        self._review_numbers = set(re.findall(r"(?m)^Reviewed-on: \S+/([0-9]+)$", log))
        with pull_table.open() as rows:
            self._pulls = list(csv.DictReader(rows, delimiter="\t"))

    def sample_references(self, count):
        samplers = [
            self._sample_sha,
            self._sample_change_id,
            self._sample_review,
            self._sample_pull,
            self._sample_subject,
        ]
        return [samplers[index % len(samplers)]() for index in range(count)]

    def _choose(self, newest_first):
        return self._rng.choice(self._rng.choice([newest_first, newest_first[:RECENT_COMMIT_COUNT]]))

    def _build_commit_url(self, sha):
        return f"/{self._name}/+/{sha}"

    def _build_change_urls(self, number):
        return [f"/c/{self._name}/+/{number}"] if number in self._review_numbers else []

    def _sample_sha(self):
        sha, _ = self._choose(self._commits)
        prefix = sha[: self._rng.choice([6, 7, 8, 12, 40])]
        if self._rng.random() < 0.5:
            urls = [self._build_commit_url(other) for other in self._all_shas if other.startswith(prefix)]
            return Sample(prefix, urls + self._build_change_urls(prefix), sha)
        forms = [f"commit {sha[:8]}", f"{GITHUB}/commit/{sha}", f"{GITILES}/+/{sha}", f"This reverts commit {sha}."]
        return Sample(self._rng.choice(forms), [self._build_commit_url(sha)], sha)

    def _sample_change_id(self):
        change_id = self._choose(list(self._shas_by_change_id))
        urls = list(map(self._build_commit_url, self._shas_by_change_id[change_id]))
        return Sample(self._rng.choice([change_id, change_id[:12], f"Change-Id: {change_id}"]), urls, change_id)

    def _sample_review(self):
        url, sha = self._rng.choice(list(self._review_urls.items()))
        number = url.rpartition("/")[2]
        forms = [url, f"Reviewed-on: {url}", f"https://gerrit.example.org/c/ml/ComputeLibrary/+/{number}"]
        return Sample(self._rng.choice(forms), self._build_change_urls(number), sha)

    def _sample_pull(self):
        pull = self._rng.choice(self._pulls)
        number, url = pull["pull_request"], f"{GITHUB}/pull/{pull['pull_request']}"
        text = self._rng.choice([number, f"#{number}", f"pr:{number}", url, f"{url}/files", f"{url}/commits"])
        urls = [f"/{self._name}/+pull/{number}", *(self._build_change_urls(number) if text == number else ())]
        return Sample(text, urls, pull["merged_commit"] if pull["state"] == "merged" else "")

    def _sample_subject(self):
        sha, message = self._choose(self._commits)
        return Sample(message.partition("\n")[0], [self._build_commit_url(sha)], is_subject=True)


def reaches_target(client, sample):
    """Return whether a search for `sample.text` reaches the page that `sample` expects."""
    response = client.get("/-/search", query_string={"q": sample.text}, follow_redirects=True)
    if response.status_code != 200:
        return False
    if response.history:
        return [response.request.path] == sample.urls and sample.content in response.text
    page = lxml.html.fromstring(response.text)
    if sample.is_subject:
        return sample.urls[0] in list_offered_urls(page) + list_result_urls(page)[:3]
    return len(sample.urls) > 1 and sorted(list_offered_urls(page)) == sorted(sample.urls)
