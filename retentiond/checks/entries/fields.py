"""How an entry's fields and tags are spelled."""

from collections.abc import Iterator
from typing import NamedTuple

from retentiond.checks.text import linear

_NAMES = {
    "expires": "expires(?: on| at)?|expiry(?: date)?|expiration(?: date)?|valid until|过期时间|过期|有效期至|истекает",
    "review": "(?:next )?review(?: by| on| date| after)?|下次复查|复查|пересмотр",
    "reviewed": "(?:last )?reviewed|last review",
    "observed": "observed",
    "status": "status|状态|статус",
    "owner": "owner|负责人|владелец|ответственный",
    "source": "source|来源|источник",
    "safe action": "safe action",
}
BULLET = r"(?:[-*+]|\d{1,3}[.)])[ \t]+"
_LINE_START = rf"(?m:^)\x{{feff}}?[ \t]*(?:{BULLET})?"
_BOLD = r"[*_]{0,2}"
_COLON = rf"{_BOLD} ?[:：]{_BOLD}[ \t]*"


def _field(names: str) -> str:
    return rf"(?i:{_LINE_START}{_BOLD}(?:{names}){_COLON})"


ANY_FIELD = _field("|".join(_NAMES.values()))
_DATED_NAMES = f"{_NAMES['expires']}|{_NAMES['review']}"
_DATED = _field(_DATED_NAMES)
_INLINE = rf"(?i:(?:[(\[（|;]|<!--) *{_BOLD}(?:{_DATED_NAMES}){_COLON})"
SUPERSEDED = rf"(?:{_field(_NAMES['status'])}|(?i:<!-- *(?:observed:[^\n|<]*\| *)?status: *))(?i:superseded)\b"
DEADLINE = rf"{_DATED}[^\r\n]*|{_INLINE}[^\r\n()\[\]（）|;<>]*"
TAGGED = rf"{_LINE_START}\[([\pL\d_-]+)\] ?\[([^\]\[\n]+)\]"


class Field(NamedTuple):
    name: str
    value: bytes
    start: int
    inline: bool


def deadlines(data: bytes) -> Iterator[Field]:
    """Every `Expires` and `Review`, on a line of its own or in brackets within one."""
    for found in linear(DEADLINE).finditer(data):
        text = found.group()
        label = linear(_DATED).match(text)
        value = text[(label or linear(_INLINE).match(text)).end() :].removesuffix(b"--")
        expires = linear(f"(?i){_NAMES['expires']}").search(text, 0, len(text) - len(value))
        yield Field("expires" if expires else "review", value, found.start(), inline=label is None)


def values(name: str, text: bytes) -> list[bytes]:
    """What this text gives for one field, leaving out empty values."""
    return list(linear(_field(_NAMES[name]) + r"([^\s*_][^\r\n]*)").findall(text))
