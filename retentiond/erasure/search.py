"""Looks through every place where a text or a session can lie. It changes nothing, and never asks OpenClaw."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain

from retentiond.base.errors import Problem, describe
from retentiond.base.folders import FileRef, open_file, open_folder
from retentiond.erasure import git_history, pages, streams, terms
from retentiond.erasure.ownership import is_copy
from retentiond.erasure.places import Place, Result
from retentiond.erasure.rows import RowSearch
from retentiond.erasure.target import Target, file_content
from retentiond.erasure.territory import Territory
from retentiond.layers.world import World
from retentiond.openclaw import lineage, tables, transcripts
from retentiond.openclaw.database import connect
from retentiond.openclaw.schema import full_text_tables, stored_tables

Advance = Callable[[int], None]


def search(target: Target, world: World, advance: Advance = lambda done: None) -> Result:
    """`advance` is told how many bytes have been read."""
    return _Search(target, world, advance).run()


def expected_bytes(world: World) -> int:
    """For a progress bar. A database is read twice: by row, and by page."""
    files = Territory(world).files(Result())
    return sum(file.size * (2 if file.name.endswith(".sqlite") else 1) for file in files)


class _Search:
    def __init__(self, target: Target, world: World, advance: Advance) -> None:
        self._target, self._world, self._report = target, world, advance
        self._territory = Territory(world)
        self._result = Result(roots=self._territory.roots)
        self._done = 0

    def run(self) -> Result:
        # The ledger's file is read raw too. Its pool connects again when it is next used.
        self._world.records.database.close()
        databases, logs = [], {}
        with ExitStack() as opened:
            parent, folder = None, -1
            for file in self._territory.files(self._result):
                self._result.files += 1
                self._result.size += file.size
                if file.name.endswith("-wal"):
                    logs[file.path] = file
                    continue
                with self._reading(file.path):
                    if file.parent != parent:
                        opened.close()
                        parent = None
                        folder, parent = opened.enter_context(open_folder(*file.parent)), file.parent
                    if self._file(folder, file):
                        databases.append(file)
        for file in databases:
            logs.pop(f"{file.path}-wal", None)
            self._database(file)
        for file in logs.values():
            self._pages(file, self._territory.place_of(file), pages.LiveFrames())
        for git_dir in self._territory.git_dirs:
            with self._reading(git_dir):
                if git_history.has_objects(git_dir):
                    self._stream(Place("git", git_dir), git_history.objects(git_dir))
        cause = "it records no session key, so it may be a copy; search for its id, or for a text"
        self._result.unread += [(f"the transcript {name}", cause) for name in sorted(self._target.unattributed)]
        self._result.places.sort(key=lambda place: (place.kind, place.item, place.table or "", place.owner or ""))
        return self._result

    def _file(self, folder: int, file: FileRef) -> bool:
        """True for a database, which is searched later."""
        needle = self._target.needle
        with open_file(folder, file.name) as descriptor, open(descriptor, "rb", buffering=0, closefd=False) as stream:
            named = needle.is_in_name(file.relative)
            start = os.pread(descriptor, 16, 0)
            if file.path in self._territory.databases or (start == streams.DATABASE and not tables.is_lock(file.name)):
                return file.size > 0
            count, first = 0, b""
            try:
                chunks = streams.content(stream, file.size)
                first = next(chunks, b"")
                for found in needle.counts(chain([first], chunks)):
                    count += found
                    if file.size > streams.CHUNK:
                        self._report(self._done + stream.tell())
            finally:
                self._advance(file.size)
                if count or named or streams.is_skippable(start):
                    self._add_file(file, first, count, named)
        return False

    def _add_file(self, file: FileRef, start: bytes, count: int, named: bool) -> None:
        place = self._territory.place_of(file)
        if place.stored:
            named = any(map(self._target.needle.is_in_name, (place.item, *place.stored.subject.names)))
        # A transcript is a copy of its session wherever it lies, and whatever it is called.
        if place.owner is None and (place.kind in ("cache", "cold", "original") or transcripts.is_transcript(start)):
            place.owner = transcripts.id_in_header(start)
        elif place.kind in ("memory", "vault") and (source := lineage.hook_note_source(start)):
            place.owner = source[1]
        if named and not count and place.kind in ("memory", "workspace"):
            place.kind = "name"
        place.count = count + named
        promoted = self._target.promoted if place.kind == "sidecar" else None
        self._add(place, quotes=bool(promoted and any(promoted.counts(file_content(file.root, file.relative)))))

    def _database(self, file: FileRef) -> None:
        ours = file.path == self._world.records.database.path
        agent = self._territory.databases.get(file.path)
        whole = Place("ledger" if ours else "database" if agent is None else "pages", file.path, agent=agent or "")
        frames = pages.LiveFrames()
        with self._reading(file.path), connect(file.path) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("BEGIN")
            if database.execute("PRAGMA encoding").fetchone()[0] != "UTF-8":
                raise Problem("its text is not stored as UTF-8")
            rows = RowSearch(database, self._target.needle, self._advance)
            frames, indexes = rows.frames, full_text_tables(database)
            for table in stored_tables(database):
                owner = tables.OTHER.owner if agent is None else tables.role_of(table).owner
                promoted = self._target.promoted if table == tables.TRAJECTORY else None
                quoting = RowSearch(database, promoted, self._advance).hits(table, owner) if promoted else ()
                for name, count in rows.hits(table, owner).items():
                    kind = whole.kind if agent is None else tables.kind_of_row(table, name)
                    if agent is not None and table.rpartition("_")[0] in indexes and table.endswith(("_data", "_idx")):
                        kind = "terms"
                    self._add(replace(whole, kind=kind, table=table, owner=name, count=count), quotes=name in quoting)
            for table in indexes if self._target.words else ():
                count = terms.dead_terms(database, table, self._target.words)
                self._add(replace(whole, kind=whole.kind if agent is None else "terms", table=table, count=count))
            self._result.unread += [(f"{file.path} ({table})", cause) for table, cause in rows.damaged.items()]
        self._pages(file, whole, frames)
        self._pages(file._replace(relative=f"{file.relative}-wal"), replace(whole, item=f"{file.path}-wal"), frames)

    def _pages(self, file: FileRef, place: Place, frames: pages.LiveFrames) -> None:
        needle = self._target.needle if place.kind == "ledger" else self._target.leftovers
        if needle:
            with self._reading(file.path), open_folder(*file.parent) as folder, open_file(folder, file.name) as opened:
                count = pages.Pages(opened, frames, self._advance).count(needle)
                self._add(replace(place, count=count))

    def _stream(self, place: Place, chunks: Iterable[bytes]) -> None:
        try:
            for count in self._target.needle.counts(chunks):
                place.count += count
        finally:
            self._add(place)

    def _add(self, place: Place, *, quotes: bool = False) -> None:
        if place.count:
            place.copy = quotes or is_copy(place, self._target, self._world)
            self._result.places.append(place)

    def _advance(self, size: int) -> None:
        self._done += size
        self._report(self._done)

    @contextmanager
    def _reading(self, item: str) -> Iterator[None]:
        try:
            with suppress(FileNotFoundError):
                yield
        except (Problem, OSError) as error:
            self._result.unread.append((item, error.reason if isinstance(error, Problem) else describe(error)))
