"""One pattern for all the ways in which a text can be stored: letter case, Unicode form and JSON escapes."""

import unicodedata
from collections.abc import Iterable
from functools import cache

# JSON inside JSON doubles its backslashes at each level.
_ESCAPE = r"\\+"
_SHORT_ESCAPES = {'"': r'\\*"', "/": r"\\*/", "\\": _ESCAPE, "\b": rf"\x08|{_ESCAPE}b"}
# Overlapping ligatures multiply the alternatives, so a run of them is cut into pieces of this many letters.
_LONGEST_RUN = 6
# Phones and terminals type different quotes and dashes, and Turkish has an i with and without its dot in each case.
_PLAIN = str.maketrans(dict.fromkeys("‘’‚ʼ", "'") | dict.fromkeys("“”„", '"') | dict.fromkeys("‐–—−", "-") | {"ı": "i"})
# What comes along when a text is copied from a page.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_QUOTED_LINE = rf"(?:\n|{_ESCAPE}n)(?: *>)+"


def fold(text: str) -> str:
    """The one spelling that all the others come down to."""
    return " ".join(_fold(text).translate(_INVISIBLE).split())


def pattern_of(text: str) -> str:
    """An RE2 pattern over bytes."""
    letters = _letters(fold(text))
    parts, start = [], 0
    while start < len(letters):
        end = start + 1
        for position in range(start, min(start + _LONGEST_RUN, len(letters))):
            if position < end:
                end = max(end, *(position + length for length in _lengths(letters, position)))
        parts.append(_run(letters[start:end]))
        start = end
    return "".join(parts)


def literal(text: str) -> str:
    return "".join(rf"\x{byte:02x}" for byte in text.encode(errors="surrogatepass"))


def _fold(text: str) -> str:
    return (
        unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
        .replace("i\u0307", "i")
        .translate(_PLAIN)
    )


def _letters(text: str) -> list[str]:
    """Each base character with the marks on it."""
    letters: list[str] = []
    for character in text:
        if letters and letters[-1] != " " and unicodedata.combining(character):
            letters[-1] += character
        else:
            letters.append(character)
    return letters


@cache
def _variants() -> dict[str, list[str]]:
    """The characters that fold to each text. Ideographs and Hangul syllables, left out, fold to themselves."""
    variants: dict[str, list[str]] = {}
    for character in map(chr, (*range(0x3400), *range(0xA640, 0xAC00), *range(0xF900, 0x10000))):
        if (folded := " " if character.isspace() else _fold(character)) != character:
            variants.setdefault(folded, []).append(character)
    return variants


def _lengths(letters: list[str], start: int) -> list[int]:
    """How many letters from here on a single character can stand for, as `ß` does for two."""
    longest = min(4, len(letters) - start)
    return [1, *(size for size in range(2, longest + 1) if "".join(letters[start : start + size]) in _variants())]


def _run(letters: list[str]) -> str:
    if not letters:
        return ""
    return _either(_unit("".join(letters[:size]), size == 1) + _run(letters[size:]) for size in _lengths(letters, 0))


@cache
def _unit(folded: str, single: bool) -> str:
    spellings = set(_variants().get(folded, ()))
    if single:
        cases = {folded, folded.upper(), folded.title(), *spellings, *map(str.lower, spellings)}
        spellings |= {folded} | {unicodedata.normalize(form, one) for one in cases for form in ("NFC", "NFD")}
    if folded == " ":
        return _either([*map(_stored, sorted(spellings)), f"{_ESCAPE}[nrtf]", _QUOTED_LINE]) + "+"
    return _either("".join(map(_stored, one)) for one in sorted(spellings) if _fold(one) == folded)


def _stored(character: str) -> str:
    digits = character.encode("utf-16-be", errors="surrogatepass").hex()
    units = (digits[start : start + 4] for start in range(0, len(digits), 4))
    return _either([_SHORT_ESCAPES.get(character) or literal(character), "".join(f"{_ESCAPE}u(?i:{u})" for u in units)])


def _either(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns)})"
