"""`xconst serve` as a real process with a real model, through LibreTranslate's own Python client."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from libretranslatepy import LibreTranslateAPI

from llama_recipes_ext import Translator
from llama_recipes_ext.languages.identification import LanguageIdentifier
from tests.serving.support import HTTP, ask, send, until, upload
from tests.support import SAMPLE, flags, launch

KEY = "key-4711"


def test_a_session_from_start_to_shutdown(trained_run, tmp_path):
    LanguageIdentifier.train([item for row in SAMPLE[:200] for item in row.items()], tmp_path / "lid.bin")
    (tmp_path / "keys").write_text(KEY)
    options = flags(model=trained_run, port=0, api_key_file=tmp_path / "keys", lid_model=tmp_path / "lid.bin")
    with launch(0, "llama_recipes_ext", "serve", *options, script="-m", stderr=subprocess.PIPE) as process:
        try:
            jobs = [(row[src], src, tgt) for row in SAMPLE[:48] for src, tgt in (("de", "en"), ("en", "de"))]
            expected = Translator.load(trained_run).translate(*zip(*jobs, strict=True))
            assert len(set(expected)) > 40  # or a swap would not show
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            client, port = LibreTranslateAPI(url, KEY), int(url.rpartition(":")[2])
            with ThreadPoolExecutor(32) as clients:
                assert list(clients.map(lambda job: client.translate(*job), jobs)) == expected
                _detects(client, port, jobs[0][0], expected[0])
                _keeps_markup(port)
                _refuses(url, port)
                last = clients.submit(client.translate, "\n".join(job[0] for job in jobs[::2]), "de", "en")
                until(lambda: last.done() or send(port, "/health", method="GET")[1]["queued"])
                process.send_signal(signal.SIGTERM)
                assert last.result() == "\n".join(expected[::2])
            output, log = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0 and output == "" and "Traceback" not in log
    assert not any(secret in log for secret in (KEY, "Geheim", "boundary", *expected, *(job[0] for job in jobs)))


def _detects(client, port, german, english):
    assert [language["code"] for language in client.languages()] == ["de", "en"]
    (found,) = client.detect(german)
    assert found["language"] == "de" and 50 < found["confidence"] <= 100
    _, answer = send(port, body=ask([german], source="auto", target="en", api_key=KEY))
    assert (answer["translatedText"], answer["detectedLanguage"]) == ([english], [found])


def _keeps_markup(port):
    """This model has never seen a tag."""
    page = '<p>Der <a href="/a?b=1&amp;c">Zug</a> fährt um <b>acht</b> Uhr.</p>'
    answer = send(port, body=ask(page, target="en", format="html", api_key=KEY))[1]
    translated = answer["translatedText"]
    assert translated != page and not any(each.get("untranslated") for each in answer["faults"])
    assert sorted(re.findall("<.*?>", translated)) == sorted(re.findall("<.*?>", page))
    url = upload(port, "Geheim.html", page.encode(), target="en", api_key=KEY)[1]["translatedFileUrl"]
    assert HTTP.get(url).content.decode() == translated


def _refuses(url, port):
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(url, "Geheim").translate("Geheim", "de", "en")
    status, answer = send(port, body=ask("Geheim " * 250, target="en", api_key=KEY))
    assert status == 400 and "line 1" in answer["error"] and "no room" in answer["error"]
    assert send(port, f"/translate?q=Geheim&api_key={KEY}")[0] == 400
    assert send(port, body=b"--x\r\nGeheim \r\n", headers={"Content-Type": "multipart/form-data; boundary=x"})[0] == 400
