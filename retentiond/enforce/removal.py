"""Removes files, with their rows and read-cache copies, after a verified vault copy where one is due."""

import errno
import os
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import FileRef, file_in, find_file, open_file, open_folder
from retentiond.enforce.effect import CHANGED, Job, pending
from retentiond.enforce.journal import Journal
from retentiond.enforce.leases import leased, writer_is_waiting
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
                    step.stop(error)
        for verdict, step in jobs:
            if verdict.file is None and verdict.row and verdict.action == "vault":
                # Its file is gone, so the row's blob is what comes back as a file.
                root = os.path.realpath(os.path.dirname(verdict.item))
                blob = FileRef(root, verdict.row.name, 0, verdict.row.size, verdict.row.created_at * 1_000_000, 0)
                self._journal.plan_copy(step, blob, verdict.subject, verdict.undo)

    def perform(self, jobs: Sequence[Job]) -> None:
        self._copy_all([job for job in jobs if job[1].copy])
        self._remove_cached_copies(pending(jobs))
        for parent, group in _by_folder(pending(jobs)):
            try:
                with open_folder(*parent) as folder:
                    for _, step in group:
                        _remove_file(folder, step)
                    os.fsync(folder)
            except OSError as error:
                for _, step in pending(group):
                    step.stop(error)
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

    def _remove_cached_copies(self, jobs: Sequence[Job]) -> None:
        """These go first: once the archive is gone, nothing says which copy was its."""
        packed = [step for verdict, step in jobs if verdict.layer == "archives" and step.item.endswith(".zst")]
        copies = read_cache.cached_copies(self._install.state_dir, []) if packed else {}
        if not copies:
            return
        spellings = {folder: read_cache.spellings(folder) for folder in {os.path.dirname(step.item) for step in packed}}
        for step in packed:
            folder, name = os.path.split(step.item)
            for copy in (
                copy for digest in read_cache.hashes_of(spellings[folder], name) for copy in copies.get(digest, ())
            ):
                try:
                    with suppress(FileNotFoundError), open_folder(copy.root) as cache:
                        os.unlink(copy.name, dir_fd=cache)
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
    untouched = False
    if step.file:
        with open_folder(step.file.root):  # An unmounted root must not pass for an empty one.
            pass
        with suppress(FileNotFoundError, NotADirectoryError), open_folder(*step.file.parent) as folder:
            if step.work and file_in(folder, step.file.root, step.work["aside"]):
                _put_back(folder, step.work["aside"], step.file.name)
        now = find_file(step.file.root, step.file.relative)
        untouched = now is not None and now[:5] == step.file[:5]
    whole = step.copy is not None and vault.is_whole(step.copy)
    if untouched or (step.copy and not whole):
        step.outcome = "interrupted"
    else:
        # A row may be left, which the next pass takes as an archive of its own.
        step.outcome, step.keeps_copy = "done" if step.file else "unconfirmed", True


def _remove_file(folder: int, step: Step) -> None:
    assert step.file
    try:
        if step.work:
            _remove_despite_writers(folder, step.file, step.work["aside"])
        elif step.file.is_still(os.stat(step.file.name, dir_fd=folder, follow_symlinks=False)):
            os.unlink(step.file.name, dir_fd=folder)
        else:
            raise Deferred(CHANGED)
        step.keeps_copy = True
    except (Problem, OSError) as error:
        step.stop(_as_changed(error))


def _remove_despite_writers(folder: int, file: FileRef, aside: str) -> None:
    """Take the name away first and look afterwards, so that what is unlinked is exactly what was copied."""
    with open_file(folder, file.name) as descriptor, leased(descriptor, against_readers=False) as lease:
        if lease == "busy":
            raise Deferred("it is open for writing")
        if not file.is_still(os.fstat(descriptor)):
            raise Deferred(CHANGED)
        os.rename(file.name, aside, src_dir_fd=folder, dst_dir_fd=folder)
        try:
            taken = file_in(folder, file.root, aside)
            if taken is None or taken[2:5] != file[2:5] or (lease == "held" and writer_is_waiting(descriptor)):
                raise Deferred(CHANGED)
            os.unlink(aside, dir_fd=folder)
        except (Problem, OSError):
            _put_back(folder, aside, file.name)
            raise


def _put_back(folder: int, aside: str, name: str) -> None:
    """If a writer has taken the name meanwhile, both files stay."""
    stem, extension = os.path.splitext(name)
    for candidate in (name, f"{stem}-kept-{aside[-8:]}{extension}"):
        with suppress(FileExistsError):
            os.link(aside, candidate, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
        if os.path.samestat(*(os.stat(one, dir_fd=folder, follow_symlinks=False) for one in (aside, candidate))):
            os.fsync(folder)
            os.unlink(aside, dir_fd=folder)
            return


def _require_writable(folder: int, path: str) -> None:
    if not os.access(".", os.W_OK | os.X_OK, dir_fd=folder, effective_ids=True):
        raise PermissionError(errno.EACCES, f"{path.rstrip('/')} is not writable")


def _as_changed(error: Exception) -> Exception:
    swapped = isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.ELOOP, errno.EINVAL, errno.EAGAIN)
    return Deferred(CHANGED) if swapped else error


def _by_folder(jobs: Sequence[Job]) -> Iterator[tuple[tuple[str, str], list[Job]]]:
    filed = sorted(((verdict.file.parent, number) for number, (verdict, _) in enumerate(jobs) if verdict.file))
    for parent, group in groupby(filed, key=lambda pair: pair[0]):
        yield parent, [jobs[number] for _, number in group]
