"""Removes files, with their rows and read-cache copies, after a verified vault copy where one is due."""

import errno
import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import SWAPPED, FileRef, find_file, open_file, open_folder, require_mounted
from retentiond.enforce.effect import CHANGED, Job, pending
from retentiond.enforce.journal import Journal
from retentiond.enforce.unlinking import put_back, set_aside, unlink_aside
from retentiond.layers.verdict import Verdict
from retentiond.openclaw import archives, read_cache, writes
from retentiond.openclaw.archives import ArchiveRow
from retentiond.openclaw.install import Install
from retentiond.records.steps import Step
from retentiond.records.vault import CHUNK, Vault, new_token

# Nothing writes to these again, so a plain second look before the unlink is enough.
_FINISHED_LAYERS = ("archives", "debris")


class Removal:
    batch_size = 1000

    def __init__(self, journal: Journal, install: Install, stop: threading.Event, resources: ExitStack) -> None:
        self._journal, self._install, self._stop, self._resources = journal, install, stop, resources
        self._vault = journal.records.vault
        self._row_deleters: dict[str, Callable[[Sequence[ArchiveRow]], None]] = {}

    def screen(self, jobs: Sequence[Job]) -> None:
        for path in {verdict.row.database for verdict, _ in jobs if verdict.row} - self._row_deleters.keys():
            self._row_deleters[path] = self._resources.enter_context(writes.archive_row_deleter(path))
        for parent, group in _by_folder(jobs):
            try:
                with open_folder(*parent) as folder:
                    _require_writable(folder, "/".join(parent))
                    for verdict, step in group:
                        self._prepare(folder, verdict, step)
            except OSError as error:
                for _, step in group:
                    step.stop(_as_changed(error))
        for verdict, step in jobs:
            if verdict.file is None and verdict.row and verdict.action == "vault":
                # Its file is gone, so the row's blob is what comes back as a file.
                root = os.path.realpath(os.path.dirname(verdict.item))
                blob = FileRef(root, verdict.row.name, 0, verdict.row.size, verdict.row.created_at * 1_000_000, 0)
                self._journal.plan_copy(step, blob, verdict.subject, verdict.undo)

    def perform(self, jobs: Sequence[Job]) -> None:
        self._copy_all([job for job in jobs if job[1].copy])
        self._remove_cached_copies(pending(jobs))
        _remove_files(pending(jobs))
        self._delete_rows([job for job in pending(jobs) if job[0].row])
        for _, step in pending(jobs):
            step.outcome, step.keeps_copy = "done", True

    def _prepare(self, folder: int, verdict: Verdict, step: Step) -> None:
        if verdict.layer not in _FINISHED_LAYERS:
            step.work = {"aside": f".retentiond-{new_token()}"}
        if verdict.action == "vault" and verdict.file:
            try:
                with open_file(folder, verdict.file.name) as descriptor:
                    mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
                self._vault.require_room(verdict.file.size)
                self._journal.plan_copy(step, verdict.file, verdict.subject, verdict.undo, mode=mode, rule=verdict.rule)
            except (Problem, OSError) as error:
                step.stop(_as_changed(error))

    def _copy_all(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        digests: dict[str, bytes] = {}
        try:
            recorded = archives.read_digests([verdict.row for verdict, _ in jobs if verdict.row])
            self._vault.require_room(sum(step.copy.size for _, step in jobs if step.copy))
            for parent, group in _by_folder(jobs):
                with open_folder(*parent) as folder:
                    for verdict, step in group:
                        self._copy(step, self._content(folder, verdict), digests)
            for verdict, step in jobs:
                if verdict.file is None and verdict.row:
                    self._copy(step, archives.read_blob(verdict.row), digests)
            for verdict, step in pending(jobs):
                if verdict.row and digests[step.item].hex() != recorded.get(verdict.row.name):
                    step.stop(
                        Deferred(
                            "the archive differs from what its row records",
                            "compare the two, and remove the wrong file",
                        )
                    )
                elif step.copy:
                    self._vault.secure(step.copy, digests[step.item])
            self._vault.sync()
        except (Problem, OSError) as error:
            for _, step in pending(jobs):
                step.stop(error)

    def _copy(self, step: Step, content: Iterator[bytes], digests: dict[str, bytes]) -> None:
        try:
            if step.copy:
                digests[step.item] = self._vault.write(step.copy, content)
        except (Problem, OSError) as error:
            step.stop(_as_changed(error))

    def _content(self, folder: int, verdict: Verdict) -> Iterator[bytes]:
        assert verdict.file
        with open_file(folder, verdict.file.name) as descriptor:
            if not verdict.file.is_still(os.fstat(descriptor)):
                raise Deferred(CHANGED)
            while chunk := os.read(descriptor, min(CHUNK, verdict.file.size + 1)):
                if self._stop.is_set():
                    raise Deferred("retentiond is stopping")
                yield chunk

    @cached_property
    def _cached_copies(self) -> dict[str, list[FileRef]]:
        """Listed once for all batches. A copy that appears meanwhile is left to the debris layer."""
        return read_cache.cached_copies(self._install.state_dir, [])

    def _remove_cached_copies(self, jobs: Sequence[Job]) -> None:
        """These go first: once the archive is gone, nothing says which copy was its."""
        packed = [step for verdict, step in jobs if verdict.layer == "archives" and step.item.endswith(".zst")]
        copies = self._cached_copies if packed else {}
        if not copies:
            return
        spellings = cache(read_cache.spellings)
        for step in packed:
            folder, _, name = step.item.rpartition("/")
            digests = read_cache.hashes_of(spellings(folder), name)
            for copy in [copy for digest in digests for copy in copies.get(digest, ())]:
                try:
                    with suppress(FileNotFoundError), open_folder(copy.root) as cache_dir:
                        os.unlink(copy.name, dir_fd=cache_dir)
                except OSError as error:
                    step.stop(Problem(f"cannot remove its copy {copy.path}: {error.strerror}"))

    def _delete_rows(self, jobs: Sequence[Job]) -> None:
        for path, delete in self._row_deleters.items():
            group = [(verdict.row, step) for verdict, step in jobs if verdict.row and verdict.row.database == path]
            try:
                for _, step in group:
                    step.keeps_copy = True
                delete([row for row, _ in group])
            except Problem as error:
                for _, step in group:
                    step.stop(Problem(f"its row may still be there, for the next pass: {error.reason}", error.remedy))


def finish_removal(step: Step, vault: Vault) -> None:
    """After a crash: an original that is still there stays, and one that is gone keeps its copy."""
    now = None
    if step.file:
        require_mounted(step.file.root)
        with suppress(FileNotFoundError, NotADirectoryError), open_folder(*step.file.parent) as folder:
            if step.work:
                put_back(folder, step.file, step.work["aside"])
            os.fsync(folder)
        now = find_file(step.file.root, step.file.relative)
    if (now and step.file and now[:5] == step.file[:5]) or (step.copy and not vault.was_written(step.copy)):
        step.outcome = "interrupted"
    else:
        # A file of that name may be the original, written to since. A row that is left goes at the next pass.
        step.outcome, step.keeps_copy = "done" if step.file and not now else "unconfirmed", True


def _remove_files(jobs: Sequence[Job]) -> None:
    """Raises if a file cannot be put back or its removal made durable, which leaves the intent to recovery."""
    quiet_from: dict[str, float] = {}

    def take_name(folder: int, step: Step, file: FileRef) -> None:
        if step.work:
            quiet_from[step.item] = set_aside(folder, file, step.work["aside"])
        elif file.is_still(os.stat(file.name, dir_fd=folder, follow_symlinks=False)):
            os.unlink(file.name, dir_fd=folder)
            step.keeps_copy = True
        else:
            raise Deferred(CHANGED)

    def take_file(folder: int, step: Step, file: FileRef) -> None:
        if step.work:
            unlink_aside(folder, file, step.work["aside"], quiet_from[step.item])
            step.keeps_copy = True

    groups = _by_folder(jobs)
    for stage in (take_name, take_file):
        for parent, group in groups:
            if not (ready := pending(group)):
                continue
            with open_folder(*parent) as folder:
                for _, step in ready:
                    assert step.file
                    try:
                        stage(folder, step, step.file)
                    except (Problem, OSError) as error:
                        if step.work:
                            put_back(folder, step.file, step.work["aside"])
                        step.stop(_as_changed(error))
                if stage is take_file:
                    os.fsync(folder)


def _require_writable(folder: int, path: str) -> None:
    if not os.access(".", os.W_OK | os.X_OK, dir_fd=folder, effective_ids=True):
        raise PermissionError(errno.EACCES, f"{path.rstrip('/')} is not writable")


def _as_changed(error: Exception) -> Exception:
    swapped = isinstance(error, OSError) and error.errno in (*SWAPPED, errno.EAGAIN)
    return Deferred(CHANGED) if swapped else error


def _by_folder(jobs: Sequence[Job]) -> Iterable[tuple[tuple[str, str], list[Job]]]:
    groups: dict[tuple[str, str], list[Job]] = {}
    for job in jobs:
        if file := job[0].file:
            groups.setdefault(file.parent, []).append(job)
    return groups.items()
