"""The tables that say what stays and for how long."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from retentiond.base.globs import loose_pattern
from retentiond.base.periods import DAY, FOREVER
from retentiond.config.checks import Checks
from retentiond.config.values import (
    AnyCase,
    Count,
    Duration,
    Name,
    Repeat,
    Section,
    Size,
    Undo,
    WorkspaceGlob,
    refuse_braces,
)

_S = TypeVar("_S", bound=Section)


class Archives(Section):
    keep: Duration = 14 * DAY
    undo: Undo = 7 * DAY
    refresh_index: Repeat = DAY


class SessionRule(Section):
    match: Annotated[Name, AfterValidator(refuse_braces)]
    stale_after: Duration | None = None
    action: Annotated[Literal["delete", "archive", "keep"], AnyCase] | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.stale_after is None and self.action is None:
            raise ValueError("a rule needs an action, a stale_after or both")
        return self

    def matches(self, key: str) -> bool:
        """The glob may leave out `agent:<id>:`."""
        pattern = loose_pattern(self.match)
        return bool(pattern.match(key) or (key.startswith("agent:") and pattern.match(key.split(":", 2)[-1])))


class Sessions(Section):
    stale_after: Duration = 30 * DAY
    delete_archived_after: Duration = FOREVER
    max_entries: Count | None = None
    max_disk: Size | None = None
    rules: tuple[SessionRule, ...] = ()


class Notes(Section):
    keep: Duration = 14 * DAY
    undo: Undo = FOREVER


class FileRule(Section):
    match: WorkspaceGlob
    keep: Duration
    undo: Undo = FOREVER


class Debris(Section):
    keep: Duration = DAY


class Policy(Section):
    """Everything that `[agents.x]` can override."""

    # Defaults are not validated, which spares each start the building of a validator for every table.
    archives: Archives = Field(default_factory=Archives.model_construct)
    sessions: Sessions = Field(default_factory=Sessions.model_construct)
    notes: Notes = Field(default_factory=Notes.model_construct)
    files: tuple[FileRule, ...] = ()
    debris: Debris = Field(default_factory=Debris.model_construct)
    checks: Checks = Field(default_factory=Checks.model_construct)


def overlay(base: _S, override: _S) -> _S:
    """Apply the keys that an agent's table sets. Its list entries come first, and the general ones still apply."""
    changes: dict[str, object] = {}
    for key in override.model_fields_set:
        general, own = getattr(base, key), getattr(override, key)
        if isinstance(own, Section):
            own = overlay(general, own)
        elif isinstance(own, tuple):
            own = own + tuple(entry for entry in general if entry not in own)
        elif isinstance(own, dict):
            own = general | own
        changes[key] = own
    return base.model_copy(update=changes)


def shared_notes(policies: Sequence[Policy]) -> Notes:
    """A workspace that several agents share takes the longest periods."""
    keep, undo = max(policy.notes.keep for policy in policies), max(policy.notes.undo for policy in policies)
    return policies[0].notes.model_copy(update={"keep": keep, "undo": undo})


def shared_checks(policies: Sequence[Policy]) -> Checks:
    """Where the agents of one workspace disagree on a check's action, it flags."""
    merged = policies[0].checks
    for policy in policies[1:]:
        merged = overlay(merged, policy.checks)
    disputed = {
        name: getattr(merged, name).model_copy(update={"action": "flag"})
        for name in Checks.model_fields
        if len({getattr(policy.checks, name).action for policy in policies}) > 1
    }
    return merged.model_copy(update=disputed) if disputed else merged
