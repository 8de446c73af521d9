"""The one function that edits a memory file. It loses no concurrent write, and OpenClaw goes on trusting the file."""

import os
import time

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import read_all, replace_file
from retentiond.enforce.edit_recovery import carrying, drop_redo, recovery_notes, redo_path
from retentiond.enforce.effect import CHANGED
from retentiond.enforce.in_place import MAX_EDIT_BYTES, Rewrite, locked, write_patches, write_whole
from retentiond.enforce.journal import Journal
from retentiond.records.steps import Step

_SECOND = 1_000_000_000


def edit_file(journal: Journal, step: Step, rewrite: Rewrite) -> None:
    """Apply a rewrite and set the step's outcome. If the file is no longer `before`, the step is deferred."""
    after, records = rewrite.after(), journal.records
    # The intent holds such patches, so they must be our own markers and never users' text.
    in_place = rewrite.moves_nothing and step.action == "redact"
    step.file, step.work = rewrite.file, recovery_notes(rewrite, after, records.key, in_place=in_place)
    with journal.acting([step]):
        try:
            journal.require_settled(step.item)
            journal.store_copy(step, [rewrite.before])
            if not in_place:
                records.vault.require_room(len(after))
                replace_file(redo_path(records.folder, step), after, durable=True)
            # The database can keep us waiting, so the lease and the last look at the file come after it.
            with carrying(step.work), locked(rewrite.file, appenders_allowed=in_place) as descriptor:
                current = read_all(descriptor, MAX_EDIT_BYTES)
                # What was appended meanwhile is left alone, unless a provenance hash depends on it.
                grown = not rewrite.provenance_row and current.startswith(rewrite.before)
                if current != rewrite.before and not (in_place and grown):
                    raise Deferred(CHANGED)
                step.keeps_copy, before = True, os.fstat(descriptor)
                if in_place:
                    write_patches(descriptor, rewrite.patches)
                else:
                    write_whole(descriptor, rewrite.before, after)
                if step.action != "replace":
                    _keep_age(descriptor, before)
            step.outcome = "done"
        except (Problem, OSError) as error:
            if step.keeps_copy:
                raise  # The file may be half way, so the intent must stay for recovery.
            step.stop(error)
        drop_redo(records.folder, step)


def _keep_age(descriptor: int, before: os.stat_result) -> None:
    """Our edit is not activity, so it must not move a note's period. Sync tools still see one second's change."""
    if abs(time.time_ns() - before.st_mtime_ns) > 2 * _SECOND and os.fstat(descriptor).st_size <= before.st_size:
        os.utime(descriptor, ns=(before.st_atime_ns, before.st_mtime_ns + _SECOND))
