"""Days and moments as operators type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from retentiond.base.periods import FOREVER, parse_duration

_WORDY = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def end_of_day(day: date, zone: tzinfo, plus: float = 0.0) -> float:
    """The midnight that ends a day. `plus` counts on the wall clock, so a change to or from DST costs no day."""
    try:
        return (datetime.combine(day, time(), zone) + timedelta(days=1, seconds=plus)).timestamp()
    except OverflowError:
        return FOREVER


def parse_date(text: str) -> date | datetime:
    """Read a day, or an ISO 8601 time. A day such as `01/02/2027`, which has two readings, is refused."""
    spelled = text.strip()
    with suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", spelled):
            return date(*map(int, found.groups()))
        if re.match(r"\d{4}-\d\d-\d\d[Tt ]", spelled):
            return datetime.fromisoformat(spelled.upper())
    for pattern in _WORDY:
        with suppress(ValueError):
            return datetime.strptime(" ".join(spelled.replace(",", " ").split()), pattern).date()  # noqa: DTZ007
    cause = "day and month could be either way round" if re.match(r"\d\d?[-/.]\d\d?[-/.]", spelled) else "not a date"
    raise ValueError(f'{cause}; write it as "2027-05-31" or "2027-05-31T14:00:00Z"')


def parse_moment(text: str, now: float, zone: tzinfo, *, ahead: bool) -> float:
    """Read a date, a time, or a period counted ahead or back from now. A day means its start."""
    if re.fullmatch(r"\+?(?:[\d.]+[a-z]+)+", text.strip(), re.IGNORECASE):
        period = parse_duration(text.strip().lstrip("+"))
        return now + period if ahead else now - period
    found = parse_date(text)
    moment = found if isinstance(found, datetime) else datetime.combine(found, time())
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def host_zone() -> tzinfo:
    import tzlocal

    try:
        return tzlocal.get_localzone()
    except (LookupError, ValueError, OSError):
        return UTC
