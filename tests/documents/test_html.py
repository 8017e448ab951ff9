import codecs
from collections import Counter

import html5lib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from llama_recipes_ext.errors import XConstError
from tests.documents.prose import (
    hostile_translations,
    letters_after,
    opened,
    structure_and_letters,
    texts,
    translated,
    wrapped,
)

MASTODON = (
    '<p><span class="h-card" translate="no"><a href="/@ann" class="u-url mention">@<span>ann</span></a></span> read '
    '<a href="https://example.com/a/long"><span class="invisible">https://</span><span class="ellipsis">example.com/a'
    '</span><span class="invisible">/long</span></a> now <span translate="no">:blob:</span><br />It is good. '
    '<a href="/tags/a" class="mention hashtag">#<span>books</span></a> <a href="/tags/b">#<span>art</span></a></p>'
)
DISCOURSE = (
    '<p>Hi <a class="mention" href="/u/bo">@bo</a>, see <a class="hashtag-cooked" href="/c/ux"><span><svg><use '
    'href="#x"></use></svg></span><span>design</span></a> too <img title=":smile:" class="emoji" alt=":smile:"></p>'
)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('<li>Click <a href="/r">this\n   link</a> or <B>that</B>.', ["Click <a>this link</a> or <b>that</b>."]),
        (
            "<p><b><i>All of it</i></b></p><p>A <a href=x><b>few</b><svg/></a> codes",
            ["All of it", "A <a>few</a> codes"],
        ),
        ("<code>ls</code> lists; <kbd>Ctrl</kbd>+<kbd>C</kbd> ends", ["<code/> lists; <kbd/> ends"]),
        ("<script>a = '<p>b'</script><style>p{}</style><pre>c <b>d</b></pre><textarea>e</textarea><!-- f -->", []),
        ("<svg><title>a</title><text>b</text></svg><math><mi>c</mi></math><p>Text", ["Text"]),
        ("<p translate=no>Kept<p>Not kept<ul><li class=notranslate>Kept<li>Free</ul>", ["Not kept", "Free"]),
        ("<table><tr translate=no><td>Kept<tr><td>Free</table>", ["Free"]),
        ('<div translate="no">Kept <b translate="yes">free</b> kept</div>', ["free"]),
        ("<p>Type <code>unclosed</p><p>Next</p>", ["Type", "Next"]),
        ("<span><pre>a</span>b</pre>Text", ["Text"]),
        ("A <b>bold <i>and</b> crossed</i> tag</u>", ["A <b>bold <i>and</b> crossed</i2> tag"]),
        ("Fish &amp; chips &lt;b&gt; caf&eacute; 1 < 2 &copy 2", ["Fish & chips <x/> café 1 < 2 © 2"]),
        ("Main Street<br>London<br><br>The best way<br>\nto go", ["Main Street", "London", "The best way<br/> to go"]),
        ("<nav><a href=a>Home</a> <a href=b><b>About us</b></a></nav>", ["Home", "About us"]),
        ("<a href=a>Docs</a> » <span>This page</span>", ["Docs", "This page"]),
        ("Hi {{ user.name }}, {% if a < b %}welcome{% endif %}<?php f('<p>a') ?>", ["Hi {{ user.name }},", "welcome"]),
        ('<a {% if a > b %}id="c"{% endif %} title="{% trans "Kept" %}">Go</a>', ["Go"]),
        ("See https://a.org/b?c=d&amp;e. Or <a href=x>a.org</a> now", ["See <url/>. Or <a/> now"]),
        ('Say <i lang="fr">merci</i> to them', ["Say <i/> to them"]),
        ("<p>日本語の\n文章です", ["日本語の文章です"]),
        ("<title>A <b> tag</title>", ["A <x/> tag"]),
        (
            '<meta name=Description content="About"><meta name=viewport content="width"><input value=Kept '
            'placeholder=Name><input type=SUBMIT value=Send><img alt="cat.png"><textarea title=Hint>a</textarea>',
            ["About", "Name", "Send", "Hint"],
        ),
        (MASTODON, ["<span/> read <a/> now <span2/>", "It is good."]),
        (DISCOURSE, ["Hi <a/>, see <a2/> too"]),
        ("<b>" * 2000 + "Deep" + "</b>" * 2000, ["Deep"]),
        ("Huge &#" + "9" * 5000 + ";", ["Huge \ufffd"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_segments(page, expected):
    assert texts(page, "html") == expected


def test_attributes_move_with_their_tags_and_are_escaped():
    page = "<P>\r\n A <img alt=Cat> and <a title='Dog' href=x>a dog</a>\r\n</P>"
    written = translated(page, "html", "<a>Hund</a> & {% <img/>", "l'a", 'l\'a "Katze"')
    assert written == ('<P>\r\n <a title=\'l&#39;a "Katze"\' href=x>Hund</a> &amp; &#123;% <img alt="l\'a">\r\n</P>')


@pytest.mark.parametrize(
    ("page", "tgt", "expected"),
    [
        ("<HTML><p>1", "pt-BR", '<HTML lang="pt-BR"><p>1'),
        ("<html lang=en xml:lang='en'>", "ar", '<html dir="rtl" lang="ar" xml:lang="ar">'),
        ("<html dir=rtl><body dir=rtl lang=en-GB>", "de", '<html lang="de" dir="ltr"><body dir="ltr" lang="de">'),
        ("<html lang=en translate=no>Text", "de", "<html lang=en translate=no>Text"),
    ],
)
def test_language_and_direction(page, tgt, expected):
    assert translated(page, "html", tgt=tgt) == expected


@pytest.mark.parametrize(
    "data",
    [
        "<html><head><meta charset=ISO-8859-1></head><p>“Café”<!--é-->".encode("cp1252"),
        '<meta http-equiv="Content-Type" content="text/html; charset=latin1"><p>“Café”<!--é-->'.encode(),
        "<html><head></head><p>“Café”<!--é-->".encode(),
        codecs.BOM_UTF8 + "<html><p>“Café”<!--é-->".encode(),
    ],
)
def test_a_browser_reads_the_output_in_the_right_encoding(data):
    document = opened(data, "html", encoding="cp1252" if b"ISO-8859-1" in data else "utf-8-sig")
    assert [segment.text for segment in document.segments] == ["“Café”"]
    written = document.write(["Кафе"])
    paragraph = html5lib.parse(written, namespaceHTMLElements=False, useChardet=False).find(".//p")
    assert (paragraph.text, paragraph[0].text) == ("Кафе", "é")
    assert written.startswith(codecs.BOM_UTF8) == data.startswith(codecs.BOM_UTF8)


def test_xhtml_stays_well_formed():
    page = '<?xml version="1.0" encoding="iso-8859-1"?><html><head><script src="a"/></head><p>Text</p></html>'
    assert etree.fromstring(translated(page, "html", "é\xa0\x01]]>").encode()).findtext("p") == "é\xa0 ]]>"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"<p>\n<p>caf\xe9", "line 2: not utf-8"), (b"\n\n<p>" + b"word " * 20_001, "line 3: .* 100,000 characters")],
    ids=["encoding", "length"],
)
def test_refusals_name_the_line(data, cause):
    with pytest.raises(XConstError, match=f"file.html, {cause}"):
        opened(data, "html")


LEAVES = ["old ", "Old old. ", "\r\n ", "&lt;i&gt; old", "&amp;", "<br>", "<code>k</code>", "<img alt=old>", "<!--k-->"]
PAIRS = ["<b>{}</b>", "<EM title='old'>{}</EM>", "<span>{}</span>", "<u translate=no>k</u>{}"]
BLOCKS = ["<p>{}", "<ul><li>{}<li><a href=u>old</a></ul>", "<table><td>{}</table>", "<h1>{}</h1><script>k<b></script>"]
INLINE = st.recursive(st.sampled_from(LEAVES), lambda inner: wrapped(PAIRS, inner), max_leaves=6)
PAGES = st.lists(wrapped(BLOCKS, INLINE), min_size=1, max_size=3).map("".join)


@settings(max_examples=150)
@given(PAGES, st.integers())
def test_any_translation_stays_text_in_the_same_structure(page, seed):
    document = opened(page, "html")
    assert opened(page, "html").write([None] * len(document.segments)) == page.encode()
    translations = hostile_translations(seed, document)
    structure, expected = structure_and_letters(page)
    assert sum(segment.text.count("ld") for segment in document.segments) == page.count("ld")
    expected = letters_after(expected, document, translations)
    assert structure_and_letters(document.write(translations).decode()) == (structure, expected)


SOUP = """<b>,</b>,<i>,</i>,<a href='>'>,</a>,<p>,</P>,<,<!--,-->,<x y=,",>,old """


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SOUP.split(",")), max_size=12).map("".join), st.integers())
def test_tag_soup_keeps_its_tags(page, seed):
    def tags(text):
        found = html5lib._tokenizer.HTMLTokenizer(text)
        return Counter((each["type"], each["name"], str(each["data"])) for each in found if "name" in each)

    document = opened(page, "html")
    assert tags(document.write(hostile_translations(seed, document)).decode()) == tags(page)
