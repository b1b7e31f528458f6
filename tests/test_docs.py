"""The manual's links lead somewhere, and it names every page and every command."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from support.environments import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def local_links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    for address in filter(None, (child.attrs.get("href") or child.attrs.get("src") for child in inline)):
        if not (link := urlsplit(address)).scheme:
            yield (page.parent / unquote(link.path)).resolve() if link.path else page, link.fragment


def anchors(page):
    found = tokens(page)
    titles = (found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    links = local_links(page)
    assert [
        (path, anchor) for path, anchor in links if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in local_links(PAGES[0])}


def test_the_manual_names_every_command(agent):
    commands = re.findall(r"^/[\w-]+", agent.command("/help"), re.M)
    manual = set(re.findall(r"`(/[\w-]+)", (ROOT / "docs/conversations.md").read_text(encoding="utf-8")))
    assert "/status" in commands and set(commands) <= manual
