"""`/translate_file` and `/download_file`."""

import json
import re

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from llama_recipes_ext.config.translation import KEY_VARIABLE
from llama_recipes_ext.server import downloads
from llama_recipes_ext.server.inputs import ENDINGS
from tests.serving.support import HTTP, Echo, ask, send, serving, until, upload
from tests.support import SAMPLE

XLIFF = (
    '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file original="a" source-language="de" '
    'datatype="plaintext"><body><trans-unit id="1"><source>Guten Tag</source></trans-unit></body></file></xliff>'
)
IN_PLACE = {
    "a.txt": "  Guten Tag\r\n\r\n---\r\n",
    "a.HTML": "<p>Guten Tag</p><script>alert('Hallo')</script>",
    "a.md": "# Guten Tag\n\n```\nHallo\n```\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nGuten Tag\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nGuten Tag\n",
    "a.json": '{\n  "greeting": "Guten Tag",\n  "count": 3\n}\n',
}
FILES = IN_PLACE | {"a.xlf": XLIFF, "a.pot": 'msgid "Guten Tag"\nmsgstr ""\n'}


def fetched(port, name, text, **changes):
    status, answer = upload(port, name, text.encode(), **changes)
    assert status == 200, answer
    return HTTP.get(answer["translatedFileUrl"]), answer


@pytest.mark.parametrize(("name", "text"), IN_PLACE.items())
def test_only_the_text_changes(port, name, text):
    response, answer = fetched(port, name, text)
    translated = response.content.decode().replace("\\[", "[").replace("\\]", "]")  # Markdown escapes brackets
    assert translated == text.replace("Guten Tag", "[de-fr Guten Tag]") and answer["faults"] == []


def test_a_template_becomes_a_catalogue_for_the_region_that_was_asked_for(port):
    template = 'msgid "Hallo %s!"\nmsgstr ""\n\nmsgid "Ein careless %d hier"\nmsgstr ""\n'
    response, answer = fetched(port, "app.pot", template, target="pb")
    catalogue = polib.pofile(response.content.decode())
    assert [(entry.msgstr, entry.fuzzy) for entry in catalogue] == [("[de-pt Hallo %s!]", True), ("", False)]
    assert catalogue.metadata["Language"] == "pt_BR"
    assert 'filename="app.pt-BR.po"' in response.headers["content-disposition"]
    (fault,) = answer["faults"]
    assert (fault["source"], fault["translation"], fault["untranslated"]) == ("Ein careless %d hier", None, True)
    assert fault["line"] == 4 and "left untranslated" in fault["message"]


def test_xliff_gets_its_targets(port):
    root = etree.fromstring(fetched(port, "a.xlf", XLIFF)[0].content)
    assert root.findtext(".//{*}target") == "[de-fr Guten Tag]" and root[0].get("target-language") == "fr"


def test_a_file_is_detected_by_its_text_and_not_by_its_keys(detector):
    resource = json.dumps({" ".join(row["en"] for row in SAMPLE[:9]): SAMPLE[0]["de"]})
    with serving(Echo(), detector=detector) as port:
        response, answer = fetched(port, "a.json", resource, source="auto")
        assert answer["detectedLanguage"]["language"] == "de" and "[de-fr " in response.text
        assert fetched(port, "a.json", resource, source="auto", target="de")[0].text == resource
        assert {upload(port, name, text.encode(), source="auto")[0] for name, text in FILES.items()} == {200}


def test_a_download_is_an_attachment_under_a_name_that_says_nothing(port):
    response, answer = fetched(port, "C:\\Briefe/../Grüße; 1.html", "<p>Ja</p>")
    assert re.fullmatch(rf"http://127.0.0.1:{port}/download_file/[0-9a-f]{{32}}\.html", answer["translatedFileUrl"])
    assert response.headers["content-disposition"].startswith("attachment; ")
    assert response.headers["content-disposition"].endswith("filename*=UTF-8''Gr%C3%BC%C3%9Fe%3B%201.fr.html")
    assert response.headers["content-type"] == "application/octet-stream"
    assert (response.headers["x-content-type-options"], response.headers["cache-control"]) == ("nosniff", "no-store")
    assert fetched(port, "a.html", "<p>Ja</p>")[1]["translatedFileUrl"] != answer["translatedFileUrl"]
    assert send(port, f"/download_file/{'0' * 32}.html", method="GET")[0] == 404


@pytest.mark.parametrize("bound", [("_MOST_BYTES", 25), ("_MOST_FILES", 2)])
def test_the_oldest_downloads_make_room(port, monkeypatch, bound):
    monkeypatch.setattr(downloads, *bound)
    urls = [upload(port, "a.txt", b"Ja")[1]["translatedFileUrl"] for _ in range(3)]
    assert [HTTP.get(url).status_code for url in urls] == [404, 200, 200]


def test_a_download_expires(port, monkeypatch):
    monkeypatch.setattr(downloads, "_SECONDS", 0.01)
    url = upload(port, "a.txt", b"Ja")[1]["translatedFileUrl"]
    until(lambda: HTTP.get(url).status_code == 404)
    assert "expired" in HTTP.get(url).json()["error"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.docx", b"PK", "must end in one of .po"),
        ("a", b"Ja", "format not supported"),
        ("a.po.gz", b"Ja", "format not supported"),
        ("a.txt", b'{"key": "Ja"}', "a.txt, line 1: this does not look like plain text."),
        ("a.txt", "Ja\nGrüße".encode("cp1252"), "a.txt, line 2: not utf-8 text. Save it as UTF-8."),
        ("a.json", b'{\n"key": ', "a.json, line 2"),
        ("a.txt", b"Ja\n" * 41, "exceeds text limit (40 lines"),
        ("a.md", b"a\n\n" * 4001, "exceeds text limit (4,000 lines, tags and JSON values)"),
        ("a.html", b"<p>a" * 4001, "exceeds text limit (4,000 lines"),
        ("a.md", b"Ja\n\n" + b"b" * 2001, "a.md, line 3: a sentence exceeds text limit (2000)"),
    ],
)
def test_bad_files_are_told_why(port, name, data, message):
    status, answer = upload(port, name, data)
    assert status == 400 and message in answer["error"] and " --" not in answer["error"]


def test_a_file_must_be_one_upload_within_the_size_limit(port):
    assert "missing file" in send(port, "/translate_file", ask("a", file=["a.txt", "Ja"]))[1]["error"]
    two = [("file", ("a.txt", b"Ja"))] * 2
    assert HTTP.post(f"http://127.0.0.1:{port}/translate_file", data=ask("a"), files=two).status_code == 400
    assert upload(port, "a.txt", b"a" * 20_001)[0] == 413


def test_an_upload_needs_the_key_and_its_link_does_not(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "one")
    with serving(Echo()) as port:
        assert upload(port, "a.txt", b"Ja")[0] == upload(port, "a.txt", b"Ja", api_key="two")[0] == 403
        assert fetched(port, "a.txt", "Ja", api_key="one")[0].text == "[de-fr Ja]"


@given(st.sampled_from(sorted(FILES.items())), st.integers(0, 200), st.text(max_size=9), st.sampled_from(ENDINGS))
def test_no_file_is_a_server_error(port, sample, place, noise, ending):
    name, text = sample
    damaged = (text[:place] + noise + text[place + 1 :]).encode()
    assert {upload(port, name, damaged)[0], upload(port, noise + ending, damaged)[0]} <= {200, 400}


def test_half_a_character_in_a_resource_is_no_server_error(port):
    for resource in (rb'{"a": "endless \ud800"}', rb'{"\ud800": "endless"}', rb'{"\ud800": "unfit"}'):
        assert upload(port, "a.json", resource)[0] in (200, 400)
