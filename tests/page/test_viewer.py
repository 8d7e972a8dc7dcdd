import re
from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect

import streamsax
from streamsax.client import delete, reset
from tests.page.looking import (
    AS_GIVEN,
    LETTERS,
    OTHER,
    SPAN,
    closeup,
    download,
    eventually,
    hover,
    producer_for,
    random_symbols,
    raster,
    send,
    shows,
    visit,
    wait_until_drawn,
)

NAMES = ["AF3", "F7", "O1"]
MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"


def test_the_drawn_symbols_are_the_published_ones_from_history_and_live(page, server, name):
    # More than the page holds, so that its rings wrap.
    frames = np.random.default_rng(1).normal(4200, 20, (8 * 4300, 14))
    symbols = streamsax.Symbolizer(14).push(frames)
    with producer_for(server, name, channels=14, rate=128) as producer:
        producer.send(frames[: 8 * 4200])
        producer.drain()
        visit(page, server, name)
        wait_until_drawn(page, 4200)
        shows(page, symbols[:4200])
        expect(page.locator("#counted")).to_have_text("last 4,096 symbols")
        for part in np.array_split(frames[8 * 4200 :], 37):
            producer.send(part)
    shows(page, symbols)
    expect(page.locator("#facts")).to_have_text(
        "14 channels · 128 Hz · a symbol every 62.5 ms · alphabet of 8"
    )


def test_a_channel_has_its_steps_in_their_bands_its_histogram_and_its_words(page, server, name):
    symbols = random_symbols(300)
    symbols[100:140, 2] = [0, 7, 1, 6, 3] * 8
    send(server, name, symbols, channels=NAMES, **AS_GIVEN)
    visit(page, server, name)
    page.get_by_role("button", name="O1").click()
    eventually(lambda: closeup(page)[:, -40:], [symbols[-40:, 2]] * 2)
    bars = page.locator("#histogram > div")
    counts = [f"{letter}: {uses}" for letter, uses in zip(LETTERS, np.bincount(symbols[:, 2]), strict=True)]
    eventually(lambda: [bar.get_attribute("title").split(" (")[0] for bar in bars.all()], counts)
    text = "".join(LETTERS[symbols[:, 2]])
    [(word, times)] = Counter(text[at : at + 4] for at in range(len(text) - 3)).most_common(1)
    page.get_by_role("button", name=f"{word}, {times} times").click()
    expect(page.locator("#pattern")).to_have_value(word)


def lit(symbols, pattern):
    kept = np.full(symbols.shape, OTHER)
    for channel, column in enumerate(symbols.T):
        for match in re.finditer(pattern, "".join(LETTERS[column])):
            kept[match.start() : match.end(), channel] = column[match.start() : match.end()]
    assert (kept[-SPAN:] != OTHER).any()
    return kept


def test_a_pattern_lights_up_in_history_live_and_while_paused(page, server, name):
    symbols = random_symbols(200)
    with producer_for(server, name, channels=3, **AS_GIVEN) as producer:
        producer.send(symbols[:100])
        visit(page, server, name)
        page.get_by_label("Pattern").fill("[ab].[gh]")
        shows(page, lit(symbols[:100], "[ab].[gh]"))
        producer.send(symbols[100:150])
        shows(page, lit(symbols[:150], "[ab].[gh]"))
        expect(page.locator("#matches")).to_have_text(re.compile(r"[1-9]\d* matches"))
        page.get_by_role("button", name="Pause").click()
        producer.send(symbols[150:])
    page.get_by_label("Pattern").fill("h")
    shows(page, lit(symbols[:150], "h"))
    expect(page.locator("#status")).to_have_text("Paused")
    page.get_by_role("button", name="Resume").click()
    shows(page, lit(symbols, "h"))

    page.get_by_label("Pattern").fill("(a")
    expect(page.locator("#pattern-error")).to_contain_text("not a valid pattern")
    shows(page, symbols)


def test_it_says_when_it_is_disconnected_and_resumes_after_a_restart(page, serve):
    server, symbols = serve(), random_symbols(120)
    with producer_for(server, "eeg", channels=3, **AS_GIVEN) as producer:
        producer.send(symbols[:90])
        producer.drain()
        visit(page, server, "eeg", match="[a-c]")
        shows(page, lit(symbols[:90], "[a-c]"))
        server.kill()
        expect(page.locator("#offline")).to_be_visible()
        expect(page.locator("#status")).to_have_text("Disconnected")
        producer.send(symbols[90:])
        server.start()
    shows(page, lit(symbols, "[a-c]"))
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#counted")).to_have_text("last 120 symbols")
    expect(page.locator("#matches")).to_have_text(f"{(symbols[-SPAN:] < 3).sum()} matches")


def test_it_waits_for_a_stream_and_follows_it_through_a_reset_and_a_deletion(page, server, name):
    visit(page, server, name)
    expect(page.locator("#notice")).to_contain_text("Waiting for this stream")
    for channels, end in ((3, reset), (5, delete), (2, delete)):
        symbols = random_symbols(SPAN + channels, channels)
        send(server, name, symbols, **AS_GIVEN)
        wait_until_drawn(page, len(symbols))
        shows(page, symbols)
        end(name, server.url)
    expect(page.locator("#notice")).to_contain_text("deleted")
    # Sooner than a stream that is merely quiet turns idle.
    expect(page.locator("#status")).to_have_text("Idle", timeout=3000)


def test_bad_channels_are_named_and_marked(page, server, name):
    frames = np.random.default_rng(0).normal(size=(8 * 200, 10))
    frames[800:, 2], frames[-8 * 20 :, 4] = 5, np.nan
    frames[800:, 7] *= 40
    with producer_for(server, name, channels=[f"E{index}" for index in range(10)], rate=128) as producer:
        producer.send(frames[:800])
        visit(page, server, name)
        wait_until_drawn(page, 100)
        expect(page.locator("#health")).to_have_text("none flat or missing")
        producer.send(frames[800:])
    expect(page.locator("#health button")).to_have_text(["E2 flat", "E4 missing", "E7 noisy"])
    expect(page.locator("#labels .bad")).to_have_text(["E2", "E4", "E7"])
    unmarked = np.ones((SPAN, 10), bool)
    unmarked[:, 2] = unmarked[-20:, 4] = False
    eventually(lambda: raster(page) != OTHER, unmarked)


def test_gaps_and_anomalies_are_drawn_and_told_of(page, server, name):
    frames = np.sin(np.arange(4000.0)[:, None] / 5 + [0, 1, 2])
    frames[-160, 1] = 90
    with producer_for(server, name, channels=NAMES, rate=128, anomalies=True, timeout=120) as producer:
        producer.send(frames)
        producer.lose(8 * 5)
        producer.send(frames[:8])
    visit(page, server, name)
    wait_until_drawn(page, 506)
    drawn = raster(page)
    assert (drawn[-6:-1] == OTHER).all() and (drawn[-1] != OTHER).all()
    assert (drawn[SPAN - 26] == OTHER).tolist() == [False, True, False]
    hover(page, SPAN - 26, 1)
    expect(page.locator("#tip")).to_contain_text("anomaly, score")
    hover(page, SPAN - 3, 0)
    expect(page.locator("#tip")).to_contain_text("gap of 5 segments: lost")


def test_hovering_the_keys_and_the_download_give_times_and_values(page, server, name):
    symbols = random_symbols(100)
    frames = symbols + 0.25
    frames[98, 0] = np.nan
    send(server, name, frames, 1798761600.0, channels=NAMES, **AS_GIVEN)
    visit(page, server, name)
    wait_until_drawn(page, 100)
    hover(page, SPAN - 4, 1)
    reading = f"F7: {LETTERS[symbols[96, 1]]} mean {frames[96, 1]} 2027-01-01 00:00:06.000 segment 96"
    expect(page.locator("#tip")).to_have_text(reading)

    page.mouse.move(0, 0)
    expect(page.locator("#tip")).to_be_hidden()
    page.get_by_label("Last").focus()
    for key in ["Tab", "ArrowDown", *["ArrowLeft"] * 4]:
        page.keyboard.press(key)
    expect(page.locator("#tip")).to_have_text(reading)
    expect(page.locator("#spoken")).to_have_text(reading)
    expect(page.locator("#pause")).to_have_text("Resume")
    page.keyboard.press("Space")
    expect(page.locator("#pause")).to_have_text("Pause")

    _, [header, *rows] = download(page)
    assert header == ["seq", "time", *NAMES, "markers", "AF3 mean", "F7 mean", "O1 mean"]
    seqs = np.arange(100)
    wanted = np.column_stack([seqs, 1798761600 + seqs / 16, np.floor(frames), seqs * np.nan, frames])
    np.testing.assert_array_equal([[float(cell or "nan") for cell in row] for row in rows], wanted[-SPAN:])


def test_the_address_keeps_the_view(page, server, name):
    send(server, name, random_symbols(100), channels=NAMES, **AS_GIVEN)
    visit(page, server, name)
    page.get_by_label("Channel", exact=True).select_option("O1")
    page.get_by_label("Last").select_option("512")
    page.get_by_label("Pattern").fill("a+h")
    page.wait_for_url("**match=a%2Bh*")
    page.reload()
    expect(page.locator("#channel")).to_have_value("O1")
    expect(page.locator("#span")).to_have_value("512")
    expect(page.locator("#pattern")).to_have_value("a+h")


@pytest.mark.parametrize("text", [MARKUP, FORMULA])
def test_names_and_labels_stay_text(page, server, text):
    with producer_for(server, text, channels=[text, 'a,"b"'], **AS_GIVEN) as producer:
        producer.send(random_symbols(SPAN - 1, 2) * [np.nan, 1])
        producer.mark(text)
        producer.send([[np.nan, 1]])
    page.goto(f"{server.http}/#search=")
    page.get_by_label("Search streams").fill(text)
    page.get_by_role("link", name=text).click()
    page.get_by_label("Last").select_option(str(SPAN))
    wait_until_drawn(page, SPAN)
    for place in ("#name", "#labels button", "#channel option"):
        expect(page.locator(place).first).to_have_text(text)
    expect(page.locator("#health button")).to_have_text(f"{text} missing")
    expect(page).to_have_title(f"{text} · streamsax")
    hover(page, SPAN - 1, 0)
    expect(page.locator("#tip")).to_contain_text(f"marker: {text}")
    assert page.locator("main img").count() == 0

    filename, [header, *rows] = download(page)
    cell = "'" * (text == FORMULA) + text
    assert header == ["seq", "time", cell, 'a,"b"', "markers", f"{cell} mean", 'a,"b" mean']
    assert [row[4] for row in rows] == [""] * (SPAN - 1) + [cell]
    assert re.fullmatch(r"\w+-0-64\.csv", filename)


@pytest.mark.parametrize(
    "settings",
    [
        {"channels": 1, "segment": "60s", "alphabet": 2},
        {"channels": 300, "segment": 1},
        {"channels": [MARKUP * 3, "b"], "segment": 1, "alphabet": 255},
    ],
    ids=["timed", "wide", "without letters"],
)
def test_any_stream_fits_a_phone_in_either_theme(page, server, name, settings):
    width = len(streamsax.Stream(**settings).settings.channels)
    frames = np.random.default_rng(0).normal(size=(100, width))
    with producer_for(server, name, **settings) as producer:
        producer.send(frames, 60.0 * np.arange(100))
        producer.flush()
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    visit(page, server, name)
    wait_until_drawn(page, 100)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    corner = "document.getElementById('closeup').getContext('2d').getImageData(0, 0, 1, 1).data[0] > 128"
    assert not page.evaluate(corner)
    page.get_by_label("Dark theme").click()
    eventually(lambda: page.evaluate(corner), True)


def test_channels_beyond_the_first_bank_can_be_chosen(page, server, name):
    symbols = random_symbols(SPAN, 150)
    send(server, name, symbols, **AS_GIVEN)
    visit(page, server, name)
    page.get_by_label("Channels shown").select_option("129–150")  # noqa: RUF001
    shows(page, symbols[:, 128:])
