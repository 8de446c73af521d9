"""What every check does with its results: number their lines, and apply the operator's allow lists."""

from retentiond.base.findings import Finding, Severity
from retentiond.base.globs import path_matches
from retentiond.checks.types import Context, Document
from retentiond.config.checks import Budget, Check, Entries, Injection, Overwrite, Secrets

# Bootstrap files are the operator's own, and a key in TOOLS.md may be there on purpose.
EDITABLE_KINDS = ("curated", "diary", "note")
MOST_FLAGS = 1000


def any_match(globs: tuple[str, ...], relative: str) -> bool:
    return any(path_matches(glob, relative) for glob in globs)


def applies(section: Secrets | Injection | Budget | Entries | Overwrite, relative: str) -> bool:
    return section.action != "off" and not any_match(section.allow_paths, relative)


def allowed(section: Check, finding: Finding) -> bool:
    return finding.fingerprint in section.allow_fingerprints


class Reporter:
    """Makes one check's findings for one file. Give it offsets in rising order, and lines are counted once."""

    def __init__(self, check: str, document: Document, context: Context) -> None:
        self._check, self._document, self._context = check, document, context
        self._offset, self._line = 0, 1

    def finding(self, rule: str, offset: int, matched: bytes, reason: str, remedy: str, severity: Severity) -> Finding:
        data = self._document.data
        self._line += data.count(b"\n", self._offset, offset) - data.count(b"\n", offset, self._offset)
        self._offset = offset
        return Finding(
            check=self._check,
            rule=rule,
            item=self._document.item,
            reason=reason,
            remedy=remedy,
            severity=severity,
            line=self._line,
            fingerprint=self._context.fingerprint(matched),
        )
