"""The data directory as one object, and the two writes that frame every action: intent, then outcome."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from sqlalchemy import delete, insert, select

from retentiond.records import baselines, catalog
from retentiond.records.data_dir import Key, prepare
from retentiond.records.database import Database
from retentiond.records.ledger import Ledger
from retentiond.records.schema import intents
from retentiond.records.steps import Step
from retentiond.records.vault import Vault, VaultItem

_INTENT_IDS = select(intents.c.id)
_HAS_VAULT = "has-vault"


class Records:
    def __init__(self, data_dir: Path, *, write: bool) -> None:
        self.folder = prepare(data_dir) if write else os.path.realpath(data_dir)
        self.writable = write
        self.key = Key.load(self.folder, create=write)
        self.database = Database(self.folder, write=write)
        self.ledger = Ledger(self.database, self.key)
        self.catalog = catalog.Catalog(self.database)
        self.baselines = baselines.Baselines(self.folder, self.database, self.key)
        self.vault = Vault(self.folder)
        # Only once for each ledger: a vault that is missing later is on a disk that may come back.
        if write and not self.database.value(_HAS_VAULT):
            self.vault.create()
            self.database.store(_HAS_VAULT, True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.database.close()

    def require_vault(self) -> None:
        """Before the first run there is none to miss."""
        if self.database.value(_HAS_VAULT):
            self.vault.require_present()

    def begin(self, steps: Sequence[Step], now: float) -> int:
        """Record the intent durably. If this raises, nothing may be done."""
        with self.database.writing() as connection:
            text = json.dumps([step.to_json() for step in steps], check_circular=False)
            number: int = connection.execute(insert(intents), {"at": now, "steps": text}).lastrowid
        return number

    def unsettled(self, skip: Collection[int] = ()) -> Iterator[tuple[int, float, list[Step]]]:
        with self.database.reading() as connection:
            numbers = [number for number in connection.scalars(_INTENT_IDS) if number not in skip]
            query = select(intents).where(intents.c.id.in_(numbers)).order_by(intents.c.id) if numbers else None
            rows = [] if query is None else connection.execute(query).all()
        for number, at, text in rows:
            yield number, at, [Step.from_json(fields) for fields in json.loads(text)]

    def settle(self, intent: int | None, steps: Sequence[Step], now: float, clock: float) -> None:
        """Turn an intent into entries, and bring everything that depends on the outcome up to date, at one stroke."""
        recorded = [step for step in steps if step.copy or not (step.outcome == "deferred" or step.repeated)]
        done = [step for step in recorded if step.outcome == "done"]
        with self.database.writing() as connection:
            self.ledger.append(connection, recorded, now, clock)
            catalog.add_items(
                connection, [step.copy._replace(entry_id=step.entry_id) for step in recorded if step.copy]
            )
            catalog.drop_items(
                connection, [step.work["entry"] for step in done if step.action == "purge" and step.work]
            )
            catalog.unmark_restored(connection, [step.item for step in done if step.action in ("vault", "remove")])
            catalog.mark_restored(
                connection, [step.item for step in done if step.action in ("restore", "replace")], now
            )
            baselines.mark_own_change(connection, [step.item for step in done if _changed_memory(step)])
            if intent is not None:
                connection.execute(delete(intents).where(intents.c.id == intent))

    def still_holds(self, item: VaultItem) -> bool:
        purging = {
            step.work["entry"]
            for _, _, steps in self.unsettled()
            for step in steps
            if step.action == "purge" and step.work
        }
        return item.entry_id not in purging and any(self.catalog.items(entry_id=item.entry_id))

    def adopt_strays(self, now: float, clock: float) -> None:
        """Take over vault files that the ledger does not know, as after it was lost. Their `undo` starts anew."""
        strays = self.vault.tokens() - self.catalog.tokens()
        strays -= {step.copy.token for _, _, steps in self.unsettled() for step in steps if step.copy}
        found = sorted(filter(None, map(self.vault.identify, strays)), key=lambda item: item.at)
        reason = "found in the vault with no entry"
        steps = [
            Step(
                "adopt",
                item.layer,
                item.agent,
                item.item,
                reason,
                item.size,
                copy=item._replace(clock=clock),
                outcome="done",
            )
            for item in found
        ]
        if steps:
            self.settle(None, steps, now, clock)


def _changed_memory(step: Step) -> bool:
    return step.file is not None and step.action != "restore" and step.layer not in ("archives", "debris")
