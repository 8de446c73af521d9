"""A minimal Gateway client. It shares no code with retentiond, so a fault there cannot hide itself."""

import json
import time

from websockets.sync.client import connect


class RpcError(Exception):
    def __init__(self, method, error):
        super().__init__(f"{method}: {error}")
        self.error = error


def call(port, token, method, params, timeout):
    """One request on a connection of its own: safe from any thread, and across restarts."""
    hello = {
        "minProtocol": 4,
        "maxProtocol": 4,
        "role": "operator",
        "client": {"id": "gateway-client", "version": "0", "platform": "linux", "mode": "backend"},
        "scopes": ["operator.admin", "operator.read", "operator.write"],
        "auth": {"token": token},
    }
    deadline = time.monotonic() + timeout
    address = f"ws://127.0.0.1:{port}"
    with connect(address, proxy=None, max_size=None, max_queue=None, ping_interval=None, open_timeout=timeout) as link:
        link.recv(timeout)  # The challenge, which token auth does not answer.
        _request(link, "connect", hello, deadline)
        return _request(link, method, params, deadline)


def _request(link, method, params, deadline):
    link.send(json.dumps({"type": "req", "id": method, "method": method, "params": params}))
    while True:
        frame = json.loads(link.recv(max(0, deadline - time.monotonic())))
        if frame["type"] == "res" and frame["id"] == method:
            if not frame["ok"]:
                raise RpcError(method, frame["error"])
            return frame.get("payload")
