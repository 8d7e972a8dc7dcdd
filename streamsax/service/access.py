"""Who is let in: by token, by the page's origin, and by the name under which they reached the server."""

import base64
import hmac
import ipaddress
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

from websockets.datastructures import Headers

from streamsax.core.errors import SettingError

SUBPROTOCOL = "streamsax"
TOKEN_PREFIX = "token."


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def offered_subprotocols(headers: Headers) -> list[str]:
    return [name.strip() for line in headers.get_all("Sec-WebSocket-Protocol") for name in line.split(",")]


@dataclass(frozen=True, repr=False)
class Access:
    token: str | None = None
    subscribe_token: str | None = None
    origins: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset({"localhost"})

    @classmethod
    def of(
        cls,
        host: str,
        token: str | None,
        subscribe_token: str | None,
        origins: Iterable[str],
        hosts: Iterable[str],
    ) -> "Access":
        if host.count(":") == 1 or "/" in host:
            raise SettingError(f"--host takes an address alone, not {host}: the port goes in --port")
        if not token and not is_loopback(host):
            raise SettingError(
                f"serving on {host or 'every address'} reaches beyond this machine: set STREAMSAX_TOKEN"
            )
        if subscribe_token and subscribe_token == (token or subscribe_token):
            raise SettingError(
                "STREAMSAX_SUBSCRIBE_TOKEN needs another token, for producers, in STREAMSAX_TOKEN"
            )
        if not all(
            secret.isascii() and secret.isprintable() for secret in (token or "", subscribe_token or "")
        ):
            raise SettingError("a token must be printable ASCII, to travel in a header")
        allowed = frozenset(origin.lower().rstrip("/") for origin in origins)
        if "*" in allowed and not token:
            raise SettingError("--allow-origin * would let any web page in: set STREAMSAX_TOKEN")
        if odd := [origin for origin in allowed - {"*", "null"} if origin.count("/") != 2]:
            raise SettingError(f"--allow-origin takes an origin such as http://localhost:3000, not {odd[0]}")
        own = [] if is_loopback(host) else [host, socket.gethostname(), socket.gethostname() + ".local"]
        return cls(
            token or None,
            subscribe_token or None,
            allowed,
            frozenset(map(str.lower, ["localhost", *own, *hosts])),
        )

    def check_source(self, headers: Headers, secure: bool) -> str | None:
        """Refuse other sites' pages. Returns the origin, if it is another site that is allowed."""
        hosts, origins = headers.get_all("Host"), headers.get_all("Origin")
        if len(hosts) > 1 or len(origins) > 1:
            raise Refusal(HTTPStatus.BAD_REQUEST, "Host and Origin may each be given once")
        host, origin = "".join(hosts).lower(), "".join(origins).lower()
        # Under TLS the certificate vouches for the name.
        if hosts and not secure and not self._is_own(host):
            raise Refusal(HTTPStatus.FORBIDDEN, "this host name is not the server's own: see --allow-host")
        if not origins or origin in (f"http://{host}", f"https://{host}"):
            return None
        if origin in self.origins or "*" in self.origins:
            return origins[0]
        raise Refusal(HTTPStatus.FORBIDDEN, "pages from this origin are not allowed: see --allow-origin")

    def _is_own(self, host: str) -> bool:
        """A name that a stranger has pointed at this machine would make their page our origin."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.hosts or ipaddress.ip_address(name) is not None
        except ValueError:
            return False

    def check_token(self, headers: Headers, to_write: bool) -> None:
        if self.token is None:
            return
        given = _given_token(headers)
        if hmac.compare_digest(given, self.token.encode()):
            return
        if self.subscribe_token is None or not hmac.compare_digest(given, self.subscribe_token.encode()):
            raise Refusal(
                HTTPStatus.UNAUTHORIZED, "a valid token is needed: clients read it from STREAMSAX_TOKEN"
            )
        if to_write:
            raise Refusal(HTTPStatus.FORBIDDEN, "this token may only subscribe")


def _given_token(headers: Headers) -> bytes:
    for line in headers.get_all("Authorization"):
        scheme, _, token = line.partition(" ")
        if scheme.lower() == "bearer":
            return token.strip().encode(errors="replace")
    # Browsers cannot set that header on a websocket, and a URL would leave the token in logs.
    for name in offered_subprotocols(headers):
        if name.startswith(TOKEN_PREFIX):
            try:
                return base64.urlsafe_b64decode(name.removeprefix(TOKEN_PREFIX) + "==")
            except ValueError:
                break
    return b""
