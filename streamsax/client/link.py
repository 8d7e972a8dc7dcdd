"""Reaching a server, and reaching it again."""

import asyncio
import logging
import os
import random
import re
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import cache
from ssl import SSLCertVerificationError, SSLContext, SSLError
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from streamsax.core.errors import InputError, ServiceError, SettingError

DEFAULT_SERVER = "ws://127.0.0.1:8765"
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 5.0
_QUIET_SECONDS = 1
_THREAD_NAME = "streamsax client"
_URL_ADVICE = f"a server's URL looks like {DEFAULT_SERVER}, with any token apart from it"
# Taken for a stream's name, this would reach the wrong server, or wait there for ever.
_MISTYPED_URL = re.compile(r"(wss?|https?)(:/|:?//)|[^/]+:[0-9]+/(publish|subscribe)/")

log = logging.getLogger("streamsax.client")
# websockets' debug messages would hold the token.
_SILENT = logging.Logger("streamsax.websockets", logging.CRITICAL)

Result = TypeVar("Result")


def _server_url(server: str) -> str:
    """A server as given, or else the default one. ``HOST:PORT`` is short for ``ws://HOST:PORT``."""
    server = (server or os.environ.get("STREAMSAX_URL") or DEFAULT_SERVER).rstrip("/")
    if "://" in server:
        return server
    if not re.fullmatch(r"[^/]+:[0-9]+", server):
        raise SettingError(_URL_ADVICE)
    return f"ws://{server}"


@dataclass(frozen=True)
class Address:
    server: str
    path: str
    parameters: dict[str, str]
    token: str | None = field(repr=False)
    tls: SSLContext | None

    @classmethod
    def of(
        cls, url: str, route: str, default_name: str | None, token: str | None, tls: SSLContext | None
    ) -> "Address":
        """A full URL; a server's alone, for ``default_name``; or a stream's name alone."""
        if "://" not in url:
            if _MISTYPED_URL.match(url):
                raise SettingError(f"give a stream's name, or a URL such as {DEFAULT_SERVER}/{route}/eeg")
            url = f"{_server_url('')}/{route}/{url}"
        try:
            parts = urlsplit(url, allow_fragments=False)  # A name may hold #.
            scheme = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}[parts.scheme]
            if not parts.hostname or parts.port == 0 or parts.username:
                raise ValueError
        except (KeyError, ValueError):
            raise SettingError(_URL_ADVICE) from None
        path = quote(parts.path, safe="/%*")
        if f"/{route}/" not in path or path.endswith(f"/{route}/"):
            if default_name is None or path.strip("/") not in ("", route):
                raise SettingError(f"the URL must name a stream, as in {scheme}://{parts.netloc}/{route}/eeg")
            path = f"/{route}/{default_name}".rstrip("/")
        token = token or os.environ.get("STREAMSAX_TOKEN")
        if route in ("subscribe", "streams"):
            token = token or os.environ.get("STREAMSAX_SUBSCRIBE_TOKEN")
        if token and not (token.isascii() and token.isprintable()):
            raise SettingError("a token must be printable ASCII")
        return cls(
            f"{scheme}://{parts.netloc}",
            path,
            dict(parse_qsl(parts.query, keep_blank_values=True)),
            token,
            tls,
        )

    @classmethod
    def of_server(cls, server: str, route: str, token: str | None, tls: SSLContext | None) -> "Address":
        """One of the server's own routes, which name no stream."""
        url = _server_url(server)
        if url.partition("://")[2].partition("/")[2] not in ("", route):
            raise SettingError(f"give the server alone, as in {DEFAULT_SERVER}, with no path")
        return cls.of(url, route, "", token, tls)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    async def connect(self, parameters: Mapping[str, Any]) -> ClientConnection:
        """Raises OSError where another try may succeed, and a StreamsaxError where it cannot."""
        query = urlencode({name: value for name, value in parameters.items() if value is not None}, safe=",")
        options: dict[str, Any] = {"ssl": self.tls} if self.tls and self.server.startswith("wss") else {}
        try:
            return await connect(
                f"{self.server}{self.path}?{query}",
                additional_headers=self.headers,
                compression=None,
                proxy=None,
                max_size=64 << 20,
                close_timeout=2,
                logger=_SILENT,
                **options,
            )
        except InvalidStatus as refusal:
            raise self.refused(refusal.response.status_code, bytes(refusal.response.body)) from None
        except SSLCertVerificationError as error:
            raise self.unreachable(error) from None
        except (WebSocketException, EOFError) as error:
            raise ConnectionError(str(error)) from None

    def refused(self, status: int, body: bytes) -> Exception:
        reason = f"{self.server} answered {status}: {body.decode(errors='replace').strip()[:1000]}"
        return (ConnectionError if status >= 500 else SettingError if status in (400, 409) else ServiceError)(
            reason
        )

    def unreachable(self, error: object) -> ServiceError:
        if isinstance(error, SSLCertVerificationError):
            return ServiceError(
                f"the certificate of {self.server} is not trusted: {error.verify_message}. "
                "SSL_CERT_FILE names one to trust"
            )
        advice = "Is streamsax serve running?"
        if isinstance(error, SSLError | ConnectionError) and not isinstance(error, ConnectionRefusedError):
            advice = "Is that a streamsax server? With TLS it needs wss://, and without it ws://"
        return ServiceError(f"cannot reach {self.server}: {str(error) or 'timed out'}. {advice}")


async def stay_connected(
    address: Address, session: Callable[[], Awaitable[None]], has_started: Callable[[], bool], timeout: float
) -> None:
    """Run sessions, one after another, until one raises what another try cannot mend.

    Only the first connection is given up on, after ``timeout``.
    """
    give_up_at, pause = time.monotonic() + timeout, FIRST_PAUSE
    warn_at = time.monotonic() + _QUIET_SECONDS
    while True:
        began = time.monotonic()
        try:
            await session()
            problem: object = "the server hung up"
        except (OSError, ConnectionClosed) as error:
            problem = error
        if not has_started() and time.monotonic() > give_up_at:
            raise address.unreachable(problem)
        pause = FIRST_PAUSE if time.monotonic() - began > LONGEST_PAUSE else pause
        if pause == FIRST_PAUSE and has_started():
            log.warning("lost %s (%r): reconnecting", address.server, str(problem))
        elif not has_started() and time.monotonic() > warn_at:
            log.warning("no answer from %s yet: trying for %g s", address.server, timeout)
            warn_at = float("inf")
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(1.5 * pause, LONGEST_PAUSE if has_started() else 0.5)


def raise_if_final(error: dict[str, Any]) -> None:
    """The server hangs up after some errors, for the client to come back. Others are the caller's to mend."""
    if error["code"] not in ("reset", "stalled", "store", "internal"):
        raise (InputError if error["code"] in ("message", "settings") else ServiceError)(error["message"])
    log.warning("the server says: %r", error["message"])


@cache
def _background_loop(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Run asyncio code for a caller that has no event loop, on one that all such callers share."""
    future = asyncio.run_coroutine_threadsafe(work, _background_loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()


def wait_for_closing(work: Coroutine[Any, Any, None]) -> None:
    """`wait_for`, for the end of a block. A dropped generator runs that wherever it is collected."""
    if sys.is_finalizing():  # The loop's thread has stopped, and would never answer.
        work.close()
    elif threading.current_thread().name == _THREAD_NAME:
        asyncio.run_coroutine_threadsafe(work, asyncio.get_running_loop())
    else:
        wait_for(work)
