"""Takes erased names and text out of retentiond's own records."""

import os
from contextlib import suppress

from sqlalchemy import select

from retentiond.base.folders import read_file
from retentiond.enforce.gate import Gate
from retentiond.erasure.needle import Needle
from retentiond.memory.limits import MAX_FILE_BYTES
from retentiond.openclaw.install import Install
from retentiond.records.catalog import unmark_restored
from retentiond.records.database import get_value, set_value
from retentiond.records.schema import meta, restored, unpack, watched


def forget_names(gate: Gate, needle: Needle) -> int:
    """Returns how many ledger entries lost their name. Erase's own entries are among them."""
    records = gate.records

    def is_erased(item: bytes) -> bool:
        # Without its row, a file that is still there would age or raise alarms differently.
        return needle.is_in(item) and not os.path.lexists(unpack(item))

    with records.database.writing() as connection:
        unmark_restored(
            connection, [unpack(one) for one in connection.scalars(select(restored.c.item)) if is_erased(one)]
        )
        gone = [unpack(item) for item in connection.scalars(select(watched.c.item)) if is_erased(item)]
        for name in connection.scalars(select(meta.c.name).where(meta.c.name.startswith("read-cache:"))).all():
            noted = get_value(connection, name)
            set_value(connection, name, {digest: one for digest, one in noted.items() if not needle.is_in_name(one)})
    records.baselines.forget(gone)
    blanked = records.ledger.blank(needle.is_in_name, gate.clock.now(), gate.timekeeper.vault_clock)
    records.database.scrub()
    return blanked


def renew_baseline(gate: Gate, install: Install, item: str) -> None:
    """Swap a file's last seen text for what it holds now. With none, its next overwrite could not be undone."""
    baselines = gate.records.baselines
    if os.path.lexists(baselines.text_path(item)):
        baselines.drop_text(item)
        if inside := install.workspace_of(item):
            with suppress(OSError):
                baselines.store_text(item, read_file(*inside[0].locate(inside[1]), MAX_FILE_BYTES)[0])
