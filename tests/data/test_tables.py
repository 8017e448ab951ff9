import csv
import io
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from llama_recipes_ext.errors import XConstError

ROWS = [('Say "yes", please.', "Sag bitte ja; danke."), ("NA", "007"), ("null", "%s {source} </s>")]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.txt"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_files_as_spreadsheets_save_them(write, read, name, separator, quoting):
    rows = [["Menu texts, spring", "", ""], [], ["ID", " English", "DE"], *([7, *row] for row in ROWS), ["", "", ""]]
    found, skipped = read(write(name, "\ufeff" + as_csv(rows, delimiter=separator, quoting=quoting)))
    assert found == {"en-de": ROWS, "de-en": [row[::-1] for row in ROWS]}
    assert not skipped


@pytest.mark.parametrize(
    "rows",
    [
        [('"It began', '"Es begann'), ("and went on", "und ging weiter"), ('to the end."', 'bis zum Ende."')],
        [('"Open', "Auf"), ('Close"', "Zu")],
        [("Open", '"Auf'), ('Close"', "Zu")],
        [('"Hello"', '"Hallo"'), ("Bye", "Tschüss")],
        [('A 5" disk', "Eine\u2028Diskette\x85!\x1e?")],
    ],
)
def test_quotes_in_plain_tsv_are_characters(write, read, rows):
    assert read(write("en-de.tsv", "".join(f"{a}\t{b}\n" for a, b in rows)))[0]["en-de"] == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(*[st.text('ab ,;"\t\n\u2028ß', max_size=8).map("<{}>".format)] * 2), min_size=1, max_size=5))
def test_whatever_the_csv_module_writes_is_read_back(write, read, rows):
    flat = [tuple(" ".join(filter(None, map(str.strip, cell.split("\n")))) for cell in row) for row in rows]
    assert read(write("a.csv", as_csv([("en", "de"), *rows])))[0]["en-de"] == flat


def test_many_languages_and_empty_cells(write, read):
    found, skipped = read(write("a.csv", "en,de,fr,comment\nOne,Eins,Un,ok\nTwo,,Deux,\nThree, ,,\nen,de,fr,comment\n"))
    assert {direction: len(pairs) for direction, pairs in found.items()} == {
        **dict.fromkeys(["en-de", "de-en", "de-fr", "fr-de"], 1),
        **dict.fromkeys(["en-fr", "fr-en"], 2),
    }
    assert skipped == {"empty side": 1, "empty side, other languages kept": 1, "repeated header": 1}


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("id", "17"),
        ("id", "menu.open"),
        ("ID", "opening"),
        ("No", "3"),
        ("key", "the file opens"),
        ("ref", "see above"),
        ("Label", "a label here"),
        ("src", "web crawl"),
        ("English comment", "is fine"),
        ("id", "Open the file"),
    ],
)
def test_bookkeeping_columns_are_not_languages(write, read, header, value):
    assert set(read(write("a.csv", f"{header},en,de\n{value},Open the file,Datei öffnen\n"))[0]) == {"en-de", "de-en"}


def test_the_same_words_are_languages_above_text(write, read):
    found, _ = read(write("a.csv", "en,de,id,no\nOpen the file,Datei öffnen,Buka berkas itu,Åpne filen\n"))
    assert found["id-no"] == [("Buka berkas itu", "Åpne filen")]
    assert read(write("b.csv", "en,id\nhouse,rumah\n"))[0]["en-id"] == [("house", "rumah")]


@pytest.mark.parametrize(
    ("name", "header", "flags"),
    [
        ("a.csv", "Source (en-US),Target (de-DE)\n", {}),
        ("a.csv", "sentence_eng_Latn,German text\n", {}),
        ("a.csv", "Englisch,Deutsch\n", {}),
        ("a.en-de.csv", "source,target\n", {}),
        ("a.de-en.csv", "English,Translation\n", {}),
        ("English to German.csv", "", {}),
        ("eng_Latn-deu_Latn/a.csv", "", {}),
        ("a.csv", "from,to\n", {"data_languages": ("en", "German")}),
        ("a.csv", "", {"data_languages": ("en", "de")}),
        ("a.de-en.csv", "", {"data_languages": ("en", "de")}),
        ("a.en-de.csv", "", {"data_languages": ("fr", "es")}),
        ("a.csv", "Draft,Final\n", {"data_columns": ("draft=en", "Final=de")}),
    ],
)
def test_where_languages_come_from(write, read, name, header, flags):
    rows = "House,Haus\nto,zu\n"
    assert read(write(name, header + rows), **flags)[0]["en-de"] == [("House", "Haus"), ("to", "zu")]


def test_a_column_can_be_passed_over_by_position(write, read):
    found, _ = read(write("a.tsv", "1\tHouse\tHaus\n"), data_languages=("_", "en", "de"))
    assert found["de-en"] == [("Haus", "House")]


def test_machine_translation_beside_source_and_reference_is_ignored(write, read):
    assert read(write("en-de.csv", "src,mt,ref\nHouse,Heim,Haus\n"))[0]["en-de"] == [("House", "Haus")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("House,Haus\n", "--data_languages"),
        ("source,target\nHouse,Haus\n", "--data_languages SOURCE,TARGET"),
        ("en,xx\nHouse,Haus\n", "--data_columns"),
        ("de,en-US,en-GB\na,b,c\n", "en-US and en-GB are both English"),
        ("en,de,mt\na,b,c\n", "Maltese or machine translation"),
        ("en,de\nHi,Hallo\nYes, sir,Ja\n", "line 3: 3 columns where 2"),
        ('en,de\nHi,Hallo\n"Open,Auf\nClose,Zu\n', "line 3: a quoted text"),
    ],
)
def test_doubt_is_an_error_that_names_the_cause(write, read, content, message):
    with pytest.raises(XConstError, match=message):
        read(write("a.csv", content))


def test_workbook_sheets_and_cell_types(tmp_path, read, caplog):
    rows = [["Title"], [], [None, "en", "de"], [None, "Two\nlines", "Zwei_x000D_\nZeilen"], [None, 12, True]]
    rows += [[None, "Broken", "#NAME?"], [None, 7, "sieben"]]
    path = workbook(
        tmp_path / "en-de.xlsx", Notes=[["Made by", "the team"]], Texts=rows, fr_es=[["Oui", "Sí"]], Empty=[]
    )
    book = openpyxl.load_workbook(path)
    book["Texts"]["B7"].number_format = "000"
    book.save(path)
    found, skipped = read(path)
    assert found["en-de"] == [("Two lines", "Zwei Zeilen"), ("12", "TRUE"), ("007", "sieben")]
    assert found["fr-es"] == [("Oui", "Sí")]
    assert skipped == {"empty side": 1}
    assert "sheet Notes is left out" in caplog.text


@pytest.mark.parametrize("member", ["xl/worksheets/sheet1.xml", "xl/workbook.xml"])
def test_a_workbook_never_expands_entities(tmp_path, read, member):
    clean = workbook(tmp_path / "clean.xlsx", Texts=[["en", "de"], ["WORD", "Wort"]])
    with zipfile.ZipFile(clean) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == member:
                content = b'<!DOCTYPE x [<!ENTITY e "expanded">]>' + content.replace(b"WORD", b"&e;")
            target.writestr(name, content)
    try:
        assert "expanded" not in str(read(tmp_path / "a.xlsx"))
    except XConstError as error:
        assert "entities" in str(error)


def test_a_file_that_is_no_workbook(write, read):
    with pytest.raises(XConstError, match="can't be read as an xlsx"):
        read(write("a.xlsx", "en,de\n"))
