"""A WebSocket for blocking code, driven by the calling thread alone.

The library's own blocking client reads in a second thread. Over TLS that now and then loses a request, and hangs.
"""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from socket import create_connection
from typing import TypeVar

from websockets.asyncio.client import ClientConnection, connect
from websockets.uri import parse_uri

# The library would log frames, which hold the token and conversation text.
_SILENT = logging.Logger("retentiond.websocket", logging.CRITICAL + 1)
_Result = TypeVar("_Result")


class Link:
    """Its calls raise `OSError` (a `TimeoutError` too) or `WebSocketException`."""

    def __init__(self, runner: asyncio.Runner, socket: ClientConnection) -> None:
        self._runner, self._socket = runner, socket

    def send(self, text: str, seconds: float) -> None:
        self._runner.run(_within(seconds, self._socket.send(text)))

    def receive(self, seconds: float) -> str | bytes:
        return self._runner.run(_within(seconds, self._socket.recv()))


@contextmanager
def open_link(url: str, tls: ssl.SSLContext | None, seconds: float) -> Iterator[Link]:
    address = parse_uri(url)
    # Connected here, since asyncio would not say "refused" of a name with two addresses, such as localhost.
    with (
        create_connection((address.host, address.port), seconds) as wire,
        asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner,
    ):
        opening = connect(
            url,
            sock=wire,
            ssl=tls,
            proxy=None,
            compression=None,
            open_timeout=None,
            close_timeout=1,
            ping_interval=None,
            max_size=64 << 20,
            logger=_SILENT,
        )
        socket = runner.run(_within(seconds, opening))
        try:
            yield Link(runner, socket)
        finally:
            runner.run(socket.close())


async def _within(seconds: float, work: Awaitable[_Result]) -> _Result:
    async with asyncio.timeout(seconds):
        return await work
