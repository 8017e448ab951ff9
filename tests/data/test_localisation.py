import gzip

import pytest

from llama_recipes_ext.errors import XConstError


def tmx(*units, doctype='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'):
    body = "".join(
        "<tu><note>a note</note>"
        + "".join(f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>' for language, text in unit.items())
        + "</tu>\n"
        for unit in units
    )
    return f'{doctype}\n<tmx version="1.4"><header srclang="en"/><body>{body}</body></tmx>'


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('A <bpt i="1">&lt;b&gt;</bpt>bold<ept i="1">&lt;/b&gt;</ept> <hi>word</hi>.', "A bold word."),
        ("One<ph>&lt;br/&gt;</ph>two <ph>&lt;img/&gt;</ph> three", "One two three"),
        ('Hi <ph>&lt;mq:rxt displaytext="{0}" val="{0}" /&gt;</ph>:<ph>&lt;tab/&gt;</ph>yes', "Hi {0}: yes"),
        ("Hello <ph>%s</ph>,<!-- check --> <![CDATA[1 < 2]]> &amp; &#233;", "Hello %s, 1 < 2 & é"),
        ("Wrapped\n      text", "Wrapped text"),
    ],
)
def test_tmx_markup(write, read, segment, text):
    assert read(write("a.tmx", tmx({"EN-US": segment, "de-DE": "x"})))[0]["en-de"] == [(text, "x")]


def test_tmx_units_of_any_size_in_utf16_and_gzip(write, read):
    units = [{"en": "a", "de": "ä", "fr": "à"}, {"en": "b"}, {"en": "c", "de": ""}, {"en-US": "d", "en-GB": "e"}]
    content = '<?xml version="1.0" encoding="UTF-16"?>' + tmx(*units)
    found, skipped = read(write("a.tmx.gz", gzip.compress(content.encode("utf-16"))))
    assert len(found) == 6
    assert found["de-fr"] == [("ä", "à")]
    assert skipped == {"empty side": 2, "same language": 1}


def test_two_regions_of_a_language_in_a_tmx_unit_are_not_mixed(write, read):
    path = write("a.tmx", tmx({"en-US": "file", "pt-BR": "arquivo", "pt-PT": "ficheiro", "de": "Datei"}, {"fr": "x"}))
    found, _ = read(path)
    assert (found["en-pt_BR"], found["en-pt_PT"]) == ([("file", "arquivo")], [("file", "ficheiro")])
    found, _ = read(path, data_columns=("en", "pt_br"))
    assert found == {"en-pt": [("file", "arquivo")], "pt-en": [("arquivo", "file")]}


def test_entities_are_refused(write, read):
    local = write("other.txt", "private")
    for declaration in ("", '[<!ENTITY e "word">]', f'[<!ENTITY e SYSTEM "{local.as_uri()}">]'):
        content = tmx({"en": "&e;", "de": "x"}, doctype=f'<!DOCTYPE tmx SYSTEM "tmx14.dtd" {declaration}>')
        with pytest.raises(XConstError, match="never expanded"):
            read(write("a.tmx", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tmx({"en": "<hi>" * 64 + "</hi>" * 64, "de": "x"}), "limit of 64 levels"),
        (tmx({"en": "a" * 100_001, "de": "x"}), "limit of 100,000"),
        (tmx({"en": "a", "xx": "x"}), "line 2: 'xx' is not a language"),
        (tmx({"en": "a & b", "de": "x"}), "not valid XML.*line 2"),
        (tmx({"en": "a", "de": "x"})[:-8], "not valid XML"),
        ("<html/>", "neither TMX nor XLIFF"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_xml(write, read, content, message):
    with pytest.raises(XConstError, match=message):
        read(write("a.tmx", content))


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de-DE"><body>
 <trans-unit><source><g id="1">Hi</g> <x id="2" equiv-text="{{name}}"/></source>
  <target state="final"><g id="1">Hallo</g> <x id="2" equiv-text="{{name}}"/></target></trans-unit>
 <trans-unit><source>Open</source><alt-trans><target>Offen</target></alt-trans></trans-unit>
 <trans-unit><source>Close</source><target state="new">Close</target></trans-unit>
 <trans-unit><source>Save</source><target state="needs-review-translation">Retten</target></trans-unit>
 <group translate="no"><trans-unit><source>ACME</source><target>ACME</target></trans-unit></group>
 <group><trans-unit><source>One. Two.</source>
  <seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
  <target><mrk mtype="seg" mid="2">Zwei.</mrk> <mrk mtype="seg" mid="1">Eins.</mrk></target></trans-unit></group>
</body></file>
<file source-language="en" target-language="fr"><body>
 <trans-unit><source>Yes</source><target>Oui</target></trans-unit>
</body></file></xliff>"""

XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file>
 <unit><originalData><data id="d">%d</data></originalData>
  <segment><source><ph id="1" dataRef="d"/> <pc id="2">new</pc> files</source>
   <target><ph id="1" dataRef="d"/> <sc id="2"/>neue<ec startRef="2"/> Dateien</target></segment>
  <ignorable><source>-</source><target>-</target></ignorable>
  <segment state="initial"><source>Later</source><target>Later</target></segment></unit>
</file></xliff>"""


def test_xliff_1(write, read):
    found, skipped = read(write("a.sdlxliff", XLIFF_1))
    assert found["en-de"] == [("<g>Hi</g> {{name}}", "<g>Hallo</g> {{name}}"), ("One.", "Eins."), ("Two.", "Zwei.")]
    assert found["fr-en"] == [("Oui", "Yes")]
    assert skipped == {"untranslated": 2, "fuzzy or needs review": 1, "marked not to translate": 1}


def test_xliff_2_with_its_target_language_in_the_header_the_name_or_nowhere(write, read):
    bare = XLIFF_2.replace(' trgLang="de"', "")
    for path in (write("a.xliff", XLIFF_2), write("messages.de.xlf", bare)):
        found, skipped = read(path)
        assert (found["en-de"], skipped) == ([("%d new files", "%d neue Dateien")], {"untranslated": 1})
    with pytest.raises(XConstError, match="--data_languages"):
        read(write("messages.xlf", bare))


def po(header, body):
    return 'msgid ""\nmsgstr ""\n' + "".join(f'"{line}\\n"\n' for line in header) + "\n" + body


ENTRIES = """msgctxt "menu"
msgid "Say \\"hi\\"\\n"
"again"
msgstr "Grüß noch einmal"

#, fuzzy, c-format
msgid "Save"
msgstr "Retten"

msgid "Open"
msgstr ""

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d Datei"
msgstr[1] "%d Dateien"

#~ msgid "Old"
#~ msgstr "Alt"
"""


@pytest.mark.parametrize(
    ("name", "header", "encoding"),
    [
        ("app.po", ["Language: de_DE"], "utf-8-sig"),
        ("de.po", ["Content-Type: text/plain; charset=ISO-8859-1"], "latin-1"),
        ("de/LC_MESSAGES/app.po", ["Language: ", "Content-Type: text/plain; charset=CHARSET"], "utf-8"),
    ],
)
def test_po(write, read, name, header, encoding):
    found, skipped = read(write(name, po(header, ENTRIES).replace("\n", "\r\n").encode(encoding)))
    assert found["en-de"] == [
        ('Say "hi" again', "Grüß noch einmal"),
        ("%d file", "%d Datei"),
        ("%d files", "%d Dateien"),
    ]
    assert skipped == {"fuzzy or needs review": 1, "untranslated": 1, "obsolete": 1}


@pytest.mark.parametrize(
    ("language", "forms", "rule", "expected"),
    [
        ("ar", 6, "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n<=10 ? 3 : n<100 ? 4 : 5", ["f1", "f3"]),
        ("ja", 1, "0", ["f0", "f0"]),
    ],
)
def test_po_plurals_follow_the_catalogues_rule(write, read, language, forms, rule, expected):
    header = [f"Language: {language}", "X-Source-Language: fr", f"Plural-Forms: nplurals={forms}; plural={rule};"]
    body = 'msgid "un"\nmsgid_plural "des"\n' + "".join(f'msgstr[{n}] "f{n}"\n' for n in range(forms))
    assert read(write("a.po", po(header, body)))[0][f"fr-{language}"] == list(zip(["un", "des"], expected, strict=True))


def test_bad_po(write, read):
    with pytest.raises(XConstError, match="--data_languages"):
        read(write("app.po", ENTRIES))
    with pytest.raises(XConstError, match=r"de\.po, line 2: not a valid PO file"):
        read(write("de.po", 'msgid "a"\nnonsense here\n'))
