from types import SimpleNamespace

from revtrail.history.settings import RepositorySettings
from revtrail.reviews.github.settings import load_github_settings

MIRROR = SimpleNamespace(settings=RepositorySettings(), is_mirror=True, public_source="https://github.com/example/lib")


def test_github_url_needs_no_token(monkeypatch):
    monkeypatch.delenv("REVTRAIL_GITHUB_API_URL")
    settings = load_github_settings(MIRROR)
    assert (settings.repository, settings.token) == ("example/lib", "")


def test_suite_environment_disables_import():
    repo = SimpleNamespace(settings=RepositorySettings(github="example/lib"))
    assert (load_github_settings(MIRROR), load_github_settings(repo)) == (None, None)
