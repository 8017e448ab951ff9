"""The HTML report, opened from its file in Chromium."""

import json
import re
from itertools import permutations

import pytest
import sacrebleu

from tests.analysis.systems import CODES, ROWS, compare, noisy, record, write_system
from tests.support import SAMPLE, write_corpus, xconst

MARKUP = "</dd></style><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">{{ 7*7 }}&lt;"
NAME = '"><script>document.title=1</script><b>'
ARABIC = "TGV القطار يغادر في الساعة الثامنة."


@pytest.fixture
def opened(browser):
    """Opens a report, and afterwards checks that it asked for nothing else and broke none of its own rules."""
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        assert requests == [page.url] and not complaints
        return page

    yield open_report
    page.close()


@pytest.fixture(scope="module")
def report(tmp_path_factory, lid):
    folder, rows = tmp_path_factory.mktemp("report"), [ROWS[0] | {"de": MARKUP + " Quelle"}, *ROWS[1:]]
    testset = write_corpus(folder / "test.tsv", rows, CODES)
    lines = [MARKUP, ARABIC, rows[2]["en"], *noisy("fr", 0.05, 0)[3:]]
    for run, changes in {"a": {"loss": 0.3}, "b": {"loss": 0.1, "de_fr": lines}}.items():
        record(write_system(folder / run / "evaluations/test", rows=rows, **changes), testset)
        steps = [{"step": step, "loss": 4 / step, "ce": 4 / step, "kl": 0.5 * (run == "b")} for step in range(1, 5)]
        steps[1] |= {"loss": None, "validation_ce": 3}
        (folder / run / "metrics.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps) + '{"step": 5')
    options = {"labels": f"plain,{NAME}", "metrics": "bleu,chrf,off_target", "lid_model": lid}
    return folder, compare(folder / "a", folder / "b", output_dir=folder, **options)


def test_markup_in_sentences_and_names_stays_text(report, opened):
    page = opened(report[0])
    assert page.title() == "Comparison on test.tsv" and not page.locator("script, img").count()
    assert page.locator(".systems .system").all_text_contents() == ["plain", NAME]
    assert {MARKUP, MARKUP + " Quelle"} <= set(page.locator(".sentence").all_text_contents())


def test_the_policy_would_stop_a_script_that_got_in(report, browser, tmp_path):
    text = (report[0] / "report.html").read_text("utf-8")
    (tmp_path / "page.html").write_text(text.replace("<main>", "<script>document.title='ran'</script><main>"), "utf-8")
    with browser.new_page(offline=True) as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator("script").count() == 1 and page.title() != "ran"


def test_the_worst_sentence_comes_first_and_reads_in_its_own_direction(report, opened):
    first = opened(report[0]).locator(".worst article").first
    assert first.locator(".sentence").all_text_contents()[:2] == [ROWS[1]["de"], ROWS[1]["fr"]]
    assert f"chrF {sacrebleu.sentence_chrf(ARABIC, [ROWS[1]['fr']]).score:.1f}" in first.locator(".chosen").inner_text()
    directions = first.locator(".sentence").evaluate_all("all => all.map(each => getComputedStyle(each).direction)")
    assert directions == ["ltr", "ltr", "ltr", "rtl"]


def test_heat_maps_show_the_figures_of_the_chosen_tab(report, opened):
    page, expected = opened(report[0]), report[1]["directions"]["en-fr"]["chrf"]
    page.click("label[for=chrf]")
    cells = page.locator("#directions .heat:visible tr:nth-child(2) td:last-child")
    scores = [f"{each['score']:.1f}" for each in expected.values()]
    assert cells.all_inner_texts() == [*scores, f"{expected[NAME]['difference']:+.1f}*"]
    assert len(set(cells.evaluate_all("all => all.map(each => getComputedStyle(each).backgroundColor)"))) == 3
    assert "English" in page.inner_text("#strays")


def test_curves_follow_the_log(report, opened):
    _, cross_entropy, kl = opened(report[0]).locator(".chart").all()
    heights = cross_entropy.locator("polyline").first.evaluate("line => [...line.points].map(point => 200 - point.y)")
    assert [height / heights[0] for height in heights[:4]] == pytest.approx([1, 1 / 2, 1 / 3, 1 / 4], abs=1e-3)
    assert cross_entropy.locator("circle").count() == 2 and kl.locator("polyline").count() == 1


def test_28_languages_fit_a_laptop_screen(opened, tmp_path):
    codes = re.findall("[a-z]+", "en af be bg bs ca cs da de es et fi fr gl hr hu is it mk nl pl pt ro ru sk sr sv uk")
    directions = [f"{src}-{tgt}" for src, tgt in permutations(codes, 2) if {src, tgt} & {"en", "uk"}]
    rows = [dict.fromkeys(codes, row["en"]) for row in SAMPLE[:2]]
    folders = [write_system(tmp_path / str(loss), loss, 0, directions, rows) for loss in (0.1, 0.5)]
    testset = write_corpus(tmp_path / "test.tsv", rows, codes)
    compare(*folders, testset=testset, output_dir=tmp_path, metrics="chrf", resamples=100, examples=0)
    page = opened(tmp_path)
    maps = page.locator("#directions .heat:visible")
    assert maps.first.locator("td").count() == 28 * 28 and not page.locator(".sentence").count()
    assert maps.evaluate_all("all => all.map(each => each.scrollWidth - each.clientWidth)") == [0, 0, 0]


def test_the_demo_ends_with_its_report(base_model, opened, tmp_path, capsys):
    xconst("demo", model_name=base_model, output_dir=tmp_path, max_train_step=2, limit=1)
    assert capsys.readouterr().out.endswith(f" {tmp_path / 'report/report.html'}\n")
    page = opened(tmp_path / "report")
    assert page.locator("#training .legend .system").all_text_contents() == ["alpha 0", "XConST 0.25"]
    assert page.locator("#strays").is_visible()
