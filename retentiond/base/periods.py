"""Durations and sizes. Times are epoch seconds and periods are seconds; `forever` is infinity."""

import math
import re
import time

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0
FOREVER = math.inf

_LONGEST = 1000 * 365 * DAY
_DURATION_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0, "ms": 0.001}
_SIZE_UNITS = {"tb": 1024**4, "gb": 1024**3, "mb": 1024**2, "kb": 1024, "b": 1}
_AMOUNT = r"([0-9]+(?:\.[0-9]+)?)\s*([a-z]+)\s*"
_DAYS_IN = {"mo": 30, "y": 365}


def parse_duration(text: str) -> float:
    """Read `90s`, `1h30m`, `2w` or `forever`. The error names the nearest valid spelling."""
    spelled = text.strip().lower()
    if spelled == "forever":
        return FOREVER
    if re.search(r"[0-9]\s*M\b", text):
        raise ValueError('a capital M may mean minutes or months; write "30m" for minutes or "30d" for a month')
    parts = re.findall(_AMOUNT, spelled) if re.fullmatch(f"(?:{_AMOUNT})+", spelled) else []
    if not parts or any(unit not in _DURATION_UNITS for _, unit in parts):
        raise ValueError(f"not a duration; {_nearest_duration(spelled)}")
    seconds = sum(float(amount) * _DURATION_UNITS[unit] for amount, unit in parts)
    if seconds <= 0:
        raise ValueError('zero is ambiguous; write a period such as "1d", or "forever"')
    if seconds > _LONGEST:
        raise ValueError('longer than 1,000 years; write "forever"')
    return seconds


def _nearest_duration(spelled: str) -> str:
    found = re.fullmatch(r"-?\s*([0-9]+(?:\.[0-9]+)?)\s*([a-z]*)", spelled)
    if not found or float(found[1]) == 0:
        return 'write a period such as "90s", "30m", "12h", "14d" or "2w", or "forever"'
    amount, unit = found.groups()
    for prefix, days in _DAYS_IN.items():
        if unit.startswith(prefix):
            return f'did you mean "{float(amount) * days:g}d"?'
    return f'did you mean "{amount}{unit[:1] if unit[:1] in _DURATION_UNITS else "d"}"?'


def parse_size(text: str) -> int:
    """Read `500mb` or `10gb`. Units are powers of 1,024, as in OpenClaw."""
    found = re.fullmatch(_AMOUNT, text.strip().lower().replace("ib", "b"))
    if not found or found[2] not in _SIZE_UNITS:
        raise ValueError('not a size; write it with a unit, such as "500mb" or "10gb"')
    size = int(float(found[1]) * _SIZE_UNITS[found[2]])
    if size <= 0:
        raise ValueError('zero is ambiguous; write a size such as "10gb", or leave the key out')
    return size


def show_duration(seconds: float) -> str:
    """Spell a configured period exactly, in the largest unit that divides it."""
    if seconds == FOREVER:
        return "forever"
    for unit in ("d", "h", "m"):
        if seconds and seconds % _DURATION_UNITS[unit] == 0:
            return f"{seconds / _DURATION_UNITS[unit]:.0f}{unit}"
    return f"{seconds:.12g}s"


def show_age(seconds: float) -> str:
    """Spell a measured period, rounded down to one unit."""
    for unit in ("d", "h", "m"):
        if seconds >= _DURATION_UNITS[unit]:
            return f"{seconds // _DURATION_UNITS[unit]:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def show_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"


def show_time(moment: float | None) -> str | None:
    """ISO 8601 in UTC, or None for a time that is unknown or never comes."""
    if moment is None or not -_LONGEST < moment < 7 * _LONGEST:
        return None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
