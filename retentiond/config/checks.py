"""The `[checks.*]` tables."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from retentiond.base.periods import DAY, FOREVER
from retentiond.config.values import AnyCase, Count, Duration, Repeat, Section, Undo, WorkspaceGlob


def _valid_regex(regex: str) -> str:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(regex.encode(), options)
    except re2.error as error:
        # RE2 quotes the pattern after the colon, and a pattern may hold part of a secret.
        cause = error.args[0].partition(b":")[0].decode()
        raise ValueError(f"not an RE2 pattern, which has no look-around or back-references: {cause}") from None
    if compiled.search(b"") is not None:
        raise ValueError("matches empty text, so it would match everywhere")
    return regex


def _pattern_name(name: str) -> str:
    # Not `Field(pattern=...)`: pydantic's engine would take a twentieth of each start to compile this.
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise ValueError('a name is up to 64 letters, digits, dots and dashes, such as "staff-token"')
    return name


def _bare_tag(tag: object) -> str:
    name = str(tag).strip().strip("[]").lower()
    if not (name.replace("-", "").replace("_", "").isalnum() and len(name) <= 16):
        raise ValueError('a tag is up to 16 letters and digits, such as "P1"')
    return name


Percent = Annotated[Count, Field(le=100)]


class Check(Section):
    """What every check takes, beside its `action`."""

    allow_paths: tuple[WorkspaceGlob, ...] = ()
    allow_fingerprints: tuple[Annotated[str, AnyCase], ...] = ()


class SecretPattern(Section):
    name: Annotated[str, AfterValidator(_pattern_name)]
    regex: Annotated[str, AfterValidator(_valid_regex)]
    action: Annotated[Literal["redact", "flag"], AnyCase] = "redact"


class Secrets(Check):
    action: Annotated[Literal["redact", "flag", "off"], AnyCase] = "redact"
    undo: Undo = 30 * DAY
    patterns: tuple[SecretPattern, ...] = ()


class Injection(Check):
    action: Annotated[Literal["flag", "off"], AnyCase] = "flag"


class Budget(Check):
    action: Annotated[Literal["flag", "off"], AnyCase] = "flag"
    warn_percent: Percent = 85


class Entries(Check):
    action: Annotated[Literal["remove", "flag", "off"], AnyCase] = "flag"
    undo: Undo = 30 * DAY
    require: tuple[Annotated[Literal["owner", "expires", "review", "source"], AnyCase], ...] = ()
    require_since: date | None = None
    review_every: Repeat = FOREVER
    tags: dict[Annotated[str, BeforeValidator(_bare_tag)], Duration] = Field(default_factory=dict)


class FreshFile(Section):
    match: WorkspaceGlob
    within: Duration


class Overwrite(Check):
    action: Annotated[Literal["flag", "off"], AnyCase] = "flag"
    undo: Undo = 7 * DAY
    lost_percent: Percent = 50
    vanished_notes: Count = 10
    never_change: tuple[WorkspaceGlob, ...] = ("SOUL.md",)
    only_grow: tuple[WorkspaceGlob, ...] = ()
    fresh: tuple[FreshFile, ...] = ()


class Checks(Section):
    secrets: Secrets = Field(default_factory=Secrets.model_construct)
    injection: Injection = Field(default_factory=Injection.model_construct)
    budget: Budget = Field(default_factory=Budget.model_construct)
    entries: Entries = Field(default_factory=Entries.model_construct)
    overwrite: Overwrite = Field(default_factory=Overwrite.model_construct)
