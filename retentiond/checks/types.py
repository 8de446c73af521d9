"""What a check is given and what it returns. Checks are pure: they read no file and no clock."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo

from retentiond.base.findings import Finding
from retentiond.openclaw.workspace import Kind as Kind


@dataclass(frozen=True)
class Document:
    item: str  # How findings name the file.
    relative: str  # Its path inside the workspace.
    kind: Kind
    data: bytes
    modified: float


@dataclass(frozen=True)
class Context:
    now: float
    zone: tzinfo
    fingerprint: Callable[[bytes], str]  # Keyed, so that it reveals nothing about the text.
    exists: Callable[[str], bool]  # Whether a path inside the workspace is there.


@dataclass(frozen=True)
class Edit:
    """Replace `data[start:end]`. A redaction's replacement has the same length as what it covers."""

    start: int
    end: int
    replacement: bytes


@dataclass(frozen=True)
class Hit:
    finding: Finding
    edit: Edit | None = None


@dataclass(frozen=True)
class BootstrapLimits:
    """The Gateway's limits on the files that it loads into every session, in UTF-16 units."""

    per_file: int
    total: int
    user_file: int | None  # None in releases that give USER.md no limit of its own.
