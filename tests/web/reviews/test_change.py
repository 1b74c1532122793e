import re
from html import unescape

from tests.support.gerrit_mirror import build_note_comment
from tests.support.page_helpers import build_class_xpath, get_line_comments, get_texts
from tests.support.repositories import build_signed_message


def test_change_page_shows_diff_verdict_and_new_failures(sample):
    page = sample.get_response("/sample/TensorKernels/+pull/2")
    assert get_texts(page, build_class_xpath("diff-file") + "//h3") == ["docs/padding.md", "src/cpu/kernels/Pad.cpp"]
    assert get_texts(page, build_class_xpath("commits") + "//td[@class='dco']") == ["fail", "pass"]
    assert "--signoff" in get_texts(page, build_class_xpath("command"))[0]
    assert "2 newly failing" in page.text
    assert "CL/Pooling/F32/RunSmall@Shape=7,7:DataType=F32" in page.text
    assert get_texts(page, build_class_xpath("readiness") + "/h2") == ["Not ready needs Approval, Tests, DCO"]
    assert sample.get_response("/api/v1/pulls/2").json["readiness"]["ready"] is False
    patch_set_diff = sample.get_response("/sample/TensorKernels/+pull/2/1..2")
    assert get_texts(patch_set_diff, build_class_xpath("del")) == ["Pads with zeros."]


def test_thread_is_inline_if_diff_has_its_line_and_otherwise_in_timeline(service, change):
    assert get_line_comments(service.get_response("/c/demo/+/7/1"), "F0R2") == ["Spell it out"]
    assert get_line_comments(service.get_response("/c/demo/+/7/1..2"), "F0L2") == ["Spell it out"]
    assert get_line_comments(service.get_response("/c/demo/+/7/2..1"), "F0R2") == ["Spell it out"]
    current = service.get_response("/c/demo/+/7")
    assert get_texts(current, f"//*[@id='files']{build_class_xpath('thread')}") == []
    assert get_texts(current, f"//*[@id='timeline']{build_class_xpath('thread')}/header") == ["a.txt:2 patch set 1"]


def test_commit_message_thread_quotes_its_line(service, change):
    change.write_comments(build_note_comment("wording", "Say why", path="/COMMIT_MSG", line=7, patch_set=2))
    service.run_command("sync")
    assert get_texts(service.get_response("/c/demo/+/7"), build_class_xpath("change-message") + "//q") == ["Rework it"]


def test_diff_across_rebase_omits_files_changed_only_on_branch(service, source, change):
    source.create_commit(build_signed_message("Concurrent commit"), {"0-first.txt": "y\n"})
    change.subject = "Rework it all"
    change.upload_patch_set(files={"a.txt": "one\nTWO\n"})
    service.run_command("sync")
    page = service.get_response("/c/demo/+/7/2..3")
    assert get_texts(page, build_class_xpath("diff-file") + "//h3") == ["a.txt"]
    assert get_texts(page, build_class_xpath("message-edits") + "//span") == ["- Rework it", "+ Rework it all"]
    hunks_url = unescape(re.search(r'data-hunks="([^"]+)"', page.text)[1])
    assert 'data-path="a.txt"' in service.get_response(f"{hunks_url}&file=0").text


def test_comment_html_is_escaped(service, change):
    text = '> <b>asked</b>\n<img src=x> `a<T>` https://example.org/a?b=1&c="\n```cpp\nint *p, *q;\n```\nend'
    change.write_comments(build_note_comment('"><i>', text, patch_set=2))
    service.run_command("sync")
    page = service.get_response("/c/demo/+/7")
    parts = get_texts(page, f"{build_class_xpath('thread')}{build_class_xpath('prose')}/*")
    assert parts == ["<b>asked</b>", '<img src=x> a<T> https://example.org/a?b=1&c="', "int *p, *q;", "end"]
    assert get_texts(page, "//main//img|//main//b|//main//i") == []


def test_patch_set_with_missing_commit_shows_comments(service, source, change):
    source.run_git("update-ref", "-d", f"{change.refs}/1")
    service.run_command("sync")
    page = service.get_response("/c/demo/+/7/1")
    assert "lacks the commit" in page.text
    assert "Spell it out" in get_texts(page, build_class_xpath("prose"))
