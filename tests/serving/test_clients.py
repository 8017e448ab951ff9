"""The requests of Mastodon, Discourse and Weblate, in the shape that their sources give them."""

import pytest

from llama_recipes_ext.server.catalogue import Catalogue
from tests.serving.support import HTTP, Echo, serving
from tests.support import SAMPLE

GERMAN = SAMPLE[0]["de"]


@pytest.fixture(scope="module")
def url(detector):
    catalogue = Catalogue(("de", "en", "fil", "fr", "he", "nb", "pt_BR", "pt_PT", "zh", "zh_Hant"), None)
    with serving(Echo(), catalogue, detector) as port:
        yield f"http://127.0.0.1:{port}"


def mastodon(url, texts, source, target):
    """app/lib/translation_service/libre_translate.rb, and `permitted?` in app/services/translate_status_service.rb."""
    listing = HTTP.get(f"{url}/languages", headers={"Content-Type": "application/json"}).json()
    languages = {each["code"]: set(each["targets"]) - {each["code"]} for each in listing}
    languages[None] = set().union(*languages.values())
    assert target in languages[source]
    body = {"q": texts, "source": source or "auto", "target": target, "format": "html", "api_key": None}
    return HTTP.post(f"{url}/translate", json=body).raise_for_status().json()


def discourse(url, text, source, target):
    """app/services/discourse_translator/provider/libre_translate.rb"""
    assert {source, target} <= {each["code"] for each in HTTP.get(f"{url}/languages").json()}
    body = {"q": text, "source": source, "target": target, "format": "html", "api_key": ""}
    return HTTP.post(f"{url}/translate", data=body).raise_for_status().json()["translatedText"]


def weblate(url, texts, source, target):
    """weblate/machinery/libretranslate.py. It shortens a code until the server lists it."""
    listed = [each["code"] for each in HTTP.get(f"{url}/languages").json()]
    target = next(code for code in (target.replace("_", "-"), target.partition("_")[0]) if code in listed)
    body = {"api_key": "", "q": texts, "source": source, "target": target}
    return HTTP.post(f"{url}/translate", json=body).raise_for_status().json()["translatedText"]


def test_a_mastodon_post_with_its_warning_poll_and_pictures(url):
    mention = (
        '<span class="h-card" translate="no"><a href="https://social.example/@news" class="u-url mention">'
        "@<span>news</span></a></span>"
    )
    link = (
        '<a href="https://www.example.com/a" target="_blank" rel="nofollow noopener" translate="no">'
        '<span class="invisible">https://www.</span><span class="">example.com/a</span>'
        '<span class="invisible"></span></a>'
    )
    emoji = '<span translate="no">:wave:</span>'
    tags = (
        '<p><a href="https://social.example/tags/Katze" class="mention hashtag" rel="tag">#<span>Katze</span></a></p>'
    )
    post = f"<p>Hallo {mention}, lies {link} heute</p><p>Bis {emoji} bald</p>{tags}"
    answer = mastodon(url, [post, "Essen &amp; Trinken", "1 &lt; 2 Äpfel\r\n\nEine Birne", "42", ""], "de", "fr")
    assert answer["translatedText"] == [
        f"<p>[de-fr Hallo {mention}, lies {link} heute]</p><p>[de-fr Bis {emoji} bald]</p>{tags}",
        "[de-fr Essen &amp; Trinken]",
        "[de-fr 1 &lt; 2 Äpfel]\r\n\n[de-fr Eine Birne]",
        "42",
        "",
    ]


def test_a_mastodon_post_without_a_language_is_detected_by_its_words(url):
    markup = f'<p><a href="https://example.com/" data-note="{" ".join(row["en"] for row in SAMPLE[:9])}">'
    answer = mastodon(url, [f"{markup}{GERMAN}</a></p>"], None, "fr")
    assert answer["detectedLanguage"][0]["language"] == "de" and "[de-fr " in answer["translatedText"][0]


@pytest.mark.parametrize(
    ("word", "code"),
    {"no": "nb", "tl": "fil", "zh": "zh", "zh-CN": "zh", "zh-TW": "zh_Hant", "pt-PT": "pt_PT", "pt": "pt_BR"}.items(),
)
def test_mastodons_codes(url, word, code):
    assert mastodon(url, ["<p>Ja</p>"], "de", word)["translatedText"] == [f"<p>[de-{code} Ja]</p>"]
    assert mastodon(url, ["<p>Ja</p>"], word, "de")["translatedText"] == [f"<p>[{code}-de Ja]</p>"]


@pytest.mark.parametrize(("word", "code"), {"no": "nb", "iw": "he", "zh": "zh", "pt": "pt_BR"}.items())
def test_a_discourse_post(url, word, code):
    detected = HTTP.post(f"{url}/detect", data={"q": GERMAN, "api_key": ""}).json()[0]["language"]
    block = '\n<pre><code class="lang-python">print("Hallo")\n</code></pre>'
    emoji = '<img src="/images/emoji/twitter/smile.png?v=12" title=":smile:" class="emoji" alt=":smile:">'
    sentence = f"Nimm <code>pip</code> und {emoji} <strong>warte</strong> kurz"
    answer = discourse(url, f"<p>{sentence}</p>{block}", detected, word)
    assert answer == f"<p>[de-{code} {sentence}]</p>{block}"


@pytest.mark.parametrize(
    ("word", "code"), {"nb_NO": "nb", "zh_Hans": "zh", "zh_Hant": "zh_Hant", "pt_PT": "pt_PT", "tl": "fil"}.items()
)
def test_a_weblate_batch(url, word, code):
    texts = ["Hallo [X6X], du hast [X24X] Briefe", "Ein careless [X13X] Satz"]
    assert weblate(url, texts, "de", word) == [f"[de-{code} {texts[0]}]", texts[1]]


def test_a_run_that_knows_norwegian_as_no_is_found_as_nb():
    catalogue = Catalogue(("en", "no"), None)
    assert [each["code"] for each in catalogue.listing()] == ["en", "no", "nb"]
    assert catalogue.target("nb-NO") == ("no", "nb-NO")
