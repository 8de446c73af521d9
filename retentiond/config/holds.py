"""Holds: what must stay whatever the rules say."""

import fnmatch
import os
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, tzinfo
from functools import cache, lru_cache
from typing import Annotated, NamedTuple
from unicodedata import normalize

from pydantic import AfterValidator, PlainValidator

from retentiond.base.globs import loose_pattern
from retentiond.base.moments import end_of_day, parse_date
from retentiond.base.periods import FOREVER
from retentiond.config.values import AnyCase, Name, Section, refuse_braces


def _held_name(match: str) -> str:
    path = os.path.expandvars(refuse_braces(match).replace("\\", "/"))
    if ".." in path.split("/") or "\0" in path or not path.strip("./"):
        raise ValueError('must name something inside the workspace, such as "memory/2026-05-*", or "*" for everything')
    return os.path.normpath(os.path.expanduser(path)) if "/" in path else path


def _until(value: object) -> date:
    return value if isinstance(value, date) else parse_date(str(value))


class Hold(Section):
    match: Annotated[Name, AfterValidator(_held_name)]
    reason: Name
    agent: Annotated[Name, AnyCase] | None = None
    until: Annotated[date, PlainValidator(_until)] | None = None

    def ends(self, zone: tzinfo) -> float:
        """A hold lasts through the whole of the day that it names."""
        if isinstance(self.until, datetime):
            return self.until.replace(tzinfo=self.until.tzinfo or zone).timestamp()
        return FOREVER if self.until is None else end_of_day(self.until, zone)


class Subject(NamedTuple):
    """Every name by which a hold can mean one item."""

    agents: tuple[str, ...]
    names: tuple[str, ...]
    # History whose session key is not recorded anywhere. Any hold on a key might mean it.
    key_unknown: bool = False


class ActiveHold(NamedTuple):
    match: str
    reason: str
    agent: str | None
    pattern: re.Pattern[str]


class Holds:
    """The holds that are in force at one moment."""

    def __init__(self, holds: Sequence[Hold], now: float, zone: tzinfo, agents: Collection[str]) -> None:
        """A hold whose agent is not among `agents` may be mistyped, so it applies to all of them."""
        self.active = [
            ActiveHold(hold.match, hold.reason, hold.agent if hold.agent in agents else None, _pattern_of(hold.match))
            for hold in holds
            if now < hold.ends(zone)
        ]
        self._resolve = cache(os.path.realpath)

    def reason(self, subject: Subject) -> str | None:
        """Why this item must stay, or None if no hold applies."""
        for hold in self.covering(subject, self.active):
            return f"held: {hold.reason}"
        if subject.key_unknown:
            for hold in self.active:
                if _could_be_a_key_of(hold, subject):
                    return f"held in doubt, as its session key is unknown: {hold.reason}"
        return None

    def covering(self, subject: Subject, among: Collection[ActiveHold]) -> Iterator[ActiveHold]:
        names = self._spellings(subject) if among else ()
        for hold in among:
            applies = hold.agent is None or not subject.agents or hold.agent in subject.agents
            if applies and any(map(hold.pattern.search, names)):
                yield hold

    def _spellings(self, subject: Subject) -> set[str]:
        """A path also counts as where its folder's links lead now, which may have changed since it left."""
        paths = (name.rpartition("/") for name in subject.names if name.startswith("/") and "\0" not in name)
        names = (*subject.names, *(f"{self._resolve(folder or '/')}/{name}" for folder, _, name in paths))
        return {name if name.isascii() else normalize("NFC", name) for name in names}


def _pattern_of(match: str) -> re.Pattern[str]:
    """An absolute path also means what its links lead to now."""
    return _pattern(match, os.path.realpath(match)) if match.startswith("/") else _pattern(match)


@lru_cache(maxsize=1024)
def _pattern(*matches: str) -> re.Pattern[str]:
    """Generous, because a hold that misses costs history and one that overreaches only keeps it.

    It may start at any folder, or after a key's agent. It may stop at a folder, or short of a note's slug or `.md`.
    """
    paths = {normalize("NFC", match).strip("/") for match in matches}
    globs = (fnmatch.translate(glob)[:-2] for glob in paths | {path.replace("**/", "") for path in paths})
    core = "|".join(sorted((*globs, *map(re.escape, paths))))
    return re.compile(rf"(?:^|/|^agent:[^:]*:)(?:{core})(?:\Z|/|(?:-[^/]*)?\.md\Z)", re.IGNORECASE)


def _could_be_a_key_of(hold: ActiveHold, subject: Subject) -> bool:
    if ":" not in hold.match or hold.agent not in (None, *subject.agents):
        return False
    kind, agent, *_ = hold.match.lower().split(":")
    return kind != "agent" or any(loose_pattern(agent).match(name) for name in subject.agents)
