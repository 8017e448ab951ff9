"""A header, a state or an id wins over a guess, and no row is dropped uncounted."""

import pytest

from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import parse_language
from tests.data.test_localisation import po, tmx

TOOLS = (
    'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff" xmlns:m="http://www.memsource.com/mxlf/2.0"'
)


def xliff(*units):
    head = f'<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" {TOOLS}>'
    return f'{head}<file source-language="en" target-language="de"><body>{"".join(units)}</body></file></xliff>'


def unit(source, target, attributes="", more=""):
    return f"<trans-unit {attributes}><source>{source}</source><target>{target}</target>{more}</trans-unit>"


def test_trados_states_count_for_each_segment(write, read):
    levels = ["Draft", "Translated", "RejectedTranslation", "ApprovedTranslation", "RejectedSignOff", "ApprovedSignOff"]
    marks = "".join(f'<mrk mtype="seg" mid="1_x0020_{level}">{level}</mrk>' for level in [*levels, "Copied"])
    states = "".join(f'<sdl:seg id="1 {level}" conf="{level}"/>' for level in levels) + '<sdl:seg id="1 Copied"/>'
    more = f"<seg-source>{marks}</seg-source><sdl:seg-defs>{states}</sdl:seg-defs>"
    found, skipped = read(write("a.sdlxliff", xliff(unit("all", marks, more=more))))
    assert [source for source, _ in found["en-de"]] == ["Translated", "ApprovedTranslation", "ApprovedSignOff"]
    assert skipped == {"fuzzy or needs review": 3, "untranslated": 1}


def test_memoq_states(write, read):
    finished = ["ManuallyConfirmed", "Reviewer1Confirmed", "Proofread"]
    others = [
        "NotStarted",
        "PreTranslated",
        "PartiallyEdited",
        "AssembledFromFragments",
        "MachineTranslated",
        "Rejected",
    ]
    found, skipped = read(write("a.mqxliff", xliff(*(unit(s, "Text", f'mq:status="{s}"') for s in finished + others))))
    assert [source for source, _ in found["en-de"]] == finished and sum(skipped.values()) == len(others)


def test_phrase_states_and_marks(write, read):
    marks = "".join(
        f'<m:mark id="{n}"><m:content>{code}</m:content></m:mark>' for n, code in ((2, "%d"), (3, "&lt;hr>"))
    )
    codes = f"<m:tunit-metadata>{marks}</m:tunit-metadata>"
    units = [
        unit("{b>Shut&lt;b} {1>all&lt;1} {2}{3}", "{4} {b>zu&lt;b}{j}und {2}", 'm:confirmed="2"', codes),
        unit("Open", "Offen", 'm:confirmed="0"'),
        unit("Shut it", "{16}{17}", 'm:confirmed="1"'),
    ]
    found, skipped = read(write("a.mxliff", xliff(*units)))
    assert found["en-de"] == [("<b>Shut</b> all %d", "{4} <b>zu</b> und %d")]
    assert skipped == {"fuzzy or needs review": 1, "only tags or placeholders": 1}


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ('<x id="COUNT"/>', '<x id="COUNT"/>', "{COUNT} "),
        ('<x id="A" equiv-text="{{ n }}"/>', '<x id="A"/>', "{{ n }} "),
        ('<x id="A"/>', '<ph id="A">%d</ph>', "%d "),
        ('<x id="A" equiv-text="&lt;img src=a>"/>', '<x id="A"/>', "<img/> "),
        ('<x id="START_LINK"/>2<x id="CLOSE_LINK"/>', '<x id="START_LINK"/>2<x id="CLOSE_LINK"/>', "<g>2</g> "),
    ],
)
def test_a_code_reads_the_same_on_both_sides(write, read, source, target, expected):
    found, _ = read(write("a.xlf", xliff(unit(f"{source} boxes", f"{target} Kisten"))))
    assert found["en-de"] == [(f"{expected}boxes", f"{expected}Kisten")]


def test_tmx_codes_without_content_or_with_text_of_their_own_keep_their_place(write, read):
    button = '<ph>&lt;img alt="<sub>Go</sub>"&gt;</ph>'
    units = [
        {"en": f"Tap {button} twice.", "de": f"Zweimal {button}."},
        {"en": 'Move <ph x="7"/>', "de": '<ph x="7"/> weg'},
    ]
    assert read(write("a.tmx", tmx(*units)))[0]["en-de"] == [
        ("Tap {1} twice.", "Zweimal {1}."),
        ("Move {7}", "{7} weg"),
    ]


def test_keys_and_credits_are_no_pairs(write, read):
    units = [unit(text, "Speichern", f'resname="{text}"') for text in ("menu.save", "Save")]
    entries = 'msgid "translator-credits"\nmsgstr "Team"\n\n'
    entries += 'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr "Team"\n'
    found, skipped = read(write("a.xlf", xliff(*units)), write("de.po", entries))
    assert found["en-de"] == [("Save", "Speichern")]
    assert skipped == {"the source is a key": 1, "translators' credits": 2}


@pytest.mark.parametrize(
    ("tag", "code"),
    [("ca@valencia", "ca"), ("sr@Latn", "sr_Latn"), ("sr_RS.UTF-8@latin", "sr_Latn"), ("de_DE.UTF-8", "de")],
)
def test_locales_and_tight_comments_in_a_catalogue(write, read, tag, code):
    entries = '#checked\n#:a.py:1\nmsgid "Yes"\nmsgstr "Si"\n\n#,fuzzy\nmsgid "No"\nmsgstr "Si"\n'
    assert read(write("a.po", po([f"Language: {tag}"], entries)))[0][f"en-{code}"] == [("Yes", "Si")]
    assert (parse_language("zh-CHS"), parse_language("zh-CHT")) == ("zh", "zh_Hant")


@pytest.mark.parametrize("stated", ["LANGUAGE", "en_US"])
def test_the_flag_replaces_a_header_that_names_no_target(write, read, stated):
    path = write("a.po", po([f"Language: {stated}"], 'msgid "Yes"\nmsgstr "Oui"\n'))
    assert read(path, data_languages=("en", "fr"))[0]["en-fr"] == [("Yes", "Oui")]


@pytest.mark.parametrize(
    ("name", "content", "expected", "skipped"),
    [
        ("a.de-en.csv", "English wording,Final German\nYes,Ja\n", {"en-de": ["Yes"]}, {}),
        ("a.csv", "English,German\nYes,Ja\nFrench,English\nNon,No\n", {"en-de": ["Yes"], "en-fr": ["No"]}, "repeated"),
        ("a.csv", "en,de\nYes,Ja\nde,en\nNein,No\n", {"en-de": ["Yes", "No"]}, "repeated"),
        ("a.csv", "en,de\nYes,Ja\nEnglish,Englisch\n", {"en-de": ["Yes", "English"]}, {}),
        ("a.en-de.tsv", "sun\tSonne\nEnglish\tDeutsch\nsea\tMeer\n", {"en-de": ["sun", "English", "sea"]}, {}),
        ("a.de-en.tsv", "Made\t2026\nEnglish\tGerman\nsea\tMeer\n", {"en-de": ["sea"]}, {"above the header": 1}),
        ("a.tsv", "en\tfr\nFrançais\tEnglish\nmi\tkm\nsea\tmer\n", {"en-fr": ["Français", "mi", "sea"]}, {}),
        ("a.csv", "English,German\nDutch,Deutsch\nsea,Meer\n", {"en-de": ["Dutch", "sea"]}, {}),
        ("a.en-fr.tsv", "sun\tsoleil\nFrench\tAnglais\n", {"en-fr": ["sun", "French"]}, {}),
        ("a.csv", "English word,German word\nEnglish word,French word\nsea,mer\n", {"en-fr": ["sea"]}, "repeated"),
        ("a.en-es.tsv", "is\tes\nsun\tsol\n", {"en-es": ["is", "sun"]}, {}),
        ("a.en-de.tsv", "en\tfr\nsun\tsoleil\n", {"en-fr": ["sun"]}, {}),
        ("a.en-de.tsv", '"Yes, sir."\t"Jawohl."\n"No."\t"Nein."\n', {"en-de": ["Yes, sir.", "No."]}, {}),
    ],
)
def test_headers_and_rows_that_look_like_them(write, read, name, content, expected, skipped):
    found, counted = read(write(name, content))
    assert {way: [source for source, _ in found[way]] for way in found if way.startswith("en-")} == expected
    assert counted == ({"repeated header": 1} if skipped == "repeated" else skipped)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "en,de\nYes,Ja\nen,fr\nNo,Non\n", "line 3: en, fr could be a new header"),
        ("a.csv", "en,de\nYes,Ja\nfr,es\nNon,No\n", "line 3: fr, es could be a new header"),
        ("a.csv", "Englisch,Deutsch\nEnglisch,Spanisch\n", "could be a new header"),
        ("a.csv", "en-US,de-DE\nYes,Ja\nde-DE,en-US\n", "line 3: de-DE, en-US could be a new header"),
        ("a.fr-es.tsv", "la\tel\nmer\tmar\n", "line 1: la, el could be a header"),
        ("a.tsv", "sun\tSonne\nEnglish\tDeutsch\nsea\tMeer\n", "can't tell which languages"),
    ],
)
def test_real_doubt_is_refused(write, read, name, content, message):
    with pytest.raises(XConstError, match=message):
        read(write(name, content))


def test_returns_end_lines_in_a_file_whose_only_line_feed_is_its_last_byte(write):
    assert list(read_lines(write("f", "a\rb\rc\n"))) == ["a", "b", "c"]
    assert list(read_lines(write("g", "a\r\r\nb\r\r\n"))) == ["a", "b"]


def test_files_of_different_encodings(write, read, tmp_path):
    write("old one.en-de.tsv", "Size\tGröße\n".encode("cp1252"))
    write("new.en-de.tsv", "Door\tTür\n")
    with pytest.raises(XConstError, match=r"--encoding 'old one\.en-de\.tsv=cp1252'"):
        read(tmp_path)
    with pytest.raises(XConstError, match=r"new\.en-de\.tsv is UTF-8"):
        read(tmp_path, encoding="cp1252")
    for flag in ("old one.en-de.tsv=cp1252", "cp1252,new*=utf-8"):
        assert read(tmp_path, encoding=flag)[0]["en-de"] == [("Door", "Tür"), ("Size", "Größe")]


@pytest.mark.parametrize(
    ("named", "flagged", "count"),
    [
        (["one/a.de"], (), 6),
        (["one/a.de"], ("en", "de"), 2),
        (["one/a.en", "one/a.de"], ("en", "de"), 2),
        (["one/a.en", "one/b.de"], ("en", "de"), 2),
    ],
)
def test_line_aligned_files_by_relative_paths(write, read, tmp_path, monkeypatch, named, flagged, count):
    for name in ("a.en", "a.de", "a.fr", "b.de"):
        write(f"one/{name}", f"{name}\n")
    monkeypatch.chdir(tmp_path)
    found, _ = read(*named, data_languages=flagged)
    assert len(found) == count and found["de-en"] == [(named[-1][4:], "a.en")]
