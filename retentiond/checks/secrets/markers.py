"""What stands in a secret's place. It has the secret's length, so a file can be redacted in place."""

import re

from retentiond.checks.text import Spans

_FORMS = (
    b"REDACTED by retentiond; never save credentials in memory",
    b"credential REDACTED by retentiond",
    b"REDACTED by retentiond",
    b"REDACTED",
)
_LINE = re.compile(rb"[^\r\n]+")
_MARKER = re.compile(rb"\[(?:" + b"|".join(_FORMS) + rb")?\.*+\]")


def marker_for(secret: bytes) -> bytes | None:
    """A marker of the same length with the same line ends, or None if no line has room for one."""
    marked = _LINE.sub(lambda line: _fill(len(line.group())), secret)
    return marked if _FORMS[-1] in marked else None


def _fill(length: int) -> bytes:
    if length < 2:
        return b" "
    form = next((form for form in _FORMS if len(form) <= length - 2), b"")
    return b"[" + form.ljust(length - 2, b".") + b"]"


def markers_in(data: bytes) -> Spans:
    return Spans(found.span() for found in _MARKER.finditer(data)) if _FORMS[-1] in data else Spans(())
