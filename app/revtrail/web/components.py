"""HTML fragments shared by pages: status badges, ref labels and repository tabs.

A badge has a word and a symbol, so that it never relies on colour alone. Badges and labels are built once, because a
page can show hundreds. A template selects its tab with `{% set tab = "log" %}`.
"""

import html
from collections.abc import Iterable, Mapping
from functools import lru_cache

from markupsafe import Markup, escape

from revtrail.history.refs import Ref
from revtrail.history.repositories import Repository
from revtrail.results.status import PASSED_ON_RETRY
from revtrail.web.gitiles.urls import quote_path
from revtrail.web.urls import UrlBuilder

_COMMAND_TABS = {
    "changes": "Changes",
    "tests": "Tests",
    "releases": "Releases",
    "audit": "Audit",
    "compare": "Forks",
    "people": "People",
    "tickets": "Tickets",
}
_ARIA_CURRENT = ' aria-current="page"'


def render_badge(css_class: str, text: str, tooltip: str) -> Markup:
    """Render a status badge. `css_class` is "success", "warning", "danger", "unverified" or "none"."""
    return Markup(f'<span class="status {escape(css_class)}" title="{escape(tooltip)}">{escape(text)}</span>')


DCO_BADGES = {
    "pass": render_badge("success", "pass", "Signed off by its author"),
    "warn": render_badge("warning", "warn", "Signed off, but needs manual review"),
    "fail": render_badge("danger", "fail", "Nobody certified this commit"),
    "exempt": render_badge("none", "exempt", "The sign-off rule does not apply to this commit"),
}
TEST_BADGES = {
    "passed": render_badge("success", "passed", "Every configuration passed, and no earlier failure is open"),
    PASSED_ON_RETRY: render_badge(
        "success", "on retry", "Passed, but an earlier run or attempt on this commit did not"
    ),
    "failed": render_badge("danger", "failed", "An uploaded run failed"),
    "incomplete": render_badge("warning", "incomplete", "An uploaded run did not finish, or cannot show that it did"),
    "reported": render_badge("unverified", "reported", "A Tested-by trailer claims a test; no run was uploaded"),
    "none": render_badge("none", "none", "No test on record"),
}
REVIEW_BADGES = {
    "independent": render_badge("success", "reviewed", "Reviewed by someone other than its author"),
    "self": render_badge("warning", "self-reviewed", "The author is the only reviewer on record"),
    "none": render_badge("none", "none", "No review on record"),
}
_MAX_CONFIG_ICONS = 8
_CONFIG_CSS_CLASSES = {"failed": "danger", "incomplete": "warning"}


def render_tests_badge(status: str, configs: Mapping[str, str] | None) -> Markup:
    """Render a commit's test status badge, with an icon for each configuration in `configs`."""
    if not configs:
        return TEST_BADGES[status]
    if status == "passed" and PASSED_ON_RETRY in configs.values():
        status = PASSED_ON_RETRY
    # Icons are sorted by name, so that rows line up. Over the limit, passing configurations are dropped first.
    visible_configs = sorted(configs, key=lambda config: configs[config] not in _CONFIG_CSS_CLASSES)[:_MAX_CONFIG_ICONS]
    icons = "".join(_render_config_icon(config, configs[config]) for config in sorted(visible_configs))
    overflow = f"+{len(configs) - len(visible_configs)}" if len(configs) > len(visible_configs) else ""
    return Markup(f'{TEST_BADGES[status]}<span class="config-icons">{icons}{overflow}</span>')


@lru_cache(maxsize=1024)
def _render_config_icon(config: str, status: str) -> Markup:
    icon = Markup('<span class="status {0}" role="img" title="{1}: {2}" aria-label="{1}: {2}"></span>')
    return icon.format(_CONFIG_CSS_CLASSES.get(status, "success"), config, status)


def render_ref_labels(refs: Iterable[Ref], urls: UrlBuilder) -> Markup:
    log_url = urls.build_log_url()
    return Markup(" ".join([_render_ref_label(log_url, ref) for ref in refs]))


@lru_cache(maxsize=4096)
def _render_ref_label(log_url: str, ref: Ref) -> str:
    label = Markup('<a class="label {}" href="{}/{}">{}</a>')
    return str(label.format("tag" if ref.is_tag else "branch", log_url, quote_path(ref.name), ref.short_name))


def render_repo_tabs(repo: Repository, urls: UrlBuilder, current_tab: str, revision: str | None) -> Markup:
    """Render the tabs. Log and Files open `revision` or, if it is None, the tracked branch."""
    tabs = [_render_tab("Overview", urls.repository, current_tab == "overview")]
    if revision := revision or repo.tracked:
        tabs.append(_render_tab("Log", urls.build_log_url(revision), current_tab == "log"))
        tabs.append(_render_tab("Files", urls.build_path_url(revision), current_tab == "files"))
    if repo.commit_count:
        tabs.append(_render_command_tabs(urls.build_command_url("refs"), urls.build_page_url(""), current_tab))
    return Markup("\n".join(tabs))


@lru_cache(maxsize=1024)
def _render_command_tabs(refs_url: str, page_url_prefix: str, current_tab: str) -> str:
    tabs = [_render_tab(label, page_url_prefix + name, name == current_tab) for name, label in _COMMAND_TABS.items()]
    return "\n".join([_render_tab("Refs", refs_url, current_tab == "refs"), *tabs])


def _render_tab(label: str, url: str, is_current: bool) -> str:
    return f'<a href="{html.escape(url)}"{_ARIA_CURRENT if is_current else ""}>{label}</a>'
