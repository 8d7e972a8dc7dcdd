"""The service as one would first write it: default websockets, one JSON frame a message, river estimators."""

import asyncio
import json
from collections import defaultdict

from websockets.asyncio.server import broadcast, serve

from benchmarks.river_loop import RiverLoop

subscribers = defaultdict(set)


async def handle(socket):
    _, route, name = socket.request.path.partition("?")[0].split("/", 2)
    if route == "subscribe":
        subscribers[name].add(socket)
        await socket.wait_closed()
        return
    loop, seq = None, 0
    async for message in socket:
        frame = json.loads(message)
        loop = loop or RiverLoop(len(frame))
        if symbols := loop.push(frame):
            broadcast(
                subscribers[name],
                json.dumps({"type": "symbols", "stream": name, "seq": seq, "symbols": [symbols]}),
            )
            seq += 1


async def main():
    async with serve(handle, "127.0.0.1", 0, backlog=4096) as server:
        print(f"listening on ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
