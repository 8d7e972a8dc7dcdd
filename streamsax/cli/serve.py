"""``streamsax serve``"""

import argparse

from streamsax.cli.options import add_settings
from streamsax.cli.reading import add_calibration
from streamsax.cli.serving import add_listening_options, add_store_options, listen, open_service
from streamsax.cli.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Settings are the defaults for new streams: a producer's own come first."
    add_listening_options(parser)
    add_store_options(parser)
    add_calibration(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    from streamsax.service.loop import run_loop

    run_loop(_serve(arguments))


async def _serve(arguments: argparse.Namespace) -> None:
    with open_service(arguments, "serve") as service:
        url = await listen(service, arguments)
        place = service.hub.store.folder or "memory"
        print(
            printable(f"listening on {url} with {len(service.hub.feeds):,} streams, and state in {place}"),
            flush=True,
        )
        print(f"live page at http{url.removeprefix('ws')}/", flush=True)
        await service.run()
