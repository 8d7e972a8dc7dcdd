"""The live page in headless Chromium, with no GPU, at 64 channels and 64 symbols a second.

A real server holds 4,096 segments of noise, and a producer sends one more segment every 1/64 s. The page,
1,280 by 1,000 pixels, fills from history and then follows, with a pattern lit. A segment's lag runs from the
producer's call to the frame that draws it. The load is the CPU time of all of Chromium's processes. Memory
is read after a garbage collection, a fifth of the way in and at the end; the resident size is the largest
renderer's. It runs for 40 s: `python -m benchmarks.bench_page 600` runs for ten minutes.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Row
from streamsax.client import publish
from tests.page.browser import chromium
from tests.page.looking import wait_until_drawn
from tests.servers import Server

CHANNELS, SYMBOLS_A_SECOND, SEGMENT, HELD = 64, 64, 8, 4096
RANDOM = np.random.default_rng(0)

RECORD_FRAMES = """
    window.drawn = [];
    new MutationObserver(([{ target }]) => drawn.push([Date.now() / 1000, Number(target.dataset.next)]))
        .observe(document, { subtree: true, attributeFilter: ["data-next"] });
"""


def produce(producer, segments, sent):
    began = time.monotonic()
    for index in range(segments):
        time.sleep(max(0, began + index / SYMBOLS_A_SECOND - time.monotonic()))
        sent.append(time.time())
        producer.send(RANDOM.normal(size=(SEGMENT, CHANNELS)))


def browser_processes():
    return [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]


def cpu_seconds():
    return sum(sum(process.cpu_times()[:2]) for process in browser_processes())


def memory(tools):
    tools.send("HeapProfiler.collectGarbage")
    heap = tools.send("Runtime.getHeapUsage")
    renderers = [each for each in browser_processes() if "--type=renderer" in " ".join(each.cmdline())]
    return {
        ("JavaScript heap and arrays", "MB"): (heap["usedSize"] + heap["backingStorageSize"]) / 1e6,
        ("Resident size", "MB"): max(each.memory_info().rss for each in renderers) / 1e6,
        ("Document", "nodes"): tools.send("Memory.getDOMCounters")["nodes"],
    }


def follow(page, producer, seconds):
    tools, sent, frames = page.context.new_cdp_session(page), [], []
    thread = threading.Thread(target=produce, args=(producer, seconds * SYMBOLS_A_SECOND, sent))
    began, cpu, readings = time.monotonic(), cpu_seconds(), []
    thread.start()
    for fifth in range(1, 6):
        time.sleep(max(0, began + seconds * fifth / 5 - time.monotonic()))
        frames += page.evaluate("drawn.splice(0)")
        readings.append(memory(tools))
    load = (cpu_seconds() - cpu) / (time.monotonic() - began)
    thread.join()
    wait_until_drawn(page, HELD + len(sent))
    times, reached = np.array(frames + page.evaluate("drawn")).T
    lags = times[np.searchsorted(reached, HELD + np.arange(len(sent)), "right")] - sent

    yield Row("Frames drawn", "a second", len(times) / seconds)
    yield Row("Median lag", "ms", 1000 * np.median(lags))
    yield Row("99th percentile of lag", "ms", 1000 * np.quantile(lags, 0.99))
    yield Row("Load", "cores", load)
    for (what, unit), late in readings[-1].items():
        early = readings[0][what, unit]
        yield Row(f"{what} after {seconds} s", unit, late, f"after {seconds // 5} s", early, True)


def run(seconds=40):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder)).start()
        settings = {"channels": CHANNELS, "segment": SEGMENT, "rate": SEGMENT * SYMBOLS_A_SECOND}
        try:
            with publish(f"{server.url}/publish/eeg", **settings) as producer, chromium() as browser:
                producer.send(RANDOM.normal(size=(HELD * SEGMENT, CHANNELS)))
                producer.drain()
                page = browser.new_page(viewport={"width": 1280, "height": 1000})
                page.add_init_script(RECORD_FRAMES)
                began = time.time()
                page.goto(f"{server.http}/#stream=eeg&match=a.?h")
                wait_until_drawn(page, HELD)
                filled = next(at for at, seq in page.evaluate("drawn.splice(0)") if seq == HELD)
                yield Row("Opening in a new browser, until all is drawn", "ms", 1000 * (filled - began))
                yield from follow(page, producer, seconds)
        finally:
            server.stop()


if __name__ == "__main__":
    for row in run(*map(int, sys.argv[1:])):
        print(row, flush=True)
