import pytest
from playwright.sync_api import expect

from tests.page.browser import chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright is open, no other test could run an event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that must raise no error, open no dialog, keep to its policy and stay on this machine."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}, timezone_id="UTC") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults
