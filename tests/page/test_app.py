from playwright.sync_api import expect

from tests.page.looking import AS_GIVEN, random_symbols, send, shows, visit
from tests.servers import receive

TOKEN, READER = "for producers", "~~~ reads only ???"


def test_with_no_stream_it_shows_the_command_and_then_a_lone_stream_opens_by_itself(page, serve):
    server = serve("--ephemeral")
    page.goto(server.http)
    expect(page.locator("#command")).to_have_text(f"streamsax publish recording.edf {server.url}/publish/eeg")
    expect(page.locator("#command")).to_be_visible()
    send(server, "lab/eeg", random_symbols(10), **AS_GIVEN)
    expect(page.locator("#name")).to_have_text("lab/eeg")
    expect(page.locator("#raster")).to_be_visible()

    page.get_by_role("link", name="All streams").click()
    expect(page.locator("#streams tr")).to_have_count(1)
    expect(page.locator("#streams td")).to_contain_text(["lab/eeg", "3", "16 Hz", " ago"])
    server.kill()
    expect(page.locator("#offline")).to_be_visible()


def test_a_long_list_is_cut_short_and_can_be_searched(page, server, name):
    for index in range(120):
        with server.connect(f"/publish/{name}/Pump-{index:03}?channels=1") as socket:
            receive(socket, "ready")
    page.goto(f"{server.http}/#search={name}")
    expect(page.locator("#total")).to_have_text("The first 100 of 120 streams found")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#streams tr")).to_have_count(120)
    page.get_by_label("Search streams").fill(f"pump-11 {name}")
    page.reload()
    expect(page.locator("#streams a")).to_have_text([f"{name}/Pump-{index}" for index in range(110, 120)])


def test_it_asks_for_the_token_and_keeps_it_out_of_every_address(page, serve):
    server = serve("--ephemeral", env={"STREAMSAX_TOKEN": TOKEN, "STREAMSAX_SUBSCRIBE_TOKEN": READER})
    symbols, addresses = random_symbols(100), []
    send(server, "eeg", symbols, token=TOKEN, **AS_GIVEN)
    for event in ("request", "websocket", "framenavigated"):
        page.on(event, lambda source: addresses.append(source.url))
    page.goto(server.http)
    expect(page.locator("#login")).to_be_visible()
    visit(page, server, "eeg")
    for wrong in ("wrong", "пароль"):
        page.get_by_label("Token").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.locator("#login-error")).to_be_visible()
    page.get_by_label("Token").fill(READER)
    page.keyboard.press("Enter")
    shows(page, symbols)
    page.reload()
    shows(page, symbols)
    assert not [address for address in addresses if "reads" in address or "wrong" in address]

    server.kill()
    server.env["STREAMSAX_SUBSCRIBE_TOKEN"] = "another"
    server.start()
    expect(page.locator("#login-error")).to_be_visible()


def test_a_long_name_is_readable_in_the_list_on_a_phone(page, server, name):
    send(server, f"plant/hall-7/0x00158d0001a2b3c4/{name}", random_symbols(10), **AS_GIVEN)
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{server.http}/#search={name}")
    expect(page.locator("#streams a")).to_have_count(1)
    assert page.locator("#streams a").bounding_box()["width"] > 280
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
