"""The URL paths of the pages that notifications link to. `web/urls.py` is not available outside a request."""

from urllib.parse import quote, urlencode

from revtrail.history.repositories import Repository

SETTINGS_PATH = "/-/settings"
UNSUBSCRIBE_PATH = "/-/unsubscribe"


def build_page_path(repo: Repository, page: str = "") -> str:
    """Return the path of `page`, such as `+run/7`, in `repo`. `page` is unescaped text."""
    return quote(f"/{repo.name}/{page}", safe="/+")


def build_search_path(repo: Repository, query: str) -> str:
    return f"/-/search?{urlencode({'q': query, 'repo': repo.name})}"
