import bz2
import gzip
import io
import lzma
import os
import random
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from retentiond.erasure import streams
from retentiond.erasure.terms import dead_terms, words_of
from retentiond.openclaw import read_cache
from retentiond.openclaw.sample import write
from tests.erasure.support import TEXT, event


def filler(size, seed=1):
    """Text that compresses, though not to within one page."""
    return random.Random(seed).randbytes(size // 2).hex()


def test_it_names_every_kind_of_place_and_changes_nothing(scene, rig):
    rig.note(40, f"- {TEXT}\n")
    rig.run("notes")
    rig.stop()
    rig.write("MEMORY.md", f"- {TEXT.upper()}\n")
    rig.write(f"projects/{TEXT}.txt", "Nothing.", agent="work")
    rig.write("projects/saved.txt", TEXT.encode("utf-16"))
    rig.archive(1, text=TEXT)
    scene.session("agent:main:long", filler(4000) + TEXT)
    scene.index("MEMORY.md", TEXT)
    sessions = scene.sample.sessions_dir()
    write(sessions / f"cold/{'0' * 64}.jsonl.zst", zstandard.compress(TEXT.encode()), 0)
    write(sessions.parent / "session-sqlite-import-archive/a.b.jsonl.imported-1", TEXT, 0)
    write(Path(read_cache.SYSTEM_TEMP, f"openclaw/session-archive-read-cache/{'0' * 32}-1-1.jsonl"), TEXT, 0)
    write(rig.folder / "logs/gateway.1.log.gz", gzip.compress(TEXT.encode()), 0)
    scene.sample.config["logging"] = {"file": str(rig.folder / "logs/gateway.log")}
    scene.sample.save_config()
    before = scene.state()

    found, readable = scene.find(), rig.cli("find", "--text", stdin=f"\ufeff{TEXT}\r\n")

    assert (found.code, found.json["answer"], readable.code) == (1, "found", 1)
    assert {place["kind"] for place in found.json["places"]} - {"terms"} == {
        *("memory", "name", "workspace", "archive", "transcript", "derived", "pages"),
        *("cold", "original", "cache", "log", "vault"),
    }
    assert TEXT not in (found.out + found.err + readable.out + readable.err).lower()
    assert scene.state() == before


def test_an_aged_note_is_found_in_the_vault_and_can_be_restored(scene, rig):
    note = rig.note(40, f"- {TEXT}\n")
    rig.run("notes")
    [place] = scene.find().json["places"]
    assert (place["kind"], place["item"]) == ("vault", str(note))
    assert rig.cli("restore", place["ledger_id"]).code == 0
    assert TEXT in note.read_text()


@pytest.mark.parametrize("size", [1500, 30_000, 3_000_000])
def test_a_compressed_row_is_found_alive_and_in_free_pages(scene, size):
    spare = scene.session("agent:main:other", filler(20_000, 3))
    session_id = scene.session("agent:main:long", filler(size) + TEXT + filler(500, 2))
    assert TEXT.encode() not in scene.sample.database().read_bytes()
    assert "transcript" in scene.kinds()
    # The first page to be freed is overwritten with the list of free pages.
    for name in (spare, session_id):
        scene.sql("DELETE FROM transcript_events WHERE session_id = ?", name)
    assert scene.kinds() == {"pages"}


def test_a_row_that_only_the_log_still_holds_is_found(scene):
    with closing(sqlite3.connect(scene.sample.database(), isolation_level=None)) as gateway:
        gateway.execute("PRAGMA secure_delete = ON")
        packed = zstandard.compress(event(filler(20_000) + TEXT + filler(500, 2)).encode())
        gateway.execute("INSERT INTO transcript_events (event_zstd) VALUES (?)", (packed,))
        gateway.execute("DELETE FROM transcript_events")
        assert [place["item"] for place in scene.find().json["places"]] == [f"{scene.sample.database()}-wal"]


def test_a_dead_term_is_found_though_no_byte_search_or_query_shows_it(scene):
    for text in (TEXT[:-3] + "aaa", TEXT):
        scene.sql("INSERT INTO memory_index_chunks_fts (text) VALUES (?)", f"{TEXT[:-3]}aaa {text}")
    scene.sql("DELETE FROM memory_index_chunks_fts WHERE rowid = 2")
    scene.sql("VACUUM")
    assert TEXT.encode() not in scene.sample.database().read_bytes()
    assert scene.kinds() == {"terms"}


def test_dead_terms_are_told_from_live_ones_in_a_large_index():
    words = [random.Random(number).randbytes(5).hex() for number in range(6000)]
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.execute("CREATE VIRTUAL TABLE t USING fts5(x)")
        for start in range(0, len(words), 2000):
            database.execute("INSERT INTO t VALUES (?)", (" ".join(words[start : start + 2000]),))
        database.execute("DELETE FROM t WHERE rowid = 1")
        for number in range(0, len(words), 97):
            assert dead_terms(database, "t", words_of(words[number])) == (number < 2000)
        assert dead_terms(database, "t", words_of(f"{words[0]} neverstored")) == 0


@pytest.mark.parametrize("apart", [False, True])
def test_git_history_is_searched_with_its_unreachable_objects(scene, rig, apart):
    git = ["git", "-C", str(rig.workspace)]
    subprocess.run([*git, "init", "-q", *[f"--separate-git-dir={rig.folder}/history"] * apart], check=True)
    assert scene.find().code == 0
    subprocess.run([*git, "hash-object", "-w", "--stdin"], input=(filler(900) + TEXT).encode(), check=True)
    assert scene.kinds() == {"git"}


def zipped(data):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", data)
    return stream.getvalue()


PACKERS = {
    "plain": bytes,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "zstd": zstandard.compress,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
}
# Amid varied text, since a short or repetitive one is stored as it is, and would be found without unpacking.
BURIED = f"{filler(4000)} {TEXT} {filler(4000, 2)}".encode()


def test_a_vaulted_archive_is_found_and_erased(scene, rig):
    archive = rig.archive(20, text=BURIED.decode())
    assert TEXT.encode() not in archive.read_bytes()
    rig.run("archives")
    rig.stop()
    assert [(place["kind"], place["item"]) for place in scene.find().json["places"]] == [("vault", str(archive))]
    assert scene.copies() and scene.erase().code == 0
    assert not rig.vaulted() and not scene.copies()


@pytest.mark.parametrize("outer", ["plain", "zstd", "gzip", "zip"])
@pytest.mark.parametrize("inner", PACKERS)
def test_no_packing_gives_a_clean_answer_and_the_vault_hides_nothing(scene, rig, outer, inner):
    rig.write("saved/copy", PACKERS[outer](PACKERS[inner](BURIED)))
    in_place = scene.find().json["answer"]
    assert in_place in (("found",) if outer == "plain" or inner in ("plain", "utf-16") else ("found", "incomplete"))
    rig.configure('[[files]]\nmatch = "saved/*"\nkeep = "1s"')
    rig.clock.advance(600)
    rig.run("files")
    assert rig.vaulted() and scene.find().json["answer"] == in_place


@pytest.mark.parametrize("packing", ["plain", "gzip", "zstd"])
def test_a_database_that_is_packed_or_vaulted_is_never_called_clean(scene, rig, packing):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE notes AS SELECT 'Its rows are split over pages.' AS body")
        rig.write("saved/copy", PACKERS[packing](database.serialize()))
    assert scene.find().json["answer"] == ("clean" if packing == "plain" else "incomplete")
    rig.configure('[[files]]\nmatch = "saved/*"\nkeep = "1s"')
    rig.clock.advance(600)
    rig.run("files")
    assert rig.vaulted() and scene.find().json["answer"] == "incomplete"


@pytest.mark.parametrize("damage", ["cut", "bomb", "link", "database", "gzip"])
def test_a_place_that_cannot_be_read_makes_the_answer_incomplete(scene, rig, damage, monkeypatch):
    path = scene.sample.sessions_dir() / "x.jsonl.zst"
    if damage == "cut":
        path.write_bytes(zstandard.compress(filler(9000).encode())[:-50])
    elif damage == "gzip":
        path.write_bytes(gzip.compress(filler(9000).encode())[:-50])
    elif damage == "bomb":
        monkeypatch.setattr(streams, "expansion_limit", lambda size: 1 << 20)
        path.write_bytes(zstandard.compress(bytes(64 << 20)))
    elif damage == "link":
        (rig.workspace / "MEMORY.md").symlink_to(write(rig.folder / "outside.md", TEXT, 0))
    else:
        scene.sample.database().write_bytes(b"Not a database." * 400)
    result = scene.find()
    assert (result.code, result.json["answer"], result.json["places"]) == (1, "incomplete", [])


def test_pipes_odd_names_and_links_do_no_harm(scene, rig):
    os.mkfifo(rig.workspace / "memory/pipe.md")
    (rig.workspace / "tools").symlink_to(write(rig.folder / "outside/file", TEXT, 0).parent)
    assert scene.find().json["answer"] == "clean"
    assert scene.find().json["links_not_followed"] == [str(rig.workspace / "tools")]
    rig.write(os.fsdecode(b"memory/\xff\x1b[2J\n.md"), TEXT)
    result = rig.cli("find", "--text", stdin=TEXT)
    assert "Found: it is in 1 place" in result.out
    assert "\x1b" not in result.out


def test_no_connection_is_open_while_a_database_is_read_raw(scene, rig, monkeypatch):
    rig.run("notes")
    rig.stop()
    opened, read = [], os.pread

    def watched(descriptor, *arguments):
        name = os.readlink(f"/proc/self/fd/{descriptor}")
        if name.endswith(".sqlite"):
            opened.append(sum(os.path.realpath(one) == name for one in Path("/proc/self/fd").iterdir()))
        return read(descriptor, *arguments)

    monkeypatch.setattr(os, "pread", watched)
    assert scene.erase().code == 0
    assert set(opened) == {1}


@pytest.mark.parametrize("command", ["find", "erase"])
@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [(["--text", TEXT], ""), ([], ""), (["--text"], " \n"), (["--text"], "x" * 1001), (["--session", "nobody"], "")],
)
def test_a_wrong_target_is_refused_without_being_repeated(rig, command, arguments, stdin):
    result = rig.cli(command, *arguments, stdin=stdin)
    assert result.code == 2
    assert TEXT not in result.out + result.err
