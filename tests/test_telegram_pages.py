import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bot_api import Methods, styled, utf16

from diploid_kernel.bridges.telegram.client import api_address
from diploid_kernel.bridges.telegram.pages import from_markdown, pages
from diploid_kernel.bridges.telegram.passage import MOST_PAGES, Passage
from diploid_kernel.chat.report import Markdown
from diploid_kernel.masking import Masker


@pytest.mark.parametrize(
    ("markdown", "text", "styles"),
    [
        ("😀 **a** *b* `c_d`", "😀 a b c_d", [("bold", "a"), ("italic", "b"), ("code", "c_d")]),
        ("## Use `x`", "Use x", [("bold", "Use "), ("code", "x")]),
        ("**#1** and **two**", "#1 and two", [("bold", "#1"), ("bold", "two")]),
        ("```py\n# a **b**\n```\nc", "# a **b**\nc", [("pre", "# a **b**")]),
        ("```\nunfinished", "unfinished", [("pre", "unfinished")]),
        ("|a|b|\n|-|-|", "|a|b|\n|-|-|", [("pre", "|a|b|\n|-|-|")]),
        *((same, same, []) for same in ("2**3**4 a*b*c 2 * 3 * 4", "f(*args, **kwargs)", "[bank](http://x.example)")),
    ],
)
def test_markdown_becomes_styles(markdown, text, styles):
    (page,) = pages(from_markdown(markdown))
    assert (page.text, styled(page._asdict())) == (text, styles)


@settings(deadline=None, database=None)
@given(st.lists(st.sampled_from(["a", "😀", " ", "\n", "**", "*", "`", "```", "# ", "|", "é"]), max_size=80))
def test_any_text_gives_pages_that_telegram_takes(pieces):
    spans = list(from_markdown("".join(pieces)))
    found = pages(spans, 10)
    for page in found:
        Methods().sendMessage(1, **page._asdict())
        assert len(utf16(page.text)) <= 20
    assert "".join("".join(page.text for page in found).split()) == "".join("".join(s.text for s in spans).split())


def test_a_page_has_no_more_styles_than_telegram_shows():
    assert [len(page.entities) for page in pages(from_markdown("`a` " * 250))] == [100, 100, 50]


def test_an_endless_reply_is_cut_and_says_so():
    posts = list(Passage(1, [Markdown("word " * 10**6)]).changed_posts(Masker([])))
    assert len(posts) == MOST_PAGES + 1
    assert "left out" in posts[-1].text


def test_half_a_secret_is_held_back():
    (post,) = Passage(1, [Markdown('password = "hunter')]).changed_posts(Masker([]), is_growing=True)
    assert post.text == "password ="


def test_the_token_is_not_sent_in_the_clear():
    with pytest.raises(ValueError, match="https"):
        api_address("http://bots.example")
