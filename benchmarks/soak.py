"""``python -m benchmarks.soak [MINUTES]``: producers and subscribers come, go and stall, on loopback.

It prints the server's memory, open files and store each minute, and fails if they are still growing over
the last third.
"""

import asyncio
import random
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.load import connect, server
from streamsax import StreamsaxError, client

FRAMES = np.random.default_rng(0).normal(size=(1024, 14)).astype(np.float32)
KINDS = [{}, {"highpass": 1, "notch": 50}, {"segment": "1s"}, {"words": True, "step": 16}]
chance = random.Random(0)


async def producers(url):
    while True:
        index = chance.randrange(200)
        with suppress(StreamsaxError):  # Another may take the stream over, or delete it.
            async with client.publish(
                f"{url}/publish/s/{index}", channels=14, rate=128, **KINDS[index % 4]
            ) as producer:
                for _ in range(chance.randrange(200)):
                    await producer.send(FRAMES[chance.randrange(900) :][:64])
                    await asyncio.sleep(0.1)


async def subscribers(url):
    while True:
        options = chance.choice([{}, {"start": -500, "means": True, "cuts": True}, {"match": "a{3,}h"}])
        with suppress(TimeoutError, StreamsaxError):
            async with asyncio.timeout(chance.uniform(0, 20)):
                async with client.subscribe(
                    f"{url}/subscribe/s/{chance.randrange(20)}*", **options
                ) as subscription:
                    async for _ in subscription:
                        pass


async def stallers(port):
    while True:
        path = chance.choice(["/subscribe/*?from=0&means=1", "/subscribe/s/1*", "/publish/junk"])
        with await asyncio.to_thread(connect, port, path) as peer:
            peer.sendall(chance.choice([b"", b"\x81\x83\0\0\0\0bad" * 100, b"\x82\xfe\xff\xff\0\0\0\0half"]))
            await asyncio.sleep(chance.choice([1, 10, 60, 400]))


async def manager(url):
    while True:
        await asyncio.sleep(5)
        with suppress(StreamsaxError):
            await asyncio.to_thread(
                chance.choice([client.reset, client.delete]), f"s/{chance.randrange(200)}", url
            )


async def soak(minutes):
    with server(options=["--history", "32MB"]) as (port, process):
        url, state = f"ws://127.0.0.1:{port}", Path(process.cmdline()[-1])
        jobs = [producers(url) for _ in range(30)] + [subscribers(url) for _ in range(10)]
        tasks = [
            asyncio.create_task(job) for job in [*jobs, *(stallers(port) for _ in range(10)), manager(url)]
        ]
        readings, began = [], time.monotonic()
        print("| Minute | Memory, MB | Open files | Store, MB |\n|--:|--:|--:|--:|")
        for minute in range(1, minutes + 1):
            for failed in (await asyncio.wait(tasks, timeout=began + 60 * minute - time.monotonic()))[0]:
                failed.result()
            store = sum(path.stat().st_size for path in state.iterdir())
            readings.append((process.memory_info().rss / 1e6, process.num_fds(), store / 1e6))
            print("| {} | {:.0f} | {} | {:.0f} |".format(minute, *readings[-1]), flush=True)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    third = max(1, minutes // 3)
    if (np.max(readings[-third:], axis=0) > 1.1 * np.max(readings[:-third], axis=0)).any():
        sys.exit("still growing")


if __name__ == "__main__":
    client.link.log.setLevel("ERROR")
    asyncio.run(soak(max(2, int(sys.argv[1])) if sys.argv[1:] else 20))
