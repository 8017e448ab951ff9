import openpyxl
import pytest

from llama_recipes_ext.data.reading.glossary import read_glossary
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from tests.data.test_localisation import tmx

TBX_2 = """<!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd"><martif type="TBX" xml:lang="en"><text><body>
<termEntry><langSet xml:lang="en-US"><tig><term>password</term></tig><tig><term>pass
  phrase</term></tig></langSet>
 <langSet xml:lang="de">
  <tig><term>Passwort</term><termNote type="administrativeStatus">admittedTerm-admn-sts</termNote></tig>
  <tig><term>Parole</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
  <ntig><termGrp><term>Kennwort</term><termNote type="normativeAuthorization">preferredTerm</termNote></termGrp></ntig>
 </langSet><langSet xml:lang="fr"><tig><term>mot de passe</term></tig></langSet></termEntry>
<termEntry><descrip type="translatable">no</descrip><langSet xml:lang="en"><tig><term>ACME</term></tig></langSet>
</termEntry>
<termEntry><langSet xml:lang="en"><tig><term>open</term></tig></langSet></termEntry>
</body></text></martif>"""
TBX_3 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="http://www.tbxinfo.net/ns/min" style="dct"><text><body>
<conceptEntry id="1"><langSec xml:lang="en"><termSec><term>file</term></termSec></langSec>
 <langSec xml:lang="de"><termSec><term>Datei</term><!-- agreed --></termSec>
  <termSec><term>Akte</term><min:administrativeStatus>supersededTerm-admn-sts</min:administrativeStatus></termSec>
 </langSec></conceptEntry></body></text></tbx>"""


def terms(path, direction="en-de", **options):
    return {term.source: term.targets for term in read_glossary(path, Direction.parse(direction), **options)}


def test_tbx(write, read):
    german = ("Kennwort", "Passwort")
    path = write("a.tbx", TBX_2)
    assert terms(path) == {"password": german, "pass phrase": german, "ACME": ("ACME",)}
    assert terms(path, "de-fr") == dict.fromkeys(german, ("mot de passe",))
    assert read(path)[0]["en-de"] == [("password", "Kennwort")]
    assert terms(write("b.tbx", TBX_3)) == {"file": ("Datei",)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeffGerman;English;comment\r\nTür;door;a\r\n\r\nPforte;door;\r\nACME;ACME;\r\n;open;\r\n"),
        ("a.csv", "door,Tür\ndoor,Pforte\nACME,ACME\n"),
        ("a.csv", "source,target\ndoor,Tür\ndoor,Pforte\nACME,ACME\n"),
        ("a.txt", "door\tTür\ndoor\tPforte\nACME\tACME\n"),
        ("a.de-en.tsv", "Tür\tdoor\nPforte\tdoor\nACME\tACME\n"),
        ("a.tmx", tmx({"en": "door", "de": "Tür"}, {"en": "door", "de": "Pforte"}, {"en": "ACME", "de": "ACME"})),
    ],
)
def test_whatever_a_corpus_can_be(write, name, content):
    assert terms(write(name, content)) == {"door": ("Tür", "Pforte"), "ACME": ("ACME",)}


def test_a_folder_with_a_workbook_and_a_list(write, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["en", "de"])
    workbook.active.append(["door", "Tür"])
    workbook.save(tmp_path / "a.xlsx")
    write("names.txt", "ACME\n")
    assert terms(tmp_path) == {"door": ("Tür",), "ACME": ("ACME",)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Café\r\n\r\n ACME, Inc. \r\n"),
        ("a.en.txt", "Café\nACME, Inc."),
        ("a.csv", 'Term\nCafé\n"ACME, Inc."\n'),
    ],
)
def test_a_plain_list_is_not_to_be_translated(write, name, content):
    path = write(name, content.encode("cp1252"))
    assert terms(path, encoding="cp1252") == {"Café": ("Café",), "ACME, Inc.": ("ACME, Inc.",)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "en,fr\ndoor,porte\n", "no terms for en-de. Its languages are en, fr"),
        ("a.txt", "door,Tür\nfile,Datei\n", "seems to hold pairs"),
        ("a.tbx", "<tmx/>", "is not TBX"),
        ("a.tbx", '<!DOCTYPE martif [<!ENTITY e "word">]><martif/>', "never expanded"),
    ],
)
def test_a_glossary_that_would_do_nothing_is_refused(write, name, content, message):
    with pytest.raises(XConstError, match=message):
        terms(write(name, content))
