"""Fuzz targets for the content of a repository, and for the small formats that operators and runners write."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import lxml.html

from fuzzing.base import Target
from revtrail.browse.diffs.hunks import Edit, parse_patch, split_at_changes
from revtrail.browse.markdown import parse_markdown
from revtrail.browse.submodules import build_submodule_web_url, find_submodule_repository
from revtrail.browse.tags_and_notes import _parse_tag
from revtrail.errors import InvalidInputError
from revtrail.git.command import redact_credentials
from revtrail.messages.issues import parse_project
from revtrail.release_notes.versions import suggest_version
from revtrail.releases.bumps import is_version_bump
from revtrail.releases.versions import parse_component, parse_version, select_release_tags
from revtrail.results import invocation
from revtrail.results.models import ReportMetadata
from revtrail.results.rerun import build_rerun_command
from revtrail.reviews.evidence.patch_differences import compare_patches
from revtrail.reviews.github.settings import parse_repository_name
from revtrail.reviews.importers.account_names import parse_names_csv
from revtrail.web.diffs.rows import SplitRows, UnifiedRows

_SCRIPT_URL = re.compile(r"\s*(?:javascript|vbscript):", re.IGNORECASE)


class Markdown(Target):
    """Fuzzes a Markdown file: links, images, headings, alerts, code blocks, raw HTML and the sanitizer."""

    max_input_bytes = 1000

    def build_seeds(self) -> list[bytes]:
        return [
            b"# Title {#id}\n\n[TOC]\n\n## A *b* `c`\n\n## A b c\n\nText\n----\n\n--\n",
            b'[a](../b.md#c "t") [d](/e?f) <https://example.org> [g][h] [i](javascript:j)\n\n[h]: mailto:a@example.org',
            b"![a](b.png) ![c](https://example.org/d.png) [![e](../../f.svg)](g)",
            b"> [!NOTE]\n> Text\n\n- > [!TIP]\n\n1. ~~a~~\n",
            b'| a | b |\n|:-|-:|\n| c<br>d | <a name="e"></a> |\n\n<hr/>\n\n<script>f</script> &#xfdd0;\n',
            b'<div align="center"><h1 id="a">B<img src="c.png" alt="d"></h1><a href="e" onclick="f">g</a></div>',
            b"<details open><summary>a</summary><table><tr><td>b<td>c</table><!-- d --><![CDATA[e]]><?f?></details>",
            b'<pre><code class="language-c">a &lt; b</code></pre><a href="\xef\xb7\x90"></a><img src="&#xfdd1;">',
            b"```c\nint a = 1 < 2;\n```\n\n    code\n",
        ]

    def __call__(self, data: bytes) -> None:
        page = parse_markdown(data, "docs").render_html("/repo/+/main/", lambda path: "/image")
        for element in lxml.html.fromstring(f"<div>{page}</div>".encode()).iter():
            assert element.tag not in ("script", "style", "iframe", "form")
            assert not any(name.startswith("on") or name in ("id", "style") for name in element.keys())  # noqa: SIM118
            assert not _SCRIPT_URL.match(element.get("href", ""))


class Diffs(Target):
    """Fuzzes a file's hunks: sections, changed words, HTML rows, and the comparison of two patches."""

    max_input_bytes = 1500

    def build_seeds(self) -> list[bytes]:
        patches = self._git.run_command("log", "--patch", "--format=", "--max-count=40", "main").split(b"diff --git ")
        unterminated = b"@@ -5,2 +5,2 @@ f()\n a\r\n-b = <c>\n\\ No newline at end of file\n+b = <d>\r\n"
        return [unterminated, *(patch[: self.max_input_bytes] for patch in patches)]

    def __call__(self, data: bytes) -> None:
        compare_patches(data, data[: len(data) // 2])
        # Git's line numbers are bounded by the file's size.
        sections = parse_patch(re.sub(rb"(?<=[0-9]{9})[0-9]+", b"", data))
        for layout in (UnifiedRows, SplitRows):
            assert "<script" not in layout(0, "", {}).render_sections(sections)
        for edit in (section for section in sections if isinstance(section, Edit)):
            for old, new in zip(edit.removed, edit.added, strict=False):
                assert tuple(map("".join, split_at_changes(old, new))) == (old, new)


class Names(Target):
    """Fuzzes tag names and objects, version bumps, clone and submodule URLs, and the CSV file of account names."""

    max_input_bytes = 400

    def build_seeds(self) -> list[bytes]:
        return [
            b"v1.2.3 v1.2.3-rc.1+build release-24.02 curl-8_5_0 1.1.1w v255 1.2.x",
            b"chore(release): bump version from 1.2 to v1.3.0 (#12) [skip ci]",
            b"type commit\ntag v1\ntagger A <a@example.org> 1700000000 +0130\n\nA\n-----BEGIN PGP SIGNATURE-----\n",
            b"https://user:password@github.com:443/sample/TensorKernels.git",
            b"git@gitlab.example.org:sample/TensorKernels.git",
            b"../TensorKernels.git",
            b'Title\nname;account;email\r\n"Okonkwo; Mira";1000001;mira@example.org\r\nHal;hal[bot];\r\n',
        ]

    def __call__(self, data: bytes) -> None:
        text = data.decode(errors="replace")
        tags = sorted(text.split(), key=parse_version)
        assert set(select_release_tags(tags, [])) | set(select_release_tags(tags, tags[:1])) <= set(tags)
        for tag in tags:
            assert tag.startswith(parse_component(tag))
            entry = SimpleNamespace(breaking=len(text) % 3 == 0, type="feat" if len(text) % 2 else None)
            suggest_version(tag, [entry], tags)
        is_version_bump(text)
        _parse_tag("a" * 40, b"object " + b"b" * 40 + b"\n" + data)
        parse_project(text)
        parse_repository_name(text, "https://api.github.com")
        redact_credentials(f"Cannot fetch {text}.", text)
        repo = replace(self._repos[0], source="https://example.org/sample/TensorKernels")
        find_submodule_repository(repo, text, self._repos)
        assert (build_submodule_web_url(repo, text) or "https://").startswith(("https://", "http://"))
        with suppress(InvalidInputError):
            assert all(name.handle and name.name for name in parse_names_csv(text))


class Filters(Target):
    """Fuzzes the command lines of test shards, one per line: filters, id ranges, build options and rerun commands."""

    max_input_bytes = 400

    def build_seeds(self) -> list[bytes]:
        return [
            b"./arm_compute_validation --filter=A B.* --mode=nightly --threads=2 ./assets",
            b"./test --filter-id=...,9\n./test --filter-id=10,12,...,20\n./test --filter-id=30,...",
            b"./test --filter=a --filter-id=1,...,5\n./benchmark --instruments=WALL_CLOCK_TIMER_MS,all",
            b"Build options: {'os': 'linux', 'arch': \"armv8a\", 'neon': '1'} Git hash=b'" + b"a" * 40,
            b"tests.test_a.TestB.test_c[d e]",
        ]

    def __call__(self, data: bytes) -> None:
        lines = data.decode(errors="replace").split("\n")
        headers = [dict.fromkeys(("CommandLine", "Version", "Seed"), line) for line in lines]
        shards = [invocation.Invocation.from_origin(ReportMetadata("pretty", "", header)) for header in headers]
        invocation.find_shard_gap(shards)
        invocation.describe_difference(invocation.build_environment(shards), [invocation.build_environment(shards[:1])])
        # An upload's `filter` parameter is stored as it is.
        filters = [invocation.describe_filter(shards), *lines]
        invocation.describe_id_gap(filters, filters)
        for text in filters:
            invocation.is_shard_selection(text)
            invocation.is_final_shard(text)
            assert invocation.is_selection_covered([""], text)
        for runner in ("ComputeLibrary", "pytest", "CTest", "GoogleTest", "Surefire"):
            command = build_rerun_command(lines[-1], ReportMetadata("junit", runner, headers[0]), lines[-1])
            assert shlex.split(command)
