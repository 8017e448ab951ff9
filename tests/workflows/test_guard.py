"""The language guard: its decisions over a scripted model, then the commands over a real run."""

import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.journal import journaled
from llama_recipes_ext.translator.requests import Request, TooLong, Translation, translate_all
from tests.support import LANGUAGES, SAMPLE, lines, refusal, write_corpus, xconst

DE_FR = Direction("de", "fr")
ROWS = {text: row for row in SAMPLE for text in row.values()}
ROW = SAMPLE[0]


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    sentences = {code: [row[code] for row in SAMPLE] for code in LANGUAGES}
    check = LanguageIdentifier.train_evenly(sentences, tmp_path_factory.mktemp("guard") / "model.bin")
    return Guard(check, {Direction("de", "en"), Direction("en", "fr")}, steers=True)


class Script:
    """A model that answers in the language that `choose` picks for a request."""

    def __init__(self, choose):
        self.choose, self.seen = choose, []

    def __call__(self, requests):
        for index, request in enumerate(requests):
            self.seen.append(request)
            best, *others = (Translation(ROWS[request.text][code]) for code in self.choose(request).split())
            yield index, replace(best, runners_up=tuple(others))


def english_unless_trained(request):
    return "en" if request.direction == DE_FR else request.direction.tgt


def french_only_if_steered(request):
    return "fr" if request.steered else "en"


@pytest.mark.parametrize(
    ("choose", "language", "fault", "decoded"),
    [
        (lambda request: "fr en", "fr", None, 1),
        (lambda request: "en de fr", "fr", None, 1),
        (english_unless_trained, "fr", None, 3),
        (french_only_if_steered, "fr", None, 4),
        (lambda request: "es", "es", "off-target", 3),
        (lambda request: "es" if request.steered else "de", "de", "copy", 3),
    ],
    ids=["sound", "a later beam", "pivot", "steering", "hopeless", "no better"],
)
def test_the_first_way_that_works_is_taken(guard, choose, language, fault, decoded):
    model = Script(choose)
    assert translate_all(guard.around(model), [Request(ROW["de"], DE_FR)]) == [Translation(ROW[language], fault)]
    assert len(model.seen) == decoded


def test_a_direction_that_keeps_failing_is_steered_at_once_and_a_good_one_never(guard):
    requests, french = [Request(row["de"], DE_FR) for row in SAMPLE[:50]], [row["fr"] for row in SAMPLE[:50]]
    bad, good = Script(french_only_if_steered), Script(lambda request: "fr")
    for model in (bad, good):
        assert [each.text for each in translate_all(guard.around(model), requests)] == french
    assert sum(request.direction == DE_FR and not request.steered for request in bad.seen) == 16
    assert len(good.seen) == len(requests) and set(good.seen) == set(requests)


@pytest.mark.parametrize(
    ("failing", "waited_for", "steered"),
    [((), 14, 0), ((0,), 15, 0), ((0, 1), 16, 0), ((0, 1, 2), 12, 34), ((13, 14, 15), 16, 34)],
)
def test_a_trial_waits_only_for_lines_that_can_change_its_verdict(guard, failing, waited_for, steered):
    passes = []

    def model(asked):
        passes.append(answered := [])
        for index, request in enumerate(asked):
            answered.append(request)
            is_wrong = len(passes) == 1 and index in failing
            yield index, Translation(ROWS[request.text]["en" if is_wrong else request.direction.tgt])

    found = translate_all(guard.around(model), [Request(row["de"], DE_FR) for row in SAMPLE[:50]])
    assert [each.text for each in found] == [row["fr"] for row in SAMPLE[:50]]
    assert list(map(len, passes[:2])) == [waited_for, 50 - waited_for]
    assert sum(request.steered for request in passes[1]) == steered


def test_a_trial_takes_the_shortest_lines_that_can_be_judged(guard):
    texts = [" ".join(["wort"] * count) for count in range(50, 0, -1)]
    batches = []

    def model(asked):
        batches.append([len(each.text.split()) for each in asked])
        return [(index, Translation(ROW["fr"])) for index in range(len(asked))]

    translate_all(guard.around(model), [Request(text, DE_FR) for text in texts])
    assert batches[0] == list(range(9, 25))


def test_without_an_identifier_faults_are_only_reported(guard):
    model, bare = Script(lambda request: "de fr"), Guard(None, None, steers=False)
    assert translate_all(bare.around(model), [Request(ROW["de"], DE_FR)]) == [Translation(ROW["de"], "copy")]
    assert len(model.seen) == 1


def test_a_refused_retry_costs_no_line(guard):
    def choose(request):
        if request.text == ROW["en"]:
            raise TooLong
        return english_unless_trained(request)

    found = translate_all(guard.around(Script(choose)), [Request(row["de"], DE_FR) for row in SAMPLE[:4]])
    assert found == [Translation(ROW["en"], "off-target"), *(Translation(row["fr"]) for row in SAMPLE[1:4])]


@pytest.mark.parametrize("runner_up", ["Guten Morgen!", "Le"])
def test_a_beam_that_only_hides_the_fault_is_not_taken(guard, runner_up):
    def copying(requests):
        return [
            (index, Translation(each.text, None, runners_up=(Translation(runner_up),)))
            for index, each in enumerate(requests)
        ]

    assert translate_all(guard.around(copying), [Request("Guten Morgen.", DE_FR)])[0].fault == "copy"


def test_a_line_that_lacked_tokens_is_reported_and_a_runaway_is_retried(guard):
    def cutting(text):
        return guard.around(lambda _: [(0, Translation(text, "cut", runners_up=(Translation(ROW["fr"][:20]),)))])

    assert translate_all(cutting(ROW["fr"]), [Request(ROW["de"], DE_FR)]) == [Translation(ROW["fr"], "cut")]
    assert translate_all(cutting(ROW["fr"] * 2), [Request(ROW["de"], DE_FR)]) == [Translation(ROW["fr"][:20])]


def test_an_incomplete_beam_gives_way_and_a_flawed_translation_beats_a_wrong_language(guard):
    source = f"{SAMPLE[0]['de']} {SAMPLE[1]['de']} {SAMPLE[2]['de']}"
    whole, short = " ".join(row["fr"] for row in SAMPLE[:3]), ROW["fr"]
    beams = guard.around(lambda _: [(0, Translation(short, None, runners_up=(Translation(whole),)))])
    assert translate_all(beams, [Request(source, DE_FR)]) == [Translation(whole)]
    steered = guard.around(lambda asked: [(0, Translation(short if asked[0].steered else source))])
    assert translate_all(steered, [Request(source, DE_FR)]) == [Translation(short, "omission")]


def test_the_journal_keeps_beams_and_steered_answers_apart(guard, tmp_path):
    requests, model = [Request(row["de"], DE_FR) for row in SAMPLE[:2]], Script(None)
    model.choose = lambda request: "en fr" if request.text == ROW["de"] else french_only_if_steered(request)
    for _ in range(2):
        model.seen.clear()
        with journaled(model, tmp_path / "journal", ["system"]) as answer:
            assert [each.text for each in translate_all(guard.around(answer), requests)] == [ROW["fr"], SAMPLE[1]["fr"]]
    assert model.seen == []


def test_steering_brings_a_real_run_into_the_language(trained_run):
    translator, german = Translator.load(trained_run, device="cpu"), [row["de"] for row in SAMPLE[:20]]
    # Told that its input is to go into English, this run writes English, whatever the request's direction is.
    options = {"src": "en", "tgt": "de", "prompt_type": "{source}\nEnglish:{target}", "beam_size": 1}
    check = LanguageIdentifier(trained_run / runs.GUARD_IDENTIFIER)
    plain, guarded = (translator.translations(german, guard=on, **options) for on in (False, True))
    assert sum(check.is_in([each.text for each in plain], "de")) <= 2
    answer = partial(
        translator.backend.answer, settings=DecodingSettings(prompt_type=options["prompt_type"], beam_size=1)
    )
    steered = translate_all(answer, [Request(text, Direction("en", "de"), steered=True) for text in german])
    assert sum(check.is_in([each.text for each in steered], "de")) >= 15
    # Many of those are stubs such as "üt.", which fastText calls German and which the guard must not take.
    assert not {each.text for each in steered if len(each.text) < 6} & {each.text for each in guarded if not each.fault}
    assert sum(check.is_in([each.text for each in guarded if not each.fault], "de")) >= 5


def test_translate_passes_numbers_and_addresses_and_reports_what_fails(trained_run, tmp_path, capsys):
    source = ["1.000,50 €", "https://example.com/a?b=1", "info@example.com", ROW["de"]]
    (tmp_path / "in").write_text("\n".join(source), encoding="utf-8")
    paths = {"model": trained_run, "input": tmp_path / "in", "output": tmp_path / "out"}
    xconst("translate", **paths, src="de", tgt="en", max_new_tokens=2)
    assert lines(tmp_path / "out")[:3] == source[:3]
    *warnings, summary = capsys.readouterr().err.splitlines()
    assert [line.partition(", ")[2][:6] for line in warnings] == ["line 4"] and " 1 flagged" in summary
    found = Translator.load(trained_run).translations(source[2:], "de", "en", max_new_tokens=2)
    assert [each.fault for each in found] == [None, "cut"]
    assert "not a fastText" in refusal(capsys, "translate", **paths, src="de", tgt="en", guard_model=tmp_path / "in")


def test_evaluate_is_plain_unless_asked_and_then_adds_rows(trained_run, tmp_path, capsys):
    testset = write_corpus(tmp_path / "test.tsv", SAMPLE[:4], ("en", "de", "fr"))
    options = {"testset": testset, "directions": "de-en,fr-de", "metrics": "chrf", "output_dir": tmp_path / "out"}
    reports = []
    for extra in ({}, {"guard": True}):
        xconst("evaluate", model=trained_run, beam_size=1, **options, **extra)
        reports.append(json.loads((tmp_path / "out/scores.json").read_text()))
    plain, both = reports
    assert not plain["guarded"] and both["directions"] == plain["directions"]
    assert both["groups"]["guarded_zero_shot"] == ["fr-de"] and "zero-shot, guarded (1)" in capsys.readouterr().out
    xconst("score", hypotheses=tmp_path / "out", **options | {"output_dir": tmp_path / "again"})
    assert json.loads((tmp_path / "again/scores.json").read_text())["guarded"] == both["guarded"]


def test_the_guards_files_follow_the_model(trained_run, job, tmp_path):
    few = write_corpus(tmp_path / "few.tsv", SAMPLE[:10])
    xconst("finetune", **job | {"model_name": trained_run, "data_path": few}, max_train_step=1)
    xconst("export", model=job["output_dir"], output_dir=tmp_path / "export", check_sentences=1)
    for name in runs.GUARD_FILES:
        assert ModelSource.find(tmp_path / "export").guard_file(name).read_bytes() == (trained_run / name).read_bytes()

    damaged = shutil.copytree(trained_run, tmp_path / "damaged") / runs.GUARD_TOKENS
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.raises(XConstError, match=r"guard_tokens.npz is damaged"):
        Translator.load(damaged.parent)
