from tests.support.gitiles_helpers import get_html
from tests.support.repositories import build_signed_message


def test_diff_shows_many_invisible_characters_as_symbols(service, source):
    source.create_commit(build_signed_message("Add an image"), {"image.ppm": "P6<\x01\u202e" * 3000 + "\n"})
    service.add_repository(source)
    page = get_html(service, "/demo/+/main%5E%21/")
    assert "P6<\u2401\ufffd" * 3000 in page.text_content()
    assert page.find_class("hidden-character") == []
