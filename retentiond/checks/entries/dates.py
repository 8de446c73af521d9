"""Dates as people write them. A text that could mean two days, or that sets a condition, is not a date."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

_ENGLISH = "january february march april may june july august september october november december"
_RUSSIAN = "января февраля марта апреля мая июня июля августа сентября октября ноября декабря"
_MONTHS = {"sept": 9} | {
    spelling: number
    for names in (_ENGLISH, _RUSSIAN)
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3])
}
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
    r"(?P<year>\d{4}) ?年 ?(?P<month>\d{1,2}) ?月 ?(?P<day>\d{1,2}) ?[日号]?",
    rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})",
    rf"{_DAY} (?P<month>[a-zа-я]{{3,9}})\.?,? (?P<year>\d{{4}})(?: г(?:ода)?)?",
    r"(?P<either>\d{1,2})[-/.](?P<other>\d{1,2})[-/.](?P<year>\d{4})",
)
_TIME = r"(?P<time>[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?P<zone> ?(?:[a-z]{1,4}|[+-]\d\d:?\d\d))?)?"
_DATES = [re.compile(rf"(?:{_WEEKDAY},? )?{spelling}{_TIME}(?: \({_WEEKDAY}\))?") for spelling in _SPELLINGS]
_LONGEST = 80


def parse_day(value: bytes) -> date | None:
    """The last day that this text can mean, if it is a date and nothing else."""
    text = " ".join(value.decode(errors="replace").lower().split()).strip("*_`\"'.。 ")
    found = (
        next(filter(None, (spelling.fullmatch(text) for spelling in _DATES)), None) if len(text) < _LONGEST else None
    )
    if found is None:
        return None
    parts = found.groupdict()
    if "either" in parts:
        month, day = sorted((int(parts["either"]), int(parts["other"])))
        if day <= 12 and day != month:
            return None
    else:
        month = int(parts["month"]) if parts["month"].isdecimal() else _MONTHS.get(parts["month"], 0)
        day = int(parts["day"])
    try:
        # In another time zone, that moment may fall on our next day.
        named = date(int(parts["year"]), month, day) + timedelta(days=bool(parts["zone"]))
    except (ValueError, OverflowError):
        return None
    return named if 1970 < named.year < 9999 else None


def end_of(day: date, zone: tzinfo) -> float:
    return datetime.combine(day + timedelta(days=1), time(), zone).timestamp()
