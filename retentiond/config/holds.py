"""Holds: what must stay whatever the rules say."""

import os
from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, PlainValidator

from retentiond.base.globs import loose_pattern
from retentiond.base.moments import end_of_day, parse_date
from retentiond.base.periods import FOREVER
from retentiond.config.values import AnyCase, Name, Section


def _held_name(match: str) -> str:
    if ".." in match.split("/"):
        raise ValueError('must stay inside the workspace; write a path such as "memory/2026-05-*"')
    return os.path.normpath(os.path.expanduser(match.replace("\\", "/"))) if "/" in match or "\\" in match else match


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


class Holds:
    """The holds that are in force at one moment."""

    def __init__(self, holds: Sequence[Hold], now: float, zone: tzinfo) -> None:
        self.active = [hold for hold in holds if now < hold.ends(zone)]

    def reason(self, subject: Subject) -> str | None:
        """Why this item must stay, or None if no hold applies."""
        for hold in self.active:
            if covers(hold, subject):
                return f"held: {hold.reason}"
        if subject.key_unknown:
            for hold in self.active:
                if _could_be_a_key_of(hold, subject):
                    return f"held in doubt, as its session key is unknown: {hold.reason}"
        return None


def covers(hold: Hold, subject: Subject) -> bool:
    """Holds match generously: in any letter case, as a glob or letter for letter, and all below a folder."""
    if hold.agent is not None and subject.agents and hold.agent not in subject.agents:
        return False
    exact, literal = loose_pattern(hold.match), hold.match.lower()
    below, shallow = loose_pattern(hold.match + "/*"), loose_pattern(hold.match.replace("**/", ""))
    return any(
        exact.match(name) or below.match(name) or shallow.match(name) or f"{name.lower()}/".startswith(literal + "/")
        for name in subject.names
    )


def _could_be_a_key_of(hold: Hold, subject: Subject) -> bool:
    if ":" not in hold.match or hold.agent not in (None, *subject.agents):
        return False
    kind, agent, *_ = hold.match.lower().split(":")
    return kind != "agent" or any(loose_pattern(agent).match(name) for name in subject.agents)
