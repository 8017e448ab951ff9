"""Training reads a catalogue as translating does."""

import json

import pytest

from llama_recipes_ext.errors import XConstError
from tests.documents.catalogues import texts, translate
from tests.documents.test_xliff import unit, version_1, version_2

LINK = '<a href=\\"https://example.com/a/long/path/{}\\">'


def test_xliff_tags_have_the_names_that_a_model_will_see(write, read):
    source = '<g id="1">red</g> <g id="2">car</g> <bpt id="3">&lt;b></bpt>now<ept id="3"/> <x id="4" ctype="lb"/>'
    target = '<bpt id="3"/>nun<ept id="3"/> <x id="4"/> <g id="2">Auto</g> <g id="1">rot</g> <g id="5">ja</g>'
    (shown,) = texts("a.xlf", version_1(unit(source)))
    found, _ = read(write("a.xlf", version_1(unit(source, f"<target>{target}</target>"))))
    assert found["en-de"] == [(shown, "<b>nun</b> <br/> <g2>Auto</g2> <g>rot</g> ja")]


def test_po_tags_and_icu_branches_are_as_a_model_will_see_them(write, read):
    first, second = LINK.format(1), LINK.format(2)
    entries = {
        f"{first}a</a> {second}b</a>": f"{second}B</a> {first}A</a>",
        "{n, plural, one {# file} other {# files}}": "{n, plural, one {# plik} few {# pliki} other {# pliku}}",
    }
    found, _ = read(write("pl.po", "".join(f'msgid "{key}"\nmsgstr "{text}"\n' for key, text in entries.items())))
    shown = texts("a.pot", "".join(f'msgid "{key}"\nmsgstr ""\n' for key in entries))
    assert found["en-pl"] == list(zip(shown, ["<a2>B</a2> <a>A</a>", "{n} plik", "{n} pliku"], strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", 'msgid "Yes"\nmsgstr ""\n'),
        ("a.xlf", version_1(unit("Yes"))),
        ("a.xlf", version_2('<unit id="1"><segment><source>Yes</source></segment></unit>')),
    ],
)
def test_machine_output_does_not_train(write, read, name, content):
    assert read(write(name, translate(name, content))) == ({}, {"fuzzy or needs review": 1})


SENTENCE = "This one was never translated"
ENGLISH = {"save": "Save", "menu": {"cars": "car | cars", "new": "New"}, "copy": SENTENCE, "@save": {"note": "a"}}
GERMAN = {"menu": {"cars": "Auto | Autos"}, "save": "Speichern", "copy": SENTENCE, "@save": {"note": "b"}}


@pytest.mark.parametrize("pattern", ["{}.json", "{}/nav.json", "app_{}.arb", "messages.{}.json"])
def test_resources_are_paired_by_key(write, read, tmp_path, pattern):
    english = write(pattern.format("en"), "\ufeff" + json.dumps(ENGLISH, indent=2))
    write(pattern.format("de"), json.dumps(GERMAN))
    forms = [("car | cars", "Auto | Autos")] if "arb" in pattern else [("car", "Auto"), ("cars", "Autos")]
    for path in (tmp_path, english):
        found, skipped = read(path)
        assert sorted(found["en-de"]) == [("Save", "Speichern"), *forms]
        assert (len(found), skipped) == (2, {"untranslated": 2})


def test_resources_of_three_languages_and_of_one(write, read, tmp_path):
    english = write("en.json", '{"en": {"yes": "Yes", "no": "No"}}')
    with pytest.raises(XConstError, match="no translation beside it"):
        read(tmp_path)
    write("de.json", '{"de": {"yes": "Ja", "no": "Nein"}}')
    write("fr.json", '{"fr": {"yes": "Oui"}}')
    assert read(tmp_path)[0]["de-fr"] == [("Ja", "Oui")]
    assert set(read(english, data_languages=("en", "de"))[0]) == {"en-de", "de-en"}


@pytest.mark.parametrize("layout", ["[{}]", "{}", "{0}\n{0}"])
def test_records_in_files_named_by_language_stay_records(write, read, tmp_path, layout):
    write("de.json", layout.format('{"en": "Yes", "de": "Ja"}'))
    write("fr.json", layout.format('{"translation": {"en": "Yes", "fr": "Oui"}}'))
    assert set(read(tmp_path)[0]) == {"en-de", "de-en", "en-fr", "fr-en"}
