"""Publishing to the page, and reading back what it shows: its pixels, and its download."""

import csv
import time
from urllib.parse import quote, urlencode

import numpy as np

from streamsax.client import publish

SPAN = 64
LETTERS = np.array(list("abcdefgh"))
# With these, a frame of 3 is the symbol 3.
AS_GIVEN = {"segment": 1, "cuts": [[0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5]], "rate": 16}
OTHER = -1

# The legend says which colour is which symbol.
_SYMBOL_AT = """
    const colours = [...document.querySelectorAll("#scale .tile")].map((tile) => tile.style.backgroundColor);
    const pixelsOf = (canvas) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return (x, y) => {
            const at = 4 * (Math.floor(y) * canvas.width + Math.floor(x));
            return `rgb(${data.slice(at, at + 3).join(", ")})`;
        };
    };
"""
_RASTER = """
    const canvas = document.getElementById("raster");
    const [pixel, span] = [pixelsOf(canvas), Number(document.getElementById("span").value)];
    const { top, width } = canvas.getBoundingClientRect();
    const rows = [...document.querySelectorAll("#labels button")].map((row) => row.getBoundingClientRect());
    return Array.from({ length: span }, (_, column) =>
        rows.map((row) => pixel(((column + 0.5) * width) / span, row.top + row.height / 2 - top))
            .map((colour) => colours.indexOf(colour)));
"""
# For each run of ink across the chart, which is a step, the symbol of the key beside it; and the tiles below.
_CLOSEUP = """
    const canvas = document.getElementById("closeup");
    const [pixel, ink] = [pixelsOf(canvas), getComputedStyle(document.body).color];
    const tileTop = canvas.height - 44;
    const columns = [];
    for (let x = 0; x < canvas.width - 22; x++) {
        const tile = colours.indexOf(pixel(x, tileTop));
        if (tile < 0 || colours.includes(pixel(x - 1, tileTop))) continue;
        let y = 0;
        while (y < tileTop && pixel(x + 6, y) !== ink) y++;
        columns.push([tile, colours.indexOf(pixel(canvas.width - 1, y + 1))]);
    }
    return columns;
"""


def producer_for(server, name, **settings):
    return publish(f"{server.url}/publish/{quote(name, safe='')}", **settings)


def send(server, name, frames, times=None, **settings):
    with producer_for(
        server, name, channels=settings.pop("channels", frames.shape[1]), **settings
    ) as producer:
        producer.send(frames, times)


def random_symbols(segments, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 8, (segments, channels))


def visit(page, server, name, **view):
    page.goto(f"{server.http}/#{urlencode({'stream': name, 'span': SPAN, **view})}")


def wait_until_drawn(page, seq):
    page.locator(f'#raster[data-next="{seq}"]').wait_for()


def raster(page):
    """``(segments, channels)`` symbols, and OTHER where a cell has no symbol's full colour."""
    return np.array(page.evaluate(f"() => {{ {_SYMBOL_AT} {_RASTER} }}"))


def closeup(page):
    """The symbols of the tiles, and those of the bands in which the steps lie."""
    return np.array(page.evaluate(f"() => {{ {_SYMBOL_AT} {_CLOSEUP} }}")).reshape(-1, 2).T


def eventually(read, wanted):
    """The page draws in its own time."""
    give_up_at = time.monotonic() + 30
    while not np.array_equal(found := read(), wanted) and time.monotonic() < give_up_at:
        time.sleep(0.05)
    np.testing.assert_array_equal(found, wanted)


def shows(page, symbols):
    eventually(lambda: raster(page), symbols[-SPAN:])


def hover(page, column, channel):
    canvas, row = (
        page.locator("#raster").bounding_box(),
        page.locator("#labels button").nth(channel).bounding_box(),
    )
    page.mouse.move(canvas["x"] + (column + 0.5) * canvas["width"] / SPAN, row["y"] + row["height"] / 2)


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    with open(started.value.path(), newline="", encoding="utf-8") as file:
        return started.value.suggested_filename, list(csv.reader(file))
