"""Symbolic links, submodules and images in rendered Markdown."""

import pytest

from tests.support.gitiles_helpers import get_href, get_html, get_text
from tests.support.repositories import Repository
from tests.support.service import create_service

SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20">
<script>top.document.title = "script ran"</script><rect width="30" height="20"/></svg>"""
SYMLINKS = {
    "README.md": "manual/guide.md",
    "manual": "docs/en",
    "docs/en/logo.svg": "../../art/logo.svg",
    "parent.md": "manual/../other.md",
    "loop/README.md": "README.md",
    "outside/README.md": "../../README.md",
    "absolute/README.md": "/docs/en/guide.md",
}
UNKNOWN_SHA = "1" * 40


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("links") / "library.git")
    source.create_commit(files={"library.c": "int value;\n"})
    return source


@pytest.fixture(scope="module")
def linked_site(library, tmp_path_factory):
    source = Repository(library.path.parent / "application")
    for path, target in SYMLINKS.items():
        (source.path / path).parent.mkdir(parents=True, exist_ok=True)
        (source.path / path).symlink_to(target)
    submodules = {
        "by-source": ("../library.git", library.get_sha()),
        "by-name": ("../kernels", library.get_sha()),
        "absolute-url": (f"file://{library.path}", library.get_sha()),
        "newer": ("../library", UNKNOWN_SHA),
        "untracked": ("../other.git", UNKNOWN_SHA),
    }
    config = "".join(f'[submodule "{name}"]\npath = {name}\nurl = {url}\n' for name, (url, _) in submodules.items())
    guide = "# Invented guide\n\n![Logo](logo.svg) [Next](../other.md)\n"
    files = {"docs/en/guide.md": guide, "docs/other.md": "Other\n", "art/logo.svg": SVG, ".gitmodules": config}
    source.create_commit(files=files)
    for name, (_, sha) in submodules.items():
        source.run_git("update-index", "--add", "--cacheinfo", f"160000,{sha},{name}")
    source.create_commit()
    with create_service(tmp_path_factory) as service:
        service.add_repository(source, name="ml/demo")
        service.add_repository(library, name="ml/kernels")
        yield service


def test_symlinked_readme_is_rendered_with_links_relative_to_its_target(linked_site):
    page = get_html(linked_site, "/ml/demo/+/main/")
    assert "Invented guide" in get_text(page)
    assert get_href(page, "Next") == "/ml/demo/+/main/docs/other.md"


@pytest.mark.parametrize("directory", ["loop", "outside", "absolute"])
def test_readme_symlink_that_leaves_tree_or_loops_is_not_rendered(linked_site, directory):
    assert get_html(linked_site, f"/ml/demo/+/main/{directory}").xpath("//section[contains(@class, 'readme')]") == []


def test_path_through_symlinked_directory_redirects_to_target(linked_site):
    response = linked_site.get_response("/ml/demo/+/main/manual/guide.md", 302)
    assert response.location == "/ml/demo/+/main/docs/en/guide.md"


def test_json_of_path_through_symlink_is_not_found_as_in_git(linked_site):
    linked_site.get_response("/ml/demo/+/main/manual/guide.md", 404, format="JSON")


def test_symlink_page_resolves_parent_after_following_link(linked_site):
    page = get_html(linked_site, "/ml/demo/+/main/parent.md")
    assert get_href(page, "manual/../other.md") == "/ml/demo/+/main/docs/other.md"


@pytest.mark.parametrize("name", ["by-source", "by-name", "absolute-url"])
def test_submodule_links_to_commit_in_tracked_repository(linked_site, library, name):
    page = get_html(linked_site, f"/ml/demo/+/main/{name}")
    assert "library.c" in get_text(get_html(linked_site, get_href(page, library.get_sha())))


def test_submodule_at_unknown_commit_links_to_repository(linked_site):
    page = get_html(linked_site, "/ml/demo/+/main/newer")
    assert f"{UNKNOWN_SHA} of ml/kernels, which does not have that commit" in get_text(page)
    assert get_href(page, "ml/kernels") == "/ml/kernels/"


def test_untracked_relative_submodule_does_not_reveal_local_source(linked_site, library):
    text = linked_site.get_response("/ml/demo/+/main/untracked").text
    assert "../other.git" in text
    assert str(library.path.parent) not in text


@pytest.mark.parametrize("path", ["", "art/logo.svg"])
def test_svg_is_displayed_as_image_without_running_its_script(page, linked_site, path):
    with linked_site.run_server() as url:
        page.goto(f"{url}/ml/demo/+/main/{path}")
        assert page.locator("main img").evaluate("image => image.naturalWidth") == 30
        assert "script ran" not in page.title()
