import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from llama_recipes_ext.errors import XConstError
from tests.documents.prose import (
    hostile_translations,
    is_allowed,
    letters_after,
    opened,
    structure_and_letters,
    texts,
    translated,
    wrapped,
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "# Title ##\n\nOne *long*\nsentence  \nNext\\\nLast\n===",
            ["Title", "One <i>long</i> sentence", "Next", "Last"],
        ),
        ("---\ntitle: Kept\n---\nText\n\n```\ncode\n```\n\n    code\n\n[id]: /url", ["Text"]),
        ("+++\r\ntitle = 'Kept'\r\n+++\r\nText", ["Text"]),
        ("---\n\nText\n\n---", ["Text"]),
        ("> [!NOTE]\n> - [x] Run `a\n>   b` or\nsee [**this**](u)", ["Run <code/> or see <a>this</a>"]),
        ("a | b \\| c\n-|-\na | `x\\|y` d | extra\n|e", ["a", "b | c", "a", "<code/> d", "e"]),
        ('A ![a *big* cat](u "Cat") and [b]( <u v> (Dog) )', ["A <img/> and <a>b</a>", "a big cat", "Cat", "Dog"]),
        ("See https://a.org/_b_/c, <b@c.org> or [README.md](u) now", ["See <url/>, <url2/> or <a/> now"]),
        ("\\*Not\\* &lt;b&gt; &copy; 2 * 3 snake_case", ["*Not* <x/> © 2 * 3 snake_case"]),
        ("Text[^a] goes :tada: on\n\n[^a]: Note\n\n    More", ["Text<note/> goes <emoji/> on", "Note", "More"]),
        ("If $a_1 * b_2$ is $5 or $6\n$$\nx = y\n$$\nthen", ["If <math/> is $5 or $6", "then"]),
        ('!!! note "Kept"\n    One\n\n    Two\n\n:::tip\nThree\n:::', ["One", "Two", "Three"]),
        ("## Setup {#setup}\nA [link](u){: .b} to [it][a.B]", ["Setup", "A <a>link</a> to <a2>it</a2>"]),
        ("- [x] Take `a[0][x]`", ["Take <code/>"]),
        ("One <script>var kept</script> two", ["One", "two"]),
        ("{% if a %}\nHi {{ b_c }} you\n{% endif %}", ["Hi {{ b_c }} you"]),
        ("Press <kbd>Esc</kbd> <span title=Now>now</span>", ["Press <kbd/> <span>now</span>", "Now"]),
        ("<details>\n<summary>More *a*</summary>\n\nText\n</details>\n\n<!-- b -->", ["More *a*", "Text"]),
        ('<div translate="no">\n\nKept ![kept](u)\n\n</div>\n\nA <code>stray\n\nFree', ["A", "Free"]),
        ("[" * 3000 + "![a](u) b", ["[" * 3000 + "<img/> b", "a"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_segments(source, expected):
    assert texts(source, "markdown") == expected


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("\ufeff>\t- A _b_\r\n>\t  c\r\n", "<i>x </i>y", "\ufeff>\t- _x_ y\r\n"),
        ("A _b_ c", "这<i>很</i>好", "这*很*好"),
        ("A **b** c", "これは<b>「本」</b>です", "これは<strong>「本」</strong>です"),
        ("A https://a.org c", "見て<url/>を", "見て<https://a.org>を"),
        ("A `b` and `c` d", "x <code/><code2/>", "x `b` `c`"),
        ("A [Guide] c\n\n[guide]: u", "Ja!<a>Anleitung</a>", "Ja\\![Anleitung][Guide]\n\n[guide]: u"),
        ("A [`b`] c\n\n[`b`]: u", "<code/>: x", "[`b`]\\: x\n\n[`b`]: u"),
        ("A", "1. Mai: a_b & C# (5 $) < 6!", "1\\. Mai: a_b & C# (5 $) < 6!"),
        ("## A", "1. Teil #", "## 1. Teil \\#"),
        ("|A|\n|-|", "a|b\\", "|a\\|b&#92;|\n|-|"),
        ("|<img alt=A>|\n|-|", "a|b", '|<img alt="a&#124;b">|\n|-|'),
        ("<b>\nOne</b>\n", "*x* <", "<b>\n*x* &lt;</b>\n"),
    ],
)
def test_writing(source, translation, expected):
    assert translated(source, "markdown", translation) == expected


def test_a_tag_that_would_begin_a_block_is_not_moved_to_the_front():
    (segment,) = opened("A <!-- b --> c", "markdown").segments
    assert is_allowed(segment, "x <x/> y")
    assert not is_allowed(segment, "<x/> y")


@pytest.mark.parametrize(
    ("source", "cause"),
    [("A\n\n" + ">" * 500 + " Deep", "line 3: .* deeper than 64"), ("\n" + "*a " * 40_000, "line 2: .* 100,000")],
    ids=["nesting", "length"],
)
def test_refusals_name_the_line(source, cause):
    with pytest.raises(XConstError, match=f"file.markdown, {cause}"):
        opened(source, "markdown")


LEAVES = [
    *("old", "Old old. ", " old ", "old\nold", "\\*old&amp;", " `k` ", " <br> old", "![old](i 'old')", " <!--k--> old"),
    *(" https://k.org/k ", " <k@k.org> ", " [old] ", " [`k`] ", "old  \nold", " * old", " [old](u) ", "[^n] old"),
]
PAIRS = [" *old {} old* ", " ~~old {} old~~ ", "old<span title='old'>{}</span>", " _old{}old_ "]
BLOCKS = [
    *("{}", "# {}", "old {}\n---", "> {}", "- old\n\t- {}", "1. [ ] {}", "| old |\n|-|\n|{}|", "old|old\n-|-\n{}|old"),
    *("```\nk\n```\n{}", "<div>old <b>old</b>\nold</div>\n\n{}"),
]
INLINE = st.recursive(st.sampled_from(LEAVES), lambda inner: wrapped(PAIRS, inner), max_leaves=4)
STRONG = wrapped(["{}", " __old{}old__ ", "**old:** {}"], INLINE)  # GitHub drops it where it is nested
DEFINITIONS = "\n\n[old]: /r\n[`k`]: /k\n\nold[^n]\n\n[^n]: old\n"
FILES = st.lists(wrapped(BLOCKS, STRONG), min_size=1, max_size=2).map(lambda some: "\n\n".join(some) + DEFINITIONS)


def as_github_reads(source):
    html = cmarkgfm.markdown_to_html_with_extensions(
        source,
        Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES,
        ["table", "autolink", "strikethrough", "tasklist"],
    )
    return structure_and_letters(html.replace(' checked=""', ""))  # cmark ticks a box for an `[x]` anywhere in its line


@settings(max_examples=200)
@given(FILES, st.sampled_from(["\n", "\r\n"]), st.integers())
def test_any_translation_stays_text_in_the_same_structure(source, line_end, seed):
    source = source.replace("\n", line_end)
    document = opened(source, "markdown")
    assert opened(source, "markdown").write([None] * len(document.segments)) == source.encode()
    translations = hostile_translations(seed, document)
    structure, letters = as_github_reads(source)
    written = document.write(translations).decode()
    assert as_github_reads(written) == (structure, letters_after(letters, document, translations)), written
