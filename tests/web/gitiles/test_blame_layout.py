import pytest

from tests.support.repositories import PRIYA, TOBIAS, Repository, build_signed_message
from tests.support.service import create_service

REVIEWERS = [PRIYA, TOBIAS, "Maximiliana Featherstonehaugh <max@example.org>", "Oluwadamilare Adeyemi <o@example.org>"]
IS_CLIPPED = "element => element.scrollWidth > element.clientWidth"


@pytest.fixture(scope="module")
def blame_url(tmp_path_factory):
    """The blame of a file with a run of one line that has four reviewers, and a run of 400 lines."""
    source = Repository(tmp_path_factory.mktemp("blame") / "source")
    lines = "".join(f"line {number}\n" for number in range(400))
    source.create_commit(build_signed_message("Add many lines"), {"file.txt": lines})
    trailers = [f"Reviewed-by: {reviewer}" for reviewer in REVIEWERS]
    source.create_commit(build_signed_message("Add one line", *trailers), {"file.txt": f"first\n{lines}"})
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        with service.run_server() as url:
            yield f"{url}/demo/+blame/main/file.txt"


@pytest.mark.parametrize("width", [1280, 390])
def test_blame_keeps_commit_in_view_above_linked_line(page, blame_url, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(f"{blame_url}#300")
    subject, line = page.get_by_role("link", name="Add many lines"), page.locator("[id='300']")
    for element in (subject, line.locator("a")):
        box = element.bounding_box()
        point = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
        assert element.evaluate("(element, [x, y]) => element.contains(document.elementFromPoint(x, y))", point)


def test_blame_shows_every_reviewer_at_1280_pixels(page, blame_url):
    page.set_viewport_size({"width": 1280, "height": 700})
    page.goto(blame_url)
    reviewers = page.get_by_text("Oluwadamilare Adeyemi")
    assert not reviewers.evaluate(IS_CLIPPED)
    assert not reviewers.locator("..").evaluate(IS_CLIPPED)
