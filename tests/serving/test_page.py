"""The page at `/`, in Chromium."""

import threading

import pytest

from llama_recipes_ext.config.translation import KEY_VARIABLE
from tests.serving.support import Echo, send, serving, until

MARKUP = "endless </textarea><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script> &lt; a"
ARABIC = "القطار يغادر في الساعة الثامنة endless"


@pytest.fixture
def opened(browser):
    """Opens the page, and afterwards checks that it asked no other server and raised no error."""
    page, requests, errors, urls = browser.new_page(), [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def open_page(port):
        urls.append(f"http://127.0.0.1:{port}/")
        page.goto(urls[-1])
        page.wait_for_selector("#translate:enabled")
        page.select_option("#source", "de")
        page.select_option("#target", "fr")
        return page

    yield open_page
    page.close()
    assert not errors and all(url.startswith(tuple(urls)) for url in requests)


def translated(page, text=None):
    if text:
        page.fill("#text", text)
    page.click("#translate")
    page.wait_for_selector("#translate:enabled")
    return page.input_value("#result")


def drop(page, name, text):
    make = "([name, text]) => { const data = new DataTransfer(); data.items.add(new File([text], name)); return data }"
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, text])})


def test_typed_text_and_its_flagged_segments(port, opened):
    page = opened(port)
    names = ["Chinese", "English", "French", "German", "Portuguese", "Traditional Chinese"]
    assert page.locator("#target option").all_text_contents() == names and not page.is_visible("#key")
    assert translated(page, "Eins\nEin careless {name} hier") == "[de-fr Eins]\nEin careless {name} hier"
    assert page.inner_text("#status") == "1 flagged."
    assert page.locator("#faults .kind, #faults .place").all_inner_texts() == ["markup", "line 2"]
    assert page.inner_text("#faults .source") == "Ein careless {name} hier"
    assert translated(page, "Zwei") == "[de-fr Zwei]" and not page.is_visible("#flagged")
    page.click("#swap")
    assert translated(page) == "[fr-de [de-fr Zwei]]"


def test_markup_stays_text_and_arabic_reads_from_the_right(port, opened):
    page = opened(port)
    assert translated(page, f"{MARKUP}\n{ARABIC}").startswith(f"[de-fr {MARKUP}]")
    sources = page.locator("#faults .source")
    assert sources.all_text_contents() == [MARKUP, ARABIC]
    assert sources.evaluate_all("all => all.map(each => getComputedStyle(each).direction)") == ["ltr", "rtl"]
    drop(page, "<img src=x>.txt", "unfit")
    translated(page)
    assert page.inner_text("#file-name") == "<img src=x>.txt" and "<img src=x>.txt, line 1" in page.inner_text("#error")
    assert page.title() == "XConST" and not page.locator("body img, body script").count()


def test_the_policy_would_stop_markup_that_got_in(port, opened):
    page = opened(port)
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("markup => { document.body.innerHTML = markup }", MARKUP)


def test_a_dropped_or_chosen_file_is_saved_and_never_shown(port, opened, tmp_path):
    page, script = opened(port), "<script>document.title='ran'</script>"
    drop(page, "Grüße.html", f"<p>Eins</p>\n<p>endless</p>{script}")
    translated(page)
    assert page.inner_text("#faults .translation") == "[de-fr endless]"
    with page.expect_download() as saving:
        page.click("#download")
    assert saving.value.suggested_filename == "Grüße.fr.html" and page.title() == "XConST"
    assert saving.value.path().read_text("utf-8") == f"<p>[de-fr Eins]</p>\n<p>[de-fr endless]</p>{script}"
    (tmp_path / "large.txt").write_text("a" * 20_001)
    with page.expect_file_chooser() as choosing:
        page.click("#choose")
    choosing.value.set_files(tmp_path / "large.txt")
    translated(page)
    assert "limit of 20,000 bytes" in page.inner_text("#error") and not page.is_visible("#download")
    page.click("#remove")
    assert translated(page, "Ja") == "[de-fr Ja]"


def test_with_a_key_and_detection(opened, detector, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "key-4711")
    with serving(Echo(), detector=detector) as port:
        page = opened(port)
        page.select_option("#source", "auto")
        assert translated(page, "Der Zug ist nicht gekommen.") == "" and "API key" in page.inner_text("#error")
        page.fill("#key", "key-4711")
        assert translated(page) == "[de-fr Der Zug ist nicht gekommen.]" and not page.is_visible("#error")
        assert page.inner_text("#status") == "Taken for German. Nothing flagged."
        assert "4711" not in page.url + str(page.context.storage_state())


def test_choosing_another_language_drops_the_request_in_progress(opened):
    backend = Echo()
    backend.running = threading.Event()
    with serving(backend) as port:
        page = opened(port)
        page.fill("#text", "Eins")
        page.press("#text", "Control+Enter")
        until(lambda: backend.given)
        page.select_option("#target", "en")
        backend.running.set()
        until(lambda: not send(port, "/health", method="GET")[1]["queued"])
        assert page.input_value("#result") == "" and not page.is_visible("#error")
        assert translated(page) == "[de-en Eins]"


def test_a_page_from_another_port_is_refused(port, browser):
    backend = Echo()
    with serving(backend) as other, browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{port}/health")
        post = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: 'q=Ja&source=de&target=fr'}).then(() => 0)"
        page.evaluate(post, f"http://127.0.0.1:{other}/translate")
        assert not backend.given
        page.goto(f"http://127.0.0.1:{other}/health")
        page.evaluate(post, f"http://127.0.0.1:{other}/translate")
        assert backend.given == ["Ja"]


def test_it_fits_a_phone(port, opened):
    page = opened(port)
    page.set_viewport_size({"width": 320, "height": 640})
    page.select_option("#source", "zh-Hant")
    translated(page, "endless" + "a" * 300)
    assert page.is_visible("#flagged") and page.evaluate("document.documentElement.scrollWidth") == 320
