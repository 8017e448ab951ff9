"""The API over real sockets, with a backend that shows what it was asked."""

import json
import socket
import threading

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.config.translation import KEY_VARIABLE
from llama_recipes_ext.documents.layout import lines, reassemble
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.server.catalogue import Catalogue
from llama_recipes_ext.server.detection import Detector
from llama_recipes_ext.server.service import Service
from llama_recipes_ext.workflows import serve
from tests.serving.support import Echo, ask, connect, reply, send, serving, until
from tests.support import refusal


def queued(port):
    return send(port, "/health", method="GET")[1]["queued"]


def test_every_way_to_send_a_request(port):
    text, expected = "Grüße & a+b\r\n", {"translatedText": "[de-fr Grüße & a+b]\r\n", "faults": []}
    multipart = {name: (None, value) for name, value in ask(text).items()}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        for how in [{"json": ask(text)}, {"data": ask(text)}, {"params": ask(text)}, {"files": multipart}]:
            assert client.post("/translate", **how).json() == expected
    unescaped = send(port, body="q=Grüße&q=Ja&source=de&target=fr".encode())
    assert unescaped[1]["translatedText"] == ["[de-fr Grüße]", "[de-fr Ja]"]


def test_layout_lists_and_cuts(port):
    texts = ["\n  Eins.  \r\n\r\n\t---\n\tendless\rDrei\u2028Vier\n", "", "Eins."]
    first = "\n  [de-fr Eins.]  \r\n\r\n\t---\n\t[de-fr endless]\r[de-fr Drei]\u2028[de-fr Vier]\n"
    faults = [[{"line": 5, "fault": "cut"}], [], []]
    assert send(port, body=ask(texts)) == (200, {"translatedText": [first, "", "[de-fr Eins.]"], "faults": faults})
    assert send(port, body=ask(" Eins.", target="German"))[1]["translatedText"] == " Eins."


@given(st.text("ab .!。\t\r\n\x85\u2028\xa0"))
def test_only_the_segments_change(text):
    found = list(lines(text))
    assert [(each.number, each.text) for each in found] == [
        (number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()
    ]
    assert reassemble(text, [(each, each.text.upper()) for each in found]) == text.upper()


def test_a_long_paragraph_goes_sentence_by_sentence(port):
    german = ["Dr. Meier kam z. B. am 3. Mai nach Berlin.", "„Wirklich?“ fragte sie leise.", "Ja!"] * 6
    answer = send(port, body=ask(" ".join(german), target="zh"))[1]["translatedText"]
    assert answer == "".join(f"[de-zh {sentence}]" for sentence in german)
    chinese = ["他说：“" + "好" * 60 + "。”", "真的吗？！"] * 7
    answer = send(port, body=ask("".join(chinese), source="zh"))[1]["translatedText"]
    assert answer == " ".join(f"[zh-fr {sentence}]" for sentence in chinese)


def test_html_keeps_its_markup_in_a_text_and_in_a_list(port):
    page = '<p class="a">Eins &amp; <b>zwei</b> drei.</p>\n<pre>ls -l</pre><img alt="Vier" src="a.png">'
    expected = page.replace("Eins", "[de-fr Eins").replace("drei.", "drei.]").replace("Vier", "[de-fr Vier]")
    assert send(port, body=ask(page, format="html")) == (200, {"translatedText": expected, "faults": []})
    answer = send(port, body=ask([page, "", "Ja"], format="HTML"))[1]
    assert answer == {"translatedText": [expected, "", "[de-fr Ja]"], "faults": [[], [], []]}
    assert send(port, body=ask(page, format="html", target="de"))[1]["translatedText"] == page


@pytest.mark.parametrize("format_name", ["text", "html"])
def test_a_segment_that_would_break_is_left_and_reported(port, format_name):
    text = "<p>Eins</p>\n<p>Sehr <b>careless</b> hier</p>\n<p>silent</p>"
    answer = send(port, body=ask(text, format=format_name))[1]
    assert answer["translatedText"] == text.replace("Eins", "[de-fr Eins]")
    left = {"untranslated": True}
    assert answer["faults"][0] == {"line": 2, "fault": "markup"} | left
    assert [(each["line"], each["untranslated"]) for each in answer["faults"]] == [(2, True), (3, True)]


def test_details_say_what_is_wrong_with_which_text(port):
    (fault,) = send(port, body=ask("Eins\n endless", details=True))[1]["faults"]
    assert "was cut" in fault.pop("message")
    assert fault == {
        "line": 2,
        "place": "line 2",
        "fault": "cut",
        "source": "endless",
        "translation": "[de-fr endless]",
    }


def test_two_regions_are_offered_apart():
    trained = {Direction("de", "pt_BR"), Direction("de", "pt_PT")}
    with serving(Echo(), Catalogue((), trained)) as port:
        listing = send(port, "/languages")[1]
        assert listing[0]["targets"] == ["pt-BR", "pt-PT", "pt"]
        assert [each["name"] for each in listing[1:3]] == ["Portuguese (Brazil)", "Portuguese (Portugal)"]
        for word, code in {"pt-BR": "pt_BR", "pb": "pt_BR", "pt_pt": "pt_PT", "pt-AO": "pt_PT", "pt": "pt_BR"}.items():
            assert send(port, body=ask("a", target=word))[1]["translatedText"] == f"[de-{code} a]"
        assert send(port, body=ask("a", source="pt-BR", target="pt-PT"))[1]["translatedText"] == "[pt_BR-pt_PT a]"
    with serving(Echo(), Catalogue(["de", "pt_PT"], trained)) as port:
        assert send(port, body=ask("a", target="pt-BR")) == (400, {"error": "pt-BR is not supported"})
        assert send(port, body=ask("a", target="pt"))[1]["translatedText"] == "[de-pt_PT a]"


def test_frontend_settings(port):
    status, settings = send(port, "/frontend/settings", method="GET")
    assert status == 200 and settings["filesTranslation"] and not settings["keyRequired"]
    assert {".po", ".html", ".srt", ".txt"} <= set(settings["supportedFilesFormat"])
    assert settings["language"] == {
        "source": {"code": "de", "name": "German"},
        "target": {"code": "en", "name": "English"},
    }


def test_language_codes(port):
    for word, code in {"zt": "zh_Hant", "zh-Hant": "zh_Hant", "zh-hans": "zh", "pb": "pt", "pt-BR": "pt"}.items():
        assert send(port, body=ask("a", target=word))[1]["translatedText"] == f"[de-{code} a]"
    codes = ["de", "en", "fr", "pt", "zh-Hans", "zh-Hant", "zh", "zh-CN", "zh-HK", "zh-TW"]
    _, listing = send(port, "/languages")
    assert listing == send(port, "/languages", method="GET")[1] and [each["code"] for each in listing] == codes
    assert listing[0] == {"code": "de", "name": "German", "targets": codes}
    many_to_one = Catalogue((), {Direction("de", "fr"), Direction("en", "fr")})
    assert (many_to_one.sources, many_to_one.targets) == (["de", "en", "fr"], ["fr"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (ask(""), "missing q"),
        (ask([]), "missing q"),
        (ask("a", source=None), "missing source"),
        (ask(["a", 7]), "must be a string"),
        (ask("a\ud800"), "half of a character"),
        (ask("a", target="xx"), "xx is not supported"),
        (ask("a", source="ja"), "ja is not supported"),
        (ask("a", source="auto"), "--lid_model"),
        (ask("a", format="markdown"), "format must be text or html"),
        (ask("<p>a</p>" * 41, format="html"), "exceeds text limit (40 lines"),
        (ask("<p>a\0", format="html"), "text 1: not utf-8 text"),
        (ask(["a"] * 41), "exceeds text limit (40)"),
        (ask("a\n" * 41), "exceeds text limit (40 lines"),
        (ask("a\n" + "b" * 2001), "line 2: a sentence exceeds text limit (2000)"),
        (ask(["a", "b\n\nunfit"]), "text 2, line 3: no room"),
        (["a"], "JSON object"),
        (b"q=Gr%FC%DFe&source=de&target=fr", "UTF-8"),
    ],
)
def test_bad_requests_are_told_why(port, body, message):
    status, answer = send(port, body=body)
    assert status == 400 and list(answer) == ["error"] and message in answer["error"]


VALUE = (
    st.none() | st.integers() | st.text() | st.sampled_from(["de", "fr", "auto", "text", "html"]) | st.lists(st.text())
)


@given(st.fixed_dictionaries({}, optional=dict.fromkeys(ask("", format=""), VALUE)), st.binary())
def test_no_input_is_a_server_error(port, changes, noise):
    assert send(port, body=ask("a") | changes)[0] in (200, 400)
    for kind in ("application/json", "multipart/form-data; boundary=x", "text/plain"):
        assert send(port, body=noise, headers={"Content-Type": kind})[0] == 400


def test_other_errors_have_the_same_shape(port):
    assert send(port, "/docs", method="GET") == (404, {"error": "Not Found"})
    assert send(port, method="GET") == (405, {"error": "Method Not Allowed"})
    assert send(port, body=b"[" * 19_000, headers={"Content-Type": "application/json"})[0] == 400


@pytest.mark.parametrize(
    ("header", "start"), [(("Content-Length", "20001"), b""), (("Transfer-Encoding", "chunked"), b"fffff\r\n")]
)
def test_a_large_body_is_refused_before_its_end(port, header, start):
    with connect(port) as connection:
        connection.putrequest("POST", "/translate")
        connection.putheader(*header)
        connection.endheaders(start and start + b"q" * 20_001)
        assert reply(connection) == (413, {"error": "Invalid request: the body exceeds the limit of 20,000 bytes"})


def test_without_a_key_web_pages_and_rebound_names_are_refused(port):
    foreign = [{"Origin": "https://page.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}]
    foreign += [
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "http://127.0.0.1"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    foreign += [{"Origin": f"http://page.example:{port}", "Host": f"page.example:{port}"}]
    foreign += [{"Host": name} for name in (f"page.example:{port}", "127.0.0.1.example", "localhost.example", "")]
    for headers in foreign:
        for path in ("/translate", "/translate_file", "/languages"):
            assert send(port, path, ask("a"), headers)[0] == 403
        for path in ("/", "/page.js", "/frontend/settings", "/download_file/a.txt"):
            assert send(port, path, headers=headers, method="GET")[0] == 403
    for name in (f"localhost:{port}", f"[::1]:{port}", "[::1]", "127.0.0.1"):
        assert send(port, body=ask("a"), headers={"Host": name})[0] == 200
        own_page = {"Host": name, "Origin": f"http://{name}", "Sec-Fetch-Site": "same-origin"}
        assert send(port, body=ask("a"), headers=own_page)[0] == 200


def test_keys_from_a_file_and_the_environment(tmp_path, monkeypatch):
    (tmp_path / "keys").write_bytes("\ufeffone\r\n\r\n zwö \r\n".encode())
    monkeypatch.setenv(KEY_VARIABLE, "three")
    with serving(Echo(), api_key_file=tmp_path / "keys") as port:
        page = {"Origin": "https://page.example", "Host": "translate.example"}
        assert {send(port, body=ask("a", api_key=key), headers=page)[0] for key in ("one", "zwö", "three")} == {200}
        for key in ("on", "one1", " ", ["one"], 1, "\ud800"):
            assert send(port, body=ask("a", api_key=key)) == (403, {"error": "Invalid API key"})
        assert "to get an API key" in send(port, "/detect", ask("a"))[1]["error"]


def test_refusals_come_before_listening_or_loading(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(serve, "_listen", lambda *_: pytest.fail("it tried to listen"))
    monkeypatch.setenv(KEY_VARIABLE, " ")
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example"):
        assert "needs an API key" in refusal(capsys, "serve", model=tmp_path, host=host)
    (tmp_path / "keys").write_text("\n")
    assert "holds no key" in refusal(capsys, "serve", model=tmp_path, api_key_file=tmp_path / "keys")


def test_a_port_in_use(base_model, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Can't listen" in refusal(capsys, "serve", model=base_model, port=taken.getsockname()[1])


def test_a_full_queue_and_a_client_that_leaves(monkeypatch):
    departures, translate = [], Service.translate
    monkeypatch.setattr(Service, "translate", lambda *call: departures.append(call[-1]) or translate(*call))
    backend = Echo()
    backend.running = threading.Event()
    with serving(backend, max_queue=100) as port:
        with connect(port) as leaving:
            body = json.dumps(ask([f"Satz {number}" for number in range(100)]))
            leaving.request("POST", "/translate", body, {"Content-Type": "application/json"})
            until(lambda: backend.given)
            assert queued(port) == 100
            assert send(port, body=ask("a")) == (503, {"error": "The queue is full. Try again shortly"})
        assert departures[0].wait(60)
        backend.running.set()
        until(lambda: queued(port) == 0)
        assert len(backend.given) == 32 and send(port, body=ask("a"))[0] == 200


def test_a_crash_is_logged_without_the_text(port, caplog):
    status, answer = send(port, body=ask("poison for Anna"))
    assert status == 500 and "Anna" not in answer["error"]
    assert "KeyError" in caplog.text and "in answer" in caplog.text and "Anna" not in caplog.text


def test_detection_chooses_among_the_offered_languages(real_data, monkeypatch):
    assert Detector.at_hand(None, None) is None
    monkeypatch.setenv("XCONST_DATA", str(real_data))
    detector = Detector.at_hand(None, None) or pytest.skip("there is no lid.176 beside the data")
    assert detector.likeliest("今天的天气非常好，我们去公园吧。", ["de", "zh"])[0] == "zh"
    code, probability = detector.likeliest("Das Wetter ist heute\nsehr schön.", ["en", "de"])
    assert code == "de" and probability > 0.9
    assert detector.likeliest("123", ["en", "de"]) == ("en", 0)
