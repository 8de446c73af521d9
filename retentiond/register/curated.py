"""The memory files that no layer ages, and the entries of the curated ones."""

import os
from collections.abc import Collection, Iterator

from retentiond.base.folders import FileRef, find_file, read_file
from retentiond.base.periods import FOREVER, show_time
from retentiond.checks.entries.listing import list_entries
from retentiond.checks.reporting import applies
from retentiond.config.policy import shared_checks
from retentiond.layers.aging import Period
from retentiond.layers.world import World
from retentiond.memory.limits import MAX_FILE_BYTES
from retentiond.openclaw.workspace import Workspace, is_own_state, kind_of, may_hold_memory
from retentiond.register.judged import tier_of
from retentiond.register.rows import Row, kept

_REASONS = {
    "curated": "a curated file, which never leaves by age",
    "bootstrap": "a bootstrap file, which never leaves by age",
    "diary": "the dream diary, which quotes history and never leaves by age",
}
_UNDATED = "not a daily note, and no [[files]] rule matches it"


def rows(
    workspace: Workspace, world: World, claimed: Collection[str], unreadable: list[tuple[str, OSError]]
) -> Iterator[Row]:
    """`claimed` has the real paths of the files that are listed already."""

    def want(relative: str) -> bool:
        return relative.startswith("memory/") or kind_of(relative) != "other"

    files = dict(workspace.files(may_hold_memory, want, unreadable, world.foreign_folders(workspace)))
    # Curated files are often links into a repository.
    for path, _ in list(unreadable):
        relative = workspace.relative(path) or ""
        if kind_of(relative) in _REASONS and (target := find_file(*os.path.split(os.path.realpath(path)))):
            files[relative] = target
            unreadable[:] = [one for one in unreadable if one[0] != path]
    for relative, file in sorted(files.items()):
        kind, item = kind_of(relative), workspace.item(relative)
        reason = _REASONS.get(kind) or ("OpenClaw's own state" if is_own_state(relative) else _UNDATED)
        verdict = kept("memory", workspace.owner, item, reason, file.size, file.mtime, *workspace.names(relative))
        verdict.file, hold = file, world.holds.reason(verdict.subject)
        if file.path not in claimed:
            unreached = kind not in ("curated", "bootstrap")
            yield Row(tier_of(relative), verdict.keep(hold or reason), unreached=unreached)
        if kind == "curated":
            try:
                yield from _entries(workspace, relative, file, hold, world)
            except OSError as error:
                unreadable.append((item, error))


def _entries(workspace: Workspace, relative: str, file: FileRef, hold: str | None, world: World) -> Iterator[Row]:
    policy, item = shared_checks(world.policies(workspace)).entries, workspace.item(relative)
    removes = policy.action == "remove" and applies(policy, relative)
    period = Period("its expiry date", 0, policy.undo)
    for entry in list_entries(read_file(file.root, file.relative, MAX_FILE_BYTES)[0], policy, world.install.zone):
        verdict = kept("entries", workspace.owner, item, "it names no expiry", entry.size, entry.observed, relative)
        gone, ends = FOREVER, (show_time(entry.expires) or "")[:16].replace("T", " ")
        if hold:
            verdict.keep(hold)
        elif ends and removes and entry.removable:
            period.judge(verdict, world.now, world.now, entry.expires)
            verdict.since, verdict.reason = entry.observed, f"its expiry date ({ends} UTC)"
            gone = max(entry.expires, world.now) + policy.undo
        elif ends:
            why = "its extent is not clear" if removes else 'checks.entries does not say "remove" for it'
            verdict.reason = f"{'expired' if entry.expires <= world.now else 'expires'} {ends} UTC, but stays: {why}"
        yield Row("curated", verdict, gone, line=entry.line, owner=entry.owner, review=entry.review)
