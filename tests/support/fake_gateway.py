"""The Gateway's session RPCs on a sample install. tests/real/test_retention.py shows that the real ones do the same."""

import json
import logging
import threading

from websockets.sync.server import serve

from retentiond.openclaw.sample import opened

CHANGED = {"code": "INVALID_REQUEST", "details": {"reason": "session-changed"}}


class RpcError(Exception):
    pass


class FakeGateway:
    def __init__(self, sample, port, clock):
        self.sample, self.clock = sample, clock
        self.token, self.state_dir = sample.config["gateway"]["auth"]["token"], str(sample.state_dir)
        self.running, self.calls = set(), []
        # Called with (method, params, socket) before and after each call's work, to stage races and faults.
        self.before = self.after = lambda method, params, socket: None
        listener = port.dup()
        listener.listen()
        self._server = serve(self._talk, sock=listener, logger=logging.Logger("fake", 100))
        self.handlers = {
            "connect": self._connect,
            "sessions.list": self._list,
            "sessions.delete": self._delete,
            "sessions.patchMany": self._patch_many,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def entry(self, key):
        with opened(self.sample.database(key.split(":")[1])) as database:
            row = database.execute("SELECT entry_json FROM session_nodes WHERE session_key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def update(self, key, **fields):
        entry = self.entry(key) | {"updatedAt": int(self.clock.now() * 1000)} | fields
        with opened(self.sample.database(key.split(":")[1])) as database:
            database.execute("UPDATE session_nodes SET entry_json = ? WHERE session_key = ?", (json.dumps(entry), key))

    def _talk(self, socket):
        socket.send(json.dumps({"type": "event", "event": "connect.challenge"}))
        for frame in map(json.loads, socket):
            method, params = frame["method"], frame["params"]
            self.calls.append(method)
            try:
                self.before(method, params, socket)
                answer = {"ok": True, "payload": self.handlers[method](params)}
                self.after(method, params, socket)
            except RpcError as error:
                answer = {"ok": False, "error": error.args[0]}
            socket.send(json.dumps({"type": "event", "event": "tick"}))
            socket.send(json.dumps({"type": "res", "id": frame["id"]} | answer))

    def _connect(self, params):
        if params.get("auth", {}).get("token") != self.token:
            raise RpcError({"code": "INVALID_REQUEST", "details": {"code": "AUTH_TOKEN_MISMATCH"}})
        return {
            "auth": {"scopes": params["scopes"]},
            "server": {"version": "2026.9.6"},
            "snapshot": {"stateDir": self.state_dir},
            "features": {"methods": list(self.handlers)},
        }

    def _list(self, params):
        prefix = f"agent:{params['agentId']}:" if "agentId" in params else ""
        return {"sessions": [{"key": key, "hasActiveRun": True} for key in self.running if key.startswith(prefix)]}

    def _delete(self, params):
        key = params["key"]
        entry = self.entry(key) or {}
        if (entry.get("sessionId"), entry.get("updatedAt")) != (
            params["expectedSessionId"],
            params["expectedSessionUpdatedAt"],
        ):
            raise RpcError(CHANGED)
        with opened(self.sample.database(params["agentId"])) as database:
            for table in ("session_nodes", "session_windows"):
                database.execute(f"DELETE FROM {table} WHERE session_key = ?", (key,))
        archive = self.sample.add_archive(key, self.clock.now(), f"The transcript of {key}.", entry["sessionId"])
        return {"deleted": True, "archived": [str(archive)]}

    def _patch_many(self, params):
        outcomes = []
        for target in params["targets"]:
            if same := (self.entry(target["key"]) or {}).get("sessionId") == target["expectedSessionId"]:
                self.update(target["key"], archivedAt=int(self.clock.now() * 1000), pinnedAt=None)
            outcomes.append({"key": target["key"], "ok": same} | ({} if same else {"error": CHANGED}))
        return {"outcomes": outcomes}
