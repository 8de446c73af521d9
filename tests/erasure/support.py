"""A sample install with transcripts, a memory index and a Gateway that can be paused."""

import json
import sys
import uuid

import zstandard

from retentiond.openclaw.sample import opened
from tests.real import scanner
from tests.support.rig import snapshot

TEXT = "marmalade7quixotic9zeppelin"
TABLES = """
CREATE TABLE transcript_events (session_id TEXT, seq INTEGER, event_json TEXT, created_at INTEGER, event_zstd BLOB,
    event_utf8_bytes INTEGER);
CREATE INDEX events_by_session ON transcript_events (session_id);
CREATE TABLE trajectory_runtime_events (session_id TEXT, seq INTEGER, event_json TEXT);
CREATE TABLE memory_index_sources (path TEXT PRIMARY KEY, source TEXT, hash TEXT, mtime REAL);
CREATE TABLE memory_index_chunks (id TEXT, path TEXT, source TEXT, hash TEXT, text TEXT);
CREATE VIRTUAL TABLE memory_index_chunks_fts USING fts5(text, id UNINDEXED, path UNINDEXED);
CREATE TABLE memory_embedding_cache (hash TEXT, embedding BLOB);
CREATE TABLE memory_entry_origins (entry_key TEXT, session_id TEXT);
CREATE TABLE auth_profile_store (store_json TEXT);
"""


def event(text):
    return json.dumps({"type": "message", "message": {"role": "user", "content": text}})


class Scene:
    def __init__(self, rig):
        self.rig, self.sample, self.commands = rig, rig.sample, rig.folder / "commands"
        self.paused = False
        with opened(self.sample.database()) as database:
            database.executescript(TABLES)
        # Stands in for `openclaw`, and notes its arguments.
        rig.openclaw = f"command = {json.dumps(['/bin/sh', '-c', f'echo $* >> {self.commands}', 'openclaw'])}"
        rig.configure()

    def sql(self, statement, *values, path=None):
        with opened(path or self.sample.database()) as database:
            database.execute("PRAGMA secure_delete = OFF")
            return database.execute(statement, values).fetchall()

    def session(self, key, *messages):
        session_id = self.rig.session(key, 1)
        for number, message in enumerate(map(event, messages)):
            plain, packed = (message, None) if len(message) < 1024 else (None, zstandard.compress(message.encode()))
            row = (session_id, number, plain, int(self.rig.ago(2) * 1000), packed, packed and len(message))
            self.sql("INSERT INTO transcript_events VALUES (?, ?, ?, ?, ?, ?)", *row)
        return session_id

    def index(self, path, text):
        name = uuid.uuid4().hex
        self.sql("INSERT OR IGNORE INTO memory_index_sources VALUES (?, 'memory', 'h', 1)", path)
        self.sql("INSERT INTO memory_index_chunks VALUES (?1, ?2, 'memory', ?1, ?3)", name, path, text)
        self.sql("INSERT INTO memory_index_chunks_fts VALUES (?, ?, ?)", text, name, path)
        self.sql("INSERT INTO memory_embedding_cache VALUES (?, x'00')", name)

    def gateway(self):
        fake = self.rig.fake_gateway()
        plain_delete = fake.handlers["sessions.delete"]

        def delete(params):
            answer = plain_delete(params)
            for table in ("transcript_events", "trajectory_runtime_events"):
                self.sql(f"DELETE FROM {table} WHERE session_id = ?", params["expectedSessionId"])
            return answer

        def pause(paused):
            self.paused = paused
            return {"status": "ready", "suspensionId": "one"}

        fake.handlers |= {
            "sessions.delete": delete,
            "gateway.suspend.prepare": lambda _: pause(True),
            "gateway.suspend.resume": lambda _: pause(False),
        }
        return fake

    def sessions(self):
        return {key for (key,) in self.sql("SELECT session_key FROM session_nodes")}

    def find(self, text=TEXT):
        return self.rig.cli("find", "--text", "--json", stdin=text)

    def kinds(self, text=TEXT):
        return {place["kind"] for place in self.find(text).json["places"]}

    def erase(self, *arguments, text=TEXT):
        target = () if "--session" in arguments else ("--text",)
        return self.rig.cli("erase", *target, *arguments, "--yes", "--json", stdin=text)

    def copies(self, text=TEXT):
        return scanner.copies(text, self.rig.folder)

    def state(self):
        return snapshot(self.sample.state_dir)

    def killed_erase(self, point):
        program = [sys.executable, "-m", "tests.erasure.killing", point]
        return [*program, "erase", "--text", "--yes", "--config", str(self.rig.config)]
