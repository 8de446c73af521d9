"""Something that the operator should know. No field ever holds text from a memory file or a transcript."""

from dataclasses import dataclass
from typing import Literal

from retentiond.base.errors import Problem, cause_and_remedy

Severity = Literal["info", "warning", "critical"]


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    rule: str
    item: str
    reason: str
    remedy: str = ""
    severity: Severity = "warning"
    agent: str | None = None
    line: int | None = None
    fingerprint: str | None = None

    @property
    def key(self) -> tuple[str, str, str, str]:
        """What makes two sightings one finding. Lines move and figures change, so neither is part of it."""
        return (self.check, self.rule, self.item, self.fingerprint or "")

    def fields(self, without: tuple[str, ...] = ()) -> dict[str, str | int]:
        """The fields that are set, for a log line or a JSON report."""
        return {name: value for name in self.__slots__ if name not in without and (value := getattr(self, name))}


def unreadable_findings(agent: str, unreadable: list[tuple[str, OSError]]) -> list[Finding]:
    return [failure_finding(agent, path, error) for path, error in unreadable]


def failure_finding(agent: str | None, item: str, error: BaseException) -> Finding:
    """The same fault, seen by several layers, is one finding."""
    cause, remedy = cause_and_remedy(error)
    if isinstance(error, Problem) and error.item:
        item, cause = error.item, cause.replace(error.item, "it")
    return Finding("access", "unreadable", item, f"left as it is: {cause}", remedy, agent=agent)
