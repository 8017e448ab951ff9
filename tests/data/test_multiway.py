import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.workflows.multiway import command
from tests.support import flags, lines, refusal, xconst


def write(path, rows):
    """Rows are {language: text}."""
    path.write_text("".join(json.dumps({"translation": row}) + "\n" for row in rows))
    return path


def read(*paths, **settings):
    corpus = Corpus(CorpusSettings(data_path=tuple(map(str, paths)), **settings))
    return [(str(pair.direction), pair.source, pair.target) for pair in corpus.pairs()]


def join(folder, rows, **options):
    folder.mkdir(exist_ok=True)
    xconst("data multiway", data_path=write(folder / "rows.jsonl", rows), output_dir=folder / "out", **options)
    return read(folder / "out"), json.loads((folder / "out/report.json").read_text())


GREETINGS = [{"en": "Hi.", "de": "Hallo."}, {"en": "Hi.", "fr": "Salut."}, {"en": "Hi.", "es": "Hola."}]
ROW = st.builds(
    lambda english, language, text: {"en": english, language: text},
    *map(st.sampled_from, ("ABC", ["de", "fr", "id"], "uvwxyz")),
)


@given(st.lists(ROW, max_size=40))
def test_without_a_cap_it_equals_a_nested_loop(rows):
    rows = [*rows, *GREETINGS]
    sides = [(row["en"], *side) for row in rows for side in row.items() if side[0] != "en"]
    expected = {(f"{a[1]}-{b[1]}", a[2], b[2]) for a, b in product(sides, sides) if a[0] == b[0] and a[1] != b[1]}
    with tempfile.TemporaryDirectory() as folder:
        pairs, report = join(Path(folder), rows, max_pairs_per_sentence=36)
    assert sorted(pairs) == sorted(expected)
    assert report["total"]["capped"] == 0 and 2 * report["total"]["kept"] == len(expected)


@pytest.mark.parametrize(("german", "french", "cap"), [(300, 200, 4), (2, 2, 3), (4, 6, 24), (1, 9, 4)])
def test_the_cap_keeps_the_most_varied_pairs(german, french, cap, tmp_path, capsys):
    rows = [{"en": "Yes.", "de": f"Ja {n}"} for n in range(german)]
    rows += [{"en": "Yes.", "fr": f"Oui {n}"} for n in range(french)]
    pairs, report = join(tmp_path, rows * 2, max_pairs_per_sentence=cap, directions="de-fr")
    assert len(set(pairs)) == len(pairs) == cap
    assert [len(set(column)) for column in zip(*pairs, strict=True)] == [1, min(german, cap), min(french, cap)]
    counts = {"joined": german * french, "capped": german * french - cap, "duplicates": 0, "kept": cap}
    assert report["languages"] == {"de-fr": counts}
    assert capsys.readouterr().out.splitlines()[2].split() == ["de-fr", *(f"{n:,}" for n in counts.values())]


def test_the_order_of_the_input_changes_no_byte(tmp_path):
    rows = [{"en": f"{n % 3}", code: f"{code} {n}"} for n in range(30) for code in ("de", "fr")]
    join(tmp_path / "a", rows)
    join(tmp_path / "b", rows[::-1])
    assert len({(tmp_path / name / "out/pairs/de-fr.parquet").read_bytes() for name in "ab"}) == 1


def test_texts_stay_intact_alone_and_beside_a_corpus_in_another_encoding(tmp_path):
    texts = ['"Offen', "a\tb", "a\u2028b\x85c\x1ed", "NA", "007", "=1+1", "</s> {source} \\n", "中文 😀", "a\0b"]
    rows = [{"en": f"{n}", code: text} for n, text in enumerate(texts) for code in ("zh_Hant", "id")]
    pairs, _ = join(tmp_path, rows)
    assert sorted(pairs) == sorted((way, text, text) for way in ("id-zh_Hant", "zh_Hant-id") for text in texts)
    (tmp_path / "old.tsv").write_text("en\tde\nSweet\tSüß\n", encoding="cp1252")
    beside = read(tmp_path / "out", tmp_path / "old.tsv", encoding="cp1252")
    assert beside == [*pairs, ("en-de", "Sweet", "Süß"), ("de-en", "Süß", "Sweet")]


def test_another_pivot_mixed_formats_and_spellings_of_one_sentence(tmp_path, capsys):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("French,German,Czech\nUn  café.,Ein Kaffee.,\n,Nur,Jen\n", encoding="utf-8")
    directed = {"input": "A coffee.", "input_lang": "en", "output": "Un cafe\u0301.", "output_lang": "fr"}
    (tmp_path / "in/b.json").write_text(json.dumps([directed]))
    xconst("data multiway", data_path=tmp_path / "in", output_dir=tmp_path / "out", pivot="French", directions="en-de")
    assert read(tmp_path / "out") == [("en-de", "A coffee.", "Ein Kaffee.")]
    assert "1 (no French side)" in capsys.readouterr().out


def test_refusals_and_a_failure_leave_nothing_to_read(tmp_path, capsys, monkeypatch):
    job = {"data_path": write(tmp_path / "rows.jsonl", GREETINGS), "output_dir": tmp_path / "out"}
    assert "no German sentence" in refusal(capsys, "data multiway", **job, pivot="de")
    assert "holds the pivot" in refusal(capsys, "data multiway", **job, directions="en-de")
    with monkeypatch.context() as patch:
        patch.setattr(command, "_outcomes", lambda *_: Path("/").read_bytes())
        refusal(capsys, "data multiway", **job)
    assert {path.name for path in (tmp_path / "out").iterdir()} <= {".xconst.lock"}
    xconst("data multiway", **job)
    assert "not empty" in refusal(capsys, "data multiway", **job)
    assert len(read(tmp_path / "out")) == 6


def test_flores_in_the_papers_data_joins_fully_and_without_torch(real_data, tmp_path):
    words = ["data", "multiway", *flags(data_path=real_data / "paper-train/flores-dev.*", output_dir=tmp_path)]
    program = f"import sys; from llama_recipes_ext.cli import main; main({words!r}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
    pairs = read(tmp_path)
    assert list(Counter(way for way, *_ in pairs).values()) == [997] * 12
    german, chinese = (lines(real_data / f"flores200_dataset/dev/{name}.dev") for name in ("deu_Latn", "zho_Hans"))
    expected = {("de-zh", source.strip(), target.strip()) for source, target in zip(german, chinese, strict=True)}
    assert {pair for pair in pairs if pair[0] == "de-zh"} == expected
