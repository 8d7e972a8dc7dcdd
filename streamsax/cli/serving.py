"""The options of every command that runs a hub, and the service that they describe."""

import argparse
import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamsax.cli.interrupts import interruptible
from streamsax.cli.options import given_settings
from streamsax.cli.reading import tell
from streamsax.core import checks
from streamsax.core.errors import SettingError
from streamsax.core.settings import Settings, checked

if TYPE_CHECKING:
    from ssl import SSLContext

    from streamsax.service.server import Service

DEFAULT_PORT = 8765


def add_store_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("state")
    place = group.add_mutually_exclusive_group()
    place.add_argument(
        "--state", metavar="DIR", type=Path, help="the state folder (default: in the user's own)"
    )
    place.add_argument("--ephemeral", action="store_true", help="keep state in memory, and lose it on exit")
    group.add_argument(
        "--history", metavar="SIZE", help="past events to keep, in all (default 512MB, or 16MB in memory)"
    )


def add_listening_options(parser: argparse.ArgumentParser, port: int | None = DEFAULT_PORT) -> None:
    group = parser.add_argument_group(
        "access (tokens come from STREAMSAX_TOKEN and STREAMSAX_SUBSCRIBE_TOKEN)"
    )
    group.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on; any but loopback needs a token"
    )
    summary = (
        f"0 takes a free one (default {port})" if port else "serve websocket subscribers on this port too"
    )
    group.add_argument("--port", default=port, help=summary)
    group.add_argument(
        "--allow-origin", metavar="O", action="append", default=[], help="admit a web page of yours"
    )
    group.add_argument(
        "--allow-host", metavar="NAME", action="append", default=[], help="answer to this name too"
    )
    group.add_argument(
        "--tls-cert", metavar="FILE", help="serve wss:// and https:// with this PEM certificate chain"
    )
    group.add_argument("--tls-key", metavar="FILE", help="its private key, if that is in another file")


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", text.lower())
    if not match:
        raise ValueError("a size such as 500MB or 2GB")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _tls(arguments: argparse.Namespace) -> "SSLContext | None":
    import ssl

    if not arguments.tls_cert:
        if arguments.tls_key:
            raise SettingError("--tls-key needs --tls-cert")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(arguments.tls_cert, arguments.tls_key)
    except OSError as error:
        key = arguments.tls_key or "the key in it (or give --tls-key)"
        reason = (
            "they must be PEM, and belong together" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise SettingError(f"cannot load {arguments.tls_cert} and {key}: {reason}") from None
    return context


@contextmanager
def explaining_the_wait() -> Iterator[None]:
    notice = threading.Timer(5, tell, ["compiling kernels: later starts will be quick"])
    notice.start()
    try:
        with interruptible():
            yield
    finally:
        notice.cancel()


@contextmanager
def open_service(
    arguments: argparse.Namespace, program: str, only: Settings | None = None
) -> Iterator["Service"]:
    """On the running event loop. Settings among the arguments are the defaults of new streams."""
    from streamsax.service import limits
    from streamsax.service.access import Access

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    tokens = os.environ.get("STREAMSAX_TOKEN"), os.environ.get("STREAMSAX_SUBSCRIBE_TOKEN")
    access = Access.of(arguments.host, *tokens, arguments.allow_origin, arguments.allow_host)
    usual = limits.EPHEMERAL_HISTORY_BYTES if arguments.ephemeral else limits.HISTORY_BYTES
    history = checked("history", _size, arguments.history) if arguments.history else usual
    defaults, settings_for = given_settings(arguments), Settings.of
    if getattr(arguments, "calibration", None):
        from streamsax.calibration import Calibration

        calibration = Calibration.load(arguments.calibration)

        def settings_for(given: Any) -> Settings:
            rest = {name: value for name, value in given.items() if name != "channels"}
            return Settings.of(calibration.keywords_for(given["channels"], rest))

    from streamsax.service.store import Store, default_folder

    with closing(Store(None if arguments.ephemeral else arguments.state or default_folder(program))) as store:
        with explaining_the_wait():
            from streamsax.service.hub import Hub
            from streamsax.service.server import Service, compile_kernels

            compile_kernels(only)
        service = Service(Hub(store, history), access, defaults, settings_for)
        service.stop_on_signals()
        yield service


async def listen(service: "Service", arguments: argparse.Namespace) -> str:
    """Returns the server's URL."""
    tls, host = _tls(arguments), arguments.host
    port = await service.listen(host, checked("port", checks.count(0, 65535), arguments.port), tls)
    return f"{'wss' if tls else 'ws'}://{f'[{host}]' if ':' in host else host}:{port}"
