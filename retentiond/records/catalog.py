"""What the vault holds, and what has been restored from it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from retentiond.base.stamps import StampCache
from retentiond.records.database import Database
from retentiond.records.schema import pack, restored, unpack, vault
from retentiond.records.vault import VaultItem

_PAGE = 500


class Shelf(NamedTuple):
    """The items whose `undo` comes from one and the same setting."""

    layer: str
    agent: str
    rule: str
    items: int
    oldest_clock: float
    least_undo: float


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache = StampCache()
        self._files = (database.path, f"{database.path}-wal")

    def items(
        self, *, since: float | None = None, item: str | None = None, entry_id: int | None = None
    ) -> Iterator[VaultItem]:
        """Oldest first."""
        conditions = [vault.c.at >= since] if since is not None else []
        conditions += [vault.c.item == pack(item)] if item is not None else []
        conditions += [vault.c.entry_id == entry_id] if entry_id is not None else []
        return self._select(conditions)

    def names(self, layer: str) -> set[str]:
        with self._database.reading() as connection:
            return set(map(unpack, connection.scalars(select(vault.c.item).where(vault.c.layer == layer))))

    def tokens(self) -> set[str]:
        with self._database.reading() as connection:
            return set(connection.scalars(select(vault.c.token)))

    def shelves(self) -> list[Shelf]:
        def read() -> list[Shelf]:
            place = (vault.c.layer, vault.c.agent, vault.c.rule)
            query = select(*place, func.count(), func.min(vault.c.clock), func.min(vault.c.least_undo)).group_by(*place)
            with self._database.reading() as connection:
                return [Shelf(*row) for row in connection.execute(query)]

        return self._cache.get("shelves", self._files, read, margin=2.0)

    def on_shelf(self, shelf: Shelf, *, clock: float | None = None, undo: float = 0.0) -> Iterator[VaultItem]:
        """All its items, or with `clock` only those that have had both their own period and `undo` by then."""
        ripe = [] if clock is None else [vault.c.clock <= clock - undo, vault.c.clock + vault.c.least_undo <= clock]
        return self._select([*_of(shelf), *ripe])

    def lengthen(self, shelf: Shelf, undo: float) -> None:
        with self._database.writing() as connection:
            connection.execute(update(vault).where(*_of(shelf), vault.c.least_undo < undo).values(least_undo=undo))

    def restored(self) -> dict[str, float]:
        """When each restored item came back, which starts its `keep` period anew."""

        def read() -> dict[str, float]:
            with self._database.reading() as connection:
                return {unpack(item): at for item, at in connection.execute(select(restored))}

        return self._cache.get("restored", self._files, read, margin=2.0)

    def restored_among(self, items: Sequence[str]) -> dict[str, float]:
        """The same for one batch, and never from the cache."""
        with self._database.reading() as connection:
            if not _any_restored(connection):
                return {}
            rows = connection.execute(select(restored).where(restored.c.item.in_([pack(item) for item in items])))
            return {unpack(item): at for item, at in rows}

    def _select(self, conditions: list[ColumnElement[bool]]) -> Iterator[VaultItem]:
        columns = select(vault.c.entry_id, vault.c.clock, vault.c.least_undo, vault.c.header)
        # The ids first, because a page of a shelf in their order would sort the whole shelf each time.
        with self._database.reading() as connection:
            ids = sorted(connection.scalars(select(vault.c.entry_id).where(*conditions)))
        for start in range(0, len(ids), _PAGE):
            with self._database.reading() as connection:
                page = columns.where(vault.c.entry_id.in_(ids[start : start + _PAGE])).order_by(vault.c.entry_id)
                rows = connection.execute(page).all()
            for entry_id, clock, least_undo, header in rows:
                yield VaultItem.from_header(json.loads(header), entry_id=entry_id, clock=clock, least_undo=least_undo)


def add_items(connection: Connection, items: Sequence[VaultItem]) -> None:
    def row(item: VaultItem) -> dict[str, Any]:
        same = ("entry_id", "token", "layer", "agent", "rule", "at", "clock", "least_undo")
        return {name: getattr(item, name) for name in same} | {
            "item": pack(item.item),
            "header": json.dumps(item.header()),
        }

    if items:
        connection.execute(insert(vault), [row(item) for item in items])


def drop_items(connection: Connection, entry_ids: Sequence[int]) -> None:
    if entry_ids:
        connection.execute(delete(vault).where(vault.c.entry_id == bindparam("id")), [{"id": one} for one in entry_ids])


def mark_restored(connection: Connection, items: Sequence[str], now: float) -> None:
    if items:
        connection.execute(
            insert(restored).prefix_with("OR REPLACE"), [{"item": pack(item), "at": now} for item in items]
        )


def unmark_restored(connection: Connection, items: Sequence[str]) -> None:
    if items and _any_restored(connection):
        names = [{"name": pack(item)} for item in items]
        connection.execute(delete(restored).where(restored.c.item == bindparam("name")), names)


def _any_restored(connection: Connection) -> bool:
    return connection.execute(select(restored.c.at).limit(1)).first() is not None


def _of(shelf: Shelf) -> list[ColumnElement[bool]]:
    return [vault.c.layer == shelf.layer, vault.c.agent == shelf.agent, vault.c.rule == shelf.rule]
