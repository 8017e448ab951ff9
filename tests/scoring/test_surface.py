import json
import subprocess
import sys
from unittest.mock import patch

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import Segments, TestSet
from llama_recipes_ext.languages.codes import Direction, parse_language
from llama_recipes_ext.scoring.metrics import counted
from llama_recipes_ext.scoring.metrics.bleu import Bleu
from llama_recipes_ext.scoring.metrics.registry import KINDS
from llama_recipes_ext.scoring.scorer import Scorer

# Model-written: a translation, its reference, and the flags that make the sacrebleu command tokenise them right.
CASES = {
    "de": ("Der Zug fährt heute um acht Uhr ab.", "Der Zug fährt heute um 8 Uhr ab.", "-l en-de"),
    "zho_Hans": ("火车今天早上八点出发。", "火车今天上午八点出发。", "-l en-zh"),
    "zho_Hant": ("火車今天早上八點出發。", "火車今天上午八點出發。", "-l en-zh"),
    "ja": ("電車は今日の朝八時に出発します。", "列車は今日の朝八時に出ます。", "-l en-ja"),
    "kor_Hang": ("기차는 오늘 아침 여덟 시에 떠납니다.", "열차는 오늘 아침 여덟 시에 출발합니다.", "-l en-ko"),
    "th": ("รถไฟออกตอนแปดโมงเช้าวันนี้", "รถไฟจะออกเวลาแปดโมงเช้าวันนี้", "-tok char"),
}


def scores(language, hypotheses, references):
    direction = Direction("en", language)
    testset = TestSet("sample", {direction: Segments(direction, references, references)})
    with Scorer(ScoringSettings(testset="sample", metrics="bleu,chrf")) as scorer:
        found = scorer.report(testset, {direction: hypotheses}).directions[direction]
    return [found["bleu"], found["chrf"]]


@pytest.mark.parametrize("name", CASES)
def test_scores_and_signatures_equal_the_sacrebleu_command(name, tmp_path):
    hypothesis, reference, flags = CASES[name]
    hypotheses, references, language = [hypothesis, "", reference + " "], [reference] * 3, parse_language(name)
    (tmp_path / "hyp").write_text("\n".join(hypotheses) + "\n", encoding="utf-8")
    (tmp_path / "ref").write_text("\n".join(references) + "\n", encoding="utf-8")
    command = [sys.executable, "-m", "sacrebleu", "ref", *f"-i hyp -m bleu chrf -w 8 {flags}".split()]
    expected = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert scores(language, hypotheses, references) == pytest.approx([row["score"] for row in expected], abs=1e-7)
    segments = Segments(Direction("en", language), references, references)
    assert [KINDS[metric](None, None).signature(segments) for metric in ("bleu", "chrf")] == [
        row["signature"] for row in expected
    ]
    assert expected[0]["score"] > 20


PIECES = ["a ", "b ", "a b ", "a b a b ", "A", ",", "1", "-", "\n", "\u2028", "\x1c", "\xa0", "&amp;", "😀", "汉"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


@settings(max_examples=100)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1), st.integers(1, 5))
def test_any_text_in_any_chunks_scores_as_sacrebleu_does(rows, size):
    hypotheses, references = map(list, zip(*rows, strict=True))
    whole = [metric(hypotheses, [references]).score for metric in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)]
    with patch.object(counted, "CHUNK_SEGMENTS", size):
        assert scores("de", hypotheses, references) == whole


def test_worker_processes_give_the_same_scores(sentences, monkeypatch):
    monkeypatch.setattr(counted, "CHUNK_SEGMENTS", 1)
    monkeypatch.setattr(counted, "PARALLEL_CHARACTERS", 1)
    hypotheses = [line[:-12] for line in sentences["de"]]
    whole = [metric(hypotheses, [sentences["de"]]).score for metric in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)]
    assert scores("de", hypotheses, sentences["de"]) == whole


def test_a_rerun_counts_only_what_changed(sentences, monkeypatch):
    monkeypatch.setattr(counted, "CHUNK_SEGMENTS", 2)
    scores("de", sentences["de"], sentences["de"])
    with patch.object(Bleu, "count", wraps=Bleu.count) as count:
        assert max(scores("de", ["Nein.", *sentences["de"][1:]], sentences["de"])) < 90
    assert [call.args[0][0] for call in count.call_args_list] == ["Nein."]


def test_a_damaged_cache_costs_only_a_warning(sentences, tmp_path, caplog):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "scores.sqlite").write_text("not a database, but long enough to be read as one")
    assert scores("de", sentences["de"], sentences["de"]) == pytest.approx([100, 100])
    assert "will not be cached" in caplog.text
