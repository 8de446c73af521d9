"""The Gateway's RPCs, each with every guard that it takes.

They will delete a pinned session, abort a running one and disable a bound job, so callers must check those first.
"""

import json
import os
import re
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from websockets.exceptions import WebSocketException

from retentiond import __version__
from retentiond.base.errors import Deferred, Problem
from retentiond.config.settings import OpenClaw
from retentiond.openclaw.config_file import dig, text_at
from retentiond.openclaw.endpoint import TOKEN_REMEDY, Endpoint, find_endpoint, gateway_process_is_alive
from retentiond.openclaw.install import Install
from retentiond.openclaw.link import Link, open_link
from retentiond.openclaw.sessions import Session

ARCHIVE_BATCH = 100
CONNECT_SECONDS = 10.0
CALL_SECONDS = 60.0
_PAGE = 1000


class GatewayUnavailable(Deferred):
    """No usable connection. A call that was under way may or may not have taken effect."""


class GatewayDown(GatewayUnavailable):
    """No Gateway serves this state directory, so no run can be active in it."""


class Refused(Problem):
    """The Gateway answered with an error. Only its codes are kept, since its message can quote a conversation."""

    def __init__(self, method: str, codes: list[str]) -> None:
        self.codes = codes
        super().__init__(f"the Gateway refused {method} ({', '.join(codes) or 'no code'})")


class RefusedForNow(Refused, Deferred):
    """The session changed or the Gateway is busy, so a later pass will decide again."""


def _refusal(method: str, error: Any) -> Refused:
    spelled = (text_at(error, key) for key in ("code", "details.code", "details.reason"))
    codes = [code for code in spelled if re.fullmatch(r"[\w-]{1,64}", code)]
    return (RefusedForNow if {"session-changed", "UNAVAILABLE"} & set(codes) else Refused)(method, codes)


class Gateway:
    def __init__(self, link: Link, endpoint: Endpoint) -> None:
        self._link = link
        self._calls = 0
        self._filters_active = True
        client = {"id": "gateway-client", "version": __version__, "platform": "linux", "mode": "backend"}
        request = {
            "minProtocol": 3,
            "maxProtocol": 4,
            "role": "operator",
            "scopes": ["operator.admin"],
            "client": client,
        }
        try:
            self._receive(time.monotonic() + CONNECT_SECONDS)
            hello = self.call("connect", request | ({"auth": endpoint.auth} if endpoint.auth else {}), CONNECT_SECONDS)
        except RefusedForNow as refusal:
            raise GatewayUnavailable(refusal.reason, "it may be starting") from None
        except Refused as refusal:
            remedy = "upgrade retentiond" if "PROTOCOL_MISMATCH" in refusal.codes else TOKEN_REMEDY
            raise GatewayUnavailable(refusal.reason, remedy) from None
        if "operator.admin" not in (dig(hello, "auth.scopes") or ()):
            raise GatewayUnavailable("the Gateway grants no operator.admin scope", TOKEN_REMEDY)
        self.version = text_at(hello, "server.version")
        self.state_dir = text_at(hello, "snapshot.stateDir")
        self.methods = frozenset(dig(hello, "features.methods") or ())

    def call(self, method: str, params: dict[str, Any], timeout: float | None = None) -> Any:
        self._calls += 1
        call_id, deadline = str(self._calls), time.monotonic() + (timeout or CALL_SECONDS)
        request = {"type": "req", "id": call_id, "method": method, "params": params}
        try:
            self._link.send(json.dumps(request), deadline - time.monotonic())
        except (OSError, WebSocketException):
            raise GatewayUnavailable("the Gateway closed the connection") from None
        while True:
            frame = self._receive(deadline)
            if dig(frame, "type") == "res" and frame.get("id") == call_id:
                if frame.get("ok") is not True:
                    raise _refusal(method, frame.get("error"))
                return frame.get("payload")

    def running_keys(self, agent: str | None = None, key: str | None = None) -> set[str]:
        """Keys with a run under way, which the database shows only later. `key` lets an older release answer faster."""
        scope: dict[str, Any] = {"includeGlobal": True, "includeUnknown": True} | ({"agentId": agent} if agent else {})
        if self._filters_active:
            try:
                return {row["key"] for row in self._rows(scope | {"activeOnly": True})}
            except Refused as refusal:
                if "INVALID_REQUEST" not in refusal.codes:
                    raise
                self._filters_active = False
        return {row["key"] for row in self._rows(scope | ({"search": key} if key else {})) if row.get("hasActiveRun")}

    def delete(self, agent: str, session: Session) -> bool:
        """Delete a session if it is still as it was seen. Its transcript becomes an archive."""
        guards = {"expectedSessionId": session.id, "expectedSessionUpdatedAt": session.updated_at}
        request = {"key": session.key, "agentId": agent, "deleteTranscript": True} | guards
        archived_only = {"archivedOnly": True} if session.archived else {}
        return dig(self.call("sessions.delete", request | archived_only), "deleted") is True

    def archive(self, agent: str, sessions: Sequence[Session]) -> dict[str, Refused | None]:
        """Archive up to `ARCHIVE_BATCH` sessions. The result has a refusal or None for each key."""
        targets = [{"key": session.key, "agentId": agent, "expectedSessionId": session.id} for session in sessions]
        answer = self.call("sessions.patchMany", {"targets": targets, "patch": {"archived": True}})
        outcomes = {text_at(outcome, "key"): outcome for outcome in dig(answer, "outcomes") or ()}
        return {
            key: None if dig(outcome, "ok") is True else _refusal("sessions.patchMany", dig(outcome, "error"))
            for key, outcome in ((session.key, outcomes.get(session.key)) for session in sessions)
        }

    def _rows(self, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        offset = 0
        while True:
            page = self.call("sessions.list", query | {"limit": _PAGE} | ({"offset": offset} if offset else {}))
            if not isinstance(rows := dig(page, "sessions"), list):
                raise GatewayUnavailable("the Gateway's list of sessions has an unknown form", "upgrade retentiond")
            yield from rows
            offset += len(rows)
            if not (rows and page.get("hasMore")):
                return

    def _receive(self, deadline: float) -> Any:
        try:
            return json.loads(self._link.receive(deadline - time.monotonic()))
        except TimeoutError:
            raise GatewayUnavailable("the Gateway does not answer", "see `openclaw gateway status`") from None
        except (OSError, WebSocketException, ValueError):
            raise GatewayUnavailable("the Gateway closed the connection") from None


@contextmanager
def connect(install: Install, settings: OpenClaw) -> Iterator[Gateway]:
    """Connect for one piece of work: an idle connection dies of the events that nobody reads."""
    endpoint = find_endpoint(install, settings)
    # A live process that we cannot reach may still be running turns.
    absent = GatewayUnavailable if gateway_process_is_alive(install) else GatewayDown
    with ExitStack() as opened:
        try:
            link = opened.enter_context(open_link(endpoint.url, _tls(endpoint), CONNECT_SECONDS))
        except ConnectionRefusedError:
            raise absent(f"no Gateway listens at {endpoint.url}", "start it, or set openclaw.url") from None
        except (OSError, WebSocketException, ValueError) as error:  # The last is a redirect, which is not followed.
            reason = f"cannot reach the Gateway at {endpoint.url} ({type(error).__name__})"
            raise GatewayUnavailable(reason, "see `openclaw gateway status`, or set openclaw.url") from None
        gateway = Gateway(link, endpoint)
        if not gateway.state_dir or os.path.realpath(gateway.state_dir) != os.path.realpath(install.state_dir):
            reason = (
                f"the Gateway at {endpoint.url} serves {gateway.state_dir or 'another state'}, not {install.state_dir}"
            )
            # The same state, mounted at another path, would look like this too.
            raise GatewayUnavailable(reason, "set openclaw.url or openclaw.state_dir")
        yield gateway


def _tls(endpoint: Endpoint) -> ssl.SSLContext | None:
    if not endpoint.url.startswith("wss:"):
        return None
    context = ssl.create_default_context(cafile=endpoint.certificate)
    if endpoint.certificate:
        # The Gateway's own certificate is the only one trusted, and it does not name 127.0.0.1.
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
