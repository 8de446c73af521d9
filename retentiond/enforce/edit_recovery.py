"""What an edit notes in its intent, and how those notes finish it after a crash."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from retentiond.base.errors import Deferred
from retentiond.base.folders import (
    SWAPPED,
    open_file,
    open_folder,
    read_all,
    remove_with_draft,
    require_mounted,
    sync_folder,
)
from retentiond.enforce.effect import CHANGED
from retentiond.enforce.in_place import MAX_EDIT_BYTES, Patch, Rewrite, locked, write_patches, write_whole
from retentiond.openclaw import provenance, writes
from retentiond.records.data_dir import Key
from retentiond.records.steps import Outcome, Step
from retentiond.records.vault import new_token

_PAGE = 4096
_MOST_READ = 2 * MAX_EDIT_BYTES


def finish_edit(step: Step, folder: str, key: Key) -> None:
    """After a crash: complete a write that had begun, and bring the provenance hash along."""
    assert step.file and step.work
    require_mounted(step.file.root)
    try:
        step.outcome = _complete(step, folder, key)
    except OSError as error:
        if error.errno not in SWAPPED:
            raise
        step.outcome = "unconfirmed"
    step.keeps_copy = step.outcome != "interrupted"
    drop_redo(folder, step)


def _complete(step: Step, folder: str, key: Key) -> Outcome:
    assert step.file and step.work
    work = step.work

    def finished(data: bytes) -> bytes | None:
        return _finished_patches(data, work) if "patches" in work else _finished_whole(data, step, folder, key)

    # Most files need no write, and so no lease, which a reader or a hard link could deny for good.
    with open_folder(*step.file.parent) as parent, open_file(parent, step.file.name) as descriptor:
        current = read_all(descriptor, _MOST_READ)
        os.fsync(descriptor)
    target = finished(current)
    if target is None:
        return "interrupted" if _starts_as(current, work["before"]) else "unconfirmed"
    if target == current:
        with carrying(work):
            return "done"
    with carrying(work), locked(step.file, appenders_allowed="patches" in work, any_inode=True) as descriptor:
        current = read_all(descriptor, _MOST_READ)
        if len(current) > _MOST_READ or (target := finished(current)) is None:
            raise Deferred(CHANGED)
        if "patches" in work:
            write_patches(descriptor, _patches(work))
        else:
            write_whole(descriptor, current, target)
    return "done"


def carrying(work: dict[str, Any]) -> AbstractContextManager[None]:
    return writes.carrying_provenance(*work["provenance"]) if work["provenance"] else nullcontext()


def recovery_notes(rewrite: Rewrite, after: bytes, key: Key, *, in_place: bool) -> dict[str, Any]:
    before = rewrite.before
    work: dict[str, Any] = {"before": _outline(before), "after": _outline(after), "provenance": None}
    if rewrite.provenance_row:
        work["provenance"] = [*rewrite.provenance_row, *map(provenance.content_hash, (before, after))]
    if in_place:
        return work | {"patches": [(start, replacement.decode("latin-1")) for start, _, replacement in rewrite.patches]}
    overwritten = after[: len(before)] + before[len(after) :]
    pages = list(zip(_page_prints(before, key), _page_prints(overwritten, key), strict=True))
    return work | {"redo": new_token(), "pages": pages}


def _outline(data: bytes) -> tuple[int, str]:
    return len(data), hashlib.sha256(data).hexdigest()


def _starts_as(data: bytes, outline: Sequence[Any]) -> bool:
    return _outline(data[: outline[0]]) == tuple(outline)


def _page_prints(data: bytes, key: Key) -> list[str]:
    return [key.fingerprint(data[start : start + _PAGE]) for start in range(0, len(data), _PAGE)]


def _patches(work: dict[str, Any]) -> list[Patch]:
    return [(start, start + len(marker), marker.encode("latin-1")) for start, marker in work["patches"]]


def _finished_patches(current: bytes, work: dict[str, Any]) -> bytes | None:
    if _starts_as(current, work["before"]) or len(current) < work["after"][0]:
        return None
    target = bytearray(current)
    for start, end, marker in _patches(work):
        target[start:end] = marker
    return bytes(target) if _starts_as(bytes(target), work["after"]) else None


def _finished_whole(current: bytes, step: Step, folder: str, key: Key) -> bytes | None:
    """What the file should hold if our write had begun, keeping whatever was appended since. Otherwise None."""
    assert step.work
    work, size = step.work, step.work["before"][0]
    try:
        with open(redo_path(folder, step), "rb") as stream:
            after = stream.read()
    except FileNotFoundError:
        # That file is there from before the first byte is written until after the last.
        untouched = _starts_as(current, work["before"]) and size >= work["after"][0]
        return current if _starts_as(current, work["after"]) and not untouched else None
    # A write that is cut short leaves each page either old or new.
    pages = _page_prints(current[:size], key)
    if len(current) < size or any(page not in pair for page, pair in zip(pages, work["pages"], strict=True)):
        return current if current.startswith(after) else None
    end = size + len(os.path.commonprefix([current[size:], after[size:]]))  # noqa: RUF071 (bytes, not paths)
    extended = end > size and (end == len(after) or end % _PAGE == 0)
    begun = extended or pages != [old for old, _ in work["pages"]]
    return after + current[end if extended else size :] if begun else None


def redo_path(folder: str, step: Step) -> str:
    assert step.work
    return f"{folder}/redo-{step.work['redo']}"


def drop_redo(folder: str, step: Step) -> None:
    if step.work and "redo" in step.work:
        remove_with_draft(redo_path(folder, step))
        sync_folder(folder)
