"""Listing, resetting and deleting a server's streams."""

from http.client import HTTPException
from ssl import SSLContext
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import orjson
from websockets.exceptions import ConnectionClosed

from streamsax.client.link import Address, raise_if_final, wait_for
from streamsax.core.errors import ServiceError


def streams(
    server: str = "", *, token: str | None = None, tls: SSLContext | None = None
) -> list[dict[str, Any]]:
    """Each stream's name, epoch, settings and progress."""
    address = Address.of_server(server, "streams", token, tls)
    request = Request("http" + address.server.removeprefix("ws") + address.path)
    for name, value in address.headers.items():
        request.add_unredirected_header(name, value)
    try:
        with build_opener(ProxyHandler({}), HTTPSHandler(context=tls)).open(request, timeout=30) as response:
            return list(orjson.loads(response.read())["streams"])
    except HTTPError as refusal:
        raise address.refused(refusal.code, refusal.read()) from None
    except OSError as error:
        raise address.unreachable(getattr(error, "reason", error)) from None
    except (HTTPException, ValueError, LookupError, TypeError):
        raise ServiceError(f"{address.server} is not a streamsax server") from None


def reset(name: str, server: str = "", *, token: str | None = None, tls: SSLContext | None = None) -> None:
    """Forget a stream's estimators and history. Its next producer may bring other settings."""
    wait_for(_order(Address.of_server(server, "manage", token, tls), "reset", name))


def delete(name: str, server: str = "", *, token: str | None = None, tls: SSLContext | None = None) -> None:
    """Remove a stream, and disconnect its producers."""
    wait_for(_order(Address.of_server(server, "manage", token, tls), "delete", name))


async def _order(address: Address, kind: str, name: str) -> None:
    try:
        async with await address.connect({}) as socket:
            await socket.send(orjson.dumps({"type": kind, "stream": name}), text=True)
            answer = orjson.loads(await socket.recv())
    except (OSError, ConnectionClosed) as error:
        raise address.unreachable(error) from None
    if answer["type"] == "error":
        raise_if_final(answer)
        raise ServiceError(answer["message"])
