"""The hash-chained record of everything that retentiond has done."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update
from sqlalchemy.dialects import sqlite

from retentiond.base.periods import show_time
from retentiond.records.data_dir import Key
from retentiond.records.database import Database, get_value, set_value
from retentiond.records.schema import entries, pack, unpack
from retentiond.records.steps import Step

_FIRST_SEAL = bytes(16)
# Compiled once and given rows in column order, which takes half the time of named values.
_APPEND = str(insert(entries).compile(dialect=sqlite.dialect()))
_SHOWN = ("id", "at", "action", "outcome", "layer", "agent", "item", "reason", "bytes", "detail", "seal")
_PAGE = 5000
_MAX_FAULTS = 100


class Entry(NamedTuple):
    id: int
    at: float
    action: str
    outcome: str
    layer: str
    agent: str
    item: str | None  # None once `erase` has blanked it.
    reason: str
    size: int
    detail: dict[str, Any]
    seal: str

    def fields(self) -> dict[str, Any]:
        """As `ledger --json` prints it."""
        return dict(zip(_SHOWN, (self.id, show_time(self.at), *self[2:]), strict=True))


@dataclass
class Verification:
    rows: int = 0
    head: str = ""
    faults: list[str] = field(default_factory=list)


class Ledger:
    def __init__(self, database: Database, key: Key) -> None:
        self._database, self._key = database, key

    def append(self, connection: Connection, steps: Sequence[Step], now: float, clock: float) -> None:
        """Chain the steps on, and give each its entry's id."""
        last, seal = _head(connection)
        rows = []
        for step in steps:
            last += 1
            item = pack(step.item)
            reason = f"{step.reason}; {step.cause}" if step.cause else step.reason
            detail = json.dumps(step.detail) if step.detail else ""
            sealed = (last, float(now), float(clock), step.action, step.outcome, step.layer, step.agent)
            row = (*sealed, reason.encode(errors="replace").decode(), step.size, detail, self._key.digest(item))
            seal = self._seal(seal, row)
            rows.append((*row, seal, item))
            step.entry_id = last
        if rows:
            connection.exec_driver_sql(_APPEND, rows)
            set_value(connection, "head", [last, seal.hex()])

    def head(self) -> str:
        """`<id>:<seal>` of the last entry. Kept somewhere else, it shows later whether the tail was cut."""
        with self._database.reading() as connection:
            last, seal = _head(connection)
        return f"{last}:{seal.hex()}"

    def entries(
        self,
        *,
        since: float | None = None,
        until: float | None = None,
        newest_first: bool = False,
        ending: str | None = None,
        **equal: Any,
    ) -> Iterator[Entry]:
        """Entries whose columns equal the other arguments, such as `id`, `item`, `layer` or `action`.

        `ending` is a whole name, or the last parts of a path.
        """
        conditions: list[ColumnElement[bool]] = [
            entries.c[name] == (pack(value) if name == "item" else value) for name, value in equal.items()
        ]
        if ending is not None:
            tail = func.substr(entries.c.item, -len(pack(ending)) - 1)
            conditions.append(tail.in_([pack(ending), pack(f"/{ending}")]))
        conditions += [entries.c.at >= since] if since is not None else []
        conditions += [entries.c.at < until] if until is not None else []
        for row in self._rows(conditions, newest_first):
            number, at, _, action, outcome, layer, agent, reason, size, detail, _, seal, item = row
            name = None if item is None else unpack(item)
            yield Entry(
                number, at, action, outcome, layer, agent, name, reason, size, json.loads(detail or "{}"), seal.hex()
            )

    def values_of(self, column: str) -> list[str]:
        with self._database.reading() as connection:
            return sorted(filter(None, connection.scalars(select(entries.c[column]).distinct())))

    def verify(self, heads: Collection[str] = (), progress: Callable[[int], None] = lambda rows: None) -> Verification:
        """Find rows that were edited, removed or reordered, and check heads that were noted earlier."""
        result = Verification(head=self.head())
        last = int(result.head.partition(":")[0])
        trims = [entry.detail for entry in self.entries(action="trim")]
        number, seal = (trims[-1]["through"], bytes.fromhex(trims[-1]["seal"])) if trims else (0, _FIRST_SEAL)
        blanked = {number for entry in self.entries(action="blank") for number in entry.detail["ids"]}
        wanted = {int(head.partition(":")[0]): head for head in (*heads, result.head)}
        unseen = {*heads, result.head} - {f"{number}:{seal.hex()}"}
        start = number
        for row in self._rows([], newest_first=False):
            if row[0] > last and self.head() != result.head:
                break  # The daemon has added rows meanwhile.
            if fault := self._fault(row, number, seal, blanked):
                result.faults.append(fault)
                if len(result.faults) == _MAX_FAULTS:
                    return result
            number, seal = row[0], row[11]
            if number in wanted and isinstance(seal, bytes):
                unseen.discard(f"{number}:{seal.hex()}")
            result.rows += 1
            if result.rows % _PAGE == 0:
                progress(result.rows)
        if number > last:
            result.faults.append(f"entries after {last} are not covered by the recorded head")
        for head in sorted(unseen):
            trimmed = int(head.partition(":")[0]) < start
            cause = "is older than ledger.keep" if trimmed else "is not in the chain: the tail was cut or rewritten"
            result.faults.append(f"head {head} {cause}")
        return result

    def blank(self, matches: Callable[[str], bool], now: float, clock: float) -> int:
        """Forget the names that match. The chain stays whole, and records which rows were blanked."""
        numbers = [entry.id for entry in self.entries() if entry.item is not None and matches(entry.item)]
        if numbers:
            note = Step("blank", "ledger", "", "", "names were erased", detail={"ids": numbers}, outcome="done")
            with self._database.writing() as connection:
                for start in range(0, len(numbers), _PAGE):
                    some = entries.c.id.in_(numbers[start : start + _PAGE])
                    connection.execute(update(entries).where(some).values(item=None))
                self.append(connection, [note], now, clock)
        return len(numbers)

    def last_before(self, clock: float) -> int | None:
        """The last entry of the oldest run of entries that were all made before a reading of the vault's clock."""
        with self._database.reading() as connection:
            young = select(entries.c.id).where(entries.c.clock >= clock).order_by(entries.c.id).limit(1)
            bound = connection.scalar(young) or _head(connection)[0] + 1
            old = select(func.max(entries.c.id)).where(entries.c.id < bound, entries.c.action != "trim")
            last: int | None = connection.scalar(old)
        return last

    def trim(self, through: int, now: float, clock: float) -> None:
        """Drop the oldest entries. A new entry seals the point from which the chain now starts."""
        with self._database.writing() as connection:
            seal = connection.execute(select(entries.c.seal).where(entries.c.id == through)).scalar_one()
            connection.execute(delete(entries).where(entries.c.id <= through))
            detail = {"through": through, "seal": seal.hex()}
            note = Step("trim", "ledger", "", "", "older than ledger.keep", detail=detail, outcome="done")
            self.append(connection, [note], now, clock)

    def _fault(self, row: Sequence[Any], previous: int, seal: Any, blanked: set[int]) -> str | None:
        number, item = row[0], row[12]
        if number != previous + 1:
            return (
                f"entries {previous + 1} to {number - 1} are missing"
                if number > previous
                else f"entry {number} was added"
            )
        if not isinstance(seal, bytes) or self._seal(seal, row[:11]) != row[11]:
            return f"entry {number} was edited or moved"
        if item is None:
            return None if number in blanked else f"the name in entry {number} was blanked, but not by erase"
        intact = isinstance(item, bytes) and self._key.digest(item) == row[10]
        return None if intact else f"the name in entry {number} was edited"

    def _seal(self, previous: bytes, row: Sequence[Any]) -> bytes:
        # `ascii` quotes every field, so no two rows spell the same, and it does not vary with the Unicode version.
        return self._key.digest(previous + ascii(tuple(row)).encode())

    def _rows(self, conditions: list[ColumnElement[bool]], newest_first: bool) -> Iterator[Sequence[Any]]:
        """In pages, so that a slow reader keeps no transaction open."""
        query = select(entries).where(*conditions).order_by(entries.c.id.desc() if newest_first else entries.c.id)
        rest = query
        while True:
            with self._database.reading() as connection:
                page = connection.execute(rest.limit(_PAGE)).all()
            yield from page
            if len(page) < _PAGE:
                return
            rest = query.where(entries.c.id < page[-1][0] if newest_first else entries.c.id > page[-1][0])


def _head(connection: Connection) -> tuple[int, bytes]:
    head = get_value(connection, "head")
    return (head[0], bytes.fromhex(head[1])) if head else (0, _FIRST_SEAL)
