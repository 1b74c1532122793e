"""Renders a repository's Markdown files, with the extensions of Gitiles and GitHub's alerts.

A blob is rendered independently of the revision, and its links are then resolved for the requested revision.
"""

import ctypes
import html
import posixpath
import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from urllib.parse import quote, unquote

import nh3
from cmarkgfm import _cmark, cmark

from revtrail.browse.headings import add_heading_anchors, build_table_of_contents
from revtrail.browse.highlight import highlight_code
from revtrail.browse.html_filter import ALLOWED_ATTRIBUTES, filter_html
from revtrail.browse.images import build_data_url
from revtrail.browse.symlinks import follow_symlinks
from revtrail.browse.trees import encode_path, find_entry, read_tree
from revtrail.cache import cache_in_memory
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.git.command import Git
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object

INVALID_LINK = "about:invalid#zSoyz"
BROKEN_IMAGE = "data:image/gif;base64,zSoyz"
_HIGHLIGHT_TIMEOUT_SECONDS = 2.0

# These match the output of `filter_html`, in which every `<` starts a tag and a URL is its first attribute.
_LINK = re.compile(r'<a href="([^"]*)"')
_IMAGE = re.compile(r'<img src="([^"]*)"')
_CODE = re.compile(r'<pre><code class="language-([^"]*)">([^<]*)</code>')
_CONTAINER_TAG = re.compile(
    r"<blockquote>\n<p>\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\](?:(?:<br>)?\n|(</p>))|<(/?)(?:blockquote|li)>",
    re.IGNORECASE,
)

_WEB_URL = re.compile(r"https?://|//", re.IGNORECASE)
_PASSTHROUGH_LINK = re.compile(r"https?://|//|mailto:|git://|#", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)

# Placeholders for revision-dependent values. No URL that is kept as written starts with one.
_BASE_PLACEHOLDER = "\ufdd0"
_IMAGE_PLACEHOLDER = "\ufdd1"

_SANITIZER = nh3.Cleaner(
    tags={*ALLOWED_ATTRIBUTES, "nav", "span"},
    attributes={"*": {"class"}} | {tag: set(names) for tag, names in ALLOWED_ATTRIBUTES.items()},
    url_schemes={"about", "data", "git", "http", "https", "mailto"},
    link_rel=None,
)

MAX_MARKDOWN_BYTES = 5 * 1024 * 1024
_SLOW_THRESHOLD_BYTES = 256 * 1024
# One small file can reference the same image thousands of times.
_MAX_INLINE_BYTES_PER_PAGE = 8 * 1024 * 1024


cmark.core_extensions_ensure_registered()
_EXTENSIONS = [cmark.find_syntax_extension(name) for name in ("table", "strikethrough", "autolink", "tagfilter")]
_OPTIONS = cmark.Options.CMARK_OPT_STRIKETHROUGH_DOUBLE_TILDE | cmark.Options.CMARK_OPT_UNSAFE
# cmarkgfm frees neither the syntax tree nor the output, and does not expose the functions that do.
_LIBRARY = ctypes.CDLL(_cmark.__file__)


def _run_cmark(text: str) -> str:
    """Return the HTML of `text`, with its raw HTML and URLs unsanitized."""
    parser = cmark.parser_new(_OPTIONS)
    for extension in _EXTENSIONS:
        cmark.parser_attach_syntax_extension(parser, extension)
    cmark.parser_feed(parser, text)
    root = cmark.parser_finish(parser)
    output = _cmark.lib.cmark_render_html(root, _OPTIONS, cmark.parser_get_syntax_extensions(parser))
    html: bytes = _cmark.ffi.string(output)
    _LIBRARY.free(_to_void_pointer(output))
    _LIBRARY.cmark_node_free(_to_void_pointer(root))
    cmark.parser_free(parser)
    return html.decode(errors="replace")


def _to_void_pointer(pointer: object) -> ctypes.c_void_p:
    return ctypes.c_void_p(int(_cmark.ffi.cast("uintptr_t", pointer)))


@dataclass(frozen=True)
class ParsedMarkdown:
    title: str | None
    template: str
    images: tuple[str, ...]

    def render_html(self, link_base: str, get_image_url: Callable[[str], str]) -> str:
        """Return the HTML. `link_base` is the URL of the root tree; `get_image_url` maps a path to a `src`."""
        page = self.template.replace(f'<a href="{_BASE_PLACEHOLDER}', f'<a href="{html.escape(link_base)}')
        if not self.images:
            return page
        first, *others = page.split(f'<img src="{_IMAGE_PLACEHOLDER}')
        fragments = (f'<img src="{get_image_url(path)}{rest}' for path, rest in zip(self.images, others, strict=True))
        return first + "".join(fragments)


def parse_markdown(source: bytes, directory: str) -> ParsedMarkdown:
    """Parse `source`, resolving relative links against `directory`."""
    page = filter_html(_run_cmark(source.decode("utf-8-sig", errors="replace"))).replace("<p>--</p>", "<hr>")
    images: list[str] = []

    def replace_image(match: re.Match[str]) -> str:
        url = html.unescape(match[1])
        if _WEB_URL.match(url):
            return match[0]
        images.append(_resolve_path(url, directory) or "")
        return f'<img src="{_IMAGE_PLACEHOLDER}"'

    page = _IMAGE.sub(replace_image, page)
    page = _LINK.sub(lambda link: f'<a href="{html.escape(_build_href(html.unescape(link[1]), directory))}"', page)
    page, headings = add_heading_anchors(_mark_alerts(page))
    # Only the first `[TOC]` is expanded: repeated ones would multiply the page size.
    page = page.replace("<p>[TOC]</p>", build_table_of_contents(headings), 1).replace("<p>[TOC]</p>", "")
    title = next((heading.text for heading in headings if heading.level == 1), None)
    return ParsedMarkdown(title, _SANITIZER.clean(_highlight_code_blocks(page)), tuple(images))


def _mark_alerts(page: str) -> str:
    """Turn each block quote that starts with a line such as `[!NOTE]` into an alert, unless it is nested."""
    depth = 0

    def replace_tag(tag: re.Match[str]) -> str:
        nonlocal depth
        kind, paragraph_end, closing_slash = tag.groups()
        depth += -1 if closing_slash else 1
        if not kind or depth > 1:
            return tag[0]
        title = f'<p class="alert-title">{kind.capitalize()}</p>'
        return f'<blockquote class="alert alert-{kind.lower()}">{title}{"" if paragraph_end else "<p>"}'

    return _CONTAINER_TAG.sub(replace_tag, page)


def _resolve_path(url: str, directory: str) -> str | None:
    """Return the repository path of `url`, or None if it has a scheme or leads above the root."""
    if not url or _SCHEME.match(url):
        return None
    target = unquote(re.split("[?#]", url, maxsplit=1)[0], errors="surrogateescape")
    path = posixpath.normpath(posixpath.join(directory, target).lstrip("/"))
    if path.partition("/")[0] == "..":
        return None
    return "" if path == "." else path


def _build_href(url: str, directory: str) -> str:
    if _PASSTHROUGH_LINK.match(url):
        return url
    if (path := _resolve_path(url, directory)) is None:
        return INVALID_LINK
    _, separator, fragment = url.partition("#")
    return f"{_BASE_PLACEHOLDER}{quote(encode_path(path), safe='*/+')}{separator}{fragment}"


def _highlight_code_blocks(page: str) -> str:
    deadline = time.monotonic() + _HIGHLIGHT_TIMEOUT_SECONDS

    def highlight_block(block: re.Match[str]) -> str:
        code = html.unescape(block[2]).removesuffix("\n")
        highlighted = highlight_code(code, block[1]) if time.monotonic() < deadline else None
        return f"<pre><code>{highlighted or block[2]}</code>"

    return _CODE.sub(highlight_block, page)


@dataclass(frozen=True)
class Readme:
    name: str
    # None when the repository lacks the file's content.
    html: str | None


@dataclass(frozen=True)
class RenderedMarkdown:
    title: str | None
    html: str


def render_readme(git: Git, root_tree_id: str, directory: str, link_base: str) -> Readme | None:
    """Render the README of `directory`; None if it is absent or too large. `link_base` is the URL of `/+/R/`."""
    directory_entry = find_entry(git, root_tree_id, directory)
    if not directory_entry or not directory_entry.is_directory:
        return None
    for entry in read_tree(git, directory_entry.id):
        if entry.name.lower() != "readme.md":
            continue
        target = follow_symlinks(git, root_tree_id, posixpath.join(directory, entry.name))
        if target and target.entry.is_file:
            target_directory = posixpath.dirname(target.path)
            try:
                document = render_markdown(git, root_tree_id, target_directory, target.entry.id, link_base)
            except MissingObjectError:
                return Readme(entry.name, None)
            except ObjectTooLargeError:
                return None
            return Readme(entry.name, document.html)
    return None


def render_markdown(git: Git, root_tree_id: str, directory: str, blob_id: str, link_base: str) -> RenderedMarkdown:
    parsed = _load_markdown(git, blob_id, directory)
    remaining_bytes = _MAX_INLINE_BYTES_PER_PAGE

    def get_image_url(path: str) -> str:
        nonlocal remaining_bytes
        url = (remaining_bytes > 0 and build_data_url(git, root_tree_id, path)) or BROKEN_IMAGE
        remaining_bytes -= len(url)
        return url

    return RenderedMarkdown(parsed.title, parsed.render_html(link_base, get_image_url))


@cache_in_memory(lambda parsed: 2 * len(parsed.template))
def _load_markdown(git: Git, blob_id: str, directory: str) -> ParsedMarkdown:
    source = read_object(git, blob_id, MAX_MARKDOWN_BYTES).data
    with acquire_slow_request_slot() if len(source) > _SLOW_THRESHOLD_BYTES else nullcontext():
        return parse_markdown(source, directory)
