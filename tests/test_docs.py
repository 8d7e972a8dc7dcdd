"""The examples that need a server, a browser or Node, and the links. Those with >>> run as doctests."""

import os
import re
import subprocess
import sys

import pytest

from streamsax.cli import COMMANDS
from streamsax.core.settings import DECLARED
from tests.support import ROOT, program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def output(server, *command):
    return subprocess.check_output(
        command, env={**os.environ, "STREAMSAX_URL": server.url}, text=True, timeout=60
    )


def test_the_python_and_node_clients(serve):
    server = serve("--ephemeral")
    assert output(server, sys.executable, "-c", block("client.md", "python")).startswith("0 [[4, 4]")
    node = [program("node"), "--experimental-websocket", "-e", block("protocol.md", "js")]
    assert output(server, *node) == "[[2,2],[3,0]]\n"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_page_command_and_setting_is_shown():
    text = "".join(page.read_text() for page in PAGES)
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
    assert [name for name in COMMANDS if f"streamsax {name}" not in text] == []
    assert [name for name in DECLARED if f"`{name}" not in text] == []
