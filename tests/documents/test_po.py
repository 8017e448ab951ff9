import gettext
import io
import shutil
import subprocess

import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.errors import XConstError
from tests.documents.catalogues import model_words, opened, rewriting, texts, translate, written

GERMAN = """# A title
msgid ""
msgstr ""
"Language: de\\n"
"Content-Type: text/plain; "
"charset=utf-8\\n"
"Plural-Forms: nplurals=2; plural=n != 1;\\n"
"""
TEMPLATE = """msgid ""
msgstr ""
"Language: \\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"
"""
BODY = """
#  oddly   spaced
#:a.py:1
msgid   "Say "
  "\\"yes\\""
msgstr ""
"Sag "
"ja"

#. A hint
#, python-format
#| msgid "Drop"
msgctxt "verb"
msgid "Delete %(name)s?\\n"
msgstr ""

msgid "translator-credits"
msgstr ""

#~ msgid "Old"
#~ msgstr ""
# the end
"""
FILLED = BODY.replace("#, python", "#, fuzzy, python").replace(
    '?\\n"\nmsgstr ""', '?\\n"\nmsgstr "DELETE %(name)s?\\n"'
)
needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")


def compiled(text):
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return gettext.GNUTranslations(io.BytesIO(done.stdout)) if done.stdout else gettext.NullTranslations()


def plural(singular, several, flag="c-format"):
    return f'\n#, {flag}\nmsgid "{singular}"\nmsgid_plural "{several}"\nmsgstr[0] ""\nmsgstr[1] ""\n'


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_only_the_empty_translation_and_its_flag_change(start, newline):
    assert translate("a.po", start + (GERMAN + BODY).replace("\n", newline)) == (GERMAN + FILLED).replace("\n", newline)


def test_without_translations_nothing_changes():
    assert translate("a.po", GERMAN + BODY, model=lambda text: None) == GERMAN + BODY


def test_an_older_charset_becomes_utf_8():
    entries = '\nmsgid "Size"\nmsgstr "Größe"\n\nmsgid "Yes"\nmsgstr ""'
    result = translate(
        "a.po",
        (GERMAN.replace('"\n"charset=utf-8', "charset=ISO-8859-1") + entries).encode("latin-1"),
        model=lambda _: "語",
    )
    catalogue = read_po(io.BytesIO(result.encode()))
    assert (catalogue.charset, catalogue["Size"].string, catalogue["Yes"].string) == ("utf-8", "Größe", "語")


@needs_gettext
@pytest.mark.parametrize(
    ("tgt", "singular", "flag", "expected"),
    [
        ("de", "%d file", "c-format", {1: "%d FILE", 2: "%d FILES"}),
        ("de", "one file", "c-format", {1: "ONE FILE", 0: "%d FILES"}),
        ("de", "one file", "python-format", {1: "%d FILES"}),
        ("ru", "%d file", "c-format", {1: "%d FILE", 21: "%d FILE", 2: "%d FILES", 5: "%d FILES"}),
        ("ru", "one file", "c-format", {21: "%d FILES"}),
        ("pt-BR", "one file", "c-format", {0: "%d FILES"}),
        ("ar", "one file", "c-format", {0: "%d FILES", 1: "ONE FILE", 2: "%d FILES", 100: "%d FILES"}),
        ("zh-Hant", "%d file", "c-format", {1: "%d FILES"}),
        ("bzd", "%d file", "c-format", {1: "%d FILE", 2: "%d FILES"}),
    ],
)
def test_plurals_follow_the_target(tgt, singular, flag, expected):
    catalogue = compiled(translate("a.pot", TEMPLATE + plural(singular, "%d files", flag), tgt))
    assert catalogue.info()["language"] == tgt.replace("-", "_")
    assert {count: catalogue.ngettext(singular, "?", count) for count in expected} == expected


def test_a_plural_is_filled_whole_or_not_at_all():
    entry = plural("%d file", "%d files")
    assert translate("a.po", GERMAN + entry, model=lambda text: text if "files" in text else None) == GERMAN + entry
    begun = GERMAN + entry.replace('[0] ""', '[0]  "%d Datei"')
    assert translate("a.po", begun) == begun.replace('[1] ""', '[1] "%d FILES"').replace("#, ", "#, fuzzy, ")


@needs_gettext
def test_a_file_without_a_header_gets_one():
    assert compiled(translate("a.po", 'msgid "Ol\\303\\251"\nmsgstr ""')).gettext("Olé") == "OLÉ"


def test_another_language_is_a_template_only_if_it_has_no_translations():
    with pytest.raises(XConstError, match=r"a\.po holds translations into de, and the target is fr"):
        opened("a.po", GERMAN + BODY, "fr")
    with pytest.raises(XConstError, match="into pt_BR"):
        opened("a.po", TEMPLATE, "pt-PT", earlier=GERMAN.replace(": de", ": pt_BR") + BODY)
    english = GERMAN.replace(": de", ": en") + '\nmsgid "Yes"\nmsgstr "Yes"\n'
    catalogue = read_po(io.StringIO(translate("a.po", english, "pl")))
    assert (str(catalogue.locale), catalogue.num_plurals, catalogue["Yes"].string) == ("pl", 3, "YES")


@needs_gettext
def test_the_earlier_output_keeps_its_work():
    template = TEMPLATE + "".join(f'\n#: new.py\nmsgid "{word}"\nmsgstr ""\n' for word in ("Yes", "No", "Back", "New"))
    earlier = GERMAN + (
        '\n# Agreed\n#: old.py\nmsgid "Yes"\nmsgstr "Ja"\n\n#, fuzzy\nmsgid "No"\nmsgstr "Nein"\n'
        '\nmsgid "Gone"\nmsgstr "Weg"\n\n#~ msgid "Back"\n#~ msgstr "Zurück"\n'
    )
    result = translate("a.pot", template, earlier=earlier)
    assert result == GERMAN + (
        '\n# Agreed\n#: new.py\nmsgid "Yes"\nmsgstr "Ja"\n\n#: new.py\n#, fuzzy\nmsgid "No"\nmsgstr "Nein"\n'
        '\n#: new.py\nmsgid "Back"\nmsgstr "Zurück"\n\n#: new.py\n#, fuzzy\nmsgid "New"\nmsgstr "NEW"\n'
        '\n#~ msgid "Gone"\n#~ msgstr "Weg"\n'
    )
    assert compiled(result).gettext("Back") == "Zurück"
    assert translate("a.pot", template, earlier=result) == result


def test_long_tags_are_short_for_the_model():
    entry = 'msgid "See <a href=\\"https://example.com/a/long/path\\">this</a>"\nmsgstr ""\n'
    assert texts("a.po", entry) == ["See <a>this</a>"]
    assert 'msgstr "SEE <a href=\\"https://example.com/a/long/path\\">THIS</a>"' in translate("a.po", entry)


def test_java_apostrophes_are_doubled():
    result = translate("a.po", '#, java-format\nmsgid "the {0}"\nmsgstr ""\n', model=lambda _: "l'{0}")
    assert "msgstr \"l''{0}\"" in result


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('msgid "a"\nnonsense\n', "line 2: not a valid PO file"),
        ('msgid "a\nmsgstr ""\n', "line 1: not a valid PO file"),
        ('msgid "a"\n\nmsgid "b"\nmsgstr ""\n', "line 3.*msgid can't follow msgid"),
        ('msgid "a"\nmsgstr[0] ""\n', "line 2"),
        ('msgid "a"\n', "has no msgstr"),
        ('msgid ""\n' + f'"{"a" * 1000}"\n' * 101, "limit of 100,000"),
        (b'msgid "\xe4"\nmsgstr ""\n', "line 1: not utf-8"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_catalogues(content, message):
    with pytest.raises(XConstError, match=message):
        opened("a.po", content)


SOURCES = {
    "c-format": ["%d", "%s", "%%", "%5.2f", "% d"],
    "python-format": ["%(n)d", "%(name)s", "%%"],
    "python-brace-format": ["{n}", "{name}"],
    "no-c-format": ["100%", "<b>bold</b>", '\\"', "\\n", "\\\\"],
}
entries = st.sampled_from(list(SOURCES)).flatmap(
    lambda flag: st.tuples(
        st.just(flag),
        st.lists(st.sampled_from([*SOURCES[flag], "some words " * 4]), max_size=4),
        st.booleans(),
        st.booleans(),
    )
)


@needs_gettext
@given(st.lists(entries, min_size=1, max_size=8), model_words, st.sampled_from(["de", "fr", "ru", "ar", "ja"]))
def test_any_catalogue_compiles_with_the_same_entries(drawn, words, tgt):
    content = GERMAN
    for number, (flag, parts, is_plural, lacks_count) in enumerate(drawn):
        text = " ".join([f"Text {number}", *parts, "end"])
        single = f'\n#, {flag}\nmsgid "{text}"\nmsgstr ""\n'
        content += plural(f"One {number}" if lacks_count else text, f"{text}s", flag) if is_plural else single
    result = written(opened("a.pot", content, tgt), rewriting(words))
    compiled(result.decode())
    before, after = (list(read_po(io.BytesIO(data)))[1:] for data in (content.encode(), result))
    assert [message.id for message in after] == [message.id for message in before]
    for message in after:
        forms = message.string if message.pluralizable else [message.string]
        assert all(forms) == any(forms) == message.fuzzy
        assert all(any(word in form for word in words) for form in forms if form)
