"""Writes a vault copy back as a new file. It appears whole or not at all, and never takes another file's place."""

import os
from contextlib import suppress

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import find_file, match_owner, open_file, open_folder, rename_to_new, require_mounted
from retentiond.enforce.edit_recovery import carrying
from retentiond.records.steps import Step
from retentiond.records.vault import CHUNK, Vault, VaultItem

EXISTS = Deferred("a file is there already", "use --replace, which vaults it first, or --to")


def revive(step: Step, item: VaultItem, vault: Vault) -> None:
    """The step's `file` says where. The folder is left to be synced by the caller."""
    assert step.file and step.work
    draft, placed = step.work["draft"], False
    try:
        with open_folder(*step.file.parent, create=True) as folder:
            try:
                with open_file(folder, draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as descriptor:
                    _fill(descriptor, item, vault, folder)
                with carrying(step.work):
                    rename_to_new(folder, draft, step.file.name)
                    placed = True
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)
        step.outcome = "done"
    except FileExistsError:
        step.stop(EXISTS)
    except (Problem, OSError) as error:
        if placed:
            raise  # Its hash has not moved yet, so the intent must stay for recovery.
        step.stop(error)


def finish_restore(step: Step) -> None:
    assert step.file and step.work
    require_mounted(step.file.root)
    with suppress(FileNotFoundError, NotADirectoryError), open_folder(*step.file.parent) as folder:
        with suppress(FileNotFoundError):
            os.unlink(step.work["draft"], dir_fd=folder)
        os.fsync(folder)
    found = find_file(step.file.root, step.file.relative)
    arrived = found is not None and (found.size, found.mtime_ns) == (step.file.size, step.file.mtime_ns)
    if arrived:
        with carrying(step.work):
            pass
    step.outcome = "done" if arrived else "interrupted"


def holds_the_same(root: str, relative: str, item: VaultItem, vault: Vault) -> bool:
    parent, _, name = relative.rpartition("/")
    with open_folder(root, parent) as folder, open_file(folder, name) as descriptor:
        if os.fstat(descriptor).st_size != item.size:
            return False
        with open(descriptor, "rb", CHUNK, closefd=False) as stream:
            return all(stream.read(len(chunk)) == chunk for chunk in vault.read(item))


def _fill(descriptor: int, item: VaultItem, vault: Vault, folder: int) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.writelines(vault.read(item))
    match_owner(descriptor, folder)
    os.fchmod(descriptor, item.mode & 0o777)
    os.utime(descriptor, ns=(item.mtime_ns, item.mtime_ns))
    os.fsync(descriptor)
