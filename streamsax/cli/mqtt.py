"""``streamsax mqtt``: readings from a broker in, and symbols back to it."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from streamsax.cli.options import add_settings, given_settings
from streamsax.cli.reading import tell
from streamsax.cli.serving import (
    add_listening_options,
    add_store_options,
    explaining_the_wait,
    listen,
    open_service,
)
from streamsax.cli.terminal import printable
from streamsax.core import checks
from streamsax.core.errors import SettingError
from streamsax.core.settings import Settings, checked

if TYPE_CHECKING:
    from streamsax.mqtt.bridge import Options
    from streamsax.mqtt.broker import Broker

DEFAULT_SERIES = 20_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For sensors, pass a duration such as --segment 60s: a plain number counts readings."
    parser.add_argument("broker", metavar="BROKER_URL", help="mqtt://HOST[:PORT], or mqtts:// for TLS")
    group = parser.add_argument_group("series")
    group.add_argument(
        "--topic", metavar="FILTER", action="append", required=True, help="such as 'plant/#'; repeat for more"
    )
    group.add_argument(
        "--fields",
        "--columns",
        metavar="F",
        action="append",
        help="the fields to take, with commas: names, last parts or wildcards (default: every measurement)",
    )
    group.add_argument(
        "--max-series", metavar="N", default=DEFAULT_SERIES, help="refuse further ones (default %(default)s)"
    )
    group.add_argument(
        "--prefix", default="streamsax", help="the topic that symbols go under (default streamsax)"
    )
    group.add_argument("--means", action="store_true", help="publish the segment means too")
    group.add_argument("--afresh", action="store_true", help="delete stored series that have other settings")
    group = parser.add_argument_group("login (from STREAMSAX_MQTT_USERNAME and STREAMSAX_MQTT_PASSWORD)")
    group.add_argument("--username", metavar="NAME", help="the user, in place of the variable")
    group.add_argument("--password-file", metavar="FILE", help="holds the password, in place of the variable")
    group.add_argument("--ca-file", metavar="FILE", help="trust this PEM authority, in place of the system's")
    group.add_argument("--client-cert", metavar="FILE", help="show the broker this PEM certificate chain")
    group.add_argument("--client-key", metavar="FILE", help="its private key, if that is in another file")
    group.add_argument("--client-id", metavar="ID", help="default: a random one, kept in the state folder")
    group.add_argument(
        "--mqtt-version", choices=["5", "3.1.1"], help="default: 5, or 3.1.1 if that is refused"
    )
    # Or else --password would pass for --password-file, and the error would show it.
    group.add_argument("--password", help=argparse.SUPPRESS)
    add_store_options(parser)
    add_listening_options(parser, port=None)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    from streamsax.mqtt import topics

    settings, broker = Settings.of(given_settings(arguments)), _broker(arguments)
    prefix = topics.check_prefix(arguments.prefix)
    filters = topics.check_filters(arguments.topic, prefix)
    client_id = arguments.client_id and checked("client-id", checks.label, arguments.client_id)

    with explaining_the_wait():
        from streamsax.mqtt.kernels import load_kernels

        load_kernels(settings)
    from streamsax.mqtt.bridge import Options
    from streamsax.service.limits import MAX_STREAMS
    from streamsax.service.loop import run_loop

    options = Options(
        broker,
        filters,
        prefix,
        arguments.fields and [field.strip() for given in arguments.fields for field in given.split(",")],
        checked("max-series", checks.count(1, MAX_STREAMS), arguments.max_series),
        arguments.means,
        arguments.afresh,
        client_id,
        arguments.mqtt_version,
    )
    run_loop(_bridge(arguments, settings, options))


def _broker(arguments: argparse.Namespace) -> "Broker":
    from streamsax.mqtt.broker import Broker

    if arguments.password is not None:
        raise SettingError(
            "a command line is seen by every user of this machine, so it cannot hold a password: "
            "set STREAMSAX_MQTT_PASSWORD, or pass --password-file"
        )
    password = os.fsencode(os.environ.get("STREAMSAX_MQTT_PASSWORD", "")) or None
    if arguments.password_file:
        try:
            password = Path(arguments.password_file).read_bytes().rstrip(b"\r\n")
        except OSError as error:
            raise SettingError(
                f"cannot read the password in {arguments.password_file}: {error.strerror}"
            ) from None
    username = arguments.username or os.environ.get("STREAMSAX_MQTT_USERNAME") or None
    files = arguments.ca_file, arguments.client_cert, arguments.client_key
    broker = Broker.at(arguments.broker, username, password, *files)
    if password and not broker.tls and broker.host not in ("localhost", "127.0.0.1", "::1"):
        tell("the password crosses the network unencrypted: use mqtts:// if the broker offers it")
    return broker


async def _bridge(arguments: argparse.Namespace, settings: Settings, options: "Options") -> None:
    from streamsax.mqtt.bridge import Bridge

    with open_service(arguments, "mqtt", settings) as service:
        bridge = Bridge(service, settings, options)
        segment = settings.segment if settings.timed else f"{settings.segment} readings"
        lines = [
            f"subscribed to {', '.join(options.filters)} at {options.broker}, with state in "
            f"{service.hub.store.folder or 'memory'}",
            f"a symbol every {segment} goes to {options.prefix}/TOPIC/FIELD",
        ]
        if arguments.port is not None:
            url = await listen(service, arguments)
            lines.append(f"listening on {url} with a live page at http{url.removeprefix('ws')}/")
        await bridge.run(lambda: print("\n".join(map(printable, lines)), flush=True))
