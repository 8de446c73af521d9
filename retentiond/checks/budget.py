"""The `budget` check: which bootstrap text OpenClaw cuts before the agent sees it."""

import re
from collections.abc import Iterator, Sequence

from retentiond.base.findings import Finding
from retentiond.base.globs import path_matches
from retentiond.checks.reporting import applies
from retentiond.checks.types import BootstrapLimits, Document
from retentiond.config.checks import Checks

_LOAD_ORDER = (
    "AGENTS.md",
    "SOUL.md",
    "TOOLS.md",
    "IDENTITY.md",
    "USER.md",
    "HEARTBEAT.md",
    "BOOTSTRAP.md",
    "MEMORY.md",
)
# The releases that give USER.md a limit of its own no longer load these.
_RETIRED = ("TOOLS.md", "HEARTBEAT.md")
_SMALLEST_SHARE = 64
# What JavaScript's trimEnd removes.
_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_DIGESTED = re.compile(r"(?i)^\s*+(?:#{1,6}|[-*+]|\d++[.)])\s|\b(?:required|must|never|do not|security|secret|test)\b")
_SHORTEN = "Move detail into memory/*.md, which is searched on demand"


class _Text:
    """A file as OpenClaw measures it."""

    def __init__(self, document: Document) -> None:
        self._text = document.data.decode(errors="replace").rstrip(_SPACES)
        self._utf16 = self._text.encode("utf-16-le")
        self.units = len(self._utf16) // 2

    def cut_agents_units(self, share: int) -> int:
        """About what an AGENTS.md that is too long still takes: head, tail, notices, and a digest of its rules."""
        digest = sum(min(len(line), 240) + 1 for line in self._text.split("\n") if _DIGESTED.search(line))
        return min(share, int(share * 0.6 + min(digest, share * 0.35)) + 120)

    def line_at(self, unit: int) -> int:
        return self._utf16[: unit * 2].decode("utf-16-le", errors="replace").count("\n") + 1


def check_budget(
    documents: Sequence[Document], limits: BootstrapLimits, policy: Checks, workspace_item: str
) -> list[Finding]:
    """Check one workspace's bootstrap files, given in any order. Other files are ignored."""
    if policy.budget.action == "off":
        return []
    near = policy.budget.warn_percent / 100
    user_limit = min(limits.per_file, limits.user_file or limits.per_file)
    by_path = {document.relative: document for document in documents}
    findings: list[Finding] = []
    remaining, wanted = limits.total, 0
    for name in _LOAD_ORDER:
        if name not in by_path or (limits.user_file and name in _RETIRED):
            continue
        document, limit = by_path[name], user_limit if name == "USER.md" else limits.per_file
        text = _Text(document)
        share = min(limit, remaining) if remaining >= _SMALLEST_SHARE else 0
        if applies(policy.budget, name):
            findings += _check_file(document, text, limit, share, near)
        wanted += min(text.units, limit)
        remaining -= (
            text.cut_agents_units(share) if name == "AGENTS.md" and text.units > share else min(text.units, share)
        )
    for path, document in sorted(by_path.items()):
        if limits.user_file and path_matches("users/*/USER.md", path) and applies(policy.budget, path):
            # A personal profile is loaded whole or not at all.
            text = _Text(document)
            findings += _check_file(document, text, user_limit, user_limit if text.units <= user_limit else 0, near)
    if wanted >= near * limits.total:
        over = wanted > limits.total
        findings.append(
            Finding(
                check="budget",
                rule="total-over" if over else "total-near",
                item=workspace_item,
                reason=f"the bootstrap files need {wanted:,} of {limits.total:,} characters in all",
                remedy=f"{_SHORTEN}, or raise bootstrapTotalMaxChars. MEMORY.md loads last, so it is cut first.",
                severity="warning" if over else "info",
            )
        )
    return findings


def _check_file(document: Document, text: _Text, limit: int, share: int, near: float) -> Iterator[Finding]:
    size = f"{text.units:,} characters"
    fixed_limit = document.relative.endswith("USER.md")
    remedy = f"{_SHORTEN}." if fixed_limit else f"{_SHORTEN}, or raise bootstrapMaxChars."
    if text.units <= share:
        if text.units >= near * limit:
            reason = f"has {size}, {text.units * 100 // limit}% of its limit of {limit:,}"
            yield Finding("budget", "file-near", document.item, reason, remedy, "info")
        return
    if text.units > limit and (share in (0, limit)):
        rule, reason = "file-over", f"has {size}, over its limit of {limit:,}"
    else:
        rule, reason = "file-squeezed", f"has {size}, but the total limit leaves it {share:,}"
        remedy = f"{_SHORTEN}, or raise bootstrapTotalMaxChars."
    if not share:
        yield Finding("budget", rule, document.item, f"{reason}: none of it is loaded", remedy, line=1)
        return
    head, tail = _kept(document.relative, text.units, share)
    first, last = text.line_at(head), text.line_at(text.units - tail - 1)
    lines = f"line {first} is" if first == last else f"lines {first} to {last} are"
    fate = "cut down to a digest" if document.relative == "AGENTS.md" else "cut"
    yield Finding("budget", rule, document.item, f"{reason}: {lines} {fate}", remedy, line=first)


def _kept(name: str, units: int, share: int) -> tuple[int, int]:
    """How many units OpenClaw keeps at the head and at the tail. Its notice of the cut comes out of the share."""
    if name == "AGENTS.md":
        return int(share * 0.45), int(share * 0.15)
    head = tail = 0
    for _ in range(3):
        notice = f"\n[...truncated, read {name} for full content...]\n"
        notice += f"…(truncated {name}: kept {head}+{tail} chars of {units})…\n"
        room = max(0, share - len(notice) - bool(head) - bool(tail))
        head, tail = int(room * 0.75), int(room * 0.25)
    return head, tail
