"""Patterns for the first bytes of each kind of report. One report also ends where the next starts.

Every alternative begins with a plain character, which lets `re` skip quickly over other text.
"""

SUMMARY = (
    rb"Executed (\d{1,9}) test\(s\) \((\d{1,9}) passed, (\d{1,9}) expected failures, (\d{1,9}) failed, "
    rb"(\d{1,9}) crashed, (\d{1,9}) disabled\) in \d+ second\(s\)(?![\"'])"
)
PRETTY_HEADER_PATTERN = rb"Version = (?=arm_compute_version=|[0-9a-f]{40}[ \t]*\n)"
PRETTY_TEST = rb"Running \[\d+\] '"
PRETTY_MARKER_PATTERN = b"|".join([PRETTY_HEADER_PATTERN, rb"CommandLine = ", PRETTY_TEST, SUMMARY])
LISTING = rb"\[\d+, [A-Z]+, (?:ACTIVE|DISABLED|EXPECTED_FAILURE)\] "

JSON = rb'\{\s*+"(?:(?:Version|CommandLine|CL_DEVICE_VERSION|CPU0|Seed)"\s*+:\s*+"|tests"\s*+:\s*+\{)'
JSON_TEST = rb'" : \{"errors" : \['

_XML_ROOT = rb"<testsuites?(?![\w:.-])"
# A comment's body, which may name the root element. It stops at another "<!--", which keeps the search linear.
_XML_COMMENT = rb"!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->"
_XML_MISC = rb"<(?:" + _XML_COMMENT + rb"|\?xml-[^<>]*+>)"
_XML_LINE_PREFIX = rb"[^<>]{0,200}+"
XML = b"|".join(
    [
        rb"<\?xml [^<>]*+>(?=(?:%b%b){0,20}+%b%b)" % (_XML_LINE_PREFIX, _XML_MISC, _XML_LINE_PREFIX, _XML_ROOT),
        rb"<(?=%b(?:\s*+%b){0,20}+\s*+%b)" % (_XML_COMMENT, _XML_MISC, _XML_ROOT),
        _XML_ROOT,
        b"<!ENTITY",
    ]
)


def slice_from_report(text: bytes, start: int) -> bytes:
    """Return `text` from the report at `start`, with the prefix of its line unless that is the first line of `text`."""
    line_start = text.rfind(b"\n", 1, start)
    return text[line_start if line_start > 0 else start :]
