"""Codes, their allowed arrangements, their stand-ins, and terms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.documents.codes import CODE, unwrapped
from llama_recipes_ext.documents.marking import Marked
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.documents.terms import Glossary, Term

PARTS = ["<b>", "</b>", "<i>", "</i>", "<br>", "%s", "%d", "{n}", "{größe}", " ", "word", "5", "<", "%", "\n"]
SOUP = st.lists(st.sampled_from([*PARTS, '<a href="https://example.org/a/long/path">', "</a>"]), max_size=10).map(
    "".join
)


@pytest.mark.parametrize(
    "code",
    [
        "%s",
        "%5.2f",
        "%1$s",
        "%(name)s",
        "%%",
        "%@",
        "%1",
        "{}",
        "{0}",
        "{a.b:>3}",
        "{{ name }}",
        "${x}",
        "%{n}",
        "[X12X]",
    ],
)
def test_placeholders_are_found_whole(code):
    assert CODE.findall(f"before {code} after") == [code]


@pytest.mark.parametrize(
    "text", ["a 5%ige Lösung", "100% sure", "a < b > c", "<no name given>", "$5", "[1]", "I <3 it"]
)
def test_prose_has_no_codes(text):
    assert not CODE.search(text)


@pytest.mark.parametrize(
    ("source", "translation", "is_right"),
    [
        ("<b>a</b> and <i>b</i>", "<i>y</i> und <b>x</b>", True),
        ("<b>a <i>b</i></b>", "<b>x</b> <i>y</i>", False),
        ("<b>a</b> <i>b</i>", "<b>x <i>y</b></i>", False),
        ("see <b>a</b>", "siehe x <b></b>", False),
        ("%s of %d", "%d von %s", False),
        ("%(a)s of %(b)d", "%(b)d von %(a)s", True),
        ("{n} and {n}", "{n}", False),
        ("plain", "mit {n}", False),
        ("%d files", "%d Dateien, 5 %", False),
        ("{n} files", "{n} Dateien }", False),
        ("a</b> and {n}", "{n} x</b>", False),
    ],
)
def test_what_a_translation_may_do_with_codes(source, translation, is_right):
    assert Skeleton(source).accepts(translation) == is_right


@given(SOUP)
def test_any_text_is_a_right_translation_of_itself_and_comes_back_from_its_stand_ins(text):
    marked = Marked.of_text(text)
    assert Skeleton(text).accepts(text) and Skeleton(marked.text).accepts(marked.text)
    assert marked.restored(marked.text) == text
    assert "".join(unwrapped(text)) == text


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("<li><b>Save it.</b><br>", "Save it."),
        ("<b>Save</b> it.</p>", "<b>Save</b> it."),
        ("<b>Save</b> or <b>quit</b>", "<b>Save</b> or <b>quit</b>"),
        ("<x/> is missing in %s", "<x/> is missing in %s"),
    ],
)
def test_the_model_is_spared_only_the_tags_that_cannot_move(text, sentence):
    assert unwrapped(text)[1] == sentence


ENGLISH = {"file": "Datei", "file system": "Dateisystem", "policy": "Richtlinie", "share": "teilen", "plan": "Plan"}
ENGLISH |= {"Word": "Word", "IT": "EDV", "C++": "C++"}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Files and policies are shared.", ["file", "policy", "share"]),
        ("Check the file-systems.", ["file system"]),
        ("A profile of the planet", []),
        ("Is it a word in Word, for IT and C++?", ["Word", "IT", "C++"]),
        ("Open {file} at https://example.org/file or <file>", []),
    ],
)
def test_which_terms_a_source_has(text, found):
    glossary = Glossary((Term(source, (target,)) for source, target in ENGLISH.items()), "en")
    assert [term.source for term in glossary.terms_in(text)] == found


@pytest.mark.parametrize(
    ("language", "term", "text"),
    [("de", "Kunde", "Alle Kunden"), ("ru", "книга", "с книгами"), ("zh", "文件", "打开文件夹")],
)
def test_terms_are_found_in_other_languages(language, term, text):
    assert Glossary([Term(term, ("x",))], language).terms_in(text)


@pytest.mark.parametrize("before", ["", "<b>", '<a href="file">', "<br/>", "{count}", "%s", "\\n", "&nbsp;"])
@pytest.mark.parametrize("after", ["", "</b>", "<br/>", "%(end)s"])
def test_a_term_is_found_where_it_touches_a_code(before, after):
    glossary, text = Glossary([Term("file", ("Datei",))], "en"), f"Open {before}files{after} now."
    assert [text[start:end] for _, start, end in glossary.places_in(text)] == ["files"]


def test_a_hint_does_not_hide_a_plural():
    term, text = Term("box", ("caja",)), "One Box of two boxes"
    assert term.put_into(text, plurals=False) == "One caja of two boxes"
    assert term.put_into(text, plurals=True) == "One caja of two cajas"


@pytest.mark.parametrize(
    ("target", "text", "is_used"),
    [
        ("Speicher", "die Speicherressourcen", True),
        ("teilen", "wurde geteilt", True),
        ("teilen", "ein Vorteil", False),
        ("persönliche Daten", "mit persönlichen Daten", True),
        ("книга", "о книгах", True),
        ("Ort", "ein Wort", False),
        ("文件", "打开文件", True),
        ("Word", "ein word", False),
    ],
)
def test_a_term_may_be_inflected_unless_it_is_a_name(target, text, is_used):
    assert Term("Word", (target,)).is_used_in(text) == is_used
