"""The agent's text stays text, whichever library renders it."""

import html
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbconvert.filters.markdown_mistune import markdown2html_mistune

from diploid_kernel.views.escape import literal, safe_blocks
from diploid_kernel.views.pages import paginate

PIECES = [
    *("<img src=x onerror=1>", "<script>", "<!--", "[a](javascript:x)", "[a]( JaVa&#115;cript:x)", "[a]"),
    *("![a](http://remote/x)", "![a](//remote/x)", "![a]", "[a]: javascript:x", "[a]: http://remote/x"),
    *("<javascript:x>", "`", "``", "```", "````", "~~~", "$", "$$", "\\(", "\\)", "\\[", "\\]", "\\", "!"),
    *("\\begin{a}", "\\end{a}", "\n", "\n", "\n\n", "\r", " ", "  ", "    ", "\t", "> ", "- ", "1. ", "x"),
    *("|", "\n|a|b|\n|-|-|\n", "[", "]", "(", ")", ":", "javascript:x", "<", "b>"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)

_commonmark = MarkdownIt().enable("table")
_commonmark.validateLink = lambda url: True


def safe(text):
    return "\n\n".join(safe_blocks(text))


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        assert tag not in ("script", "b", "img") or "remote" not in values.get("src", "remote")
        assert "onerror" not in values and not values.get("href", "").lower().startswith("javascript:")


@settings(max_examples=1500, deadline=None, derandomize=True)
@given(hostile)
def test_nothing_active_survives(text):
    for render in (_commonmark.render, markdown2html_mistune):
        Inspector().feed(render(safe(text)))


@settings(deadline=None, derandomize=True)
@given(hostile)
def test_a_literal_reads_as_itself(text):
    rendered = _commonmark.renderInline(literal(text))
    assert html.unescape(re.sub("</?span>", "", rendered)) == " ".join(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\nSome **bold**, `code`, a [link](https://example.org/a_b) and a < b.",
        "```html\n<b>$1 and $2</b>\n\n![x](y)\n```",
        "| a | b |\n|---|---|\n| 1 | 2 |",
        "Inline $x^2$ and\n\n$$\n\\sum_i x_i\n$$",
        "1. First\n\n   ```python\n   x = 1\n   ```\n\n   more\n2. Second",
        "It costs $5.",
        "![plot](figures/plot.png) and <https://example.org>",
    ],
)
def test_ordinary_markdown_is_left_alone(text):
    assert safe(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("$5 to $10", "<span>$</span>5 to <span>$</span>10"),
        ("`List<int>`", "<code>List&lt;int&gt;</code>"),
        ("![cat](https://example.org/c.png)", '<a href="https://example.org/c.png">cat</a>'),
        ("\\(a<b\\)", "$a\\lt b$"),
        ("Code:\n\n    x = a<b", "<code>x = a&lt;b\n</code>"),
        ("- a\n  ```\n  <b>\n  ```", "<code>&lt;b&gt;\n</code>"),
        ("```python\nnever closed <b>", "never closed &lt;b&gt;\n</code>"),
    ],
)
def test_what_is_rewritten_still_reads_right(text, shown):
    assert shown in _commonmark.render(safe(text))


@pytest.mark.parametrize(
    ("opening", "line", "closing", "element"),
    [
        ("```python\n", "x = '<b>'\n", "```", "pre"),
        ("|a|b|\n|-|-|\n", "|x = 1|2|\n", "", "table"),
        ("", "x = ", "", "p"),
    ],
)
def test_a_huge_block_is_paged_and_each_page_stands_alone(opening, line, closing, element):
    pages = [
        _commonmark.render(page["text/markdown"]) for page in paginate(safe_blocks(opening + line * 20_000 + closing))
    ]
    assert 3 < len(pages) < 50 and all(page.startswith(f"<{element}>") and "<b>" not in page for page in pages)
    assert sum(page.count("x") for page in pages) == 20_000
