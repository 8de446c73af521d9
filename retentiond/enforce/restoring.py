"""`restore`: brings items back from the vault, in either mode. The vault keeps its copy."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import FileRef, find_file, open_folder, read_file, require_sound_links
from retentiond.base.periods import DAY
from retentiond.enforce.gate import Gate
from retentiond.enforce.in_place import MAX_EDIT_BYTES
from retentiond.enforce.memory_edits import Content, Purpose, edit, provenance_row
from retentiond.enforce.reviving import EXISTS, holds_the_same, revive
from retentiond.openclaw.provenance import content_hash
from retentiond.openclaw.workspace import SETUP_FILE
from retentiond.records.steps import Step
from retentiond.records.store import Records
from retentiond.records.vault import VaultItem, new_token

IN_PLACE = "it is in place already"
# What `--replace` overwrites is vaulted under this name. It may hold a key, so it does not stay for good.
DISPLACED, _DISPLACED_UNDO = "restore", 30 * DAY
_BATCH = 500


def restore(
    gate: Gate, items: Sequence[tuple[VaultItem, str | None]], *, replace: bool = False
) -> Iterator[tuple[VaultItem, Step]]:
    """Each item comes with an absolute path to write it to, or None for where it was."""
    with gate.journal.exclusive():
        for start in range(0, len(items), _BATCH):
            absent: list[tuple[VaultItem, Step]] = []
            for item, to in items[start : start + _BATCH]:
                step = _plan(item, to)
                try:
                    if _is_absent(step):
                        _plan_provenance(gate, item, step)
                        absent.append((item, step))
                        continue
                    step = _overwrite(gate, item, step, replace=replace)
                except (Problem, OSError) as error:
                    step.stop(error)
                yield item, step
            _create(gate, absent)
            yield from absent


def left_since(records: Records, start: float, *, with_versions: bool) -> list[VaultItem]:
    """One copy of each item that left since a moment: the one that it left as.

    `with_versions` adds the files that were only rewritten, each as it was before the first such change. It never
    undoes a redaction or an earlier restore.
    """
    left: dict[str, VaultItem] = {}
    rewritten: dict[str, VaultItem] = {}
    for item in records.catalog.items(since=start):
        if not item.version:
            left[item.item] = item
        elif item.layer in ("secrets", DISPLACED):
            continue
        elif os.path.lexists(item.item):
            rewritten.setdefault(item.item, item)
        elif item.relative != SETUP_FILE:
            left[item.item] = item
    return list(((rewritten if with_versions else {}) | left).values())


def left_earlier(records: Records, start: float, chosen: Sequence[VaultItem]) -> list[VaultItem]:
    """What also left since that moment, under a name that a later copy takes."""
    tokens = {item.token for item in chosen}
    return [item for item in records.catalog.items(since=start) if not item.version and item.token not in tokens]


def _plan(item: VaultItem, to: str | None) -> Step:
    path, relative = (to, os.path.basename(to)) if to else (item.item, item.relative)
    # Its folder may have been moved, and a link left or changed, since it went.
    root = os.path.realpath(path.removesuffix(relative))
    file = FileRef(root, relative, 0, item.size, item.mtime_ns, 0)
    work = {"draft": f".retentiond-{new_token()}", "provenance": None}
    reason = f"asked for, from entry {item.entry_id}"
    return Step(
        "restore", item.layer, item.agent, to or item.item, reason, item.size, file, work, {"entry": item.entry_id}
    )


def _is_absent(step: Step) -> bool:
    assert step.file
    if not os.path.isdir(step.file.root):
        require_sound_links(step.item)
        # `memory` or `sessions` may have gone with its last file. If more is missing, a disk may be unmounted.
        parent, name = os.path.split(step.file.root)
        if name not in ("memory", "sessions") or not os.path.isdir(parent):
            raise Problem(f"the folder {step.file.root} is gone", "put it back, or use --to")
        with open_folder(parent, name, create=True):
            pass
    return not os.path.lexists(step.file.path)


def _plan_provenance(gate: Gate, item: VaultItem, step: Step) -> None:
    """An aged note comes back as it left, and its hash with it. An earlier version needs the hash moved."""
    assert step.file and step.work
    if not item.version or item.size > MAX_EDIT_BYTES or step.item != item.item:
        return
    install = gate.world().install
    found = install.workspace_of(step.file.path)
    if row := provenance_row(install, found[0] if found else None, step.file.path):
        step.work["provenance"] = [*row, None, content_hash(b"".join(gate.records.vault.read(item)))]


def _overwrite(gate: Gate, item: VaultItem, step: Step, *, replace: bool) -> Step:
    assert step.file
    root, relative = step.file.root, step.file.relative
    if find_file(root, relative) is None:
        raise Deferred("something that is not a regular file has its name", "use --to")
    if holds_the_same(root, relative, item, gate.records.vault):
        raise Deferred(IN_PLACE)
    if not replace:
        raise EXISTS
    if item.size > MAX_EDIT_BYTES:
        raise Deferred(f"--replace takes files of up to {MAX_EDIT_BYTES >> 20} MiB", "move the current file away")
    world, (current, file) = gate.world(), read_file(root, relative, MAX_EDIT_BYTES)
    workspace, inside = world.install.workspace_of(file.path) or (None, "")
    content = Content(workspace.item(inside) if workspace else step.item, workspace, inside, file, current)
    patch = (0, len(current), b"".join(gate.records.vault.read(item)))
    purpose = Purpose("replace", DISPLACED, step.reason, _DISPLACED_UNDO)
    return edit(gate, world, content, [patch], purpose, in_warn_too=True)


def _create(gate: Gate, absent: list[tuple[VaultItem, Step]]) -> None:
    steps = [step for _, step in absent]
    if steps:
        with gate.journal.acting(steps):
            for item, step in absent:
                revive(step, item, gate.records.vault)
            for parent in {step.file.parent for step in steps if step.file and step.outcome == "done"}:
                with suppress(FileNotFoundError, NotADirectoryError), open_folder(*parent) as folder:
                    os.fsync(folder)
